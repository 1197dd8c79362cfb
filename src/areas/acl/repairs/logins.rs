//! Has the init job put back an auth method, a binding rule, a role or a policy.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use async_trait::async_trait;

use super::init_job::run_copy;
use super::leader_for_acl_writes;
use crate::client::consul::{Agent, AuthMethod};
use crate::consul::acl::binding::{gap_of, stock_policy, wanted};
use crate::consul::acl::login::{LoginGap, describe};
use crate::consul::pods::read_afresh;
use crate::consul::{Installation, Session};
use crate::model::ConsulOperation;
use crate::writes::{Repair, Run};

/// The job makes a deleted policy again, but leaves a role that exists as it is. So this links the two.
#[derive(Debug)]
pub struct RestoreLogins(pub Installation);

#[async_trait(?Send)]
impl Repair for RestoreLogins {
    async fn apply(&self, run: &Run) -> Result<()> {
        let installation = &self.0;
        let session = Session::open(run.cluster(), installation).await;
        let agent = leader_for_acl_writes(&session).await?;
        let (mut links, mut needs_job) = (BTreeSet::new(), false);
        for (method, gap) in gaps(&session, &agent).await? {
            let LoginGap::EmptyRole { role, .. } = gap else {
                needs_job = true;
                continue;
            };
            let Some(policy) = stock_policy(installation.prefix(), &role) else { continue };
            needs_job |= agent.policy(&policy).await?.is_none();
            links.insert((method, role, policy));
        }
        if needs_job {
            run_copy(run, installation, async { Ok(()) }).await?;
        }
        for (method, role, policy) in links {
            let is_empty = agent
                .role(&role, &method)
                .await?
                .is_some_and(|role| role.grants.policies.is_none_or(|links| links.is_empty()));
            if is_empty {
                let change = ConsulOperation::LinkPolicy { role: role.clone(), policy: policy.clone() };
                run.write(installation.change(change), agent.link_policy(&role, &policy, &method)).await?;
            }
        }
        let (cluster, installation) = (run.cluster().clone(), installation.clone());
        run.verify(installation.stateful_set(), "that every login is bound to what it needs", async move {
            let session = Session::open(&cluster, &installation).await;
            if let Some((method, gap)) = gaps(&session, &session.reach_leader().await?.1).await?.first() {
                bail!("still, {}; the init job does not make it", describe(gap, &method.name));
            }
            Ok("each workload has its auth method, its binding rule, and a role with a policy".to_owned())
        });
        Ok(())
    }
}

async fn gaps(session: &Session<'_>, agent: &Agent) -> Result<Vec<(AuthMethod, LoginGap)>> {
    let pods = read_afresh(session.cluster, session.installation).await?.pods;
    let mut gaps = Vec::new();
    for (method, pod) in wanted(&pods) {
        gaps.extend(gap_of(session, agent, method, pod).await?.map(|gap| (method.clone(), gap)));
    }
    Ok(gaps)
}
