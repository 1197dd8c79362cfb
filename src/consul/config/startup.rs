//! What a new Consul server would load, and whether it could. Only verdicts and fingerprints may be stored.

use std::path::Path;

use k8s_openapi::api::apps::v1::StatefulSet;
use secrecy::SecretString;
use serde_json::{Map, Value};

use super::gossip::{self, GossipKey};
use super::{
    AGENT_TOKEN, Config, DEFAULT_TOKEN, Defect, Document, Effective, File, IMAGE, LoadError, Preflight,
    Setting, effective, named_files, syntax, tls,
};
use crate::client::kube::Kube;
use crate::consul::{CONTAINER, consul_container};
use crate::inventory::volumes::{self, Answer, Contents, Gap, Layout, NamedFile, Sources, Via};
use crate::model::Problem;

/// A server's config as it would be loaded. It holds secrets.
pub struct Loading<'a> {
    pub documents: Vec<Document<'a>>,
    pub effective: Effective<'a>,
    pub(super) gaps: Vec<Gap>,
    layout: &'a Layout,
    contents: &'a Contents,
}

/// What the servers' present template and its sources would give a new server.
#[derive(Default)]
pub struct Startup {
    pub preflight: Preflight,
    pub gossip_key: Option<(GossipKey, SecretString)>,
    pub bootstrap_expect: Option<usize>,
    pub tokens: Tokens,
    pub layout: Layout,
    pub contents: Contents,
    files: Vec<NamedFile>,
}

/// What the config says of a server's agent token.
#[derive(Clone, Copy, Default)]
pub struct Tokens {
    /// ACLs are on.
    pub are_needed: bool,
    pub are_persisted: bool,
    pub is_configured: bool,
}

impl Tokens {
    pub fn is_lost_by_reload(self) -> bool {
        self.are_needed && !self.are_persisted && !self.is_configured
    }
}

impl Startup {
    pub async fn read(kube: &Kube, set: &StatefulSet) -> Self {
        let pod = set.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
        let Some((pod, container)) = pod.zip(pod.and_then(consul_container)) else { return Self::default() };
        let namespace = set.metadata.namespace.as_deref().unwrap_or_default();
        let layout = Layout::of(namespace, pod, &volumes::claim_names(set));
        let contents = volumes::fetch(kube, layout.sources()).await;
        let config = Config::of(container, &layout);
        let loading = Loading::of(&config, &contents);
        Self {
            preflight: loading.preflight(),
            gossip_key: loading.gossip_key().map(|(key, secret)| (key, secret.into())),
            bootstrap_expect: loading.effective.value_or("bootstrap_expect", "").and_then(|n| n.parse().ok()),
            tokens: loading.tokens(),
            files: named_files(container, &config, &loading.effective),
            layout: layout.clone(),
            contents,
        }
    }

    /// When a ConfigMap or Secret that the servers mount was last written.
    pub fn files_written(&self) -> Option<jiff::Timestamp> {
        let mounted = self.layout.references.iter().filter(|reference| reference.via == Via::Folder);
        mounted.filter_map(|reference| self.contents.get(&reference.source)?.found()?.written).max()
    }

    pub fn gossip_key_written(&self) -> Option<jiff::Timestamp> {
        self.contents.get(&self.gossip_key.as_ref()?.0.source)?.found()?.written
    }

    /// What is certain to keep a server from loading its config. `added` is what a webhook mounts besides.
    pub fn fault(&self, added: &Layout) -> Result<Option<String>, Problem> {
        self.preflight.unread.first().cloned().map_or(Ok(()), Err)?;
        let sources = Sources::of(self.layout.sources(), &self.contents);
        let mut own_files =
            self.files.iter().filter(|file| added.mount_of(CONTAINER, &file.place.path).is_none());
        let missing = own_files.find_map(|file| match self.layout.resolve(&IMAGE, &file.place, &sources) {
            Answer::Missing(why) => Some(format!("{} names {}, but {why}", file.key, file.place.path)),
            _ => None,
        });
        // Consul may parse HCL that this tool cannot.
        let is_certain = |error: &&LoadError| match error.defect {
            Defect::InvalidHcl { .. } => false,
            Defect::Untrusted(_) => self.preflight.verifies_peers,
            _ => true,
        };
        Ok(missing.or_else(|| self.preflight.errors.iter().find(is_certain).map(ToString::to_string)))
    }
}

