//! What a rehearsal has "written" to Kubernetes, for its later steps to read.
//!
//! The server's own dry run forgets each write at once, so a step could not build on the one before.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Filter, KubeError};
use crate::model::{Kind, ObjectRef};

#[derive(Clone, Default)]
pub struct Overlay(BTreeMap<ObjectRef, RehearsedObject>);

#[derive(Clone)]
pub enum RehearsedObject {
    /// `replaces` says that a real object of this name was deleted first.
    Created {
        object: Value,
        replaces: bool,
    },
    Changed {
        object: Value,
        real: Value,
    },
    Deleted,
}

impl RehearsedObject {
    pub fn object(&self) -> Option<&Value> {
        match self {
            Self::Created { object, .. } | Self::Changed { object, .. } => Some(object),
            Self::Deleted => None,
        }
    }
}

impl Overlay {
    pub fn get(&self, name: &ObjectRef) -> Option<RehearsedObject> {
        self.0.get(name).cloned()
    }

    pub fn set(&mut self, name: &ObjectRef, entry: RehearsedObject) {
        self.0.insert(name.clone(), entry);
    }

    pub fn forget(&mut self, name: &ObjectRef) {
        self.0.remove(name);
    }

    pub fn touches(&self, kind: Kind) -> bool {
        self.0.keys().any(|name| name.kind == kind)
    }

    /// Turns the server's list into the one that it would give after the rehearsed writes.
    pub fn amend(&self, kind: Kind, namespace: Option<&str>, filter: &Filter, items: &mut Vec<Value>) {
        let in_scope = |name: &ObjectRef| {
            name.kind == kind && namespace.is_none_or(|n| name.namespace.as_deref() == Some(n))
        };
        for (name, entry) in self.0.iter().filter(|(name, _)| in_scope(name)) {
            let text =
                |item: &Value, pointer| item.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            items.retain(|item| {
                text(item, "/metadata/name").as_ref() != Some(&name.name)
                    || text(item, "/metadata/namespace") != name.namespace
            });
            items.extend(entry.object().filter(|object| filter.matches(object)).cloned());
        }
    }

    /// Why the real run would not get this refusal of a dry create. `None` if it would.
    pub fn excuses(&self, error: &KubeError, name: &ObjectRef, object: &Value) -> Option<String> {
        if error.is_conflict()
            && matches!(
                self.0.get(name),
                Some(RehearsedObject::Deleted | RehearsedObject::Created { replaces: true, .. })
            )
        {
            return Some("the object that it replaces is still there".to_owned());
        }
        // For a caller who may not bind everything, the server looks up the role.
        let kind = Kind::parse(object.pointer("/roleRef/kind")?.as_str()?)?;
        let role = ObjectRef {
            kind,
            namespace: name.namespace.clone().filter(|_| kind == Kind::Role),
            name: object.pointer("/roleRef/name")?.as_str()?.to_owned(),
        };
        (error.is_not_found()
            && error.is_about(&role.name)
            && matches!(self.0.get(&role)?, RehearsedObject::Created { .. }))
        .then(|| format!("{role} does not exist yet"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_shows_what_was_created_changed_and_deleted() {
        let secret =
            |name: &str, kind: &str| json!({ "metadata": { "namespace": "a", "name": name }, "type": kind });
        let mut overlay = Overlay::default();
        let mut set = |namespace, name, entry| overlay.set(&Kind::Secret.named(namespace, name), entry);
        set("a", "gone", RehearsedObject::Deleted);
        set("a", "new", RehearsedObject::Created { object: secret("new", "token"), replaces: false });
        set(
            "a",
            "retyped",
            RehearsedObject::Changed { object: secret("retyped", "other"), real: Value::Null },
        );
        set("b", "kept", RehearsedObject::Deleted);

        let mut items = ["gone", "kept", "retyped"].map(|name| secret(name, "token")).to_vec();
        overlay.amend(Kind::Secret, None, &Filter::field("type", "token"), &mut items);
        assert_eq!(items, [secret("kept", "token"), secret("new", "token")]);
    }
}
