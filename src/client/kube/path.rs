//! The paths of objects in the API.

use crate::client::encode;
use crate::model::{Kind, ObjectRef};

impl Kind {
    pub(super) fn path(self, api_version: &str, namespace: Option<&str>) -> String {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let namespace = namespace.map(|name| format!("/namespaces/{}", encode(name))).unwrap_or_default();
        format!("/{root}/{api_version}{namespace}/{}", self.plural())
    }
}

impl ObjectRef {
    pub(super) fn path(&self, api_version: &str) -> String {
        format!("{}/{}", self.kind.path(api_version, self.namespace.as_deref()), encode(&self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_path_segment() {
        assert_eq!(Kind::Pod.named("a", "b/exec?c").path("v1"), "/api/v1/namespaces/a/pods/b%2Fexec%3Fc");
    }
}
