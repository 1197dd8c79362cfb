//! Reads the config that a server loads: its flags, and the files that they name.

use std::collections::BTreeMap;
use std::path::Path;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, KeyToPath, Secret, VolumeMount};

use super::Settings;
use super::discover::Servers;
use crate::client::Problem;
use crate::client::kube::{Kind, Kube, ObjectRef};

/// The image's entry point loads the first; the chart's script copies the second to [`COPIED`].
const ALWAYS_LOADED: [&str; 2] = ["/consul/config", "/consul/tmp/extra-config"];
const COPIED: &str = "/consul/extra-config";

#[derive(Debug, PartialEq)]
struct Flag {
    name: String,
    value: String,
}

struct File {
    origin: ObjectRef,
    name: String,
    text: String,
}

/// Later sources override earlier ones, as in Consul: files, then `-hcl`, then the other flags.
pub(super) async fn read(kube: &Kube, set: &Servers<'_>) -> Settings {
    let mut settings = Settings { renames_node: set.pod.host_network == Some(true), ..Settings::default() };
    let words = set.container.command.iter().chain(&set.container.args).flatten();
    let flags = flags(words.map(String::as_str)).unwrap_or_else(|| {
        settings.note_unread(Problem::new("the server's command cannot be parsed", "check its quoting"));
        Vec::new()
    });

    let mut paths: Vec<&Path> =
        ALWAYS_LOADED.iter().map(Path::new).filter(|p| mount_of(set, p).is_some()).collect();
    for flag in flags.iter().filter(|flag| matches!(flag.name.as_str(), "config-dir" | "config-file")) {
        let path = Path::new(&flag.value);
        match flag.value.as_str() {
            "/vault/secrets/bootstrap-token-config.hcl" => {}
            "/vault/secrets/replication-token-config.hcl" => {
                settings.agent_token_from = Some("Vault".to_owned());
            }
            _ if is_copy(set, path) || paths.contains(&path) => {}
            _ => paths.push(path),
        }
    }
    for files in join_all(paths.into_iter().map(|path| files_at(kube, set, path))).await {
        match files {
            Ok(files) => {
                for file in files {
                    settings.chart_managed |= file.name == "acl-config.json";
                    settings.apply(&format!("{} in {}", file.name, file.origin), &file.text);
                }
            }
            Err(problem) => settings.note_unread(problem),
        }
    }
    match set.env("CONSUL_LOCAL_CONFIG").map(|variable| &variable.value) {
        Some(Some(text)) => settings.apply("the variable CONSUL_LOCAL_CONFIG", text),
        Some(None) => settings.note_unread(opaque("CONSUL_LOCAL_CONFIG")),
        None => {}
    }
    let (inline, plain): (Vec<_>, Vec<_>) = flags.iter().partition(|flag| flag.name == "hcl");
    for flag in inline {
        settings.apply(&format!("a -hcl flag of statefulset/{}", set.name), &flag.value);
    }
    for flag in plain {
        settings.apply_flag(&flag.name, &flag.value);
    }
    settings
}

/// The flags after `agent`. The chart wraps them in a shell script, which is one word of the command.
fn flags<'a>(command: impl Iterator<Item = &'a str>) -> Option<Vec<Flag>> {
    let mut words = Vec::new();
    for word in command {
        match word.find("consul agent").and_then(|start| word.get(start..)) {
            Some(script) => words.extend(shlex::split(script)?),
            None => words.push(word.to_owned()),
        }
    }
    let mut words = words.into_iter().skip_while(|word| word != "agent").peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--").or_else(|| word.strip_prefix('-')) else { continue };
        let (name, value) = match flag.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => (flag, words.next_if(|next| !next.starts_with('-')).unwrap_or_default()),
        };
        flags.push(Flag { name: name.to_owned(), value });
    }
    Some(flags)
}

/// Whether the chart's script fills this path from the config that is always read.
fn is_copy(set: &Servers<'_>, path: &Path) -> bool {
    let volume = mount_of(set, path).and_then(|mount| set.volume(&mount.name));
    path.starts_with(COPIED) && volume.is_none_or(|volume| volume.empty_dir.is_some())
}

