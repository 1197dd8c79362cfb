//! Reads a PeeringAcceptor or PeeringDialer, in the forms of consul-k8s 0.45 to today, with its Secret.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::facts::{Resource, Role, SecretRef, Status, TokenSecret};
use super::token;
use crate::client::consul::SPENT_PEERING_TOKEN;
use crate::client::kube::{Kube, KubeError};
use crate::inventory::sync_tool;
use crate::model::{CustomKind, Hidden, ObjectRef, Quote, Reading, Speaker};

pub const VERSION: &str = "consul.hashicorp.com/peering-version";
pub const LABEL: &str = "consul.hashicorp.com/peering-token";
/// On a dialer's Secret, written with a new token. While the status still holds this value, the rotation is
/// unfinished. It is left in clusters, so its meaning must not change.
pub const ROTATED_FROM: &str = "aclctl/rotated-from";
/// On an acceptor or its Secret: when a token was issued for another team.
pub const ISSUED: &str = "aclctl/issued-at";

#[derive(Deserialize)]
pub struct Object {
    metadata: ObjectMeta,
    spec: Option<Spec>,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
struct Spec {
    peer: Option<Peer>,
}

#[derive(Deserialize)]
struct Peer {
    secret: Option<SecretRef>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct RawStatus {
    secret: Option<StatusSecret>,
    /// Signed in newer releases. Every annotation is ahead of a negative one, as it is of none.
    latest_peering_version: Option<serde_json::Number>,
    last_synced_time: Option<Timestamp>,
    conditions: Option<Vec<Condition>>,
    /// Up to consul-k8s 0.46.0, these two replace the two above.
    last_reconcile_time: Option<Timestamp>,
    reconcile_error: Option<ReconcileError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StatusSecret {
    #[serde(flatten)]
    reference: SecretRef,
    resource_version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReconcileError {
    error: Option<bool>,
    message: Option<String>,
}

/// One resource as it is now.
pub async fn read(kube: &Kube, name: &ObjectRef, role: Role) -> Result<Option<Resource>, KubeError> {
    match kube.get::<Object>(name).await? {
        Some(object) => Ok(Some(with_secret(kube, object, role).await)),
        None => Ok(None),
    }
}

pub async fn with_secret(kube: &Kube, object: Object, role: Role) -> Resource {
    let mut resource = summarise(object, role);
    if let Some((name, key)) = resource.secret_and_key() {
        let secret = Reading::from(kube.get::<Secret>(&name).await);
        let issued = secret.found().and_then(|secret| annotation(&secret.metadata, ISSUED)?.parse().ok());
        resource.secret = secret.map(|secret| summarise_secret(&secret, key));
        resource.issued = resource.issued.max(issued);
    }
    resource
}

pub fn summarise(Object { metadata, spec, status }: Object, role: Role) -> Resource {
    let status = status.unwrap_or_default();
    let unsynced =
        status.conditions.into_iter().flatten().find(|c| c.r#type == "Synced" && c.status == "False");
    let old_error = status
        .reconcile_error
        .filter(|error| error.error == Some(true))
        .map(|error| error.message.unwrap_or_default());
    let error = unsynced.map(|condition| condition.message).or(old_error);
    let secret = status.secret.filter(|secret| !secret.reference.name.is_empty());
    Resource {
        object: role.kind().of(&metadata),
        created: metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
        deleted: metadata.deletion_timestamp.as_ref().map(|time| time.0),
        has_finalizer: metadata.finalizers.iter().flatten().any(|name| name == CustomKind::FINALIZER),
        spec: spec
            .and_then(|spec| spec.peer?.secret)
            .filter(|secret| !secret.name.is_empty() && !secret.key.is_empty()),
        version: annotation(&metadata, VERSION).cloned(),
        issued: annotation(&metadata, ISSUED).and_then(|time| time.parse().ok()),
        status: Status {
            secret_version: secret
                .as_ref()
                .and_then(|secret| secret.resource_version.clone())
                .filter(|v| !v.is_empty()),
            secret: secret.map(|secret| secret.reference),
            latest_version: status.latest_peering_version.and_then(|number| number.as_u64()),
            last_synced: status.last_synced_time.or(status.last_reconcile_time.filter(|_| error.is_none())),
            is_unreachable: error.as_deref().is_some_and(is_unreachable),
            error: error.map(|text| Quote::new(Speaker::Controller, &text, &Hidden::nothing()).to_string()),
        },
        secret: Reading::Absent,
    }
}

/// Whether the error means that the acceptor did not answer. If packets are dropped, the controller times out before
/// Consul does. A refused token or certificate is an answer.
fn is_unreachable(error: &str) -> bool {
    let says = |texts: &[&str]| texts.iter().any(|text| error.contains(text));
    says(&["failed to exchange peering secret", "context deadline exceeded", "Client.Timeout"])
        && !says(&[SPENT_PEERING_TOKEN, "x509:"])
}

fn summarise_secret(secret: &Secret, key: &str) -> TokenSecret {
    let metadata = &secret.metadata;
    TokenSecret {
        resource_version: metadata.resource_version.clone().unwrap_or_default(),
        is_labelled: metadata
            .labels
            .as_ref()
            .and_then(|labels| labels.get(LABEL))
            .is_some_and(|value| value == "true"),
        is_frozen: secret.immutable == Some(true)
            || secret.type_.as_ref().is_some_and(|kind| kind != "Opaque"),
        token: token::inspect(
            secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[], |bytes| &bytes.0),
        ),
        sync_tool: sync_tool(metadata),
        rotated_from: annotation(metadata, ROTATED_FROM).cloned(),
    }
}

fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a String> {
    metadata.annotations.as_ref()?.get(key)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn dialer(spec: &Value, status: &Value) -> Resource {
        summarise(
            serde_json::from_value(json!({ "metadata": {}, "spec": spec, "status": status })).unwrap(),
            Role::Dialer,
        )
    }

    #[test]
    fn every_release_status_is_read() {
        let time = "2026-01-01T00:00:00Z";
        let oldest =
            json!({ "lastReconcileTime": time, "reconcileError": { "error": true, "message": "boom" } });
        let condition =
            json!({ "type": "Synced", "status": "False", "reason": "ConsulAgentError", "message": "boom" });
        for status in [oldest, json!({ "conditions": [condition] })] {
            let status = dialer(&Value::Null, &status).status;
            assert_eq!((status.error.as_deref(), status.last_synced), (Some("boom"), None));
        }
        let synced = json!({ "lastReconcileTime": time, "reconcileError": { "error": false }, "latestPeeringVersion": -1 });
        let status = dialer(&Value::Null, &synced).status;
        assert_eq!(
            (status.error, status.last_synced, status.latest_version),
            (None, time.parse().ok(), None)
        );
    }

    #[test]
    fn an_acceptor_that_refuses_has_been_reached() {
        let exchange = |cause: &str| {
            format!(
                "503 (18 errors occurred: * failed to exchange peering secret through address \"a:1\": {cause})"
            )
        };
        assert!(is_unreachable(&exchange("dial tcp 10.0.0.1:8502: connect: connection refused")));
        assert!(is_unreachable("Post \"https://a/v1/peering/establish\": context deadline exceeded"));
        assert!(!is_unreachable(&exchange("x509: certificate signed by unknown authority")));
        assert!(!is_unreachable(&exchange(SPENT_PEERING_TOKEN)));
        assert!(!is_unreachable("PeeringDialer spec.peer.secret does not exist"));
    }

    #[test]
    fn a_spec_that_names_no_secret_in_full_is_none() {
        for peer in [json!({ "secret": null }), json!({}), json!({ "secret": { "name": "a", "key": "" } })] {
            assert_eq!(dialer(&json!({ "peer": peer }), &Value::Null).spec, None);
        }
    }
}
