//! What ConfigMaps and Secrets hold. Their text stays in memory; only their keys may be stored.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::resolver::within;
use super::texts::{Keys, Texts};
use super::{Layout, Volume, normalised};
use crate::client::kube::{Kube, last_write};
use crate::model::{Kind, ObjectRef, Problem, Reading};

pub type Contents = BTreeMap<ObjectRef, Reading<Content>>;

/// It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Content {
    pub texts: Texts,
    /// When its data was last written, as far as `managedFields` shows.
    pub written: Option<Timestamp>,
    /// It is created outside the manifests, so its values are not known.
    pub is_assumed: bool,
    /// For such an object, the keys that its maker lists. With no list it is assumed to have every key.
    pub listed_keys: Option<Keys>,
}

impl Content {
    pub fn assumed(listed_keys: Option<Keys>) -> Self {
        Self { is_assumed: true, listed_keys, ..Self::default() }
    }

    /// `None` stands for every key.
    pub fn keys(&self) -> Option<Keys> {
        if self.is_assumed { self.listed_keys.clone() } else { Some(self.texts.key_set()) }
    }
}

impl From<ConfigMap> for Content {
    fn from(map: ConfigMap) -> Self {
        let binary = map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, lossy(&bytes.0)));
        let texts = map.data.into_iter().flatten().chain(binary).collect();
        Self { texts, written: last_write_of(&map.metadata, ["/f:data", "/f:binaryData"]), ..Self::default() }
    }
}

impl From<Secret> for Content {
    fn from(secret: Secret) -> Self {
        let data = secret.data.into_iter().flatten().map(|(key, bytes)| (key, lossy(&bytes.0)));
        let texts = data.chain(secret.string_data.into_iter().flatten()).collect();
        Self {
            texts,
            written: last_write_of(&secret.metadata, ["/f:data", "/f:stringData"]),
            ..Self::default()
        }
    }
}

fn last_write_of(object: &ObjectMeta, fields: [&str; 2]) -> Option<Timestamp> {
    fields.into_iter().filter_map(|field| Some(last_write(object, field)?.at)).max()
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Reads each by name, and once.
pub async fn fetch<'a>(kube: &Kube, names: impl IntoIterator<Item = &'a ObjectRef>) -> Contents {
    let reads = names.into_iter().collect::<BTreeSet<_>>().into_iter().map(async |name| {
        let content = match name.kind {
            // A request for no name would list them all.
            _ if name.name.is_empty() => Reading::Absent,
            Kind::Secret => Reading::from(kube.get::<Secret>(name).await).map(Content::from),
            _ => Reading::from(kube.get::<ConfigMap>(name).await).map(Content::from),
        };
        (name.clone(), content)
    });
    join_all(reads).await.into_iter().collect()
}

/// The ConfigMaps and Secrets of one workload, without their values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sources(Vec<(ObjectRef, Reading<Source>)>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// `None` stands for every key.
    pub keys: Option<Keys>,
    pub written: Option<Timestamp>,
}

impl Source {
    pub fn has(&self, key: &str) -> bool {
        self.keys.as_ref().is_none_or(|keys| keys.contains(key))
    }
}

impl Sources {
    pub fn of<'a>(names: impl IntoIterator<Item = &'a ObjectRef>, contents: &Contents) -> Self {
        let summary = |name: &ObjectRef| {
            let content = contents.get(name).map(Reading::as_ref).unwrap_or_default();
            let source = content.map(|content| Source { keys: content.keys(), written: content.written });
            (name.clone(), source)
        };
        Self(names.into_iter().collect::<BTreeSet<_>>().into_iter().map(summary).collect())
    }

    /// The object or its certain absence.
    pub fn get(&self, name: &ObjectRef) -> Result<Option<&Source>, Problem> {
        let reading = self.0.iter().find(|(known, _)| known == name).map(|(_, reading)| reading);
        reading.unwrap_or(&Reading::Skipped).known()
    }

    /// When the object's data was last written, if that is known.
    pub fn written(&self, name: &ObjectRef) -> Option<Timestamp> {
        self.get(name).ok()??.written
    }
}

/// A file in a container.
pub struct Text<'a> {
    pub source: &'a ObjectRef,
    pub path: String,
    pub content: &'a str,
}

/// Why the files at a path cannot be had.
#[derive(Clone, Debug)]
pub enum Gap {
    /// No ConfigMap or Secret is mounted there.
    Opaque(String),
    Gone(ObjectRef),
    Unreadable(Problem),
}

impl Layout {
    /// The files at or below `path`, in the order of their names.
    pub fn texts_at<'a>(
        &'a self,
        container: &str,
        path: &str,
        contents: &'a Contents,
    ) -> Result<Vec<Text<'a>>, Gap> {
        let path = normalised(path);
        let covering = self.mount_of(container, &path);
        let mut mounts: Vec<_> = self.mounts_below(container, &path).collect();
        match covering.filter(|mount| matches!(mount.volume, Volume::Objects { .. })) {
            Some(mount) => mounts.insert(0, mount),
            None if mounts.is_empty() => return Err(Gap::Opaque(path)),
            None => {}
        }
        let mut texts = BTreeMap::new();
        for (mount, projection) in
            mounts.iter().flat_map(|m| m.volume.projections().iter().map(move |p| (m, p)))
        {
            let source = &projection.source;
            let content = match contents.get(source).unwrap_or(&Reading::Skipped).known() {
                Ok(Some(content)) => content,
                Ok(None) if projection.optional => continue,
                Ok(None) => return Err(Gap::Gone(source.clone())),
                Err(problem) => return Err(Gap::Unreadable(problem)),
            };
            for (key, text) in content.texts.iter() {
                let items = projection.items.iter().filter(|item| item.key == *key).map(|item| &item.path);
                let names = items.chain(projection.items.is_empty().then_some(key));
                for file in
                    names.filter_map(|name| mount.place_of(name)).filter(|file| within(file, &path).is_some())
                {
                    texts.insert(file.clone(), Text { source, path: file, content: text });
                }
            }
        }
        Ok(texts.into_values().collect())
    }

    /// What `texts_at` needs to have been read.
    pub fn sources_at(&self, container: &str, path: &str) -> Vec<&ObjectRef> {
        let path = normalised(path);
        let mounts = self.mount_of(container, &path).into_iter().chain(self.mounts_below(container, &path));
        mounts.flat_map(|mount| mount.volume.projections()).map(|projection| &projection.source).collect()
    }
}
