//! The Secrets that are not among the manifests, and that applying them makes all the same.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use crate::documents::Manifest;
use crate::inventory::volumes::Content;
use crate::model::{Kind, ObjectRef};

/// What consul-k8s's `tls-init` makes, each after the prefix that it is given.
const CONSUL_TLS: [&str; 3] = ["-ca-cert", "-ca-key", "-server-cert"];

/// The Secret's name, and its keys if the object lists them all.
pub fn secret_made_by(manifest: &Manifest) -> Option<(String, Content)> {
    let name_at = match manifest.kind.as_str() {
        "Certificate" => "/spec/secretName",
        "ExternalSecret" => "/spec/target/name",
        "SealedSecret" => "/spec/template/metadata/name",
        "VaultDynamicSecret" | "VaultPKISecret" | "VaultStaticSecret" => "/spec/destination/name",
        _ => return None,
    };
    let object = manifest.object();
    let name = object
        .pointer(name_at)
        .and_then(Value::as_str)
        .filter(|name| !name.is_empty())
        .or(manifest.name.as_deref())?;
    let keys = match manifest.kind.as_str() {
        "ExternalSecret" => external_keys(&object),
        "SealedSecret" if !manifest.may_hold("sealedsecrets.bitnami.com/patch") => Some(
            keys_at(&object, "/spec/encryptedData").chain(keys_at(&object, "/spec/template/data")).collect(),
        ),
        _ => None,
    };
    Some((name.to_owned(), Content::assumed(keys.filter(|keys| !keys.is_empty()).map(Into::into))))
}

fn keys_at(object: &Value, pointer: &str) -> impl Iterator<Item = String> {
    object.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys().cloned())
}

fn external_keys(object: &Value) -> Option<BTreeSet<String>> {
    let items =
        |pointer| object.pointer(pointer).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    if !items("/spec/target/template/templateFrom").is_empty()
        || matches!(text("/spec/target/creationPolicy"), Some("Merge" | "None"))
    {
        return None;
    }
    let mut keys: BTreeSet<String> = keys_at(object, "/spec/target/template/data").collect();
    // By default a template's keys replace those that are fetched.
    if keys.is_empty() || text("/spec/target/template/mergePolicy") == Some("Merge") {
        keys.extend(
            items("/spec/data").iter().filter_map(|item| Some(item.get("secretKey")?.as_str()?.to_owned())),
        );
        return items("/spec/dataFrom").is_empty().then_some(keys);
    }
    Some(keys)
}

/// A Job that Helm or Argo CD runs as a part of the apply, and the words of its containers.
type Hook = (Rc<Manifest>, BTreeSet<String>);

/// By namespace.
#[derive(Default)]
pub struct Hooks(BTreeMap<String, Vec<Hook>>);

impl Hooks {
    pub fn add(&mut self, namespace: &str, manifest: &Rc<Manifest>) {
        let job = if manifest.is(Kind::Job) { manifest.object() } else { return };
        let phases = ["helm.sh/hook", "argocd.argoproj.io/hook"]
            .map(|key| job.pointer("/metadata/annotations")?.get(key)?.as_str());
        if phases
            .into_iter()
            .flatten()
            .any(|phases| ["-install", "-upgrade", "Sync"].iter().any(|phase| phases.contains(phase)))
        {
            let mut words = BTreeSet::new();
            let containers =
                job.pointer("/spec/template/spec/containers").and_then(Value::as_array).into_iter().flatten();
            for container in containers {
                let items = |key| container.get(key).and_then(Value::as_array).into_iter().flatten();
                let texts = items("command")
                    .chain(items("args"))
                    .chain(items("env").filter_map(|variable| variable.get("value")));
                let split = |text: &str| {
                    text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c))
                        .map(str::to_owned)
                        .collect::<Vec<_>>()
                };
                words.extend(texts.filter_map(Value::as_str).flat_map(split));
            }
            self.0.entry(namespace.to_owned()).or_default().push((Rc::clone(manifest), words));
        }
    }

    /// The hook that is told this Secret's name.
    pub fn maker_of(&self, secret: &ObjectRef) -> Option<&Rc<Manifest>> {
        let prefix = CONSUL_TLS.iter().find_map(|ending| secret.name.strip_suffix(ending));
        let names_it = |words: &BTreeSet<String>| {
            words.contains(&secret.name)
                || (words.contains("tls-init") && prefix.is_some_and(|prefix| words.contains(prefix)))
        };
        self.beside(secret).find(|(_, words)| names_it(words)).map(|(hook, _)| hook)
    }

    /// Whether some hook could make this Secret under a name that it works out itself.
    pub fn may_make(&self, secret: &ObjectRef) -> bool {
        self.beside(secret).next().is_some()
    }

    fn beside(&self, secret: &ObjectRef) -> impl Iterator<Item = &Hook> {
        secret
            .namespace
            .as_ref()
            .filter(|_| secret.kind == Kind::Secret)
            .and_then(|namespace| self.0.get(namespace))
            .into_iter()
            .flatten()
    }
}
