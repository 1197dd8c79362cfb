//! What ties a suggested command to the cluster that it is about.

use super::NO_CONTEXT;
use crate::model::text::{flag, quote};

/// The flags that a suggested command needs to reach the same cluster as the same user.
#[derive(Clone, Debug, Default)]
pub struct Route(pub(super) Vec<Flag>);

#[derive(Clone, Debug)]
pub(super) struct Flag {
    pub kubectl: &'static str,
    pub helm: Option<&'static str>,
    /// Ready for a shell.
    pub value: String,
}

impl Route {
    /// As words for kubectl and for this plugin.
    pub fn words<'a>(&self, contexts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let contexts =
            contexts.into_iter().filter(|name| *name != NO_CONTEXT).map(|name| flag("--context", name));
        self.0.iter().map(|flag| format!("--{}={}", flag.kubectl, flag.value)).chain(contexts).collect()
    }

    /// Ties a kubectl or helm command to one cluster: pasted, it would otherwise act on the current one.
    pub fn aim(&self, command: &str, context: &str) -> String {
        let (program, rest) = match command.split_once(' ') {
            Some((program @ ("kubectl" | "helm"), rest)) if !rest.contains("--kubeconfig") => (program, rest),
            _ => return command.to_owned(),
        };
        let context = (context != NO_CONTEXT).then(|| Flag {
            kubectl: "context",
            helm: Some("kube-context"),
            value: quote(context),
        });
        let flags = self.0.iter().chain(&context).filter_map(|flag| {
            Some(format!(" --{}={}", if program == "helm" { flag.helm? } else { flag.kubectl }, flag.value))
        });
        let flags: String = flags.collect();
        // kubectl takes no flag before a plugin's name.
        match rest.strip_prefix("aclctl ") {
            Some(rest) => format!("{program} aclctl{flags} {rest}"),
            None => format!("{program}{flags} {rest}"),
        }
    }
}
