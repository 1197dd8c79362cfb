//! Each of Consul's custom resources, against its own conditions and against Consul's config entries.

use std::collections::BTreeMap;

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::injectors::Injectors;
use super::{Extent, drift};
use crate::areas::mesh::facts::{Part, Resource, ResourceState};
use crate::client::clock::elapsed;
use crate::client::kube::{Filter, KubeError, last_write};
use crate::consul::Round;
use crate::model::{CustomKind, Hidden, Kind, Problem, Quote, Speaker};

/// The conditions that are true of a resource that is in force.
const GOOD: [&str; 6] = ["Synced", "Accepted", "Ready", "Programmed", "ResolvedRefs", "Registered"];
const MAX_EFFECTS: usize = 20;

/// The config entries of one kind by name, from each installation that has that name.
type Entries = BTreeMap<String, Vec<Value>>;

#[derive(Deserialize)]
struct Object {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    status: Option<Status>,
}

#[derive(Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    name: String,
    status: String,
    reason: String,
    message: String,
}

pub(super) async fn read(
    round: &Round,
    extent: Extent<'_>,
    injectors: &Injectors,
    kinds: Result<Vec<(CustomKind, bool)>, KubeError>,
) -> Part<Resource> {
    let (kube, mut all) = (&round.cluster.kube, Part::default());
    let kinds = kinds.map_err(|error| all.unread.push(error.into())).unwrap_or_default();
    let wanted = kinds.into_iter().filter(|(_, is_namespaced)| *is_namespaced || extent.namespace.is_none());
    let parts = wanted.map(async |(kind, _)| {
        let mut part = Part::default();
        let list = async |namespace: Option<&str>| {
            kube.scan(Kind::Custom(kind), namespace, &Filter::default(), |one: Object| [one]).await
        };
        let objects = extent.read(&mut part, list).await.unwrap_or_default();
        let mut entries = None;
        if objects.iter().any(|one| one.stands_for_entry(kind)) {
            match (entries_of(round, injectors, kind).await, injectors.why_not_compared()) {
                (Err(problem), _) => extent.record_failure(&mut part, "Consul's config entries", problem),
                (_, Some(why)) => part
                    .notes
                    .push(format!("Resources were not compared with Consul's config entries: {why}.")),
                (Ok(found), None) => entries = found,
            }
        }
        part.items =
            objects.iter().filter_map(|one| one.judge(kind, entries.as_ref(), kube.clock().now())).collect();
        part
    });
    for part in join_all(parts).await {
        all.items.extend(part.items);
        all.unread.extend(part.unread);
        all.notes.extend(part.notes);
    }
    all
}

/// The entries of all installations. `None` if Consul has no such kind.
async fn entries_of(
    round: &Round,
    injectors: &Injectors,
    kind: CustomKind,
) -> Result<Option<Entries>, Problem> {
    let mut all = None;
    for (installation, agent) in super::agents(round, injectors).await? {
        match agent.entries_by_name(&kind.entry_kind()).await {
            Ok(Some(entries)) => {
                let all = all.get_or_insert_with(Entries::new);
                for (name, entry) in entries {
                    all.entry(name).or_default().push(entry);
                }
            }
            Ok(None) => {}
            Err(error) => return Err(round.session(installation).await.explain(error)),
        }
    }
    Ok(all)
}

impl Object {
    fn conditions(&self) -> impl Iterator<Item = &Condition> {
        let all = self.status.iter().flat_map(|status| status.conditions.iter().flatten());
        all.filter(|condition| GOOD.contains(&condition.name.as_str()))
    }

    fn stands_for_entry(&self, kind: CustomKind) -> bool {
        kind.is_known_entry()
            || self.metadata.finalizers.iter().flatten().any(|name| name == CustomKind::FINALIZER)
    }

    fn compare(&self, name: &str, found: &[Value]) -> ResourceState {
        let differences: Option<Vec<&str>> =
            found.iter().map(|one| drift::first_difference(&self.spec, one)).collect();
        match differences.as_deref() {
            None => ResourceState::Synced { is_compared: true },
            Some([]) => ResourceState::Missing { effects: effects(name, &self.spec), entry: name.to_owned() },
            Some([field, ..]) => ResourceState::Changed { field: (*field).to_owned() },
        }
    }

    /// `None` for another kind of resource that has no condition to go by.
    fn judge(&self, kind: CustomKind, entries: Option<&Entries>, now: jiff::Timestamp) -> Option<Resource> {
        let (name, is_entry) = (Kind::Custom(kind).of(&self.metadata), self.stands_for_entry(kind));
        let failed = self.conditions().find(|condition| condition.status != "True");
        let reason = failed
            .map(|one| if one.message.is_empty() { &one.reason } else { &one.message })
            .filter(|text| !text.is_empty());
        let reason = reason.map(|text| {
            let mut hidden = Hidden::nothing();
            hidden.add_document(&self.spec);
            Quote::new(Speaker::Controller, text, &hidden)
        });
        let entry =
            self.spec.pointer("/destination/name").filter(|_| kind.entry_kind() == "service-intentions");
        let entry = entry.and_then(Value::as_str).unwrap_or(&name.name).to_owned();
        let deleted = self.metadata.deletion_timestamp.as_ref().map(|time| time.0);
        let state = match entries.filter(|_| is_entry) {
            _ if deleted.is_some() => ResourceState::Deleting {
                finalizers: self.metadata.finalizers.clone().unwrap_or_default(),
                reason,
            },
            _ if failed.is_some() => ResourceState::Unsynced(reason),
            _ if self.conditions().next().is_none() => is_entry.then_some(ResourceState::Unsynced(None))?,
            None => ResourceState::Synced { is_compared: false },
            Some(entries) => self.compare(&entry, entries.get(&entry).map_or(&[], Vec::as_slice)),
        };
        let written = last_write(&self.metadata, "/f:spec").map(|write| write.at);
        let since = deleted.or(written).or(self.metadata.creation_timestamp.as_ref().map(|time| time.0));
        Some(Resource {
            name,
            entry,
            state,
            unchanged_for: since.map(|since| elapsed(since, now)).unwrap_or_default(),
        })
    }
}

