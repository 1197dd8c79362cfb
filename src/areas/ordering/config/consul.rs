//! The files that a Consul server's config, flags and variables name.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Container;

use crate::areas::ordering::facts::{ConsulConfig, Loaded, NamedFile};
use crate::client::Problem;
use crate::installation::{CONTAINER, Config, Document, syntax};
use crate::volumes::{Contents, Gap, Image, Layout, Via};

pub const IMAGE: Image = Image {
    container: CONTAINER,
    has: &[],
    mounted_only: &["/consul/license", "/consul/tls", "/consul/userconfig"],
};

/// The top-level keys that a reload takes in.
const RELOADABLE: [&str; 9] = [
    "check",
    "checks",
    "discard_check_output",
    "log_level",
    "node_meta",
    "service",
    "services",
    "watches",
    "limits",
];

/// The files, the rest of what the checks need, and why some of the config is not known.
pub fn read(
    container: &Container,
    layout: &Layout,
    contents: &Contents,
) -> (Vec<NamedFile>, ConsulConfig, Option<Problem>) {
    let config = Config::of(container, layout);
    let (documents, gaps) = config.documents(contents);
    // What is gone is a finding, and what is injected has no verdict.
    let mut unread = gaps
        .into_iter()
        .find_map(|gap| if let Gap::Unreadable(problem) = gap { Some(problem) } else { None });
    let (mut inputs, mut consul) = (BTreeMap::new(), ConsulConfig::default());
    for document in &documents {
        let entries = syntax::flatten(document.text).unwrap_or_else(|error| {
            unread.get_or_insert(Problem::new(
                format!("{}: {error}", document.origin),
                "correct it before a server restarts",
            ));
            Vec::new()
        });
        consul.manages_acls |= document.is_chart_s_acl_config();
        note_source(&mut consul, document, &entries, layout);
        for entry in entries {
            let key = entry.path.join(".").to_lowercase();
            if let Some(is_folder) = input(&key) {
                let place = super::place(&entry.value, is_folder);
                inputs.insert(
                    key.clone(),
                    place.map(|place| NamedFile { place, key, line: None, source: document.source.cloned() }),
                );
            }
        }
    }
    let mut files: Vec<NamedFile> = inputs.into_values().flatten().collect();
    let flags = config.flags().iter().filter(|flag| flag.names_config());
    let flags = flags.map(|flag| (format!("-{}", flag.name), flag.value.as_str(), flag.name == "config-dir"));
    let licence = container.env.iter().flatten().filter(|variable| variable.name == "CONSUL_LICENSE_PATH");
    let licence =
        licence.filter_map(|variable| Some((variable.name.clone(), variable.value.as_deref()?, false)));
    for (key, path, is_folder) in flags.chain(licence) {
        files.extend(super::place(path, is_folder).map(|place| NamedFile {
            place,
            key,
            line: None,
            source: None,
        }));
    }
    let certificates = files.iter().filter(|file| file.key.ends_with("cert_file"));
    consul.certificates =
        certificates.flat_map(|file| layout.sources_at(CONTAINER, &file.place.path)).cloned().collect();
    consul.certificates.dedup();
    (files, consul, unread)
}

/// Whether the key names a folder, if it names an input at all.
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
    entries: &[syntax::Entry],
    layout: &Layout,
) {
    let Some(source) = document.source else { return };
    let is_fixed =
        document.is_fixed || layout.references.iter().any(|r| r.source == *source && r.via == Via::SubPath);
    let is_reloadable = |entry: &syntax::Entry| match entry.path.as_slice() {
        [acl, tokens, ..] if acl == "acl" => tokens == "tokens",
        path => path.first().is_some_and(|key| RELOADABLE.contains(&key.as_str())),
    };
    let needs_restart = is_fixed || !entries.iter().all(is_reloadable);
    match consul.loads.iter_mut().find(|loaded| loaded.source == *source) {
        Some(loaded) => loaded.needs_restart |= needs_restart,
        None => consul.loads.push(Loaded { source: source.clone(), is_fixed, needs_restart }),
    }
}
