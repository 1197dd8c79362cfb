//! The Leases that repairs hold, as an audit sees them.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use serde::Deserialize;
use serde_json::Value;

use crate::client::clock::elapsed;
use crate::client::kube::Kube;
use crate::model::{Kind, ObjectRef};

/// How long a dead holder delays the next run.
pub const DURATION: Duration = Duration::from_secs(10);

/// Whether a live run holds the Lease for this purpose.
pub async fn is_held(kube: &Kube, namespace: &str, purpose: &str) -> bool {
    let spec = spec_of(kube.get(&name_for(namespace, purpose)).await.ok().flatten().as_ref());
    spec.holder_identity.is_some_and(|holder| !holder.is_empty())
        && spec.renew_time.is_some_and(|renewed| elapsed(renewed.0, kube.clock().now()) <= DURATION)
}

pub fn name_for(namespace: &str, purpose: &str) -> ObjectRef {
    Kind::Lease.named(namespace, &format!("aclctl-{purpose}"))
}

pub fn spec_of(lease: Option<&Value>) -> LeaseSpec {
    lease.and_then(|lease| LeaseSpec::deserialize(lease.get("spec")?).ok()).unwrap_or_default()
}
