//! The settings that a new Consul server would end up with, and where each comes from. They may hold secrets.

use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::api::core::v1::Container;

use super::{DEFAULT_DATA_DIR, Document, Flag, syntax};
use crate::inventory::volumes::{Contents, Layout, Volume, normalised};
use crate::model::{Kind, ObjectRef, Problem};

pub struct Setting<'a> {
    /// In lower case, with dots. A flag has the name of its key.
    pub key: String,
    /// With variables not yet expanded.
    pub text: String,
    /// For people: `server.json in configmap/consul-server-config`.
    pub origin: Rc<str>,
    /// `None` for a flag.
    pub source: Option<&'a ObjectRef>,
}

/// A variable of Consul's container.
pub struct Variable<'a> {
    pub value: Option<&'a str>,
    pub source: Option<&'a ObjectRef>,
}

pub struct Effective<'a> {
    /// In the order of loading, so the last of a key wins.
    pub settings: Vec<Setting<'a>>,
    pub variables: BTreeMap<String, Variable<'a>>,
    /// Some of the config cannot be seen, so a key that is not here may still be set.
    is_partial: bool,
    /// The first document that does not parse.
    pub unparsed: Option<Problem>,
}

impl Setting<'_> {
    /// The variable's name, if the whole value is one variable. Variables are expanded in flags only, not in files.
    pub fn variable(&self) -> Option<&str> {
        let name = self.text.strip_prefix('$').filter(|_| self.source.is_none())?;
        Some(name.trim_start_matches(['{', '(']).trim_end_matches(['}', ')']))
    }
}

impl<'a> Effective<'a> {
    pub fn of(
        flags: &[Flag],
        documents: &[Document<'a>],
        has_gaps: bool,
        variables: BTreeMap<String, Variable<'a>>,
    ) -> Self {
        let (mut settings, mut unparsed) = (Vec::new(), None);
        for document in documents {
            let (entries, origin) =
                (syntax::flatten(document.text), Rc::<str>::from(document.origin.as_str()));
            if let Err(error) = &entries {
                unparsed.get_or_insert(Problem::new(format!("{origin}: {error}"), "correct it"));
            }
            settings.extend(entries.into_iter().flatten().map(|entry| Setting {
                key: entry.path.join(".").to_lowercase(),
                text: entry.value,
                origin: Rc::clone(&origin),
                source: document.source,
            }));
        }
        let flags = flags.iter().filter(|flag| !flag.is_hcl());
        settings.extend(flags.map(|flag| Setting {
            key: match flag.name.as_str() {
                "http-port" => "ports.http".to_owned(),
                "https-port" => "ports.https".to_owned(),
                "node" => "node_name".to_owned(),
                name => name.replace('-', "_"),
            },
            origin: "a flag of the servers".into(),
            text: if flag.name == "disable-keyring-file" && flag.value.is_empty() {
                "true".to_owned()
            } else {
                flag.value.clone()
            },
            source: None,
        }));
        Self { settings, variables, is_partial: has_gaps || unparsed.is_some(), unparsed }
    }

    pub fn get(&self, key: &str) -> Option<&Setting<'a>> {
        self.settings.iter().rfind(|setting| setting.key == key)
    }

    /// The value with its variable expanded. `None` if that is known only inside the pod.
    pub fn value<'b>(&'b self, setting: &'b Setting<'a>) -> Option<&'b str> {
        match setting.variable() {
            Some(name) => self.variables.get(name)?.value,
            None if setting.source.is_none() && setting.text.contains(['$', '`']) => None,
            None => Some(&setting.text),
        }
    }

    /// The value, or the text as it is written if the value is known only inside the pod. `None` if it is empty.
    pub(super) fn value_or_text<'b>(&'b self, setting: &'b Setting<'a>) -> Option<&'b str> {
        Some(self.value(setting).unwrap_or(&setting.text)).filter(|value| !value.is_empty())
    }

    /// The key's value, or the default if it is certainly unset. `None` if that cannot be known.
    pub fn value_or<'b>(&'b self, key: &str, default: &'b str) -> Option<&'b str> {
        self.get(key).map_or((!self.is_partial).then_some(default), |setting| self.value(setting))
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.value_or(key, "") == Some("true")
    }

    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The ConfigMap or Secret that holds the value.
    pub fn source_of(&self, setting: &Setting<'a>) -> Option<&'a ObjectRef> {
        setting.source.or_else(|| self.variables.get(setting.variable()?)?.source)
    }

    /// Whether Consul's data folder outlives the pod.
    pub fn keeps_data(&self, container: &str, layout: &Layout) -> bool {
        let folder = self.get("data_dir").and_then(|setting| self.value(setting)).unwrap_or(DEFAULT_DATA_DIR);
        layout.mount_of(container, &normalised(folder)).is_some_and(|mount| mount.volume == Volume::Opaque)
    }
}

/// The container's variables as the kubelet sets them: `env` overrides `envFrom`.
pub fn variables<'a>(
    container: &'a Container,
    layout: &'a Layout,
    contents: &'a Contents,
) -> BTreeMap<String, Variable<'a>> {
    let source = |kind: Kind, name: &str| layout.sources().find(|one| one.kind == kind && one.name == name);
    let texts = |source: Option<&ObjectRef>| Some(&*contents.get(source?)?.found()?.texts);
    let mut variables = BTreeMap::new();
    for from in container.env_from.iter().flatten() {
        let map = from.config_map_ref.as_ref().and_then(|map| source(Kind::ConfigMap, &map.name));
        let source = map.or_else(|| source(Kind::Secret, &from.secret_ref.as_ref()?.name));
        let prefix = from.prefix.as_deref().unwrap_or_default();
        for (key, value) in texts(source).into_iter().flatten() {
            variables.insert(format!("{prefix}{key}"), Variable { value: Some(value), source });
        }
    }
    for variable in container.env.iter().flatten() {
        let reference = variable.value_from.as_ref().and_then(|from| {
            let map = from.config_map_key_ref.as_ref().map(|r| (source(Kind::ConfigMap, &r.name), &r.key));
            map.or_else(|| from.secret_key_ref.as_ref().map(|r| (source(Kind::Secret, &r.name), &r.key)))
        });
        let (source, value) = match reference {
            Some((source, key)) => (source, texts(source).and_then(|texts| texts.get(key))),
            None => (None, variable.value.as_ref().filter(|value| !value.contains("$("))),
        };
        variables.insert(variable.name.clone(), Variable { value: value.map(String::as_str), source });
    }
    variables
}
