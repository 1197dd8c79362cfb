//! Create, patch and delete. In a rehearsal each goes to the server as a dry run, and into the overlay.

use crate::model::ObjectVersion;
use http::Method;
use serde_json::{Map, Value, json};

use super::error::RequiredAccess;
use super::overlay::RehearsedObject;
use super::{Kube, KubeError, decode};
use crate::client::Access;
use crate::model::ObjectRef;

/// Our name in `managedFields`.
pub const FIELD_MANAGER: &str = "kubectl-aclctl";

/// A write that went through.
#[derive(Default)]
pub struct Written {
    /// Why the server could not validate a dry-run write.
    pub unchecked: Option<String>,
    /// As a create or a patch has left the object.
    pub version: Option<ObjectVersion>,
}

impl Kube {
    pub async fn create(&self, name: &ObjectRef, object: &Value) -> Result<Written, KubeError> {
        let earlier = self.overlay.lock().get(name);
        if earlier.as_ref().is_some_and(|entry| entry.object().is_some()) {
            return Err(KubeError::already_exists(name));
        }
        self.post(name, object, earlier.is_some()).await
    }

    /// Sends only what differs between `read` and `wanted`, on condition that the object is still as `read`.
    pub async fn patch(&self, name: &ObjectRef, read: &Value, wanted: &Value) -> Result<Written, KubeError> {
        let earlier = self.overlay.lock().get(name);
        let is_rehearsed = matches!(earlier, Some(RehearsedObject::Changed { .. }));
        let stored = match earlier {
            Some(RehearsedObject::Created { replaces, .. }) => {
                return self.post(name, &as_new(wanted), replaces).await;
            }
            Some(RehearsedObject::Changed { real, .. }) => real,
            Some(RehearsedObject::Deleted) | None => read.clone(),
        };
        let mut patch = difference(&stored, wanted);
        // The overlay's resourceVersion goes stale as others write, so only the first write sends it as a
        // precondition.
        if !is_rehearsed {
            set_metadata(&mut patch, "resourceVersion", metadata(&stored, "resourceVersion"));
        }
        // A repair changes either the status or the rest, and the status has a path of its own.
        let target =
            self.path(name) + if read.get("status") == wanted.get("status") { "" } else { "/status" };
        let mut object = self.write(Method::PATCH, name, target, &patch).await?;
        let written = Written { version: ObjectVersion::of(&object), unchecked: None };
        if self.access() == Access::Rehearse {
            // The server's reply lacks the part, status or metadata, that this request did not address and an earlier
            // step may have changed.
            for part in ["status", "metadata"] {
                if let (Some(there), Some(wanted)) = (object.get_mut(part), wanted.get(part)) {
                    there.clone_from(wanted);
                }
            }
            self.overlay.lock().set(name, RehearsedObject::Changed { object, real: stored });
        }
        Ok(written)
    }

    /// Deletes the object only if it is still as `read`.
    pub async fn delete(&self, name: &ObjectRef, read: &Value) -> Result<Written, KubeError> {
        let earlier = self.overlay.lock().get(name);
        if let Some(RehearsedObject::Created { replaces, .. }) = earlier {
            let mut overlay = self.overlay.lock();
            if replaces {
                overlay.set(name, RehearsedObject::Deleted);
            } else {
                overlay.forget(name);
            }
            return Ok(Written { unchecked: Some("it does not exist yet".to_owned()), version: None });
        }
        let rehearsing = self.access() == Access::Rehearse;
        let version = earlier.is_none().then(|| metadata(read, "resourceVersion"));
        let options = json!({
            "preconditions": { "uid": metadata(read, "uid"), "resourceVersion": version },
            // A Job would otherwise leave its pods running.
            "propagationPolicy": "Background",
            "dryRun": if rehearsing { json!(["All"]) } else { Value::Null },
        });
        self.write(Method::DELETE, name, self.path(name), &options).await?;
        if rehearsing {
            self.overlay.lock().set(name, RehearsedObject::Deleted);
        }
        Ok(Written::default())
    }

