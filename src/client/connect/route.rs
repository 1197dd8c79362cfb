//! What ties a suggested command to the cluster that it is about.

use super::NO_CONTEXT;
use crate::model::text::{flag, quote};
use crate::model::{Command, Program};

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
    pub fn with_context(&self, mut command: Command, context: &str) -> Command {
        let name_of: fn(&Flag) -> Option<&'static str> = match command.program {
            Program::Kubectl | Program::Aclctl | Program::Flux => |flag| Some(flag.kubectl),
            Program::Helm => |flag| flag.helm,
            // Neither talks to the API server from here.
            Program::Kubeadm | Program::Vault => return command,
        };
        let context = command.context.as_deref().unwrap_or(context);
        let context = (context != NO_CONTEXT).then(|| Flag {
            kubectl: "context",
            helm: Some("kube-context"),
            value: quote(context),
        });
        let flags = self.0.iter().chain(&context);
        let flags = flags.filter_map(|flag| Some(format!("--{}={}", name_of(flag)?, flag.value)));
        command.connection.get_or_insert_with(|| flags.collect());
        command
    }
}
