//! Watches the servers and clients that the first look has left with no verdict.

use futures::future::join_all;

use super::watch::Watcher;
use super::{holders, is_bootstrap_in_doubt, usable_agents};
use crate::areas::acl::facts::{AclServer, Acls};
use crate::areas::acl::needs::VERDICTS;
use crate::areas::acl::verdict;
use crate::areas::shared::ConsulContext;
use crate::audit::CollectContext;
use crate::client::consul::Agent;
use crate::consul::pods;

pub fn is_undecided(context: CollectContext<'_>, consul: &Acls) -> bool {
    has_undecided_server(context, consul) || has_undecided_client(consul)
}

fn has_undecided_server(context: CollectContext<'_>, consul: &Acls) -> bool {
    let is_wanted =
        !consul.acls_are_off() && (context.needs.has(VERDICTS) || is_bootstrap_in_doubt(context, consul));
    is_wanted && consul.servers.iter().any(|server| !verdict::of(consul, server).settled)
}

fn has_undecided_client(consul: &Acls) -> bool {
    consul.holders.clients.found().is_some_and(|clients| !clients.undecided.is_empty())
}

pub async fn watch(context: CollectContext<'_>, consul: &mut Acls) {
    let first = consul.clone();
    let session =
        context.consul().after_election(&first.installation).await.session(&first.installation).await;
    let contacts = join_all(first.installation.servers.iter().map(|server| session.reach(server))).await;
    let agents: Vec<_> =
        contacts.iter().map(|contact| Some(contact.as_ref().ok()?.agent.uncached())).collect();
    let Acls { servers, holders, .. } = consul;
    let of_servers = async {
        if has_undecided_server(context, &first) {
            watch_servers(context, &first, &agents, servers).await;
        }
    };
    let of_clients = async {
        if has_undecided_client(&first) {
            let [agent, ..] = usable_agents(&first, &agents);
            let consumers = pods::read_afresh(context.cluster, &first.installation).await;
            *holders = Box::pin(holders::read(context, &session, agent, &consumers)).await;
        }
    };
    tokio::join!(of_servers, of_clients);
}

async fn watch_servers(
    context: CollectContext<'_>,
    first: &Acls,
    agents: &[Option<Agent>],
    servers: &mut [AclServer],
) {
    let (expected, progress) = (verdict::watch_period(first), &context.cluster.progress);
    let (mut waits, mut names) = (Vec::new(), Vec::new());
    for (server, agent) in servers.iter_mut().zip(agents) {
        if !verdict::of(first, server).settled {
            names.push(server.name.clone());
            let pod = first.pod_name(server);
            let watcher = Watcher { kube: &context.cluster.kube, consul: first, pod, agent: agent.as_ref() };
            // A token change restarts the watch, so allow time for two.
            let limit = context.observe.limit.unwrap_or(2 * expected);
            waits.push(async move { watcher.watch(server, limit, |verdict| verdict.settled).await });
        }
    }
    let limit = context.observe.limit.map_or(expected, |limit| limit.min(expected));
    let _waiting = progress.waiting(&format!("Watching the next write of {}", names.join(", ")), limit);
    join_all(waits).await;
}
