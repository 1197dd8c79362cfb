//! What a Consul server's config, flags and variables make it load.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use k8s_openapi::api::core::v1::Container;
use serde_json::{Map, Value};

use super::compare::{Comparer, Difference};
use super::effective::{self, Effective, Setting};
use super::keys::{self, AppliedBy};
use super::tls;
use crate::areas::ordering::facts::{ConsulConfig, Loaded, NamedFile};
use crate::areas::ordering::gossip::{self, GossipKey};
use crate::areas::ordering::persisted::{Persisted, PersistedSource};
use crate::areas::ordering::preflight::{Defect, File, LoadError, Preflight};
use crate::client::consul::ReportedConfig;
use crate::inventory::installation::{CONTAINER, Config, Document, syntax};
use crate::inventory::volumes::{Contents, Gap, Image, Layout, Via};
use crate::model::{ObjectRef, Problem, ProblemKind};

pub const IMAGE: Image = Image {
    container: CONTAINER,
    has: &[],
    mounted_only: &["/consul/license", "/consul/tls", "/consul/userconfig"],
};

/// Returns the files that the config names, the other facts for the checks, and why some config could not be read.
pub fn read(
    container: &Container,
    layout: &Layout,
    contents: &Contents,
) -> (Vec<NamedFile>, ConsulConfig, Option<Problem>) {
    let config = Config::of(container, layout);
    let (documents, gaps) = config.documents(contents);
    let variables = effective::variables(container, layout, contents);
    let effective = Effective::of(&config, &documents, !gaps.is_empty(), variables);
    let mut preflight = Preflight::default();
    for gap in gaps {
        match gap {
            Gap::Unreadable(problem) => drop(preflight.unread.insert(problem)),
            Gap::Opaque(place) => {
                preflight
                    .unproved
                    .insert(format!("the config in {place} cannot be seen from outside the pod"));
            }
            // `ordering/reference-missing` reports that.
            Gap::Gone(_) => {}
        }
    }
    let mut unread = preflight.unread.first().cloned();
    let persists_tokens =
        effective.is_true("acl.enable_token_persistence") && effective.keeps_data(CONTAINER, layout);
    let mut consul = ConsulConfig {
        persisted: persisted_sources(&effective, persists_tokens),
        gossip_key: gossip_key(&effective, layout, &mut preflight),
        reloads_itself: effective.is_true("auto_reload_config"),
        ..ConsulConfig::default()
    };
    for document in &documents {
        preflight.errors.extend(syntax_error(document, effective.get("config_format").is_some()));
        let entries = syntax::flatten(document.text).unwrap_or_else(|error| {
            unread.get_or_insert(
                Problem::new(format!("{}: {error}", document.origin), "correct it before a server restarts")
                    .of_kind(ProblemKind::Unparsed(document.origin.as_str().into())),
            );
            Vec::new()
        });
        consul.manages_acls |= document.is_chart_acl_config();
        note_source(&mut consul, document, &entries, layout);
    }
    tls::Loader { config: &effective, layout, contents, preflight: &mut preflight }.load_all();
    consul.preflight = Some(preflight);
    let files = named_files(container, &config, &effective);
    let certificates = files.iter().filter(|file| file.key.ends_with("cert_file"));
    consul.certificates =
        certificates.flat_map(|file| layout.sources_at(CONTAINER, &file.place.path)).cloned().collect();
    consul.certificates.dedup();
    (files, consul, unread)
}

/// The settings that a running server is not known to have.
pub fn differences(
    container: &Container,
    layout: &Layout,
    contents: &Contents,
    reported: &ReportedConfig,
    is_at_debug: Option<bool>,
) -> Vec<Difference> {
    let config = Config::of(container, layout);
    let (documents, gaps) = config.documents(contents);
    let variables = effective::variables(container, layout, contents);
    let effective = Effective::of(&config, &documents, !gaps.is_empty(), variables);
    Comparer { config: &effective, reported, is_at_debug }.differences()
}