/// What an entry allows, denies or reroutes. Of its other fields only the names are shown, since values may be secret.
fn effects(name: &str, spec: &Value) -> Vec<String> {
    let text =
        |value: &Value, pointer: &str| value.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let target = |value: &Value| {
        let parts =
            ["service", "serviceSubset", "namespace", "partition", "peer", "datacenter", "samenessGroup"];
        let parts: Vec<String> =
            parts.iter().filter_map(|key| Some(format!("{key} {}", value.get(key)?.as_str()?))).collect();
        if parts.is_empty() { name.to_owned() } else { parts.join(", ") }
    };
    let (mut lines, mut settings) = (Vec::new(), Vec::new());
    for (key, value) in spec.as_object().into_iter().flatten() {
        let items = value.as_array().into_iter().flatten();
        match key.as_str() {
            "sources" => lines.extend(items.map(|source| {
                let action = text(source, "/action")
                    .unwrap_or_else(|| "allow or deny, by their HTTP requests,".to_owned());
                let peer = text(source, "/peer").map(|peer| format!(" of peer {peer}")).unwrap_or_default();
                format!("{action} calls from {}{peer} to {name}", text(source, "/name").unwrap_or_default())
            })),
            "routes" => lines.extend(items.map(|route| {
                format!(
                    "route some requests for {name} to {}",
                    target(route.get("destination").unwrap_or(&Value::Null))
                )
            })),
            "splits" => lines.extend(items.map(|split| {
                format!(
                    "send {}% of {name}'s traffic to {}",
                    split.get("weight").unwrap_or(&0.into()),
                    target(split)
                )
            })),
            "redirect" => lines.push(format!("send all of {name}'s traffic to {}", target(value))),
            "services" => lines.extend(items.filter_map(|service| {
                Some(format!("open the service {} to others", text(service, "/name")?))
            })),
            "listeners" => lines.extend(
                items.filter_map(|listener| Some(format!("listen on port {}", listener.get("port")?))),
            ),
            "protocol" => lines.push(format!("have {name} speak {}", value.as_str().unwrap_or_default())),
            "destination" if spec.get("sources").is_some() => {}
            _ => settings.push(key.as_str()),
        }
    }
    lines.extend((!settings.is_empty()).then(|| format!("set {}", settings.join(", "))));
    let more = lines.len().saturating_sub(MAX_EFFECTS);
    lines.truncate(MAX_EFFECTS);
    lines.extend((more > 0).then(|| format!("do {more} more such things")));
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::ago;

    fn state(kind: &str, object: &Value, entries: &[&str]) -> Value {
        let object: Object =
            serde_json::from_value(crate::model::merged(&json!({ "metadata": { "name": "r" } }), object))
                .unwrap();
        let entries = entries
            .iter()
            .map(|name| ((*name).to_owned(), vec![json!({ "Meta": { "external-source": "kubernetes" } })]))
            .collect();
        json!(object.judge(CustomKind::new(kind), Some(&entries), ago(0)).map(|resource| resource.state))
    }

    #[test]
    fn synced_counts_only_if_consul_has_the_entry() {
        let with = |name, status| json!({ "conditions": [{ "type": name, "status": status }] });
        let sources = json!([{ "name": "shop", "action": "allow" }, { "name": "*", "action": "deny" }]);
        let intentions = json!({ "spec": { "destination": { "name": "web" }, "sources": sources }, "status": with("Synced", "True") });
        assert_eq!(
            state("ServiceIntentions", &intentions, &["web"]),
            json!({ "synced": { "isCompared": true } })
        );
        let effects = ["allow calls from shop to web", "deny calls from * to web"];
        assert_eq!(
            state("ServiceIntentions", &intentions, &["r"]),
            json!({ "missing": { "entry": "web", "effects": effects } })
        );
        assert_eq!(state("ServiceDefaults", &json!({}), &[]), json!({ "unsynced": null }));
        assert_eq!(state("GatewayClassConfig", &json!({}), &[]), Value::Null);
        assert_eq!(
            state("GatewayPolicy", &json!({ "status": with("Accepted", "False") }), &[]),
            json!({ "unsynced": null })
        );
        assert_eq!(
            state("GatewayPolicy", &json!({ "status": with("Accepted", "True") }), &[]),
            json!({ "synced": { "isCompared": false } })
        );
        let future = json!({ "metadata": { "finalizers": [CustomKind::FINALIZER] }, "spec": { "secret": "s3cret" }, "status": with("Synced", "True") });
        assert_eq!(
            state("FutureEntry", &future, &[]),
            json!({ "missing": { "entry": "r", "effects": ["set secret"] } })
        );
    }
}