    /// Unlike a delete, it respects disruption budgets. It fails if another pod has the name by now.
    pub async fn evict(&self, pod: &ObjectRef, uid: &str) -> Result<(), KubeError> {
        let rehearsing = self.access() == Access::Rehearse;
        let eviction = json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod.name },
            "deleteOptions": { "preconditions": { "uid": uid }, "dryRun": rehearsing.then_some(["All"]) },
        });
        let path = format!("{}/eviction{}", self.path(pod), if rehearsing { "?dryRun=All" } else { "" });
        let needed =
            RequiredAccess { verb: "create", resource: "pods/eviction", namespace: pod.namespace.as_deref() };
        self.transport.send(Method::POST, &path, eviction.to_string().into_bytes(), needed).await.map(drop)
    }

    async fn post(&self, name: &ObjectRef, object: &Value, replaces: bool) -> Result<Written, KubeError> {
        let mut object = object.clone();
        set_metadata(&mut object, "name", json!(name.name));
        set_metadata(&mut object, "namespace", json!(name.namespace));
        let answer = self
            .write(Method::POST, name, self.collection(name.kind, name.namespace.as_deref()), &object)
            .await;
        if self.access() != Access::Rehearse {
            return answer.map(|object| Written { version: ObjectVersion::of(&object), unchecked: None });
        }
        let mut overlay = self.overlay.lock();
        let (mut object, unchecked) = match answer {
            Ok(defaulted) => (defaulted, None),
            Err(error) => {
                let excuse = overlay.excuses(&error, name, &object).ok_or(error)?;
                set_metadata(&mut object, "managedFields", json!([{ "manager": FIELD_MANAGER }]));
                set_metadata(&mut object, "uid", json!(uuid::Uuid::new_v4()));
                (object, Some(excuse))
            }
        };
        // The server generates a new uid for each dry create. Keep the first, which a later step may have used.
        if let Some(RehearsedObject::Created { object: first, .. }) = overlay.get(name) {
            set_metadata(&mut object, "uid", metadata(&first, "uid"));
        }
        overlay.set(name, RehearsedObject::Created { object, replaces });
        Ok(Written { unchecked, version: None })
    }

    async fn write(
        &self,
        method: Method,
        name: &ObjectRef,
        path: String,
        body: &Value,
    ) -> Result<Value, KubeError> {
        let dry = if self.access() == Access::Rehearse { "&dryRun=All" } else { "" };
        let (verb, path) = match method {
            Method::DELETE => ("delete", path),
            Method::POST => ("create", format!("{path}?fieldManager={FIELD_MANAGER}{dry}")),
            _ => ("patch", format!("{path}?fieldManager={FIELD_MANAGER}{dry}")),
        };
        let needed =
            RequiredAccess { verb, resource: name.kind.plural(), namespace: name.namespace.as_deref() };
        match self.transport.send(method, &path, body.to_string().into_bytes(), needed).await {
            Ok(reply) => decode(&reply, needed),
            Err(error) if name.kind.holds_secrets() => Err(error.without_values_of(body)),
            Err(error) => Err(error),
        }
    }
}

/// An object without what the server gave it, as a create must send it.
pub fn as_new(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| matches!(key.as_str(), "labels" | "annotations" | "ownerReferences"));
    }
    object
}

/// The JSON merge patch from one object to another. A list that differs is sent whole.
fn difference(from: &Value, to: &Value) -> Value {
    let (Value::Object(from), Value::Object(to)) = (from, to) else { return to.clone() };
    let removed = from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = to.iter().filter(|(key, value)| from.get(*key) != Some(value));
    let changed =
        changed.map(|(key, value)| (key.clone(), difference(from.get(key).unwrap_or(&Value::Null), value)));
    Value::Object(removed.chain(changed).collect())
}

fn metadata(object: &Value, key: &str) -> Value {
    object.get("metadata").and_then(|metadata| metadata.get(key)).cloned().unwrap_or_default()
}

fn set_metadata(object: &mut Value, key: &str, value: Value) {
    let metadata =
        object.as_object_mut().map(|object| object.entry("metadata").or_insert_with(|| Map::new().into()));
    if let Some(Value::Object(metadata)) = metadata {
        metadata.insert(key.to_owned(), value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_changed() {
        let read =
            json!({ "data": { "a": "1", "b": "2", "c": "3" }, "subjects": [1], "unknown": { "x": 1 } });
        let wanted = json!({ "data": { "a": "1", "b": "9" }, "subjects": [1, 2], "unknown": { "x": 1 } });
        assert_eq!(
            difference(&read, &wanted),
            json!({ "data": { "b": "9", "c": null }, "subjects": [1, 2] })
        );
    }
}
