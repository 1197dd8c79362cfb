//! Putting a grant back, and proving it with an access review.

use anyhow::{Result, bail};
use async_trait::async_trait;
use k8s_openapi::api::rbac::v1::Subject;
use serde_json::Value;

use crate::areas::kubeadm::SYSTEM;
use crate::areas::kubeadm::grants::{Grant, as_role_binding, points_at};
use crate::writes::{ByHand, PROMPTLY, Repair, Run, poll};

/// Adds what is missing. It never drops a rule or a subject.
#[derive(Debug)]
pub struct RestoreGrant(pub Grant);

#[async_trait(?Send)]
impl Repair for RestoreGrant {
    async fn apply(&self, run: &Run) -> Result<()> {
        ensure_role(run, &self.0).await?;
        run.ensure(&self.0.binding, &self.0.stock_binding()).await?;
        verify(run, &self.0);
        Ok(())
    }
}

/// Points a binding at kubeadm's role again. That cannot be patched, so the binding is replaced.
#[derive(Debug)]
pub struct RebindGrant(pub Grant);

#[async_trait(?Send)]
impl Repair for RebindGrant {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (kube, grant) = (&run.cluster().kube, &self.0);
        run.exclusively(SYSTEM, "kubeadm-bindings", async {
            let binding = kube.get::<Value>(&grant.binding).await?.as_ref().and_then(as_role_binding);
            if let Some(binding) = binding.filter(|binding| !points_at(binding, &grant.role)) {
                let caller = kube.caller().await?;
                let is_caller = |subject: &Subject| match (subject.kind.as_str(), &subject.namespace) {
                    ("Group", _) => caller.groups.iter().flatten().any(|group| *group == subject.name),
                    (_, Some(namespace)) => {
                        caller.username == Some(format!("system:serviceaccount:{namespace}:{}", subject.name))
                    }
                    _ => caller.username.as_ref() == Some(&subject.name),
                };
                if binding.subjects.iter().flatten().any(is_caller) {
                    bail!(ByHand(format!(
                        "you hold rights through {}; let another administrator repair it",
                        grant.binding
                    )));
                }
            }
            ensure_role(run, grant).await?;
            run.replace(&grant.binding, &grant.stock_binding()).await
        })
        .await?;
        verify(run, grant);
        Ok(())
    }
}

/// Call this before binding: a caller with limited rights cannot bind a role that does not exist.
async fn ensure_role(run: &Run, grant: &Grant) -> Result<()> {
    match grant.stock_role() {
        Some(role) => run.ensure(&grant.role, &role).await,
        None => Ok(()),
    }
}

fn verify(run: &Run, grant: &Grant) {
    let (kube, grant) = (run.cluster().kube.clone(), grant.clone());
    let what = format!("the effect of {}", grant.binding);
    let progress = run.cluster().progress.clone();
    run.verify(grant.binding.clone(), &what.clone(), async move {
        if grant.review(&kube, &[]).await.is_err_and(|error| error.is_forbidden()) {
            return Ok(format!("you may not create access reviews, so {} was only read back", grant.binding));
        }
        poll(&*progress, &what, PROMPTLY, async || {
            grant.review(&kube, &[]).await.map(|denied| denied.is_empty())
        })
        .await?;
        Ok(format!("an access review confirms {}", grant.binding))
    });
}
