//! The area's part of a snapshot.

use std::time::Duration;

use derive_more::{Deref, DerefMut};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::client::consul::MemberStatus;
use crate::consul::Servers;
use crate::consul::config::gossip::{GossipKey, KeyState};
use crate::consul::federation::Datacenter;
use crate::consul::gateways::Gateway;
use crate::consul::keyring::Reach;
use crate::consul::log::complaint::Complaint;
use crate::consul::timers::{RECONNECT, SETTLING};
use crate::consul::wait::{self, Wait};
use crate::inventory::Replica;
use crate::inventory::certificates::Summary;
use crate::inventory::failure::Halt;
use crate::inventory::helm::{Chart, Revision};
use crate::inventory::timers::ROLLOUT_STEP;
use crate::model::{Effect, Grace, KnownError, ObjectRef, Problem, Quote, Reading};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    /// Includes the releases whose servers are gone or external.
    pub installations: Reading<Vec<RaftCluster>>,
    /// Why such releases may be missing there.
    pub unlisted: Option<Problem>,
    /// StatefulSets that run Consul by another chart than HashiCorp's.
    pub unsupported: Vec<ObjectRef>,
}

/// The servers of one installation, and what only this area reads of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Deref, DerefMut)]
#[serde(rename_all = "camelCase", default)]
pub struct RaftCluster {
    #[deref]
    #[deref_mut]
    pub shared: Servers,
    /// When the number of replicas may last have changed.
    pub scaled_at: Option<Timestamp>,
    pub bootstrap_expect: Option<usize>,
    /// `None` if the config has no gossip key that can be seen.
    pub gossip: Option<Gossip>,
    pub tls: TlsFiles,
    pub dependents: Reading<Dependents>,
    /// Whether a majority has confirmed the leader.
    pub has_confirmed_leader: Reading<bool>,
    /// Set if it has no StatefulSet.
    pub absence: Option<Absence>,
    /// Read only if the servers are gone, or something does not fit.
    pub versions: Versions,
    /// Absent if it knows no other datacenter.
    pub federation: Reading<Federation>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Federation {
    pub own: Datacenter,
    pub gateways: Reading<Vec<Gateway>>,
    pub others: Vec<OtherDatacenter>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OtherDatacenter {
    pub name: String,
    /// Why it has not answered.
    pub silence: Option<String>,
    /// The hosts of its mesh gateways, as this one knows them.
    pub gateways: Vec<String>,
    /// Its context and its facts, if it is in the audit.
    #[serde(skip)]
    pub seen: Option<(String, Box<RaftCluster>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Absence {
    External,
    Deleted { release_age: Duration, has_pods: bool },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Versions {
    /// The servers' image.
    pub image: Option<String>,
    /// The revision and the chart of Helm's latest record.
    pub release: Option<(Revision, Chart)>,
}

/// The release's other pods.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Dependents {
    /// How many client agents run.
    pub clients: usize,
    pub stranded: Vec<StrandedClient>,
    /// Why some client that is in doubt could not be judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<Problem>,
    /// Why a workload with no pod at all may be missing from `components`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<Problem>,
    /// The workloads besides the servers and the Jobs.
    pub components: Vec<Component>,
    /// The disruption budgets that let no pod go even when all are Ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocking_budgets: Vec<String>,
}

/// A client agent that runs, and knows no server.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StrandedClient {
    pub replica: Replica,
    pub lasted_for: Duration,
    /// What the servers' gossip says of it. Absent if it is no member.
    pub status: Reading<MemberStatus>,
    pub quote: Option<Quote>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Component {
    pub workload: ObjectRef,
    pub is_injector: bool,
    #[serde(default)]
    pub is_mesh_gateway: bool,
    pub ready: usize,
    /// The names of the pods that are not Ready. Stranded clients are not among them.
    pub unready: Vec<String>,
    /// For how long the pod that has been unready for longest has made no progress.
    pub stalled_for: Duration,
    #[serde(default)]
    pub halt: Option<Halt>,
    /// What the cluster says of that pod, or of the one that cannot be created.
    pub quotes: Vec<Quote>,
    /// `None` if that pod's program has not run, so that Consul cannot be the cause.
    #[serde(default)]
    pub wait: Option<Wait>,
    /// Why it is not done, although each pod that it has is Ready.
    #[serde(default)]
    pub lag: Option<Lag>,
    #[serde(default)]
    pub cut_off: Option<CutOff>,
    /// Why a log of its Ready pods could not be read.
    #[serde(default)]
    pub unread: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lag {
    ScaledToZero,
    MissingPods(usize),
    Rollout,
}

/// Pods that are Ready, and cannot do their work or soon will not.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CutOff {
    pub pods: Vec<Replica>,
    pub complaint: Option<Complaint>,
    /// This Secret has got a new CA since they started.
    pub new_ca: Option<ObjectRef>,
}

/// A pod's complaint that two versions do not fit, or that its config is wrong.
pub struct Misfit<'a> {
    /// The servers' StatefulSet, or a component.
    pub workload: ObjectRef,
    pub quote: &'a Quote,
    pub error: &'static KnownError,
    pub grace: Grace,
}

impl RaftCluster {
    /// A copy that also has the facts of each other datacenter that is in `all`, with its context.
    pub fn among(&self, all: &[(&str, &Self)]) -> Self {
        let mut joined = self.clone();
        if let Reading::Found(Federation { own, others, .. }) = &mut joined.federation {
            for other in others {
                let is_it = |one: &Self| {
                    one.federation.found().is_some_and(|theirs| own.knows_as(&other.name, &theirs.own))
                };
                other.seen = all
                    .iter()
                    .find(|(_, one)| is_it(one))
                    .map(|(context, one)| ((*context).to_owned(), Box::new((*one).clone())));
            }
        }
        joined
    }

    pub fn components(&self) -> impl Iterator<Item = &Component> {
        self.dependents.found().into_iter().flat_map(|dependents| &dependents.components)
    }

    pub fn keyring(&self) -> Option<&Keyring> {
        self.gossip.as_ref()?.keyring.found()
    }

    /// The complaints about versions or config, at most one for each workload.
    pub fn misfits(&self) -> impl Iterator<Item = Misfit<'_>> {
        fn of(workload: ObjectRef, quote: &Quote, grace: Grace) -> Option<Misfit<'_>> {
            let error = quote
                .known_error()
                .filter(|error| matches!(error.effect, Effect::Misfit | Effect::Config))?;
            Some(Misfit { workload, quote, error, grace })
        }
        let failures = self.servers.iter().filter_map(|server| server.failure.as_ref());
        let of_servers = failures.flat_map(|failure| {
            failure.quotes.iter().filter_map(|quote| of(self.set(), quote, failure.grace(SETTLING)))
        });
        let of_components = self.components().filter_map(|one| {
            let complaint = one.cut_off.as_ref().and_then(|cut_off| cut_off.complaint.as_ref());
            let logged =
                complaint.map(|complaint| (&complaint.quote, Grace::new(complaint.lasted, RECONNECT)));
            let mut quotes = one.quotes.iter().map(|quote| (quote, one.grace())).chain(logged);
            quotes.find_map(|(quote, grace)| of(one.workload.clone(), quote, grace))
        });
        of_servers.min_by_key(|misfit| misfit.grace.is_running()).into_iter().chain(of_components)
    }
}

impl Component {
    pub fn new(workload: ObjectRef, is_injector: bool, ready: usize) -> Self {
        let (unready, stalled_for, halt, quotes, wait, lag, cut_off, unread) = Default::default();
        Self {
            workload,
            is_injector,
            is_mesh_gateway: false,
            ready,
            unready,
            stalled_for,
            halt,
            quotes,
            wait,
            lag,
            cut_off,
            unread,
        }
    }

