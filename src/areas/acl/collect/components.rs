//! The Secrets and logins of the chart's other workloads. Secrets are found by name, never by listing.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Pod, Secret};

use crate::areas::acl::facts::{ComponentSecret, Components, Consul, Login, LoginGap};
use crate::areas::acl::workloads::{self, Needs};
use crate::client::consul::{Agent, BindingRule, ConsulError};
use crate::client::kube::{Filter, Kind, ObjectRef};
use crate::client::{Problem, Reading};
use crate::installation::{Installation, Session, Source, token_in};

pub async fn read(
    session: &Session<'_>,
    agent: Result<&Agent, Problem>,
    consul: &Consul,
) -> Result<Components, Problem> {
    let (kube, installation) = (&session.cluster.kube, session.installation);
    if !installation.settings.chart_managed {
        return installation.settings.unread.clone().map_or_else(|| Ok(Components::default()), Err);
    }
    let every_pod = Filter::default();
    let (pods, policies) =
        tokio::join!(kube.list::<Pod>(Kind::Pod, Some(&installation.namespace), &every_pod), async {
            agent.clone()?.policy_names().await.map_err(|error| session.explain(error))
        });
    let needs: Vec<Needs> = pods?.iter().filter_map(|pod| workloads::needs(installation, pod)).collect();

    // In a secondary datacenter, the names of policies end in its own.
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
    for need in &needs {
        for secret in &need.secrets {
            users.entry(secret.clone()).or_default().insert(need.workload.clone());
        }
    }
    let secrets = join_all(users.into_iter().filter_map(|(name, users)| {
        let policy = format!("{}-token{suffix}", component_of(installation, &name)?);
        let policy =
            Reading::from(policies.clone().map(|names| names.into_iter().find(|known| *known == policy)));
        let agent = agent.clone();
        Some(async move {
            let works = test_secret(session, agent, &name).await;
            ComponentSecret { name, works, policy, users: users.into_iter().collect() }
        })
    }));
    let mut secrets = secrets.await;
    secrets.retain(|secret| {
        secret.works != Reading::Skipped && (!secret.users.is_empty() || !secret.works.is_absent())
    });
    Ok(Components { secrets, logins: read_logins(session, agent, &needs).await, incomplete: policies.err() })
}

/// The bootstrap Secret is named like a component's, and is none.
fn component_of<'a>(installation: &Installation, secret: &'a str) -> Option<&'a str> {
    let is_own_token = matches!(&installation.token, Source::Secret { name, .. } if name == secret);
    installation
        .own_part(secret)?
        .strip_suffix("-acl-token")
        .filter(|component| *component != "bootstrap" && !is_own_token)
}

/// A token can vouch for itself, so this needs no other.
async fn test_secret(session: &Session<'_>, agent: Result<&Agent, Problem>, name: &str) -> Reading<bool> {
    let secret = Reading::from(
        session.cluster.kube.get::<Secret>(&session.installation.object(Kind::Secret, name)).await,
    );
    let has_other_keys = secret
        .found()
        .and_then(|secret| secret.data.as_ref())
        .is_some_and(|data| !data.is_empty() && !data.contains_key("token"));
    match secret.map(|secret| token_in(&secret, "token")) {
        // Somebody's own Secret, which is only named like the chart's.
        _ if has_other_keys => Reading::Skipped,
        Reading::Found(Some(token)) => match agent {
            Ok(agent) => Reading::of(agent.with_token(Some(token)).token_has_rights().await),
            Err(problem) => Reading::Unreadable(problem),
        },
        other => other.and_then(|_| Reading::Absent),
    }
}

async fn read_logins(session: &Session<'_>, agent: Result<&Agent, Problem>, needs: &[Needs]) -> Vec<Login> {
    let wanted = needs.iter().flat_map(|need| {
        need.methods.iter().map(move |method| (&need.workload, method, &need.service_account))
    });
    let mut logins = Vec::new();
    for (workload, method, account) in wanted.collect::<BTreeSet<_>>() {
        // The injector names the mesh's method for other pods, whose accounts are not known here.
        let account = Some(account.as_str()).filter(|_| method.ends_with(workloads::COMPONENT_METHOD));
        let gap =
            async { gap(agent.clone()?, method, account).await.map_err(|error| session.explain(error)) };
        logins.push(Login { workload: workload.clone(), method: method.clone(), gap: gap.await.into() });
    }
    logins
}

async fn gap(agent: &Agent, method: &str, account: Option<&str>) -> Result<Option<LoginGap>, ConsulError> {
    let Some(rules) = agent.binding_rules(method).await? else { return Ok(Some(LoginGap::Method)) };
    let mut gap = LoginGap::Rule;
    for rule in rules.iter().filter(|rule| account.is_none_or(|account| may_select(rule, account))) {
        if rule.bind_type != "role"
            || rule.bind_name.contains("${")
            || agent.has_role(&rule.bind_name).await?
        {
            return Ok(None);
        }
        gap = LoginGap::Role(rule.bind_name.clone());
    }
    Ok(Some(gap))
}

/// The init job writes `serviceaccount.name=="NAME"`. Any other selector is given the benefit of the doubt.
fn may_select(rule: &BindingRule, account: &str) -> bool {
    let selector = rule.selector.replace([' ', '"'], "");
    let named = selector.strip_prefix("serviceaccount.name==").filter(|name| !name.contains(['=', '(']));
    named.is_none_or(|name| name == account)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_selector_that_names_another_account_is_ruled_out() {
        for (selector, selects) in [
            (r#"serviceaccount.name=="consul-client""#, true),
            (r#"serviceaccount.name == "consul-client-2""#, false),
            (r#"serviceaccount.name=="a" or serviceaccount.name=="b""#, true),
            ("", true),
        ] {
            let rule = BindingRule { selector: selector.into(), ..BindingRule::default() };
            assert_eq!(may_select(&rule, "consul-client"), selects, "{selector}");
        }
    }
}
