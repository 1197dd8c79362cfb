//! The templates that a StatefulSet has had, and which of its pods the controller takes for outdated.

use k8s_openapi::api::apps::v1::{ControllerRevision, StatefulSet, StatefulSetSpec};
use kube::core::Selector;
use serde_json::Value;

use crate::client::kube::{Filter, Kube, KubeError};
use crate::model::Kind;

/// The controller puts the name of a pod's revision in it.
pub const REVISION_LABEL: &str = "controller-revision-hash";
/// On a StatefulSet whose rollout this tool has stopped. It holds the update strategy to put back, as JSON.
pub const HOLD_ANNOTATION: &str = "aclctl/held-strategy";
/// Kubernetes before 1.34 writes it, as null, into every template.
const CREATED: &str = "creationTimestamp";

/// The index of the lowest pod that the controller replaces by itself. `None` under `OnDelete`.
pub fn rolls_from(spec: &StatefulSetSpec) -> Option<usize> {
    let strategy = spec.update_strategy.clone().unwrap_or_default();
    let partition = strategy.rolling_update.and_then(|rolling| rolling.partition?.try_into().ok());
    (strategy.type_.as_deref() != Some("OnDelete")).then(|| partition.unwrap_or(0))
}

pub struct Revision {
    pub name: String,
    pub number: i64,
    pub created: jiff::Timestamp,
    pub template: Value,
}

pub struct Revisions {
    pub all: Vec<Revision>,
    /// The one that the controller last took for the set's template.
    latest: Option<String>,
}

impl Revision {
    fn of(revision: ControllerRevision) -> Option<Self> {
        // A revision holds its template as a patch.
        let mut template = revision.data?.0.pointer_mut("/spec/template")?.take();
        template.as_object_mut()?.remove("$patch");
        let created = revision.metadata.creation_timestamp.map(|time| time.0).unwrap_or_default();
        Some(Self { name: revision.metadata.name?, number: revision.revision, created, template })
    }

    /// Its template, as the API server that holds `present` would store it.
    pub fn template_beside(&self, present: &Value) -> Value {
        let mut template = self.template.clone();
        if let Some(Value::Object(metadata)) = template.get_mut("metadata") {
            metadata.remove(CREATED);
            let own = present.get("metadata").and_then(|own| own.get(CREATED));
            metadata.extend(own.map(|value| (CREATED.to_owned(), value.clone())));
        }
        template
    }

    /// Whether this revision and that template give the same pods.
    pub fn has(&self, template: &Value) -> bool {
        self.template_beside(template) == *template
    }
}

impl Revisions {
    pub async fn read(kube: &Kube, set: &StatefulSet) -> Result<Self, KubeError> {
        let labels = set.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()).ok());
        let is_own = |revision: &ControllerRevision| {
            let mut owners = revision.metadata.owner_references.iter().flatten();
            owners.any(|owner| Some(&owner.uid) == set.metadata.uid.as_ref())
        };
        let (namespace, filter) =
            (set.metadata.namespace.as_deref(), Filter::labels(labels.unwrap_or_default()));
        let all = kube.list_where(Kind::ControllerRevision, namespace, &filter, is_own).await?;
        let latest = set.status.as_ref().and_then(|status| status.update_revision.clone());
        Ok(Self { all: all.into_iter().filter_map(Revision::of).collect(), latest })
    }

    pub fn get(&self, name: &str) -> Option<&Revision> {
        self.all.iter().find(|revision| revision.name == name)
    }

    /// Whether the controller leaves a pod of this revision alone while the set has this template. It compares bytes, so
    /// a template that an older Kubernetes has stored gets a new revision, and all its pods are replaced.
    pub fn is_current(&self, name: &str, template: &Value) -> bool {
        match self.latest.as_deref().and_then(|latest| self.get(latest)).filter(|latest| latest.has(template))
        {
            Some(latest) => latest.name == name,
            None => self.get(name).is_some_and(|revision| revision.template == *template),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_revision_from_before_kubernetes_1_34_is_the_same_template_under_a_new_name() {
        let (stored, served) =
            (json!({ "metadata": { CREATED: null }, "spec": 1 }), json!({ "metadata": {}, "spec": 1 }));
        let revision = |name: &str, template: &Value| Revision {
            name: name.into(),
            number: 1,
            created: crate::testing::ago(0),
            template: template.clone(),
        };
        let mut revisions = Revisions {
            all: vec![revision("old", &stored), revision("broken", &json!({}))],
            latest: Some("broken".into()),
        };
        assert_eq!(revisions.all[0].template_beside(&served), served);
        assert!(revisions.is_current("old", &stored) && !revisions.is_current("old", &served));

        revisions.all.push(revision("renamed", &served));
        for latest in ["renamed", "old"] {
            revisions.latest = Some(latest.into());
            assert_eq!(
                ["renamed", "old"].map(|name| revisions.is_current(name, &served)),
                ["renamed", "old"].map(|name| name == latest)
            );
        }
    }
}
