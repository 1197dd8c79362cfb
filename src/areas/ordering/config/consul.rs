//! What a Consul server's config, flags and variables make it load.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Container;

use super::compare::{Comparer, Difference};
use super::keys::{self, AppliedBy};
use crate::areas::ordering::facts::{ConsulConfig, Loaded, NamedFile};
use crate::areas::ordering::persisted::{Persisted, PersistedSource};
use crate::client::consul::ReportedConfig;
use crate::inventory::installation::startup::{Effective, Loading, Setting};
use crate::inventory::installation::{CONTAINER, Config, Document, syntax};
use crate::inventory::volumes::{Contents, Image, Layout, Via, place};
use crate::model::{ObjectRef, Problem, ProblemKind};

pub const IMAGE: Image<'_> = Image {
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
    let loading = Loading::of(&config, container, layout, contents);
    let (effective, preflight) = (&loading.effective, loading.preflight());
    let mut unread = preflight.unread.first().cloned();
    let persists_tokens =
        effective.is_true("acl.enable_token_persistence") && effective.keeps_data(CONTAINER, layout);
    let mut consul = ConsulConfig {
        persisted: persisted_sources(effective, persists_tokens),
        gossip_key: loading.gossip_key().map(|(key, _)| key),
        reloads_itself: effective.is_true("auto_reload_config"),
        ..ConsulConfig::default()
    };
    for document in &loading.documents {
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

    consul.preflight = Some(preflight);
    let files = named_files(container, &config, effective);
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
    let loading = Loading::of(&config, container, layout, contents);
    Comparer { config: &loading.effective, reported, is_at_debug }.differences()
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
        Some(NamedFile { place: place(path, is_folder)?, key, line: None, source })
    });
    named.collect()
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
