//! Takes back the tokens and policies that a repair has written, unless they have changed or found other users.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use secrecy::ExposeSecret;

use super::action::{Reversal, changed};
use super::agent_token;
use crate::client::Cluster;
use crate::client::consul::{Agent, Grant, MANAGEMENT_POLICY_ID, Policy};
use crate::consul::{Installation, Session, of_servers};
use crate::model::text::some_of;
use crate::model::{Change, ConsulOperation, Kind, ObjectRef, PolicyEntry};
use crate::writes::{Run, require_right};

/// `servers` is the installation's StatefulSet, or one of its pods.
pub async fn installation_of(cluster: &Cluster, servers: &ObjectRef) -> Result<Installation> {
    of_servers(&cluster.kube, servers)
        .await?
        .ok_or_else(|| changed(format!("the Consul of {} has been removed", servers.in_full())))
}

/// The token in use must be another one that manages the ACLs, and lasts. So the last such token is never deleted.
pub async fn require_other_manager(
    cluster: &Cluster,
    servers: &ObjectRef,
    operation: &ConsulOperation,
) -> Result<()> {
    let ConsulOperation::CreateToken { accessor, .. } = operation else { return Ok(()) };
    let installation = installation_of(cluster, servers).await?;
    let session = Session::open(cluster, &installation).await;
    let (_, agent) = session.reach_leader().await?;
    let own = agent.own_token().await.map_err(|error| session.explain(error))?;
    ensure!(
        own.accessor != *accessor
            && own.expiration_time.is_none()
            && own.manages(&agent.roles_with(MANAGEMENT_POLICY_ID).await?),
        "this could remove the last management token; pass another, which does not expire, with --consul-token-file"
    );
    Ok(())
}

pub async fn take_back(
    run: &Run,
    subject: &ObjectRef,
    reversal: &Reversal,
    servers: &ObjectRef,
    operation: &ConsulOperation,
) -> Result<()> {
    let installation = installation_of(run.cluster(), servers).await?;
    let session = Session::open(run.cluster(), &installation).await;
    let (_, agent) = session.reach_leader().await?;
    require_right(&session, "acl:write", agent.may(Grant::write("acl", "")).await)?;
    let inverse: Change = reversal.recorded.change.inverse().context("it has no inverse")?;
    match operation {
        ConsulOperation::CreateToken { accessor, description, policy } => {
            let Some(token) = agent.token(accessor).await? else { return Ok(()) };
            if token.description != *description || !token.grants_only(policy) {
                return Err(changed(format!("the token {accessor} has changed")));
            }
            require_not_stored(run, &agent, subject, accessor).await?;
            run.write(inverse, agent.delete_token(accessor)).await
        }
        ConsulOperation::CreatePolicy { name, rules } => {
            let Some(policy) = agent.policy(name).await? else { return Ok(()) };
            if policy.rules != *rules || policy.datacenters.as_ref().is_some_and(|names| !names.is_empty()) {
                return Err(changed(format!("the policy {name} has changed")));
            }
            require_unused(&agent, &policy).await?;
            run.write(inverse, agent.delete_policy(&policy)).await
        }
        ConsulOperation::WidenPolicy { name, datacenters, entries } => {
            let Some(policy) = agent.policy(name).await?.filter(|policy| has_any(policy, entries)) else {
                return Ok(());
            };
            let narrowed = narrowed(&policy, datacenters, entries)
                .ok_or_else(|| changed(format!("the policy {name} has changed")))?;
            run.write(inverse, agent.put_policy(&narrowed)).await
        }
        ConsulOperation::AssignAgentToken { accessor, .. } if agent.token(accessor).await?.is_some() => {
            agent_token::clear(run, &session, reversal, inverse).await
        }
        ConsulOperation::AssignAgentToken { .. } => Ok(()),
        _ => bail!("cannot undo {}", reversal.recorded.change.target()),
    }
}

