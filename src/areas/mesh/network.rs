//! What one Consul knows of the calls that its proxies make, and of those that it takes from other places.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::client::consul::{Export, Intention, Place, Target};
use crate::consul::Installation;
use crate::consul::federation::Datacenter;
use crate::consul::gateways::Gateway;
use crate::model::{Grace, ObjectRef, Reading};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Network {
    pub installation: Installation,
    pub datacenter: Datacenter,
    /// A call that no intention names goes through.
    pub is_open: bool,
    /// `None` before Consul 1.9, where they are not read.
    pub intentions: Option<Vec<Intention>>,
    pub exports: Vec<Export>,
    pub peers: Vec<Peer>,
    pub gateways: Vec<Gateway>,
    /// The hosts of the other datacenters' gateways, as this one knows them.
    pub far_gateways: BTreeMap<String, Vec<String>>,
    pub callers: Vec<Caller>,
    pub upstreams: Vec<Upstream>,
}

/// One end of a peering.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Peer {
    pub name: String,
    /// The ID of the acceptor's record, which both ends know.
    pub id: String,
    pub is_connected: bool,
}

/// The pods of one workload that have one service's sidecar.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Caller {
    pub workload: ObjectRef,
    pub service: String,
    /// Indexes of the network's upstreams. The inferred ones are those that a transparent proxy's Envoy has.
    pub declared: Vec<usize>,
    pub inferred: Vec<usize>,
    pub is_transparent: bool,
    /// Runs while the workload is new, since what it calls may be deployed along with it.
    pub grace: Grace,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upstream {
    pub name: String,
    /// Each route takes some of the calls, and works if any of its destinations does.
    pub routes: Vec<Vec<Destination>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    pub target: Target,
    pub instances: Reading<Instances>,
    /// Runs while the service's pods are starting.
    pub grace: Grace,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instances {
    pub total: usize,
    pub passing: usize,
    /// Where a peer's instances are dialled.
    pub hosts: Vec<String>,
}

/// What the intentions say of a call.
#[derive(Debug, PartialEq)]
pub enum Decision {
    Allowed,
    DeniedByDefault,
    Denied,
}

impl Network {
    /// An exact destination comes before an exact source, and either before `*`.
    pub fn decide(&self, source: &str, peer: Option<&str>, destination: &str) -> Decision {
        let Some(intentions) = &self.intentions else { return Decision::Allowed };
        let fits = |name: &str, wanted: &str| name == wanted || name == "*";
        let fitting = intentions.iter().filter(|one| {
            one.peer.as_deref() == peer && fits(&one.source, source) && fits(&one.destination, destination)
        });
        match fitting.min_by_key(|one| (one.destination == "*", one.source == "*")) {
            Some(Intention { allows: Some(false), .. }) => Decision::Denied,
            None if !self.is_open => Decision::DeniedByDefault,
            _ => Decision::Allowed,
        }
    }

    /// Whether someone has allowed just this call, which shows that it is made.
    pub fn expects(&self, source: &str, peer: Option<&str>, destination: &str) -> bool {
        let is_it = |one: &Intention| {
            (&*one.source, one.peer.as_deref(), &*one.destination) == (source, peer, destination)
        };
        self.intentions.iter().flatten().any(|one| is_it(one) && one.allows != Some(false))
    }

    pub fn exports(&self, service: &str, peer: &str) -> bool {
        self.exports.iter().any(|one| {
            [service, "*"].contains(&one.service.as_str()) && one.peer.as_ref().is_none_or(|own| own == peer)
        })
    }
}

/// As in "backend of the peer west".
pub fn name_in(service: &str, place: &Place) -> String {
    match place {
        Place::Here => service.to_owned(),
        Place::Datacenter(name) => format!("{service} in {name}"),
        Place::Peer(name) => format!("{service} of the peer {name}"),
    }
}
