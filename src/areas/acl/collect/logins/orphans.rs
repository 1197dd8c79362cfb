//! Login tokens whose pods are gone. A pod exists before it logs in, and here pods are listed after the tokens; so a pod
//! that is not listed has ended, unless it runs in another cluster.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join_all, try_join_all};
use serde::de::IgnoredAny;

use super::tokens::{IssuedTokens, LoginToken};
use crate::areas::acl::login_facts::{Orphan, Orphans};
use crate::client::clock::elapsed;
use crate::client::consul::{Agent, AuthMethod, MemberStatus};
use crate::client::kube::{Filter, Kube, Metadata};
use crate::consul::acl::consumer::AclConsumer;
use crate::consul::acl::login::ReviewerState;
use crate::consul::acl::reviewer;
use crate::consul::{ClientMembers, Session};
use crate::model::{Kind, Problem};

/// Nodes that were removed leave a few entries in the catalog. More than this are another cluster.
const MAX_FOREIGN_NODES: usize = 100;

type PodName = (String, String);

/// The UID of each pod of a namespace, by name. `None` if there is no such namespace.
type Listed = Option<BTreeMap<String, String>>;

pub async fn read(
    session: &Session<'_>,
    agent: &Agent,
    issued: &IssuedTokens,
    consumers: &[AclConsumer],
) -> Result<Orphans, Problem> {
    let mut orphans = Orphans { total: issued.all().count(), ..Orphans::default() };
    let known: BTreeMap<(&str, &str), &String> = consumers
        .iter()
        .map(|one| {
            (
                (one.replica.pod.namespace.as_deref().unwrap_or_default(), one.replica.pod.name.as_str()),
                &one.replica.uid,
            )
        })
        .collect();
    let mut unheld: Vec<(&PodName, &LoginToken)> =
        issued.named.iter().flat_map(|(pod, tokens)| tokens.iter().map(move |token| (pod, token))).collect();
    unheld.retain(|((namespace, name), token)| {
        token.is_local && !may_hold(known.get(&(namespace, name)).copied(), token)
    });

    let namespaces: BTreeSet<&String> = unheld.iter().map(|((namespace, _), _)| namespace).collect();
    let mut listed = BTreeMap::new();
    for (namespace, pods) in
        join_all(namespaces.into_iter().map(async |name| (name, list(&session.cluster.kube, name).await)))
            .await
    {
        match pods {
            Ok(pods) => listed.extend([(namespace, pods)]),
            Err(problem) => orphans.unlisted.push((namespace.clone(), problem)),
        }
    }
    unheld.retain(|((namespace, name), token)| {
        listed
            .get(namespace)
            .is_some_and(|pods| !may_hold(pods.as_ref().and_then(|pods| pods.get(name)), token))
    });
    if unheld.is_empty() {
        return Ok(orphans);
    }

    let methods = unheld.iter().map(|(_, token)| &token.method).collect();
    let (doubt, elsewhere, has_other_clients) = tokio::join!(
        doubt_of_methods(session, agent, methods),
        pods_elsewhere(session, agent, consumers),
        has_other_clients(session, agent, consumers)
    );
    let (count, elsewhere, has_other_clients) = (unheld.len(), elsewhere?, has_other_clients?);
    unheld.retain(|(pod, _)| !elsewhere.as_ref().is_some_and(|pods| pods.contains(pod)));
    let is_shared = elsewhere.is_none() || unheld.len() < count;
    orphans.doubt = doubt?
        .or(is_shared.then(|| "Consul's catalog has pods on nodes where this cluster runs none".to_owned()));
    unheld.sort_by_key(|(_, token)| token.created);
    let orphan = |((namespace, name), token): (&PodName, &LoginToken)| Orphan {
        accessor: token.accessor.clone(),
        pod: format!("{namespace}/{name}"),
        age: elapsed(token.created, issued.read_at),
        may_be_foreign: listed.get(namespace).is_some_and(Option::is_none)
            || (has_other_clients && token.component.as_deref() == Some("client")),
    };
    Ok(Orphans { tokens: unheld.into_iter().map(orphan).collect(), ..orphans })
}

/// `uid` is that of the pod with the token's name, if there is one.
fn may_hold(uid: Option<&String>, token: &LoginToken) -> bool {
    uid.is_some_and(|uid| token.pod_uid.as_ref().is_none_or(|own| own == uid))
}

async fn list(kube: &Kube, namespace: &str) -> Result<Listed, Problem> {
    let identity = |pod: Metadata| pod.metadata.name.zip(pod.metadata.uid);
    let pods = kube.scan(Kind::Pod, Some(namespace), &Filter::default().metadata_only(), identity).await?;
    let exists =
        !pods.is_empty() || kube.get::<IgnoredAny>(&Kind::Namespace.cluster_wide(namespace)).await?.is_some();
    Ok(exists.then(|| pods.into_iter().collect()))
}

/// Two clusters whose releases have one name share their auth methods.
async fn doubt_of_methods(
    session: &Session<'_>,
    agent: &Agent,
    methods: BTreeSet<&String>,
) -> Result<Option<String>, Problem> {
    for name in methods {
        let reviewer =
            reviewer::read(session, agent, &AuthMethod { name: name.clone(), namespace: None }).await?;
        if !reviewer
            .is_some_and(|reviewer| reviewer.is_host_local && reviewer.state != ReviewerState::Foreign)
        {
            return Ok(Some(format!("the Host or the reviewer token of {name} may be another cluster's")));
        }
    }
    Ok(None)
}

/// The pods that the catalog has on nodes where none of `consumers` runs. `None` if those nodes are too many to ask.
async fn pods_elsewhere(
    session: &Session<'_>,
    agent: &Agent,
    consumers: &[AclConsumer],
) -> Result<Option<BTreeSet<PodName>>, Problem> {
    let own: BTreeSet<&str> = consumers.iter().filter_map(|consumer| consumer.node.as_deref()).collect();
    let mut nodes = agent.catalog_nodes().await.map_err(|error| session.explain(error))?;
    nodes.retain(|node| node.kubernetes_node().is_some_and(|name| !own.contains(name)));
    if nodes.len() > MAX_FOREIGN_NODES {
        return Ok(None);
    }
    let pods = try_join_all(nodes.iter().map(|node| agent.registered_pods(&node.name))).await;
    Ok(Some(pods.map_err(|error| session.explain(error))?.into_iter().flatten().collect()))
}

async fn has_other_clients(
    session: &Session<'_>,
    agent: &Agent,
    consumers: &[AclConsumer],
) -> Result<bool, Problem> {
    let members = agent.members().await.map_err(|error| session.explain(error))?;
    let clients = ClientMembers::of(&members);
    let own: BTreeSet<&String> = consumers
        .iter()
        .filter_map(|consumer| Some(&clients.at(&consumer.client.as_ref()?.hosts)?.name))
        .collect();
    Ok(members.iter().any(|member| {
        !member.is_server && member.status == MemberStatus::Alive && !own.contains(&member.name)
    }))
}
