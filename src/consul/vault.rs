//! Where Vault keeps an installation's token and CA, by the annotations for Vault's injector.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Command, Program};

const ANNOTATION: &str = "vault.hashicorp.com/";
pub const CA: &str = "serverca.crt";
pub const BOOTSTRAP_TOKEN: &str = "bootstrap-token-config.hcl";
pub const REPLICATION_TOKEN: &str = "replication-token-config.hcl";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct VaultPaths {
    /// Vault Enterprise's.
    namespace: Option<String>,
    /// By the name of the file in the pod.
    files: BTreeMap<String, VaultField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct VaultField {
    path: String,
    /// The key in a secret of the engine KV 2. `None` for the certificate of a PKI engine.
    key: Option<String>,
}

impl VaultPaths {
    pub(super) fn of(annotations: Option<&BTreeMap<String, String>>) -> Self {
        let annotation = |name: String| annotations?.get(&format!("{ANNOTATION}{name}"));
        let field = |file: &str| {
            let template = annotation(format!("agent-inject-template-{file}"));
            let key =
                template.and_then(|text| text.split_once(".Data.data.")?.1.split([' ', '}', '\n']).next());
            let path = annotation(format!("agent-inject-secret-{file}"))?.clone();
            Some((file.to_owned(), VaultField { path, key: key.map(str::to_owned) }))
        };
        let files = [CA, BOOTSTRAP_TOKEN, REPLICATION_TOKEN].into_iter().filter_map(field).collect();
        Self { namespace: annotation("namespace".to_owned()).cloned(), files }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(super) fn has(&self, file: &str) -> bool {
        self.files.contains_key(file)
    }

    /// The command that saves what Vault gives the pods as `file`.
    pub(super) fn fetch(&self, file: &str, saved_as: &str) -> Option<Command> {
        let VaultField { path, key } = self.files.get(file).filter(|field| !field.path.starts_with('-'))?;
        let (command, key, path) = match key {
            // The annotation has the API's path, and `vault kv` puts `data` in by itself.
            None if file == CA => (&["read"][..], "certificate", path.clone()),
            key => (&["kv", "get"][..], key.as_deref().unwrap_or("token"), path.replacen("/data/", "/", 1)),
        };
        let namespace = self.namespace.iter().map(|name| format!("-namespace={name}"));
        let words: Vec<String> = namespace.chain([format!("-field={key}"), path]).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        Some(Command::new(Program::Vault, command).args(&words).stdout_to(saved_as))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(annotations: &[(&str, &str)]) -> VaultPaths {
        let named =
            annotations.iter().map(|(name, value)| (format!("{ANNOTATION}{name}"), (*value).to_owned()));
        VaultPaths::of(Some(&named.collect()))
    }

    #[test]
    fn the_commands_have_the_paths_and_the_key_of_the_annotations() {
        let paths = paths(&[
            ("namespace", "team a"),
            ("agent-inject-secret-serverca.crt", "pki/cert/ca"),
            ("agent-inject-secret-bootstrap-token-config.hcl", "kv/data/consul/data/boot"),
            ("agent-inject-template-bootstrap-token-config.hcl", "x = \"{{- .Data.data.mine -}}\""),
        ]);
        let line = |file| paths.fetch(file, "out").map(|command| command.to_string());
        assert_eq!(
            line(CA).unwrap(),
            "(umask 077; vault read '-namespace=team a' -field=certificate pki/cert/ca > out)"
        );
        assert_eq!(
            line(BOOTSTRAP_TOKEN).unwrap(),
            "(umask 077; vault kv get '-namespace=team a' -field=mine kv/consul/data/boot > out)"
        );
        assert_eq!(line(REPLICATION_TOKEN), None);
    }

    #[test]
    fn a_path_never_becomes_a_flag() {
        assert_eq!(
            paths(&[("agent-inject-secret-serverca.crt", "-address=http://a")]).fetch(CA, "out"),
            None
        );
    }
}
