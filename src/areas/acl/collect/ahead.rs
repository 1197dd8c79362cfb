//! Prefetches, concurrently, the Consul requests that the audit of a healthy installation would make one by one. The
//! collectors then find the replies in the inventory.

use futures::future::{OptionFuture, join_all};

use crate::areas::acl::needs::COMPONENTS;
use crate::audit::CollectContext;
use crate::client::consul::{Agent, Grant};
use crate::inventory::installation::acl::policy;
use crate::inventory::installation::{Contact, Session};

pub async fn read(context: CollectContext<'_>, session: &Session<'_>) {
    let installation = session.installation;
    if installation.settings.acls_enabled {
        let with_components = context.needs.has(COMPONENTS) && installation.settings.chart_managed;
        ask_servers(session, with_components).await;
    }
}

async fn ask_servers(session: &Session<'_>, with_components: bool) {
    let (servers, settings) = (&session.installation.servers, &session.installation.settings);
    let contacts = join_all(servers.iter().map(|server| session.reach(server))).await;
    let Ok(contacts) = contacts.into_iter().collect::<Result<Vec<Contact>, _>>() else { return };
    // A request that waits for a lost leader would block those that can be answered.
    let leader = contacts.first().and_then(|contact| contact.leader.as_ref());
    if leader.is_none() || contacts.iter().any(|contact| contact.leader.as_ref() != leader) {
        return;
    }
    // The same split of requests among the servers as in `usable_agents`.
    let mut turns = contacts.iter().map(|contact| &contact.agent).cycle();
    let (Some(first), Some(second), Some(third)) = (turns.next(), turns.next(), turns.next()) else { return };
    let named_after_pods = servers.iter().zip(&contacts).filter(|_| !settings.renames_node);
    let is_primary = settings.primary().is_none();
    let _ = tokio::join!(
        join_all(named_after_pods.map(|(server, contact)| ask_server(&contact.agent, &server.name))),
        first.raft_servers(),
        OptionFuture::from(is_primary.then(|| second.prefetch_tokens())),
        OptionFuture::from(is_primary.then(|| third.policy(policy::NAME))),
        OptionFuture::from(with_components.then(|| third.policy_names()))
    );
}

async fn ask_server(agent: &Agent, node: &str) {
    let tokenless = agent.with_token(None);
    let _ =
        tokio::join!(agent.describe(), agent.catalog_node(node), tokenless.may(Grant::write("node", node)));
}
