//! All that the checks may look at: plain data, with no secret in it.
//!
//! This is a stored format. A field may be added with a default; any other change needs a new version
//! and a migration.

use std::marker::PhantomData;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::area::{AnyArea, AnyFacts};
use super::{Area, Registry};
use crate::model::Problem;

const VERSION: u32 = 2;
/// A StatefulSet with three pods takes about 200.
const MAX_VALUES: usize = 5_000_000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    #[serde(rename = "snapshotVersion")]
    version: u32,
    #[serde(default)]
    pub taken_at: Option<jiff::Timestamp>,
    /// The flags that narrowed it, as they would be typed.
    #[serde(default)]
    pub scope: Vec<String>,
    pub clusters: Vec<ClusterSnapshot>,
}

/// All times are by the API server's clock.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterSnapshot {
    pub context: String,
    /// The namespace that was audited because the others are forbidden.
    pub confined_to: Option<String>,
    /// The API server gave no answer, or did not take the credentials.
    pub unreached: bool,
    pub notes: Vec<String>,
    /// What is wrong with the scope as a whole.
    pub problem: Option<Problem>,
    #[serde(flatten, skip_deserializing)]
    pub(super) areas: AreaFacts,
    /// The areas for which a stored snapshot has no key at all, since it is older than they are.
    #[serde(skip)]
    pub(super) later_areas: Vec<&'static str>,
}

/// Each area's key, in the registry's order. It is null for an area that was out of scope.
#[derive(Debug, Default)]
pub(super) struct AreaFacts(Vec<(&'static str, Option<Box<dyn AnyFacts>>)>);

impl Serialize for AreaFacts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, facts)| (name, facts)))
    }
}

impl AreaFacts {
    fn none(registry: Registry) -> Self {
        Self(registry.areas().map(|area| (area.name(), None)).collect())
    }
}

impl ClusterSnapshot {
    pub fn new(registry: Registry, context: &str) -> Self {
        Self { context: context.to_owned(), areas: AreaFacts::none(registry), ..Self::default() }
    }

    pub fn insert(&mut self, area: &dyn AnyArea, facts: Box<dyn AnyFacts>) {
        if let Some((_, place)) = self.areas.0.iter_mut().find(|(name, _)| *name == area.name()) {
            *place = Some(facts);
        }
    }

    pub(super) fn facts_mut(&mut self) -> impl Iterator<Item = Option<&mut Box<dyn AnyFacts>>> {
        self.areas.0.iter_mut().map(|(_, facts)| facts.as_mut())
    }

    pub(super) fn facts_of(&self, area: &dyn AnyArea) -> Option<&dyn AnyFacts> {
        self.areas.0.iter().find(|(name, _)| *name == area.name())?.1.as_deref()
    }
}

/// One area's facts in each cluster. Each area reads the whole text, so that an error has its true line.
pub(super) fn parse_facts<A: Area>(text: &str) -> serde_json::Result<Vec<Option<A::Facts>>> {
    #[derive(Deserialize)]
    #[serde(bound = "")]
    struct Document<A: Area> {
        clusters: Vec<UnderKey<A>>,
    }
    Ok(serde_json::from_str::<Document<A>>(text)?.clusters.into_iter().map(|cluster| cluster.0).collect())
}

/// What a cluster has under an area's name.
struct UnderKey<A: Area>(Option<A::Facts>);

impl<'de, A: Area> Deserialize<'de> for UnderKey<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(KeyVisitor(PhantomData))
    }
}

struct KeyVisitor<A>(PhantomData<A>);

impl<'de, A: Area> Visitor<'de> for KeyVisitor<A> {
    type Value = UnderKey<A>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a cluster")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<UnderKey<A>, M::Error> {
        let mut facts = None;
        while let Some(key) = map.next_key::<String>()? {
            if key == A::NAME {
                facts = map.next_value()?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(UnderKey(facts))
    }
}

fn migrated(registry: Registry, text: &str) -> serde_json::Result<String> {
    let mut snapshot: Value = text.parse()?;
    let clusters = snapshot.get_mut("clusters").and_then(Value::as_array_mut);
    clusters.into_iter().flatten().for_each(|cluster| registry.groundwork.migrate(cluster));
    Ok(snapshot.to_string())
}

impl Snapshot {
    pub fn new(scope: Vec<String>, clusters: Vec<ClusterSnapshot>) -> Self {
        Self { version: VERSION, taken_at: Some(jiff::Timestamp::now()), scope, clusters }
    }

    pub fn parse(registry: Registry, text: &str) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head {
            snapshot_version: u32,
        }
        #[derive(Deserialize)]
        #[expect(clippy::zero_sized_map_values, reason = "it parses a JSON object")]
        struct Keys {
            clusters: Vec<std::collections::BTreeMap<String, IgnoredAny>>,
        }
        // serde's own message would quote the file, which may be something else that holds secrets.
        let malformed = |error: serde_json::Error| {
            let reason = format!("not a snapshot (line {}, column {})", error.line(), error.column());
            Problem::new(reason, "make one with `kubectl aclctl snapshot`")
        };
        if crate::documents::json::values_in(text) > MAX_VALUES {
            let reason = format!("too large, with over {MAX_VALUES} values");
            return Err(Problem::new(reason, "take one snapshot for each context or namespace"));
        }
        let version = serde_json::from_str::<Head>(text).map_err(malformed)?.snapshot_version;
        if version > VERSION {
            let reason = format!("a snapshot of version {version}, and this program reads up to {VERSION}");
            return Err(Problem::new(reason, "upgrade the plugin"));
        }
        let mut snapshot: Self = serde_json::from_str(text).map_err(malformed)?;
        let migrated =
            (version < VERSION).then(|| migrated(registry, text)).transpose().map_err(malformed)?;
        let text = migrated.as_deref().unwrap_or(text);
        if migrated.is_some() {
            snapshot = serde_json::from_str(text).map_err(malformed)?;
        }
        let keys = serde_json::from_str::<Keys>(text).map_err(malformed)?.clusters;
        for (cluster, keys) in snapshot.clusters.iter_mut().zip(keys) {
            cluster.later_areas =
                registry.areas().map(AnyArea::name).filter(|name| !keys.contains_key(*name)).collect();
        }
        for area in registry.areas() {
            for (cluster, facts) in snapshot.clusters.iter_mut().zip(area.parse(text).map_err(malformed)?) {
                cluster.areas.0.push((area.name(), facts));
            }
        }
        if snapshot.clusters.is_empty() {
            return Err(Problem::new("a snapshot of no cluster", "take it again"));
        }
        Ok(snapshot)
    }

    /// What an audit with these needs would have read of the same clusters.
    #[cfg(test)]
    pub fn narrowed(mut self, registry: Registry, needs: &super::Needs) -> Self {
        for cluster in &mut self.clusters {
            for (area, (_, facts)) in registry.areas().zip(&mut cluster.areas.0) {
                facts.take_if(|_| !needs.has_area(area));
                if let Some(facts) = facts {
                    area.forget_unneeded(facts.as_mut(), needs);
                }
            }
        }
        self
    }

    /// Keeps the clusters of these contexts, or all if none is named.
    pub fn keep_contexts(&mut self, names: &[String]) -> Result<(), Problem> {
        let known: Vec<&str> = self.clusters.iter().map(|cluster| cluster.context.as_str()).collect();
        if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(Problem::new(
                format!("the snapshot has no context \"{name}\""),
                format!("it has {}", known.join(", ")),
            ));
        }
        self.clusters.retain(|cluster| names.is_empty() || names.contains(&cluster.context));
        Ok(())
    }
}
