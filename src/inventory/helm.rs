//! Helm's records of its releases, where it keeps them in Secrets.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::core::{Expression, ObjectMeta, Selector};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::kube::{Filter, Kube, KubeError, Metadata, last_write};
use crate::documents;
use crate::model::text::regex;
use crate::model::{Command, Hidden, Kind, ObjectRef, Problem, Program, Quote, Speaker};
use regex_lite::Regex;
use std::sync::LazyLock;

const MAX_RECORD_BYTES: u64 = 32 << 20;

/// What the labels of one record say.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub secret: ObjectRef,
    pub release: String,
    pub number: u64,
    pub status: Status,
    /// When it got that status.
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Deployed,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
}

/// It has no `Debug`, since its values and its manifest may hold secrets.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The values that the user gave.
    pub config: Value,
    info: Info,
    pub hooks: Option<Vec<Hook>>,
    chart: StoredChart,
    manifest: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    description: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub name: String,
    pub kind: String,
    pub last_run: HookRun,
    events: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HookRun {
    pub phase: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredChart {
    metadata: Chart,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Chart {
    pub name: String,
    pub version: String,
    pub app_version: String,
    /// They tell charts of one name apart.
    pub home: String,
    pub sources: Vec<String>,
}

/// Those that are not superseded, without their content.
pub async fn revisions(kube: &Kube, namespace: Option<&str>) -> Result<Vec<Revision>, KubeError> {
    let labels = Selector::from_iter([
        Expression::Equal("owner".to_owned(), "helm".to_owned()),
        Expression::NotEqual("status".to_owned(), "superseded".to_owned()),
    ]);
    // A repair reads outside a round, and must see the latest.
    let records: Vec<Metadata> = kube
        .list(Kind::Secret, namespace, &Filter::labels(labels).metadata_only().may_lag(kube.is_in_round()))
        .await?;
    Ok(records.iter().filter_map(|record| Revision::of(&record.metadata)).collect())
}

/// The revisions of a release that may be in force, newest first: those that have failed or are pending, and then the last
/// one that was deployed.
pub async fn since_deployed(kube: &Kube, namespace: &str, release: &str) -> Result<Vec<Revision>, Problem> {
    let mut revisions = revisions(kube, Some(namespace)).await?;
    revisions.retain(|one| one.release == release);
    revisions.sort_by_key(|one| std::cmp::Reverse(one.number));
    let deployed = revisions.iter().position(|one| one.status == Status::Deployed);
    revisions.truncate(deployed.map_or(usize::MAX, |place| place + 1));
    Ok(revisions)
}

impl Revision {
    fn of(metadata: &ObjectMeta) -> Option<Self> {
        let label = |name| metadata.labels.as_ref()?.get(name);
        let (status, created) = (label("status")?.parse().ok()?, metadata.creation_timestamp.as_ref()?.0);
        // An uninstall changes the last record, and makes none.
        let changed = last_write(metadata, "/f:data").filter(|_| status == Status::Uninstalling);
        Some(Self {
            secret: Kind::Secret.named(metadata.namespace.as_ref()?, metadata.name.as_ref()?),
            release: label("name")?.clone(),
            number: label("version")?.parse().ok()?,
            status,
            since: changed.map_or(created, |write| write.at),
        })
    }

    pub fn is_of_same_release(&self, other: &Self) -> bool {
        (&self.release, &self.secret.namespace) == (&other.release, &other.secret.namespace)
    }

    pub async fn record(&self, kube: &Kube) -> Result<Option<Record>, Problem> {
        let Some(secret) = kube.get::<Secret>(&self.secret).await? else { return Ok(None) };
        let record = secret.data.as_ref().and_then(|data| Record::decode(&data.get("release")?.0));
        let reason = || format!("{} is not a record of Helm's, or is larger than 32 MiB", self.secret);
        record.map(Some).ok_or_else(|| Problem::new(reason(), "see what `helm status` says of it"))
    }
}

impl Record {
    /// Helm stores base64 of gzip of JSON.
    pub fn decode(stored: &[u8]) -> Option<Self> {
        let zipped = STANDARD.decode(stored).ok()?;
        let json = flate2::read::GzDecoder::new(zipped.as_slice()).take(MAX_RECORD_BYTES);
        serde_json::from_reader(std::io::BufReader::new(json)).ok()
    }

    /// Whether Helm has applied its manifest. `None` if it stopped while it did, or while it waited for the result.
    pub fn was_applied(&self, status: Status) -> Option<bool> {
        let has_hook = |stage: &str, phases: &[&str]| {
            self.hooks.iter().flatten().any(|hook| {
                hook.events.iter().all(|event| event.starts_with(stage))
                    && phases.contains(&hook.last_run.phase.as_str())
            })
        };
        if status == Status::Deployed || has_hook("post-", &["Running", "Failed", "Succeeded"]) {
            return Some(true);
        }
        let says = |stage: &str| self.info.description.contains(&format!("{stage}-upgrade hooks failed"));
        if says("post") {
            Some(true)
        } else {
            (says("pre") || has_hook("pre-", &["Running", "Failed"])).then_some(false)
        }
    }

    pub fn chart(&self) -> &Chart {
        &self.chart.metadata
    }

    /// What Helm says of this revision. An error may quote the values, or the object that was refused.
    pub fn description(&self) -> Quote {
        let mut hidden = Hidden::nothing();
        hidden.add_document(&self.config);
        self.documents().for_each(|object| hidden.add_document(&object));
        Quote::new(Speaker::Helm, &self.info.description, &hidden)
    }

    /// The kinds and names of those that the API server has refused, since a field of theirs cannot change.
    pub fn frozen_objects(&self) -> Vec<(Kind, String)> {
        static INVALID: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"(\w+)(?:\.\w+)? "([a-z0-9.-]+)" is invalid"#));
        let said = &self.info.description;
        let is_frozen = ["immutable", "updates to statefulset spec", "may not change once set"]
            .iter()
            .any(|words| said.contains(words));
        let named = INVALID.captures_iter(said).filter_map(|found| {
            Some((Kind::parse(found.get(1)?.as_str())?, found.get(2)?.as_str().to_owned()))
        });
        named.filter(|_| is_frozen).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// The objects of these kinds that it installs, hooks aside. One that cannot be parsed is left out.
    pub fn objects(&self, kinds: &[Kind]) -> Vec<Value> {
        let is_wanted = |kind: &str| kinds.iter().any(|wanted| wanted.name() == kind);
        self.documents()
            .filter(|object| object.get("kind").and_then(Value::as_str).is_some_and(is_wanted))
            .collect()
    }

    fn documents(&self) -> impl Iterator<Item = Value> {
        // Most of a manifest is CRDs, which are slow to parse.
        let candidates =
            self.manifest.split("\n---").filter(|text| !text.contains("\nkind: CustomResourceDefinition"));
        candidates.filter_map(|text| documents::first_document(text).ok())
    }
}

/// `helm VERB RELEASE ARGUMENTS -n NAMESPACE`.
pub fn command(verb: &[&str], namespace: &str, release: &str, arguments: &[&str]) -> Command {
    Command::new(Program::Helm, verb).args(&[release]).args(arguments).args(&["-n", namespace])
}
