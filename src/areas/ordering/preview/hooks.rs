//! The Jobs that Helm or Argo CD runs as a part of an apply, and what their commands make or delete.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use crate::documents::Manifest;
use crate::model::{Kind, ObjectRef};

/// What consul-k8s's `tls-init` makes, each after the prefix that it is given.
const CONSUL_TLS: [&str; 3] = ["-ca-cert", "-ca-key", "-server-cert"];

struct Hook {
    manifest: Rc<Manifest>,
    phases: String,
    /// The words in its containers' commands, arguments and variables.
    words: BTreeSet<String>,
}

/// The phases in which the object runs, if it is a hook.
pub fn phases(object: &Value) -> Option<&str> {
    ["helm.sh/hook", "argocd.argoproj.io/hook"]
        .into_iter()
        .find_map(|key| object.pointer("/metadata/annotations")?.get(key)?.as_str())
}

/// The hooks of an apply, by namespace.
#[derive(Default)]
pub struct Hooks(BTreeMap<String, Vec<Hook>>);

impl Hooks {
    pub fn add(&mut self, namespace: &str, manifest: &Rc<Manifest>) {
        let job = if manifest.is(Kind::Job) { manifest.object() } else { return };
        if let Some(phases) = phases(&job)
            .filter(|phases| ["-install", "-upgrade", "Sync"].iter().any(|phase| phases.contains(phase)))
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
            self.0.entry(namespace.to_owned()).or_default().push(Hook {
                manifest: Rc::clone(manifest),
                phases: phases.to_owned(),
                words,
            });
        }
    }

    pub fn deletes_first(&self, object: &ObjectRef) -> bool {
        self.deletes(object, &["pre-upgrade", "PreSync"])
    }

    pub fn deletes_afterwards(&self, object: &ObjectRef) -> bool {
        self.deletes(object, &["post-upgrade", "PostSync"])
    }

    /// Whether a hook of these phases deletes the object: by its name, or by its kind and a selector.
    fn deletes(&self, object: &ObjectRef, when: &[&str]) -> bool {
        self.beside(object).any(|Hook { phases, words, .. }| {
            let is_selected = || {
                words.iter().any(|word| Kind::parse(word) == Some(object.kind))
                    && ["-l", "--selector"].iter().any(|flag| words.contains(*flag))
            };
            when.iter().any(|phase| phases.contains(phase))
                && words.iter().any(|word| word.to_lowercase().starts_with("delete"))
                && (words.contains(&object.name) || is_selected())
        })
    }

    /// The hook that is told this Secret's name.
    pub fn maker_of(&self, secret: &ObjectRef) -> Option<&Rc<Manifest>> {
        let prefix = CONSUL_TLS.iter().find_map(|ending| secret.name.strip_suffix(ending));
        let names_it = |words: &BTreeSet<String>| {
            words.contains(&secret.name)
                || (words.contains("tls-init") && prefix.is_some_and(|prefix| words.contains(prefix)))
        };
        let hook = self.beside(secret).find(|hook| names_it(&hook.words))?;
        (secret.kind == Kind::Secret).then_some(&hook.manifest)
    }

    /// Whether some hook could make this Secret under a name that it works out itself.
    pub fn may_make(&self, secret: &ObjectRef) -> bool {
        secret.kind == Kind::Secret && self.beside(secret).next().is_some()
    }

    /// The hooks in the object's namespace.
    fn beside(&self, object: &ObjectRef) -> impl Iterator<Item = &Hook> {
        object.namespace.as_ref().and_then(|namespace| self.0.get(namespace)).into_iter().flatten()
    }
}