pub(super) fn mount_of<'a>(set: &Servers<'a>, path: &Path) -> Option<&'a VolumeMount> {
    let mounts = set.container.volume_mounts.iter().flatten();
    mounts.filter(|mount| path.starts_with(&mount.mount_path)).max_by_key(|mount| mount.mount_path.len())
}

/// The config files in a folder, or the one file, at `path` in the container.
async fn files_at(kube: &Kube, set: &Servers<'_>, path: &Path) -> Result<Vec<File>, Problem> {
    let unknown = || opaque(&path.display().to_string());
    let mount = mount_of(set, path).ok_or_else(unknown)?;
    let volume = set.volume(&mount.name).ok_or_else(unknown)?;
    let (origin, items, optional) = match (&volume.config_map, &volume.secret) {
        (Some(map), _) => (Kind::ConfigMap.named(set.namespace, &map.name), &map.items, map.optional),
        (_, Some(secret)) => {
            let name = secret.secret_name.as_deref().unwrap_or_default();
            (Kind::Secret.named(set.namespace, name), &secret.items, secret.optional)
        }
        _ => return Err(unknown()),
    };
    let Some(data) = texts(kube, &origin).await? else {
        return match optional {
            Some(true) => Ok(Vec::new()),
            _ => Err(Problem::new(format!("{origin}, which the servers mount, is gone"), "restore it")),
        };
    };
    let inside = path.strip_prefix(&mount.mount_path).unwrap_or(path);
    let wanted = Path::new(mount.sub_path.as_deref().unwrap_or_default()).join(inside);
    let is_loaded = |name: &Path| {
        name == wanted
            || (name.parent() == Some(&wanted) && name.extension().is_some_and(|e| e == "json" || e == "hcl"))
    };
    let files = data.into_iter().filter_map(|(key, text)| {
        let name = mounted_as(key, items.as_deref())?;
        is_loaded(Path::new(&name)).then(|| File { origin: origin.clone(), name, text })
    });
    Ok(files.collect())
}

fn mounted_as(key: String, items: Option<&[KeyToPath]>) -> Option<String> {
    match items {
        None | Some([]) => Some(key),
        Some(items) => items.iter().find(|item| item.key == key).map(|item| item.path.clone()),
    }
}

async fn texts(kube: &Kube, object: &ObjectRef) -> Result<Option<BTreeMap<String, String>>, Problem> {
    if object.kind == Kind::ConfigMap {
        return Ok(kube.get::<ConfigMap>(object).await?.map(|map| map.data.unwrap_or_default()));
    }
    Ok(kube.get::<Secret>(object).await?.map(|secret| {
        let data = secret.data.into_iter().flatten();
        data.map(|(key, bytes)| (key, String::from_utf8_lossy(&bytes.0).into_owned())).collect()
    }))
}

fn opaque(place: &str) -> Problem {
    Problem::new(format!("the config in {place} cannot be seen from outside the pod"), "read it in the pod")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(command: &[&str]) -> Vec<(String, String)> {
        flags(command.iter().copied()).unwrap().into_iter().map(|flag| (flag.name, flag.value)).collect()
    }

    #[test]
    fn flags_are_read_from_a_script_and_from_plain_words() {
        let script = "# it's a comment\nsed -Ei 's|a|b|' f\nexec /entry.sh consul agent \\\n  -server \\\n  \
                      -hcl=\"acl { tokens { agent = \\\"${T}\\\" } }\" \\\n  --datacenter east\n";
        let hcl = r#"acl { tokens { agent = "${T}" } }"#;
        let expected =
            [("server", ""), ("hcl", hcl), ("datacenter", "east")].map(|(a, b)| (a.into(), b.into()));
        assert_eq!(pairs(&["/bin/sh", "-ec", script]), expected);
        assert_eq!(pairs(&["consul", "agent", "-server", "-hcl", hcl, "-datacenter=east"]), expected);
    }
}
