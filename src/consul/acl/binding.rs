//! What a login would be bound to, worked out from the rules: to try one would be a write.

use std::collections::BTreeMap;

use futures::future::{join_all, try_join_all};

use super::consumer::{AclConsumer, COMPONENT_METHOD};
use super::login::{Login, LoginGap};
use super::permission::{Level, Permission, Resource};
use super::rights::Rights;
use super::selector::{Account, selects};
use crate::client::consul::{Agent, AuthMethod, BindingRule, ConsulError};
use crate::consul::Session;
use crate::model::{Problem, Reading};

/// The logins of the chart's own workloads, and the mesh's as a whole.
pub async fn read(
    session: &Session<'_>,
    agent: &Result<&Agent, Problem>,
    consumers: &[AclConsumer],
) -> Vec<Login> {
    let logins = wanted(consumers).into_iter().map(async |(method, consumer)| {
        let gap = match agent {
            Ok(agent) => {
                gap_of(session, agent, method, consumer).await.map_err(|error| session.explain(error)).into()
            }
            Err(problem) => Reading::Unreadable(problem.clone()),
        };
        Login { workload: consumer.replica.workload.clone(), method: method.name.clone(), gap }
    });
    join_all(logins).await
}

/// One pod for each workload that logs in as a component, and one for the mesh's method.
pub fn wanted(consumers: &[AclConsumer]) -> Vec<(&AuthMethod, &AclConsumer)> {
    let mut wanted = BTreeMap::new();
    for consumer in consumers {
        for method in &consumer.methods {
            let workload = is_for_components(method).then_some(&consumer.replica.workload);
            wanted.entry((method, workload)).or_insert((method, consumer));
        }
    }
    wanted.into_values().collect()
}

pub fn is_for_components(method: &AuthMethod) -> bool {
    method.name.ends_with(COMPONENT_METHOD)
}

/// For the mesh's method, whether pods in general can log in, not whether this one can.
pub async fn gap_of(
    session: &Session<'_>,
    agent: &Agent,
    method: &AuthMethod,
    consumer: &AclConsumer,
) -> Result<Option<LoginGap>, ConsulError> {
    if is_for_components(method) {
        return gap_of_account(session, agent, method, consumer).await;
    }
    let Some(rules) = agent.binding_rules(method).await? else { return Ok(Some(LoginGap::Method)) };
    Ok((!rules.iter().any(is_open_ended)).then_some(LoginGap::MeshRule))
}

/// Whether the rule binds to something other than one named role. An API gateway's rule binds to one.
fn is_open_ended(rule: &BindingRule) -> bool {
    rule.bind_type != "role" || rule.bind_name.contains("${")
}

pub async fn gap_of_account(
    session: &Session<'_>,
    agent: &Agent,
    method: &AuthMethod,
    consumer: &AclConsumer,
) -> Result<Option<LoginGap>, ConsulError> {
    let Some(rules) = agent.binding_rules(method).await? else { return Ok(Some(LoginGap::Method)) };
    let namespace = consumer.replica.pod.namespace.as_deref().unwrap_or_default();
    let account = Account { namespace, name: &consumer.service_account };
    let mut gap = LoginGap::Rule;
    for rule in rules.iter().filter(|rule| selects(&rule.selector, account) != Some(false)) {
        if is_open_ended(rule) {
            return Ok(None);
        }
        let name = rule.bind_name.clone();
        let Some(role) = agent.role(&name, method).await? else {
            gap = LoginGap::Role(name);
            continue;
        };
        let links = role.policies.as_deref().unwrap_or_default();
        gap = match consumer.component.as_deref().and_then(must_write) {
            _ if role.has_identities() => return Ok(None),
            _ if links.is_empty() => LoginGap::EmptyRole { role: name, id: role.id.clone() },
            None => return Ok(None),
            Some(resource) => {
                let policies = try_join_all(links.iter().map(|link| agent.policy_of(link, method))).await?;
                let rights = Rights::of_policies(
                    policies.iter().flatten(),
                    session.installation.settings.own_datacenter(),
                );
                let needed = Permission::new(resource, Level::Write);
                if !rights.deny(&needed) {
                    return Ok(None);
                }
                LoginGap::WeakRole { role: name, right: needed.right() }
            }
        };
    }
    Ok(Some(gap))
}

/// The kind of resource without which the component can do nothing, in every version of the chart.
fn must_write(component: &str) -> Option<Resource> {
    match component {
        "client" => Some(Resource::Node),
        "connect-injector" | "sync-catalog" | "mesh-gateway" | "ingress-gateway" | "terminating-gateway" => {
            Some(Resource::Service)
        }
        _ => None,
    }
}

/// The policy that the init job makes for a role: `PREFIX-NAME-acl-role[-DC]` gets `NAME-policy[-DC]`.
pub fn stock_policy(prefix: &str, role: &str) -> Option<String> {
    let (name, datacenter) = role.strip_prefix(prefix)?.strip_prefix('-')?.rsplit_once("-acl-role")?;
    Some(format!("{name}-policy{datacenter}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_role_of_the_init_job_has_a_stock_policy() {
        let policies =
            ["consul-mesh-gateway-acl-role", "consul-client-acl-role-dc2", "managed-gateway-acl-role"]
                .map(|role| stock_policy("consul", role));
        assert_eq!(policies, [Some("mesh-gateway-policy".into()), Some("client-policy-dc2".into()), None]);
    }
}
