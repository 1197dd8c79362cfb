//! What a pod mounts and refers to, and which files that gives it.

mod content;
mod passwords;
mod resolver;
mod texts;

pub use content::{Content, Contents, Gap, Sources, Text, fetch};

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1 as core;
use serde::{Deserialize, Serialize};

use super::all_containers;
use crate::model::{Kind, ObjectRef, Problem};

pub use passwords::password_objection;
pub use resolver::{Absence, Answer, Image, Place, normalised};
pub use texts::paths_in;

/// By default the kubelet updates mounted files every 60 to 90 s. Nothing in the API shows when it has.
pub const KUBELET_DELAY: std::time::Duration = std::time::Duration::from_secs(100);
/// Kubernetes itself keeps this ConfigMap in every namespace.
pub const ROOT_CA: &str = "kube-root-ca.crt";
const MAX_PATH_LENGTH: usize = 255;
/// Admission mounts credentials here, in every pod.
const INJECTED: &str = "/var/run/secrets/";

/// The parts of a pod's spec that decide which files and values its containers get.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    pub mounts: Vec<Mount>,
    pub references: Vec<Reference>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_claims: bool,
}

/// A file that a config names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedFile {
    #[serde(flatten)]
    pub place: Place,
    /// The key, flag or variable that names it.
    pub key: String,
    /// Its line, in a config that is one text.
    pub line: Option<usize>,
    /// The ConfigMap or Secret that holds that key.
    pub source: Option<ObjectRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mount {
    pub container: String,
    /// The volume's name.
    pub name: String,
    pub path: String,
    pub sub_path: Option<String>,
    pub volume: Volume,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Volume {
    /// ConfigMaps and Secrets, and the names of any other files that are projected beside them.
    Objects { projections: Vec<Projection>, others: Vec<String> },
    /// Lost with the pod.
    Scratch,
    /// A claim, a host's folder, a driver: nothing in the API says what it holds.
    Opaque,
    /// The mount names no volume.
    Undefined,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Projection {
    pub source: ObjectRef,
    /// If empty, each key is a file.
    pub items: Vec<Item>,
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub key: String,
    pub path: String,
}

/// One use of a ConfigMap or a Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub source: ObjectRef,
    pub key: Option<String>,
    pub optional: bool,
    pub via: Via,
    pub container: Option<String>,
    /// It sets a variable whose name is that of a password.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_password: bool,
}

impl Reference {
    /// Whether a pod does not start without it.
    pub fn is_required(&self) -> bool {
        !self.optional && !matches!(self.via, Via::Unmounted | Via::KeyOfSubPath)
    }

    /// The object or the key that it names, if that does not exist.
    pub fn absence(&self, sources: &Sources) -> Result<Option<Absence>, Problem> {
        Ok(match (sources.get(&self.source)?, &self.key) {
            (None, _) => Some(Absence::Source(self.source.clone())),
            (Some(found), Some(key)) if !found.has(key) => {
                Some(Absence::Key(self.source.clone(), key.clone()))
            }
            _ => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Via {
    Env,
    SubPath,
    /// The key that a `subPath` mount names. If it is missing the pod starts, with an empty folder there.
    KeyOfSubPath,
    /// A whole volume. Only this is updated while the container runs.
    Folder,
    /// The kubelet sets up no volume that nothing mounts.
    Unmounted,
}

impl Layout {
    /// `claims` are volumes that a controller adds to the spec.
    pub fn of(namespace: &str, pod: &core::PodSpec, claims: &[&str]) -> Self {
        let volumes: Vec<(&str, Volume)> = (pod.volumes.iter().flatten())
            .map(|volume| (volume.name.as_str(), Volume::of(namespace, volume)))
            .collect();
        let is_claim = |volume: &core::Volume| volume.persistent_volume_claim.is_some();
        let mut layout = Self {
            has_claims: !claims.is_empty() || pod.volumes.iter().flatten().any(is_claim),
            ..Self::default()
        };
        let mut mounted = Vec::new();
        for container in all_containers(pod) {
            layout.references.extend(env_references(namespace, container));
            for mount in container.volume_mounts.iter().flatten() {
                mounted.push(mount.name.as_str());
                let volume = match volumes.iter().find(|(name, _)| *name == mount.name) {
                    _ if claims.contains(&mount.name.as_str()) => Volume::Opaque,
                    Some((_, volume)) => volume.clone(),
                    None => Volume::Undefined,
                };
                if !mount.mount_path.starts_with(INJECTED) || !mount.name.starts_with("kube-api-access-") {
                    layout.add(&container.name, mount, volume);
                }
            }
        }
        for (_, volume) in volumes.iter().filter(|(name, _)| !mounted.contains(name)) {
            layout.references.extend(volume.references(Via::Unmounted, None));
        }
        layout
    }

    pub fn is_empty(&self) -> bool {
        self.mounts.is_empty() && self.references.is_empty()
    }

    /// Its mounts and references that `other` lacks.
    pub fn beyond(&self, other: &Self) -> Self {
        let is_extra = |mount: &&Mount| {
            !other
                .mounts
                .iter()
                .any(|known| (&known.container, &known.path) == (&mount.container, &mount.path))
        };
        Self {
            mounts: self.mounts.iter().filter(is_extra).cloned().collect(),
            references: self
                .references
                .iter()
                .filter(|reference| !other.references.contains(reference))
                .cloned()
                .collect(),
            has_claims: false,
        }
    }

    /// The first ConfigMap, Secret or key for want of which a pod would not start.
    pub fn first_missing(&self, sources: &Sources) -> Result<Option<Absence>, Problem> {
        let mut required = self.references.iter().filter(|reference| reference.is_required());
        required.find_map(|reference| reference.absence(sources).transpose()).transpose()
    }

    pub fn sources(&self) -> impl Iterator<Item = &ObjectRef> {
        self.references.iter().map(|reference| &reference.source)
    }

    fn add(&mut self, container: &str, mount: &core::VolumeMount, volume: Volume) {
        let sub_path = mount.sub_path.clone().filter(|path| !path.is_empty());
        let is_computed = mount.sub_path_expr.as_ref().is_some_and(|path| !path.is_empty());
        let via = if sub_path.is_some() || is_computed { Via::SubPath } else { Via::Folder };
        let mut references = volume.references(via, Some(container));
        if let ([only @ Reference { key: None, .. }], Some(path)) = (references.as_slice(), &sub_path)
            && matches!(&volume, Volume::Objects { others, .. } if others.is_empty())
        {
            let key = Some(normalised(path).trim_start_matches('/').to_owned()).filter(|key| !key.is_empty());
            references.push(Reference { key, via: Via::KeyOfSubPath, ..only.clone() });
        }
        self.references.extend(references);
        self.mounts.push(Mount {
            container: container.to_owned(),
            name: mount.name.clone(),
            path: normalised(&mount.mount_path),
            sub_path,
            volume: if is_computed && !volume.projections().is_empty() { Volume::Opaque } else { volume },
        });
    }
}

impl Volume {
    fn of(namespace: &str, volume: &core::Volume) -> Self {
        let projection =
            |kind: Kind, name: &str, items: &Option<Vec<core::KeyToPath>>, optional| Projection {
                source: kind.named(namespace, name),
                items: (items.iter().flatten())
                    .map(|item| Item { key: item.key.clone(), path: item.path.clone() })
                    .collect(),
                optional: optional == Some(true),
            };
        let (mut projections, mut others) = (Vec::new(), Vec::new());
        if let Some(map) = &volume.config_map {
            projections.push(projection(Kind::ConfigMap, &map.name, &map.items, map.optional));
        } else if let Some(secret) = &volume.secret {
            let name = secret.secret_name.as_deref().unwrap_or_default();
            projections.push(projection(Kind::Secret, name, &secret.items, secret.optional));
        } else if let Some(projected) = &volume.projected {
            for source in projected.sources.iter().flatten() {
                if let Some(map) = &source.config_map {
                    projections.push(projection(Kind::ConfigMap, &map.name, &map.items, map.optional));
                } else if let Some(secret) = &source.secret {
                    projections.push(projection(Kind::Secret, &secret.name, &secret.items, secret.optional));
                } else if let Some(token) = &source.service_account_token {
                    others.push(token.path.clone());
                } else if let Some(bundle) = &source.cluster_trust_bundle {
                    others.push(bundle.path.clone());
                } else if let Some(fields) = &source.downward_api {
                    others.extend(fields.items.iter().flatten().map(|item| item.path.clone()));
                } else {
                    // A kind of source that is newer than this program may give any file.
                    others.push(String::new());
                }
            }
        } else if volume.empty_dir.is_some() || volume.ephemeral.is_some() {
            return Self::Scratch;
        } else {
            return Self::Opaque;
        }
        Self::Objects { projections, others }
    }

    pub fn projections(&self) -> &[Projection] {
        match self {
            Self::Objects { projections, .. } => projections,
            _ => &[],
        }
    }

    fn references(&self, via: Via, container: Option<&str>) -> Vec<Reference> {
        let of = |projection: &Projection, key: Option<&Item>| Reference {
            source: projection.source.clone(),
            key: key.map(|item| item.key.clone()),
            optional: projection.optional,
            via,
            container: container.map(str::to_owned),
            is_password: false,
        };
        let mut references = Vec::new();
        for projection in self.projections() {
            references.extend(projection.items.iter().map(|item| of(projection, Some(item))));
            references.extend(projection.items.is_empty().then(|| of(projection, None)));
        }
        references
    }
}

/// `None` for inline PEM and other text that is no path, and must not be printed as one.
pub fn place(path: &str, is_folder: bool) -> Option<Place> {
    let is_path = path.starts_with('/')
        && path.len() <= MAX_PATH_LENGTH
        && !path.contains(['\n', '$'])
        && !path.contains("-----BEGIN");
    is_path.then(|| Place { path: normalised(path), is_folder })
}

/// The volumes that the controller adds to each pod of this set.
pub fn claim_names(set: &StatefulSet) -> Vec<&str> {
    let templates = set.spec.iter().flat_map(|spec| spec.volume_claim_templates.iter().flatten());
    templates.filter_map(|claim| claim.metadata.name.as_deref()).collect()
}

fn env_references(namespace: &str, container: &core::Container) -> Vec<Reference> {
    let of = |kind: Kind, name: &str, key: Option<&String>, optional| Reference {
        source: kind.named(namespace, name),
        key: key.cloned(),
        optional: optional == Some(true),
        via: Via::Env,
        container: Some(container.name.clone()),
        is_password: false,
    };
    let mut references = Vec::new();
    for (name, from) in
        container.env.iter().flatten().filter_map(|one| Some((&one.name, one.value_from.as_ref()?)))
    {
        let is_password = passwords::names_password(name);
        let (map, secret) = (from.config_map_key_ref.iter(), from.secret_key_ref.iter());
        references.extend(map.map(|r| of(Kind::ConfigMap, &r.name, Some(&r.key), r.optional)));
        references.extend(
            secret.map(|r| Reference { is_password, ..of(Kind::Secret, &r.name, Some(&r.key), r.optional) }),
        );
    }
    for from in container.env_from.iter().flatten() {
        references.extend(from.config_map_ref.iter().map(|r| of(Kind::ConfigMap, &r.name, None, r.optional)));
        references.extend(from.secret_ref.iter().map(|r| of(Kind::Secret, &r.name, None, r.optional)));
    }
    references
}