pub async fn is_taken_back(
    cluster: &Cluster,
    reversal: &Reversal,
    servers: &ObjectRef,
    operation: &ConsulOperation,
) -> Result<bool> {
    let installation = installation_of(cluster, servers).await?;
    let session = Session::open(cluster, &installation).await;
    let (_, agent) = session.reach_leader().await?;
    Ok(match operation {
        ConsulOperation::CreateToken { accessor, .. } => agent.token(accessor).await?.is_none(),
        ConsulOperation::CreatePolicy { name, .. } => agent.policy(name).await?.is_none(),
        ConsulOperation::WidenPolicy { name, entries, .. } => {
            !agent.policy(name).await?.is_some_and(|policy| has_any(&policy, entries))
        }
        ConsulOperation::AssignAgentToken { accessor, .. } => {
            agent.token(accessor).await?.is_none() || agent_token::was_cleared(&session, reversal).await?
        }
        _ => false,
    })
}

/// The record may end before the write that has stored the token.
async fn require_not_stored(run: &Run, agent: &Agent, subject: &ObjectRef, accessor: &str) -> Result<()> {
    if subject.kind != Kind::Secret {
        return Ok(());
    }
    let (stored, token) =
        (run.cluster().kube.get::<Secret>(subject).await?, agent.token_secret(accessor).await?);
    let mut values = stored.and_then(|secret| secret.data).into_iter().flat_map(BTreeMap::into_values);
    ensure!(
        !values.any(|value| value.0.trim_ascii() == token.expose_secret().as_bytes()),
        "{subject} holds the token {accessor}, by a write that is not on record, so nothing of that repair is undone"
    );
    Ok(())
}

async fn require_unused(agent: &Agent, policy: &Policy) -> Result<()> {
    let tokens = agent.tokens().await?.into_iter().filter(|token| token.has_policy(&policy.name));
    let roles = agent.roles_with(&policy.id).await?.into_iter().map(|role| format!("the role {role}"));
    let users: Vec<String> =
        tokens.map(|token| format!("the token {}", token.accessor)).chain(roles).collect();
    if !users.is_empty() {
        return Err(changed(format!("the policy {} has come to be used by {}", policy.name, some_of(users))));
    }
    Ok(())
}

fn has_any(policy: &Policy, entries: &[PolicyEntry]) -> bool {
    entries.iter().any(|entry| match entry {
        PolicyEntry::Datacenter(name) => policy.datacenters.iter().flatten().any(|own| own == name),
        PolicyEntry::Rule(rule) => policy.rules.lines().any(|line| line == rule),
    })
}

/// `None` unless the policy still ends with what was added to it.
fn narrowed(policy: &Policy, datacenters: &[String], entries: &[PolicyEntry]) -> Option<Policy> {
    let (mut rules, mut listed) = (policy.rules.as_str(), policy.datacenters.clone().unwrap_or_default());
    for entry in entries.iter().rev() {
        match entry {
            PolicyEntry::Datacenter(name) => drop(listed.pop_if(|last| last == name)?),
            PolicyEntry::Rule(rule) => rules = rules.trim_end().strip_suffix(rule.as_str())?.trim_end(),
        }
    }
    (listed == datacenters).then(|| Policy {
        rules: rules.to_owned(),
        datacenters: Some(listed),
        ..policy.clone()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_is_narrowed_only_while_it_ends_as_the_repair_left_it() {
        let entries = [PolicyEntry::Datacenter("dc1".into()), PolicyEntry::Rule("added".into())];
        let narrow = |rules: &str, datacenters: &[&str]| {
            let datacenters = Some(datacenters.iter().map(|&name| name.to_owned()).collect());
            let policy = narrowed(
                &Policy { rules: rules.into(), datacenters, ..Policy::default() },
                &["dc2".into()],
                &entries,
            )?;
            Some(format!("{} {}", policy.rules, policy.datacenters?.concat()))
        };
        assert_eq!(narrow("own\nadded\n", &["dc2", "dc1"]).unwrap(), "own dc2");
        assert_eq!(narrow("own\nadded\nlater\n", &["dc2", "dc1"]), None);
        assert_eq!(narrow("own\nadded\n", &["dc3", "dc2", "dc1"]), None);
    }
}
