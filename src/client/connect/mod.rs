//! From kubectl's flags and files to a [`Fleet`], by kubectl's rules wherever the kube crate has others.
//!
//! No error here quotes a file or a plugin's output: kube's own errors would, tokens included.

mod crypto;
mod flags;
mod kubeconfig;
mod normalise;
mod plugin;
mod proxy;
mod route;
mod settings;
mod user;

use std::sync::Arc;

pub use flags::Connection;
use futures::future::join_all;
use kube::config::Kubeconfig;
pub(super) use plugin::Plugin;
pub use route::Route;
use settings::Settings;

use super::kube::Kube;
use super::{Access, Cluster, Credentials, Fleet, Shared};
use crate::model::{Problem, Progress};

/// The context of a run with no kubeconfig: in a pod, or by `--server`.
const NO_CONTEXT: &str = "in-cluster";

impl Connection {
    /// Reads the configuration, runs its credential plugins and builds the clients. It sends nothing.
    pub async fn open(
        &self,
        credentials: Credentials,
        access: Access,
        progress: Arc<dyn Progress>,
    ) -> Result<Fleet, Problem> {
        crypto::install();
        let kubeconfig = self.kubeconfig()?;
        let contexts = self.chosen_contexts(&kubeconfig)?;
        let (credentials, timeout) =
            (Arc::new(credentials), Some(self.request_timeout).filter(|limit| !limit.is_zero()));
        let open = async |context: &Option<String>| {
            let Settings { config, plugin } = Settings::of(&kubeconfig, context.as_deref(), self).await?;
            Ok(Cluster {
                context: context.as_deref().unwrap_or(NO_CONTEXT).to_owned(),
                route: self.route(),
                namespace: config.default_namespace.clone(),
                kube: Kube::new(config, plugin, timeout, access)?,
                credentials: Arc::clone(&credentials),
                progress: Arc::clone(&progress),
                restored_tokens: Shared::default(),
                consul_overlays: Shared::default(),
                consul_links: Shared::default(),
            })
        };
        let mut fleet = Fleet { clusters: Vec::new(), unusable: Vec::new() };
        for (context, opened) in contexts.iter().zip(join_all(contexts.iter().map(open)).await) {
            match (opened, context) {
                (Ok(cluster), _) => fleet.clusters.push(cluster),
                (Err(problem), Some(context)) if contexts.len() > 1 => {
                    fleet.unusable.push((context.clone(), problem));
                }
                (Err(problem), _) => return Err(problem),
            }
        }
        Ok(fleet)
    }

    pub fn kubeconfig(&self) -> Result<Kubeconfig, Problem> {
        kubeconfig::load(self.kubeconfig.as_deref().filter(|path| !path.is_empty()).map(std::path::Path::new))
    }

    fn chosen_contexts(&self, kubeconfig: &Kubeconfig) -> Result<Vec<Option<String>>, Problem> {
        let known: Vec<String> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let named = if self.all_contexts { &known } else { &self.context };
        let mut chosen: Vec<Option<String>> = Vec::new();
        for name in named.iter().filter(|name| !name.is_empty()).cloned().map(Some) {
            chosen.extend((!chosen.contains(&name)).then_some(name));
        }
        if chosen.is_empty() {
            chosen.push(kubeconfig.current_context.clone());
        }
        if let Some(name) = chosen.iter().flatten().find(|name| !known.contains(name)) {
            let hint = "pass --context with a name from `kubectl config get-contexts`";
            return Err(Problem::new(format!("the kubeconfig has no context \"{name}\""), hint));
        }
        match self.flag_for_one_cluster().filter(|_| chosen.len() > 1) {
            Some(flag) => {
                Err(Problem::new(format!("{flag} cannot be meant for several contexts"), "name only one"))
            }
            None => Ok(chosen),
        }
    }
}

#[cfg(test)]
impl Fleet {
    /// One cluster, for unit tests that send no request.
    pub fn at(context: &str, server: std::net::SocketAddr) -> Self {
        crypto::install();
        let config = kube::Config::new(format!("http://{server}").parse().unwrap());
        let cluster = Cluster {
            context: context.to_owned(),
            route: Route::default(),
            namespace: config.default_namespace.clone(),
            kube: Kube::new(config, None, None, Access::Write).unwrap(),
            credentials: Arc::default(),
            progress: Arc::new(crate::model::Silent),
            restored_tokens: Shared::default(),
            consul_overlays: Shared::default(),
            consul_links: Shared::default(),
        };
        Self { clusters: vec![cluster], unusable: Vec::new() }
    }
}
