//! Reads the resources, their Secrets and Consul's records, and again while something may be in flight.

use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use jiff::Timestamp;
use tokio::time::Instant;

use super::facts::{Facts, Identity, Mesh, Record, Resource, Role, State};
use super::undecided::is_any_undecided;
use super::{injector, resource, token};
use crate::areas::shared::ConsulContext;
use crate::audit::{CollectContext, SAMPLE_EVERY};
use crate::client::consul::{Agent, CaRoots, ConsulError, ServiceInstance};
use crate::client::kube::{Filter, Kube, KubeError};
use crate::consul::gateways::{self, Gateway};
use crate::consul::release;
use crate::consul::timers::FIRST_HEARTBEAT;
use crate::consul::{Installation, Round, Session};
use crate::inventory::certificates::{self, Bundle, Trust};
use crate::model::{Problem, Reading};

pub async fn observe(context: CollectContext<'_>, facts: &mut Facts) {
    let (started, limit) =
        (Instant::now(), context.observe.limit.unwrap_or(Duration::MAX).min(2 * FIRST_HEARTBEAT));
    let what = format!("Watching the peerings of {}", context.cluster.context);
    let (mut unchanged_since, _waiting) = (started, context.cluster.progress.waiting(&what, limit));
    while started.elapsed() < limit && is_any_undecided(facts) {
        tokio::time::sleep(SAMPLE_EVERY.min(limit)).await;
        let next = read(&context.consul().next()).await;
        // A stream that opens during the watch needs the whole time for its first heartbeat.
        if active_streams(&next).any(|id| !active_streams(facts).any(|known| known == id)) {
            unchanged_since = Instant::now();
        }
        *facts = Facts { watched: unchanged_since.elapsed(), ..next };
    }
}

fn active_streams(facts: &Facts) -> impl Iterator<Item = &String> {
    facts.records().filter(|record| record.state == State::Active).map(|record| &record.id)
}

pub async fn read(round: &Round) -> Facts {
    let namespace = round.namespace.as_deref();
    let Round { cluster, installations, .. } = round;
    let kube = &cluster.kube;
    let (resources, unlisted) = read_resources(kube, namespace).await;
    let has_resources = resources.found().is_some_and(|resources| !resources.is_empty());
    let mut problem = installations.known().err();
    let mut installations = installations.found().cloned().unwrap_or_default();
    // The resources may be in another namespace than the servers. Search all namespaces, unless that would send an
    // unaddressed token of the user's to another installation.
    if has_resources
        && installations.is_empty()
        && namespace.is_some()
        && cluster.credentials.tokens.iter().all(|t| t.address.is_some())
    {
        (installations, problem) = match crate::consul::discover(kube, None, |_| true).await {
            Ok(found) => (found, None),
            Err(error) => (Vec::new(), Some(error.into())),
        };
    }
    let meshes = join_all(
        installations
            .into_iter()
            .filter(|one| !one.servers.is_empty())
            .map(|one| read_mesh(round, one, has_resources)),
    );
    let offered = cluster.credentials.peering_token.as_ref().and_then(token::facts_of);
    Facts {
        meshes: meshes.await,
        read_at: kube.clock().now(),
        resources,
        unlisted,
        problem,
        watched: Duration::ZERO,
        offered,
        external_addresses: cluster.credentials.peering_external_addresses.clone(),
    }
}

/// Also returns why one kind could not be listed, if the other could.
async fn read_resources(kube: &Kube, namespace: Option<&str>) -> (Reading<Vec<Resource>>, Option<Problem>) {
    let all = Filter::default();
    let lists = join_all([Role::Acceptor, Role::Dialer].map(async |role| {
        match kube.list::<resource::Object>(role.kind(), namespace, &all).await {
            Ok(objects) => Ok(Some(
                join_all(objects.into_iter().map(|object| resource::with_secret(kube, object, role))).await,
            )),
            Err(error)
                if error.is_not_found() || (error.is_forbidden() && !kube.serves(role.kind()).await?) =>
            {
                Ok(None)
            }
            Err(error) => Err::<_, KubeError>(error),
        }
    }));
    let lists: Vec<Reading<Vec<Resource>>> = lists.await.into_iter().map(Reading::from).collect();
    let problem = lists.iter().find_map(|list| list.known().err());
    if lists.iter().any(|list| list.found().is_some()) {
        return (Reading::Found(lists.iter().flat_map(Reading::items).cloned().collect()), problem);
    }
    (problem.map_or(Reading::Absent, Reading::Unreadable), None)
}

async fn read_mesh(round: &Round, installation: Installation, has_resources: bool) -> Mesh {
    let mut mesh = Mesh::default();
    if has_resources {
        mesh.controller = Reading::of(injector::read(&round.cluster.kube, &installation).await);
    }
    let session = round.session(&installation).await;
    match session.reach_any().await {
        Err(problem) => mesh.records = Reading::Unreadable(problem),
        Ok((_, follower)) => {
            let agent;
            (mesh.records, agent) = read_records_anywhere(&session, follower).await;
            if mesh.records.found().is_some_and(|records| has_resources || !records.is_empty()) {
                Box::pin(read_way_in(round, &session, &agent, &mut mesh)).await;
            }
        }
    }
    drop(session);
    Mesh { installation, ..mesh }
}

