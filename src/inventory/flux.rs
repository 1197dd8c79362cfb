//! Releases that Flux's Helm controller installs.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use crate::client::kube::{Kube, KubeError};
use crate::model::{Command, Kind, ObjectRef, Program};

/// The `HelmRelease` that has installed this object.
pub fn release_of(object: &ObjectMeta) -> Option<ObjectRef> {
    let label = |name: &str| object.labels.as_ref()?.get(&format!("helm.toolkit.fluxcd.io/{name}"));
    Some(Kind::HelmRelease.named(label("namespace").or(object.namespace.as_ref())?, label("name")?))
}

/// Where Helm keeps its records: by default beside the `HelmRelease`, and not beside what it installs.
pub async fn storage_namespace(kube: &Kube, release: &ObjectRef) -> String {
    let object = read(kube, release).await.ok().flatten().unwrap_or_default();
    let named = ["/status/storageNamespace", "/spec/storageNamespace"]
        .iter()
        .find_map(|field| object.pointer(field)?.as_str());
    named.or(release.namespace.as_deref()).unwrap_or_default().to_owned()
}

/// Without drift detection, a change stays until the next upgrade.
pub async fn reverts_changes(kube: &Kube, release: &ObjectRef) -> Result<bool, KubeError> {
    let object = read(kube, release).await?.unwrap_or_default();
    Ok(object.pointer("/spec/driftDetection/mode").is_some_and(|mode| mode == "enabled"))
}

/// Has Flux upgrade the release again, also after it has given up.
pub fn upgrade_command(release: &ObjectRef) -> Command {
    let namespace = release.namespace.as_deref().unwrap_or_default();
    Command::new(
        Program::Flux,
        &["reconcile", "helmrelease", &release.name, "-n", namespace, "--force", "--reset"],
    )
}

async fn read(kube: &Kube, release: &ObjectRef) -> Result<Option<Value>, KubeError> {
    match kube.choose_version(Kind::HelmRelease, &["v2"]).await? {
        Some(_) => kube.get(release).await,
        None => Ok(None),
    }
}
