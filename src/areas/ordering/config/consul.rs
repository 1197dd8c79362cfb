//! What a Consul server's config, flags and variables make it load.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Container;

use super::compare::{Comparer, Difference};
use super::keys::{self, AppliedBy};
use crate::areas::ordering::facts::{ConsulConfig, Loaded};
use crate::areas::ordering::persisted::{Persisted, PersistedSource};
use crate::client::consul::ReportedConfig;
use crate::consul::CONTAINER;
use crate::consul::config::{Config, Document, Effective, Loading, Setting, named_files, syntax};
use crate::inventory::volumes::{Contents, Layout, NamedFile, Via};
use crate::model::{ObjectRef, Problem, ProblemKind};

/// Returns the files that the config names, the other facts for the checks, and why some config could not be read.
pub fn read(
    container: &Container,
    layout: &Layout,
    contents: &Contents,
) -> (Vec<NamedFile>, ConsulConfig, Option<Problem>) {
    let config = Config::of(container, layout);
    let loading = Loading::of(&config, contents);
    let (effective, preflight) = (&loading.effective, loading.preflight());
    let mut unread = preflight.unread.first().cloned();
    let (tokens, keeps_data) = (loading.tokens(), effective.keeps_data(CONTAINER, layout));
    let persists_tokens = tokens.are_persisted && keeps_data;
    let mut consul = ConsulConfig {
        persisted: persisted_sources(effective, persists_tokens),
        gossip_key: loading.gossip_key().map(|(key, _)| key),
        reloads_itself: effective.is_true("auto_reload_config"),
        reload_loses_token: tokens.is_lost_by_reload(),
        restart_loses_token: tokens.are_needed && !tokens.is_configured && !persists_tokens,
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
    let loading = Loading::of(&config, contents);
    Comparer { config: &loading.effective, reported, is_at_debug }.differences()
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
