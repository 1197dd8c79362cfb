//! Publishing `cluster-info`. Signing it is left to the controller, which needs the tokens' secrets.

use anyhow::{Context, Result};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::ConfigMap;

use crate::areas::kubeadm::{cluster_info, tokens};
use crate::client::kube::{Kube, KubeError};
use crate::writes::{PROMPTLY, Repair, Run, poll};

#[derive(Debug)]
pub enum PublishClusterInfo {
    /// Creates it with this server, unless it has a kubeconfig by now.
    Missing(String),
    /// Sets this server, and the cluster's CA if `ca`. A kubeconfig that cannot be edited is replaced.
    Corrected { server: Option<String>, ca: bool, fallback_server: Option<String> },
}

#[async_trait(?Send)]
impl Repair for PublishClusterInfo {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (kube, name) = (&run.cluster().kube, cluster_info::object());
        let current = kube.get::<ConfigMap>(&name).await?;
        let published = current.as_ref().and_then(|map| map.data.as_ref()?.get(cluster_info::KEY));
        let root = cluster_info::root_ca(kube).await?.context("kube-root-ca.crt is gone from kube-public")?;
        let text = match self {
            Self::Missing(_) if published.is_some_and(|text| !text.trim().is_empty()) => return Ok(()),
            Self::Missing(server) => cluster_info::render(server, &root),
            Self::Corrected { server, ca, fallback_server } => published
                .and_then(|text| cluster_info::corrected(text, server.as_deref(), ca.then_some(&root)))
                .or_else(|| Some(cluster_info::render(fallback_server.as_ref()?, &root)))
                .context("cluster-info cannot be edited, and the cluster does not say its address")?,
        };
        let data = Some([(cluster_info::KEY.to_owned(), text)].into());
        run.ensure(&name, &ConfigMap { data, ..ConfigMap::default() }).await?;

        let kube = kube.clone();
        let progress = run.cluster().progress.clone();
        run.verify(name, "that each live token has signed cluster-info", async move {
            if tokens::list(&kube).await.is_err_and(|error| error.is_forbidden()) {
                return Ok("you may not list tokens, so cluster-info was only read back".to_owned());
            }
            poll(&*progress, "the controller manager to sign cluster-info", PROMPTLY, async || {
                is_signed(&kube).await
            })
            .await?;
            Ok("each live token has signed cluster-info".to_owned())
        });
        Ok(())
    }
}

async fn is_signed(kube: &Kube) -> Result<bool, KubeError> {
    let map = kube.get::<ConfigMap>(&cluster_info::object()).await?;
    let secrets = tokens::list(kube).await?;
    let mut tokens = secrets.iter().map(|secret| tokens::summarise(secret, map.as_ref()));
    Ok(tokens.all(|token| !token.lacks_signature(kube.clock().now())))
}