impl<'a> Loading<'a> {
    pub fn of(config: &'a Config<'a>, contents: &'a Contents) -> Self {
        let layout = config.layout;
        let (documents, gaps) = config.documents(contents);
        let variables = effective::variables(config.container, layout, contents);
        let effective = Effective::of(config.flags(), &documents, !gaps.is_empty(), variables);
        Self { documents, effective, gaps, layout, contents }
    }

    pub fn preflight(&self) -> Preflight {
        let Self { effective, layout, contents, .. } = self;
        let mut preflight = Preflight::default();
        for gap in &self.gaps {
            match gap {
                Gap::Unreadable(problem) => drop(preflight.unread.insert(problem.clone())),
                Gap::Opaque(place) => {
                    preflight
                        .unproved
                        .insert(format!("the config in {place} cannot be seen from outside the pod"));
                }
                // `ordering/reference-missing` reports that.
                Gap::Gone(_) => {}
            }
        }
        if let Some((setting, _)) = self.encrypt().filter(|(_, key)| gossip::fingerprint(key).is_none()) {
            let file =
                File { name: "the gossip key".to_owned(), source: effective.source_of(setting).cloned() };
            preflight.add(LoadError { file, defect: Defect::InvalidGossipKey });
        }
        let has_format_flag = effective.get("config_format").is_some();
        preflight.errors.extend(self.documents.iter().filter_map(|one| syntax_error(one, has_format_flag)));
        tls::Loader { config: effective, layout, contents, preflight: &mut preflight }.load_all();
        preflight
    }

    pub fn tokens(&self) -> Tokens {
        let effective = &self.effective;
        let is_set =
            |key: &&str| effective.get(key).is_some_and(|setting| effective.value(setting) != Some(""));
        Tokens {
            are_needed: effective.is_true("acl.enabled"),
            are_persisted: effective.is_true("acl.enable_token_persistence"),
            is_configured: AGENT_TOKEN.iter().chain(&DEFAULT_TOKEN).any(is_set),
        }
    }

    /// What may be stored of the gossip key, and the key itself.
    pub fn gossip_key(&self) -> Option<(GossipKey, &str)> {
        let (effective, (setting, secret)) = (&self.effective, self.encrypt()?);
        let is_off = |key| effective.value_or(key, "true") == Some("false");
        let key = GossipKey {
            source: effective.source_of(setting)?.clone(),
            fingerprint: gossip::fingerprint(secret)?,
            keeps_keyring: effective.keeps_data(CONTAINER, self.layout)
                && !effective.is_true("disable_keyring_file"),
            allows_plaintext: is_off("encrypt_verify_incoming") && is_off("encrypt_verify_outgoing"),
        };
        Some((key, secret))
    }

    fn encrypt(&self) -> Option<(&Setting<'a>, &str)> {
        let setting = self.effective.get("encrypt")?;
        Some((setting, self.effective.value(setting).filter(|key| !key.is_empty())?))
    }
}

/// Consul reads a `.json` file strictly, unless a flag names the format, and skips an empty one.
fn syntax_error(document: &Document<'_>, has_format_flag: bool) -> Option<LoadError> {
    let error = syntax::flatten(document.text).err();
    if error.as_ref().is_some_and(syntax::SyntaxError::is_limit) {
        return None;
    }
    let ending = document.path.as_deref().and_then(|path| Path::new(path).extension());
    let is_json = ending.is_some_and(|ending| ending == "json");
    let defect = if is_json && !has_format_flag && !document.text.is_empty() {
        let parsed = serde_json::from_str::<Option<Map<String, Value>>>(document.text);
        Defect::InvalidJson { line: parsed.err()?.line() }
    } else {
        Defect::InvalidHcl { line: error?.line }
    };
    let name = document.path.clone().unwrap_or_else(|| document.origin.clone());
    Some(LoadError { file: File { name, source: document.source.cloned() }, defect })
}