fn named_files(container: &Container, config: &Config<'_>, effective: &Effective<'_>) -> Vec<NamedFile> {
    let last: BTreeMap<&str, &Setting<'_>> =
        effective.settings.iter().map(|setting| (setting.key.as_str(), setting)).collect();
    let keys = last.into_iter().filter_map(|(key, setting)| {
        Some((key.to_owned(), setting.text.as_str(), input(key)?, setting.source.cloned()))
    });
    let flags = config.flags().iter().filter(|flag| flag.names_config());
    let flags =
        flags.map(|flag| (format!("-{}", flag.name), flag.value.as_str(), flag.name == "config-dir", None));
    let licence = container.env.iter().flatten().filter(|variable| variable.name == "CONSUL_LICENSE_PATH");
    let licence =
        licence.filter_map(|variable| Some((variable.name.clone(), variable.value.as_deref()?, false, None)));
    let named = keys.chain(flags).chain(licence).filter_map(|(key, path, is_folder, source)| {
        Some(NamedFile { place: super::place(path, is_folder)?, key, line: None, source })
    });
    named.collect()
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

fn gossip_key(effective: &Effective<'_>, layout: &Layout, preflight: &mut Preflight) -> Option<GossipKey> {
    let setting = effective.get("encrypt")?;
    let key = effective.value(setting).filter(|key| !key.is_empty())?;
    let source = effective.source_of(setting).cloned();
    let Some(fingerprint) = gossip::fingerprint(key) else {
        let file = File { name: "the gossip key".to_owned(), source };
        preflight.add(LoadError { file, defect: Defect::InvalidGossipKey });
        return None;
    };
    let is_off = |key| effective.value_or(key, "true") == Some("false");
    Some(GossipKey {
        source: source?,
        fingerprint,
        keeps_keyring: effective.keeps_data(CONTAINER, layout) && !effective.is_true("disable_keyring_file"),
        allows_plaintext: is_off("encrypt_verify_incoming") && is_off("encrypt_verify_outgoing"),
    })
}

fn persisted_sources(effective: &Effective<'_>, persists_tokens: bool) -> Vec<PersistedSource> {
    let mut uses: BTreeMap<&ObjectRef, BTreeSet<Option<Persisted>>> = BTreeMap::new();
    for setting in &effective.settings {
        if let Some(source) = effective.source_of(setting) {
            uses.entry(source).or_default().insert(Persisted::of(&setting.key, persists_tokens));
        }
    }
    // Consul or its script may read a variable that no setting names.
    let named: BTreeSet<&str> = effective.settings.iter().filter_map(Setting::variable).collect();
    let others = effective.variables.iter().filter(|(name, _)| !named.contains(name.as_str()));
    for source in others.filter_map(|(_, variable)| variable.source) {
        uses.entry(source).or_default().insert(None);
    }
    let sources = uses.into_iter().map(|(source, uses)| PersistedSource {
        source: source.clone(),
        is_mixed: uses.contains(&None),
        settings: uses.into_iter().flatten().collect(),
    });
    sources.filter(|source| !source.settings.is_empty()).collect()
}

/// `Some(true)` if the key names a folder to read, `Some(false)` if a file, and `None` otherwise.
fn input(key: &str) -> Option<bool> {
    let sections = ["tls.defaults.", "tls.internal_rpc.", "tls.https.", "tls.grpc."];
    match sections.iter().find_map(|section| key.strip_prefix(section)).unwrap_or(key) {
        "ca_file" | "cert_file" | "key_file" | "license_path" => Some(false),
        "ca_path" => Some(true),
        _ => None,
    }
}

fn note_source(
    consul: &mut ConsulConfig,
    document: &Document<'_>,
    entries: &[syntax::Assignment],
    layout: &Layout,
) {
    let Some(source) = document.source else { return };
    let is_fixed =
        document.is_fixed || layout.references.iter().any(|r| r.source == *source && r.via == Via::SubPath);
    let needs_restart = is_fixed
        || entries
            .iter()
            .any(|entry| keys::applied_by(&entry.path.join(".").to_lowercase()) == AppliedBy::Restart);
    match consul.loads.iter_mut().find(|loaded| loaded.source == *source) {
        Some(loaded) => loaded.needs_restart |= needs_restart,
        None => consul.loads.push(Loaded { source: source.clone(), is_fixed, needs_restart }),
    }
}
