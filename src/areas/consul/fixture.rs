//! Healthy servers for the unit tests, and small ways to break them.

pub use super::facts::RaftCluster;

use super::facts::{Dependents, Facts};
use crate::audit::{ClusterSnapshot, Report, Selection};
use crate::consul::Servers;

pub use crate::client::consul::{Member, MemberStatus};
pub use crate::consul::Raft;
pub use crate::consul::fixture::{address, crash, member, peer, pod, stop};
pub use crate::inventory::failure::Halt;
pub use crate::model::Reading;
pub use crate::testing::{NONE, ago, found, problem};

pub fn of(shared: Servers) -> RaftCluster {
    RaftCluster { shared, dependents: Reading::Found(Dependents::default()), ..RaftCluster::default() }
}

pub fn healthy(replicas: usize) -> RaftCluster {
    of(crate::consul::fixture::healthy(replicas))
}

pub fn leaderless(replicas: usize, voters: usize) -> RaftCluster {
    of(crate::consul::fixture::leaderless(replicas, voters))
}

pub fn add_to(snapshot: &mut ClusterSnapshot, servers: &Servers) {
    snapshot.insert(
        &super::ConsulArea,
        Box::new(Facts { installations: Reading::Found(vec![of(servers.clone())]), ..Facts::default() }),
    );
}

pub fn report(cluster: &RaftCluster) -> Report {
    let facts = Facts { installations: Reading::Found(vec![cluster.clone()]), ..Facts::default() };
    crate::testing::judge(crate::testing::cluster(&super::ConsulArea, "", facts), &Selection::default())
}

pub fn findings(cluster: &RaftCluster) -> Vec<String> {
    crate::testing::lines(&report(cluster))
}

pub fn unchecked(cluster: &RaftCluster) -> Vec<String> {
    crate::testing::unchecked_lines(&report(cluster))
}

pub(super) fn forget_unneeded(facts: &mut super::Facts, needs: &crate::audit::Needs) {
    use super::needs::{DEPENDENTS, KEYRING, OTHER_DATACENTERS};
    use crate::testing::forget;
    for cluster in facts.installations.items_mut() {
        forget(needs, KEYRING, &mut cluster.gossip);
        forget(needs, DEPENDENTS, &mut cluster.dependents);
        forget(needs, OTHER_DATACENTERS, &mut cluster.federation);
    }
}
