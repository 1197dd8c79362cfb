//! The Secrets and logins of the chart's other workloads. Secrets are found by name, never by listing.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Secret;

use super::{UsableAgent, stale_holders};
use crate::areas::acl::facts::{Acls, ComponentSecret, Components};
use crate::consul::acl::binding;
use crate::consul::acl::consumer::AclConsumer;
use crate::consul::pods::Consumers;
use crate::consul::{Installation, Session, Source, token_in};
use crate::model::{Kind, ObjectRef, Problem, Reading};

pub async fn read(
    session: &Session<'_>,
    consumers: &Result<Consumers, Problem>,
    agent: UsableAgent<'_>,
    consul: &Acls,
) -> Result<Components, Problem> {
    let installation = session.installation;
    if !installation.settings.chart_managed {
        return installation.settings.unread.clone().map_or_else(|| Ok(Components::default()), Err);
    }
    let consumers = &consumers.as_ref().map_err(Problem::clone)?.pods;
    let policies = async { agent.clone()?.policy_names().await.map_err(|error| session.explain(error)) };
    let (policies, logins) = tokio::join!(policies, binding::read(session, &agent, consumers));

    // In a secondary datacenter, policy names end in the datacenter's name.
    let suffix = consul.primary().and(consul.datacenter()).map(|name| format!("-{name}")).unwrap_or_default();
    let mut users = BTreeMap::<String, BTreeSet<ObjectRef>>::new();
    for policy in policies.iter().flatten() {
        let component =
            policy.strip_suffix(&format!("-token{suffix}")).filter(|component| *component != "agent");
        users.extend(
            component.map(|component| {
                (format!("{}-{component}-acl-token", installation.prefix()), BTreeSet::new())
            }),
        );
    }
    for consumer in consumers {
        for secret in consumer.secrets.keys() {
            users.entry(secret.clone()).or_default().insert(consumer.replica.workload.clone());
        }
    }
    let secrets = join_all(users.into_iter().filter_map(|(name, users)| {
        let policy = format!("{}-token{suffix}", component_of(installation, &name)?);
        let policy =
            Reading::from(policies.clone().map(|names| names.into_iter().find(|known| *known == policy)));
        let secret = ComponentSecret {
            name,
            works: Reading::Skipped,
            policy,
            users: users.into_iter().collect(),
            stale: Reading::Absent,
            secondaries: Reading::Skipped,
        };
        Some(test_secret(session, agent.clone(), consul, consumers, secret))
    }));
    let mut secrets = secrets.await;
    secrets.retain(|secret| {
        secret.works != Reading::Skipped && (!secret.users.is_empty() || !secret.works.is_absent())
    });
    Ok(Components { secrets, logins, incomplete: policies.err() })
}

/// The component in `PREFIX-COMPONENT-acl-token`. The bootstrap Secret fits that pattern and is excluded.
fn component_of<'a>(installation: &Installation, secret: &'a str) -> Option<&'a str> {
    let is_own_token = matches!(&installation.token, Source::Secret { name, .. } if name == secret);
    installation
        .own_part(secret)?
        .strip_suffix("-acl-token")
        .filter(|component| *component != "bootstrap" && !is_own_token)
}

/// Tests the Secret's token. Any token may read itself, so no management token is needed.
async fn test_secret(
    session: &Session<'_>,
    agent: UsableAgent<'_>,
    consul: &Acls,
    consumers: &[AclConsumer],
    mut facts: ComponentSecret,
) -> ComponentSecret {
    let kube = &session.cluster.kube;
    let secret =
        Reading::from(kube.get::<Secret>(&session.installation.object(Kind::Secret, &facts.name)).await);
    let data = secret.found().and_then(|secret| secret.data.as_ref());
    if data.is_some_and(|data| !data.is_empty() && !data.contains_key("token")) {
        // Not the chart's Secret: only its name looks like one.
        return facts;
    }
    let Some((secret, token)) = secret.found().and_then(|secret| Some((secret, token_in(secret, "token")?)))
    else {
        return ComponentSecret { works: secret.and_then(|_| Reading::Absent), ..facts };
    };
    let agent = match agent {
        Ok(agent) => agent.with_token(Some(token)),
        Err(problem) => return ComponentSecret { works: Reading::Unreadable(problem), ..facts },
    };
    let token = agent.token_with_rights().await;
    match &token {
        Ok(Some(token)) => {
            let issued = token.create_time.map(|time| kube.clock().translate(time, agent.clock()));
            facts.stale = Reading::of(stale_holders::stale(kube, consumers, secret, issued).await);
        }
        Ok(None) if facts.is_for_replication() => {
            let is_other = |name: &String| Some(name.as_str()) != consul.datacenter();
            facts.secondaries =
                Reading::of(agent.datacenters().await).map(|all| all.into_iter().filter(is_other).collect());
        }
        _ => {}
    }
    ComponentSecret { works: Reading::of(token.map(|token| token.is_some())), ..facts }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chart_2_0_0_names_its_new_token_secret_as_the_older_ones() {
        let installation = crate::areas::acl::fixture::healthy().shared.installation;
        assert_eq!(
            component_of(&installation, "consul-connect-inject-operator-read-acl-token"),
            Some("connect-inject-operator-read")
        );
    }
}
