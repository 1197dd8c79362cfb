//! Leaves no field owned. A patch makes this tool the manager of its fields, and the next server-side apply, such as
//! Helm 4's, would conflict with it. No request can patch a field without owning it, so a second one gives them back.

use anyhow::Result;
use serde_json::{Value, json};

use super::Run;
use crate::client::kube::{FIELD_MANAGER, WRITTEN_ANNOTATION};
use crate::model::{Change, Command, Kind, ObjectRef, merged};

const ENTRIES: &str = "/metadata/managedFields";
const TEMPLATE: &str = "/fieldsV1/f:spec/f:template";
/// Conflicts are likely, since the object's controller writes its status at the same moment.
const MAX_ATTEMPTS: u32 = 10;
/// Consul's controller spends the token in such a Secret again whenever its version changes.
const PEERING_TOKEN: &str = "/metadata/labels/consul.hashicorp.com~1peering-token";

/// An object that was patched, with its `managedFields` from before.
pub(super) struct Patched {
    run: Run,
    name: ObjectRef,
    earlier: Vec<Value>,
}

fn entries(object: &Value) -> Vec<Value> {
    object.pointer(ENTRIES).and_then(Value::as_array).cloned().unwrap_or_default()
}

fn is_own(entry: &Value) -> bool {
    entry.get("manager").is_some_and(|manager| manager == FIELD_MANAGER)
}

/// Checks ask when the data or the spec was last written, and this tool's entry will not be there to tell.
pub(super) fn stamped(kind: Kind, read: &Value, wanted: &Value, now: jiff::Timestamp) -> Value {
    let part = match kind {
        Kind::ConfigMap | Kind::Secret => "data",
        Kind::StatefulSet | Kind::EMQX => "spec",
        _ => return wanted.clone(),
    };
    if read.get(part) == wanted.get(part)
        || entries(read).iter().all(is_own)
        || wanted.pointer(PEERING_TOKEN).is_some()
    {
        return wanted.clone();
    }
    let time = now.strftime("%FT%TZ").to_string();
    merged(wanted, &json!({ "metadata": { "annotations": { WRITTEN_ANNOTATION: time } } }))
}

impl Run {
    pub(super) async fn disown_after_patch(&self, name: &ObjectRef, read: &Value) {
        if self.cluster().is_rehearsal() {
            return;
        }
        let patched = Patched { run: self.clone(), name: name.clone(), earlier: entries(read) };
        // A peering's controller has begun to act on the patch, and a conflict would make it spend a token twice.
        if name.kind.is_peering() {
            self.patched.borrow_mut().push(patched);
        } else {
            patched.give_back().await;
        }
    }

    /// Gives back the fields that were kept until the repair's effect was seen.
    pub async fn disown_the_rest(&self) {
        for patched in self.patched.take() {
            patched.give_back().await;
        }
    }

    /// Gives back, as a step of its own, the fields that an earlier run has kept.
    pub async fn disown(&self, name: &ObjectRef) -> Result<()> {
        let kube = &self.cluster().kube;
        if kube.get(name).await?.is_none_or(|object| handed_back(&entries(&object), &[]).is_none()) {
            return Ok(());
        }
        let patched = Patched { run: self.clone(), name: name.clone(), earlier: Vec::new() };
        self.write(Change::Disown { object: name.clone() }, patched.try_to_give_back()).await
    }
}

impl Patched {
    /// The patch has landed, so a failure here is only advice.
    async fn give_back(&self) {
        if let Err(error) = self.try_to_give_back().await {
            let show =
                Command::kubectl(&["get"]).object(&self.name).args(&["--show-managed-fields", "-o", "yaml"]);
            let text = format!(
                "this tool still owns what it has patched ({error:#}); the next apply may need --force-conflicts"
            );
            self.run.advise_running(&text, &self.run.cluster().with_context(show));
        }
    }

    async fn try_to_give_back(&self) -> Result<()> {
        let kube = &self.run.cluster().kube;
        for attempt in 1.. {
            let Some(read) = kube.get::<Value>(&self.name).await? else { break };
            let wanted =
                handed_back(&entries(&read), &self.earlier).filter(|_| read.pointer(PEERING_TOKEN).is_none());
            let Some(wanted) = wanted else { break };
            let mut object = read.clone();
            object.pointer_mut(ENTRIES).into_iter().for_each(|entries| *entries = json!(wanted));
            match kube.patch(&self.name, &read, &object).await {
                Err(error) if attempt < MAX_ATTEMPTS && (error.is_conflict() || error.is_inconclusive()) => {}
                Err(error) if error.is_not_found() => break,
                outcome => return Ok(outcome.map(drop)?),
            }
        }
        Ok(())
    }
}

/// The entries with each field back with its earlier manager. `None` if this tool has none, or is the only manager.
fn handed_back(present: &[Value], earlier: &[Value]) -> Option<Vec<Value>> {
    let (own, mut others): (Vec<Value>, Vec<Value>) = present.iter().cloned().partition(is_own);
    let identity = |entry: &Value| ["manager", "operation", "subresource"].map(|key| entry.get(key).cloned());
    for entry in earlier.iter().filter(|entry| !is_own(entry)) {
        match others.iter_mut().find(|other| identity(other) == identity(entry)) {
            Some(other) => *other = united(entry, other),
            None => others.push(entry.clone()),
        }
    }
    // A part of a template that nobody owned would stay through every later apply.
    let applies_template = |entry: &&mut Value| {
        entry.get("operation").is_some_and(|kind| kind == "Apply") && entry.pointer(TEMPLATE).is_some()
    };
    let added = own.iter().find_map(|entry| entry.pointer(TEMPLATE));
    if let Some((added, template)) =
        added.zip(others.iter_mut().find(applies_template).and_then(|entry| entry.pointer_mut(TEMPLATE)))
    {
        *template = united(added, template);
    }
    (!own.is_empty() && !others.is_empty()).then_some(others)
}

/// Unlike `merged`, it keeps an empty map, which stands for a field.
fn united(one: &Value, other: &Value) -> Value {
    let (Value::Object(one), Value::Object(other)) = (one, other) else { return other.clone() };
    let mut fields = one.clone();
    for (key, value) in other {
        fields.insert(key.clone(), one.get(key).map_or_else(|| value.clone(), |own| united(own, value)));
    }
    fields.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, spec: &Value) -> Value {
        json!({ "manager": manager, "operation": operation, "fieldsV1": { "f:spec": spec } })
    }

    #[test]
    fn each_field_goes_back_and_a_new_part_of_the_template_goes_to_its_applier() {
        let earlier = [
            entry("helm", "Apply", &json!({ "f:template": { "f:a": {}, "f:b": {} } })),
            entry("hpa", "Update", &json!({ "f:replicas": {} })),
        ];
        let present = [
            entry("helm", "Apply", &json!({ "f:template": { "f:a": {} } })),
            entry(
                FIELD_MANAGER,
                "Update",
                &json!({ "f:replicas": {}, "f:paused": {}, "f:template": { "f:b": {}, "f:c": {} } }),
            ),
        ];
        let helm = entry("helm", "Apply", &json!({ "f:template": { "f:a": {}, "f:b": {}, "f:c": {} } }));
        assert_eq!(handed_back(&present, &earlier).unwrap(), [helm, earlier[1].clone()]);
        assert_eq!(handed_back(&earlier, &earlier), None);
        assert_eq!(handed_back(&present[1..], &present[1..]), None);
    }
}