    /// For how long it may be as it is.
    pub fn grace(&self) -> Grace {
        match self.lag {
            Some(Lag::ScaledToZero) => Grace::NONE,
            Some(_) => Grace::new(self.stalled_for, ROLLOUT_STEP),
            None => wait::grace(self.stalled_for, self.wait)
                .or(Grace::new(self.stalled_for, self.halt.as_ref().map_or(Duration::ZERO, Halt::allowance))),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gossip {
    pub key: GossipKey,
    /// The key was written after the servers or their volumes were made.
    pub is_key_newer: bool,
    pub keyring: Reading<Keyring>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keyring {
    pub state: KeyState,
    pub agents: usize,
    pub keys: Vec<KeyUse>,
    /// Read only if the keyring is not just the config's key.
    pub reach: Reading<Reach>,
}

impl Keyring {
    /// Whether every agent uses the config's key, and has no other.
    pub fn is_settled(&self) -> bool {
        self.state == KeyState::InUse && self.keys.len() <= 1
    }

    /// Why this tool must not change the keyring.
    pub fn objection(&self) -> Option<String> {
        match self.reach.known() {
            Err(problem) => {
                Some(format!("it is not known whether every member can be reached ({})", problem.reason))
            }
            Ok(reach) => reach?.objection(),
        }
    }

    /// The pods of the agents that run, and are no live members.
    pub fn stranded(&self) -> &[String] {
        self.reach.found().map(|reach| reach.stranded.as_slice()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyUse {
    pub fingerprint: String,
    pub installed_on: usize,
    /// Older versions of Consul do not report it.
    pub primary_on: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "independent settings of Consul")]
pub struct TlsFiles {
    pub ca_source: Option<String>,
    /// The API has a certificate of its own, which the installation's CA need not sign.
    pub is_api_separate: bool,
    pub verifies_peers: bool,
    /// The pods share their processes, so the first one is not Consul.
    pub shares_processes: bool,
    /// A server holds its agent token only in memory, so a reload wipes it.
    pub loses_token: bool,
    /// What a reload would load. `None` if that cannot be seen from outside the pod.
    pub stored: Option<StoredCertificate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredCertificate {
    pub source: ObjectRef,
    pub leaf: Summary,
    /// When it or the first of its CAs expires.
    pub lasts_until: Timestamp,
    /// Why a reload might fail, or leave the server unable to reach the others.
    pub objection: Option<String>,
}