/// Adds what a dialer must know of this Consul to reach it and to trust it.
async fn read_way_in(round: &Round, session: &Session<'_>, agent: &Agent, mesh: &mut Mesh) {
    let (kube, installation, explain) =
        (&round.cluster.kube, session.installation, |error| session.explain(error));
    let in_use = async {
        let is_used = agent.peers_through_gateways().await.map_err(explain)?;
        OptionFuture::from(is_used.then(|| gateways::read(session, agent))).await.transpose()
    };
    let (roots, servers, in_use) = tokio::join!(agent.ca_roots(), agent.service_instances("consul"), in_use);
    let now = kube.clock().now();
    mesh.identity = Reading::of(roots.map_err(explain))
        .map(|roots| identity(&roots, installation.settings.own_datacenter(), now));
    mesh.addresses = Reading::of(hosts(servers.map_err(explain), in_use.clone()));
    mesh.gateways = in_use.into();
    // The reads below only sharpen a finding, so one that fails is left out.
    if mesh.gateways.is_absent() && mesh.records.items().any(|record| !record.is_healthy(now)) {
        mesh.has_unused_gateways = agent.mesh_gateways().await.is_ok_and(|all| !all.is_empty());
    }
    let Some(all) = mesh.gateways.found() else { return };
    if !all.iter().any(|gateway| gateway.is_up) {
        let workloads = release::workloads(kube, Some(&installation.namespace)).await.unwrap_or_default();
        let own =
            workloads.iter().filter(|one| one.component == gateways::COMPONENT && one.is_of(installation));
        mesh.has_no_gateway_replicas = own.map(|one| one.desired).max() == Some(0);
    }
    if mesh.records.items().any(Record::has_several_host_names) {
        mesh.fails_on_host_names =
            agent.describe().await.is_ok_and(|agent| agent.fails_on_several_host_names());
    }
}

/// Followers pass peering calls on to the leader by gRPC, which may be broken while all else works.
async fn read_records_anywhere(session: &Session<'_>, first: Agent) -> (Reading<Vec<Record>>, Agent) {
    let records = read_records(session, &first).await;
    if records.as_ref().is_err_and(|problem| !problem.is_lasting())
        && let Ok((_, leader)) = session.reach_leader().await
        && let Ok(records) = read_records(session, &leader.uncached()).await
    {
        return (records.map_or(Reading::Absent, Reading::Found), leader);
    }
    (records.into(), first)
}

/// `None` where Consul has no peering, which its answer shows whatever its version.
pub async fn read_records(session: &Session<'_>, agent: &Agent) -> Result<Option<Vec<Record>>, Problem> {
    let translate = |time| session.cluster.kube.clock().translate(time, agent.clock());
    match agent.peerings().await {
        Ok(peerings) => Ok(Some(peerings.iter().map(|peering| Record::new(peering, translate)).collect())),
        Err(ConsulError::NotFound | ConsulError::PeeringDisabled) => Ok(None),
        Err(error) => Err(session.explain(error)),
    }
}

pub fn identity(roots: &CaRoots, datacenter: &str, now: Timestamp) -> Identity {
    let all = || roots.roots.iter().flatten();
    let active = all().find(|root| root.active);
    let cross_signed = active.into_iter().flat_map(|root| root.intermediate_certs.iter().flatten());
    let has_signed = |root: &Bundle, pem: &String| match certificates::verify(
        &Bundle::from_pem(pem).certificates(),
        &root.certificates(),
    ) {
        Trust::Chains(chains) => chains.iter().any(|chain| chain.validity.fault(now).is_none()),
        Trust::Untrusted | Trust::Unsupported => false,
    };
    let signers = all().filter(|root| {
        !root.active && cross_signed.clone().any(|pem| has_signed(&Bundle::from_pem(&root.root_cert), pem))
    });
    Identity {
        server_name: format!("server.{datacenter}.peering.{}", roots.trust_domain),
        root: active.map(|root| token::certificate_fingerprint(&root.root_cert)),
        signed_by: signers.map(|root| token::certificate_fingerprint(&root.root_cert)).collect(),
    }
}

/// The hosts of the servers and gateways. Fails if either list does, since a partial list would make a good address
/// look stale.
fn hosts(
    servers: Result<Vec<ServiceInstance>, Problem>,
    gateways: Result<Option<Vec<Gateway>>, Problem>,
) -> Result<Vec<String>, Problem> {
    let of_gateways = gateways?.into_iter().flatten().flat_map(|one| one.hosts().to_vec());
    Ok(servers?.into_iter().flat_map(|one| one.hosts).chain(of_gateways).collect())
}
