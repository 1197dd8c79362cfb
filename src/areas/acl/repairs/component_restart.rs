//! Restarts the pods that hold a dead token, one at a time, and stops at the first that does not come back.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::{PodTemplateSpec, Secret};
use serde::Deserialize;

use crate::areas::acl::holders::{self, Holder};
use crate::areas::acl::workloads::AclConsumer;
use crate::client::Cluster;
use crate::client::kube::Kube;
use crate::inventory::installation::{Installation, Session, token_in};
use crate::inventory::volumes::{self, Layout, Sources, Via};
use crate::model::ObjectRef;
use crate::model::text::count;
use crate::writes::{Repair, Run};

/// How long a pod may take to stop, and its successor to become Ready.
const RESTART: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct RestartTokenHolders {
    pub installation: Installation,
    pub secret: ObjectRef,
}

#[async_trait(?Send)]
impl Repair for RestartTokenHolders {
    async fn apply(&self, run: &Run) -> Result<()> {
        let purpose = format!("restart-{}", self.secret.name);
        let restarted =
            run.exclusively(&self.installation.namespace, &purpose, self.restart_all(run)).await?;
        let (cluster, installation, secret) =
            (run.cluster().clone(), self.installation.clone(), self.secret.clone());
        run.verify(secret.clone(), "that the pods hold the token that Consul accepts", async move {
            let left = due(&cluster, &installation, &secret).await?;
            ensure!(left.is_empty(), "the dead token is still in {}", count(left.len(), "pod"));
            Ok(format!("{} restarted and Ready, with the token in {secret}", count(restarted, "pod")))
        });
        Ok(())
    }
}

impl RestartTokenHolders {
    async fn restart_all(&self, run: &Run) -> Result<usize> {
        let kube = &run.cluster().kube;
        let due = due(run.cluster(), &self.installation, &self.secret).await?;
        for holder in &due {
            let Holder { pod, uid, workload } = holder;
            require_references(kube, workload).await.with_context(|| format!("stopped before {pod}"))?;
            let siblings = async || {
                let all = holders::read_consumers(kube, &self.installation).await?;
                anyhow::Ok(all.into_iter().filter(|other| other.workload == *workload).collect::<Vec<_>>())
            };
            // A run that was cut short leaves a pod starting.
            let is_settled = async || require_settled(&siblings().await?, &due).map(|()| true);
            run.wait(&format!("the other pods of {workload} to be Ready"), RESTART, is_settled).await?;
            let before = siblings().await?;
            run.evict(pod, uid, is_settled).await?;
            let is_replaced = async || {
                let now = siblings().await?;
                let is_new = |other: &AclConsumer| !before.iter().any(|old| old.uid == other.uid);
                ensure!(
                    now.iter().all(|other| other.uid != *uid) && now.iter().any(is_new),
                    "{pod} has not been replaced"
                );
                require_settled(&now, &due).map(|()| true)
            };
            run.wait(&format!("a Ready pod in the place of {pod}"), RESTART, is_replaced).await?;
        }
        Ok(due.len())
    }
}

/// The pods to restart. Fails unless the Secret's token works, since a restart would not help then.
async fn due(cluster: &Cluster, installation: &Installation, name: &ObjectRef) -> Result<Vec<Holder>> {
    let (kube, session) = (&cluster.kube, Session::open(cluster, installation).await);
    let secret = kube.get::<Secret>(name).await?.with_context(|| format!("{name} is gone"))?;
    let stored = token_in(&secret, "token").with_context(|| format!("{name} holds no token"))?;
    let agent = session.reach_any().await?.1.with_token(Some(stored));
    let token = agent
        .token_with_rights()
        .await?
        .with_context(|| format!("Consul does not accept the token in {name}"))?;
    let issued = token.create_time.map(|time| kube.clock().translate(time, agent.clock()));
    let mut due =
        holders::stale(kube, &holders::read_consumers(kube, installation).await?, &secret, issued).await?;
    due.retain(|holder| holder.can_be_restarted(installation));
    Ok(due)
}

/// Fails if a pod is not Ready. Holders of the dead token are exempt, since it may be why they are not.
fn require_settled(pods: &[AclConsumer], due: &[Holder]) -> Result<()> {
    let is_due = |pod: &AclConsumer| due.iter().any(|holder| holder.uid == pod.uid);
    match pods.iter().find(|pod| pod.is_terminating || !(pod.is_ready || is_due(pod))) {
        Some(pod) => bail!("{} is not Ready; look at its events and log", pod.pod),
        None => Ok(()),
    }
}

/// Fails if a new pod could not start, for want of a ConfigMap, a Secret or a key.
async fn require_references(kube: &Kube, workload: &ObjectRef) -> Result<()> {
    #[derive(Deserialize)]
    struct Workload {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        template: PodTemplateSpec,
    }
    let spec = kube.get::<Workload>(workload).await?.and_then(|workload| workload.spec.template.spec);
    let spec = spec.with_context(|| format!("{workload} is gone"))?;
    let mut references = Layout::of(workload.namespace.as_deref().unwrap_or_default(), &spec, &[]).references;
    references.retain(|reference| {
        !reference.optional && !matches!(reference.via, Via::Unmounted | Via::KeyOfSubPath)
    });
    let names = || references.iter().map(|reference| &reference.source);
    let sources = Sources::of(names(), &volumes::fetch(kube, names()).await);
    for reference in &references {
        let name = &reference.source;
        let source =
            sources.get(name)?.with_context(|| format!("a new pod needs {name}, which does not exist"))?;
        if let Some(key) = reference.key.as_ref().filter(|key| !source.has(key)) {
            bail!("a new pod needs the key {key} of {name}, which is not there");
        }
    }
    Ok(())
}
