//! The files that a server's config, flags and variables make it load.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Container;

use super::{Config, Effective, Setting};
use crate::consul::CONTAINER;
use crate::inventory::volumes::{Image, NamedFile, place};

pub const IMAGE: Image<'_> = Image {
    container: CONTAINER,
    has: &[],
    mounted_only: &["/consul/license", "/consul/tls", "/consul/userconfig"],
};

pub fn named_files(container: &Container, config: &Config<'_>, effective: &Effective<'_>) -> Vec<NamedFile> {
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

/// `Some(true)` if the key names a folder to read, `Some(false)` if a file, and `None` otherwise.
fn input(key: &str) -> Option<bool> {
    let sections = ["tls.defaults.", "tls.internal_rpc.", "tls.https.", "tls.grpc."];
    match sections.iter().find_map(|section| key.strip_prefix(section)).unwrap_or(key) {
        "ca_file" | "cert_file" | "key_file" | "license_path" => Some(false),
        "ca_path" => Some(true),
        _ => None,
    }
}
