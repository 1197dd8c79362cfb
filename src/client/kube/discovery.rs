//! Which custom kinds are installed, and under which version. Anyone may ask.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde::de::DeserializeOwned;

use super::error::RequiredAccess;
use super::{Kube, KubeError};
use crate::client::encode;
use crate::model::{CustomKind, Kind, ObjectRef};

impl Kube {
    /// Whether the kind is installed. A 403 on a list does not say.
    pub async fn serves(&self, kind: Kind) -> Result<bool, KubeError> {
        let index: Option<APIResourceList> = self.index(&self.api_version(kind)).await?;
        Ok(index.is_some_and(|index| index.resources.iter().any(|resource| resource.name == kind.plural())))
    }

    /// The kinds of Consul's API group that are installed, each with whether it has namespaces.
    pub async fn custom_kinds(&self) -> Result<Vec<(CustomKind, bool)>, KubeError> {
        let index: Option<APIResourceList> = self.index(CustomKind::API_VERSION).await?;
        let resources =
            index.into_iter().flat_map(|index| index.resources).filter(|one| !one.name.contains('/'));
        let custom = resources.filter(|one| Kind::parse(&one.kind).is_none());
        Ok(custom.map(|one| (CustomKind::new(&one.kind), one.namespaced)).collect())
    }

    /// From now on, addresses `kind` by the first of `known` that is served, or else by the server's choice.
    /// Gives that version, or `None` if the group is not installed.
    pub async fn choose_version(&self, kind: Kind, known: &[&str]) -> Result<Option<String>, KubeError> {
        let name = kind.api_version().split('/').next().unwrap_or_default();
        let Some(group) = self.index::<APIGroup>(name).await? else { return Ok(None) };
        let served = known.iter().find_map(|known| group.versions.iter().find(|one| one.version == *known));
        let version = served.or(group.preferred_version.as_ref()).map(|one| one.version.clone());
        self.versions
            .lock()
            .extend(version.iter().map(|version| (kind, format!("{name}/{}", encode(version)))));
        Ok(version)
    }

    pub(super) fn collection(&self, kind: Kind, namespace: Option<&str>) -> String {
        kind.path(&self.api_version(kind), namespace)
    }

    pub(super) fn path(&self, object: &ObjectRef) -> String {
        object.path(&self.api_version(object.kind))
    }

    fn api_version(&self, kind: Kind) -> String {
        self.versions.lock().get(&kind).cloned().unwrap_or_else(|| kind.api_version().to_owned())
    }

    async fn index<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, KubeError> {
        let needed = RequiredAccess { verb: "get", resource: name, namespace: None };
        self.get_path(&format!("/apis/{name}"), needed).await
    }
}
