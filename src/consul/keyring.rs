//! Who a change of the gossip keyring would reach. An agent that misses one, and keeps its keyring, is locked out.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};

use super::claims::{self, Claim};
use super::config::Startup;
use super::{CONTAINER, Installation, Session};
use crate::client::consul::{Agent, Member, MemberStatus};
use crate::inventory::PodState;
use crate::model::Problem;
use crate::model::text::some_of;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Reach {
    /// The release's running agents that are no live members, by pod.
    pub stranded: Vec<String>,
    /// The agents that are away, and may come back with the keyring that they have.
    pub failed: Vec<String>,
    pub other_datacenters: Vec<String>,
    /// The live members that are no pods of the release, so that their config is not seen.
    #[serde(skip)]
    pub outsiders: Vec<String>,
}

struct Agents<'a> {
    installation: &'a Installation,
    members: &'a [Member],
    pods: &'a [Pod],
    claims: &'a [Claim],
    key_written: Option<Timestamp>,
    servers_keep_keyring: bool,
}

impl Reach {
    pub async fn read(session: &Session<'_>, agent: &Agent, startup: &Startup) -> Result<Self, Problem> {
        let installation = session.installation;
        let (members, datacenters, pods, claims) = tokio::join!(
            agent.members(),
            agent.datacenters(),
            super::pods::beside(&session.cluster.kube, installation),
            claims::list(&session.cluster.kube, Some(&installation.namespace))
        );
        let agents = Agents {
            installation,
            members: &members.map_err(|error| session.explain(error))?,
            pods: &pods?,
            claims: &claims?,
            key_written: startup.gossip_key_written(),
            servers_keep_keyring: startup.gossip_key.as_ref().is_none_or(|(key, _)| key.keeps_keyring),
        };
        let own = installation.settings.own_datacenter();
        Ok(Self {
            stranded: agents.stranded().filter_map(|pod| pod.metadata.name.clone()).collect(),
            failed: agents.away(),
            outsiders: agents.outsiders(),
            other_datacenters: datacenters?.into_iter().filter(|name| name != own).collect(),
        })
    }

    /// Why the keyring must not be changed.
    pub fn objection(&self) -> Option<String> {
        if !self.other_datacenters.is_empty() {
            let others = some_of(&self.other_datacenters);
            return Some(format!(
                "a change of the keyring also goes to the datacenter {others}, whose Secrets must follow"
            ));
        }
        (!self.failed.is_empty()).then(|| {
            format!(
                "{} cannot be reached, and would be locked out: bring it back, or make it leave and delete its data",
                some_of(&self.failed)
            )
        })
    }
}

impl Agents<'_> {
    fn of_component(&self, component: &'static str) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| {
            let label = |name| pod.metadata.labels.as_ref()?.get(name);
            label("release") == self.installation.release.as_ref()
                && label("component").is_some_and(|own| own == component)
        })
    }

    fn is_alive(&self, pod: &Pod) -> bool {
        let hosts = pod.hosts();
        self.members.iter().any(|member| member.status == MemberStatus::Alive && hosts.contains(&member.host))
    }

    fn runs(pod: &Pod) -> bool {
        !pod.is_terminating() && pod.running_since(CONTAINER).is_some()
    }

    fn is_present(&self, pod: &Pod) -> bool {
        Self::runs(pod) && self.is_alive(pod)
    }

    fn agent_pods(&self) -> impl Iterator<Item = &Pod> {
        self.of_component("server").chain(self.of_component("client"))
    }

    fn stranded(&self) -> impl Iterator<Item = &Pod> {
        self.agent_pods().filter(|pod| Self::runs(pod) && !self.is_alive(pod))
    }

    fn outsiders(&self) -> Vec<String> {
        let hosts: Vec<String> = self.agent_pods().flat_map(PodState::hosts).collect();
        let alive = self.members.iter().filter(|member| member.status == MemberStatus::Alive);
        alive.filter(|member| !hosts.contains(&member.host)).map(|member| member.name.clone()).collect()
    }

    /// Whether an agent that was made then has started with the config's key.
    fn has_new_key(&self, made: Option<Timestamp>) -> bool {
        self.key_written.is_some_and(|written| made >= Some(written))
    }

    /// Gossip has a server that was stopped as `Left`, and forgets it in the end. So the pods and claims count too.
    fn away(&self) -> Vec<String> {
        let set = self.installation.stateful_set();
        let claims = self.claims.iter().filter(|claim| self.servers_keep_keyring && claim.is_of(&set));
        let servers = claims.filter_map(|claim| {
            let name = format!("{}-{}", claim.set, claim.ordinal);
            let may_come_back = self.members.iter().any(|member| member.name == name)
                || self.installation.servers.iter().any(|server| server.name == name);
            let is_there = self
                .of_component("server")
                .any(|pod| pod.metadata.name.as_ref() == Some(&name) && self.is_present(pod));
            (may_come_back && !is_there && !self.has_new_key(Some(claim.created))).then_some(name)
        });
        let keeps_data = |pod: &Pod| {
            let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
            volumes.any(|volume| volume.host_path.is_some())
        };
        let clients = self.of_component("client").filter(|pod| keeps_data(pod) && !self.is_present(pod));
        // A client with only the new key cannot decrypt the others' answers until they use that key. Gossip has it as
        // failed meanwhile, but finishing the change lets it in.
        let waits_for_new_key = |member: &Member| {
            self.of_component("client").any(|pod| {
                Self::runs(pod) && pod.hosts().contains(&member.host) && self.has_new_key(pod.created())
            })
        };
        let failed = self.members.iter().filter(|member| member.status == MemberStatus::Failed);
        let away: BTreeSet<String> = servers
            .chain(clients.filter_map(|pod| pod.metadata.name.clone()))
            .chain(failed.filter(|member| !waits_for_new_key(member)).map(|member| member.name.clone()))
            .collect();
        away.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::consul::ServerPod;
    use crate::model::{Kind, Reading};
    use crate::testing::ago;

    /// Who is away, if the second server is in this state and its claim is that old. The key is 100 s old.
    fn away(replicas: usize, runs: bool, status: Option<MemberStatus>, claim_age: u64) -> Vec<String> {
        let name = |n: usize| format!("server-{n}");
        let servers = (0..replicas).map(|n| ServerPod { name: name(n), pod: Reading::Absent }).collect();
        let installation =
            Installation { namespace: "a".into(), name: "server".into(), servers, ..Installation::default() };
        let pod = |n: usize| {
            let container = json!({ "name": CONTAINER, "state": { "running": { "startedAt": ago(5) } } });
            let status = json!({ "podIP": name(n), "containerStatuses": [container] });
            serde_json::from_value(json!({ "metadata": { "name": name(n), "labels": { "component": "server" } }, "status": status })).unwrap()
        };
        let member = |n, status| Member {
            name: name(n),
            id: String::new(),
            host: name(n),
            status,
            is_server: true,
            may_not_vote: false,
        };
        let claim = |ordinal| Claim {
            name: Kind::PersistentVolumeClaim.named("a", "data"),
            set: "server".into(),
            ordinal,
            release: None,
            created: ago(claim_age),
        };
        let agents = Agents {
            installation: &installation,
            members: &[member(0, MemberStatus::Alive)]
                .into_iter()
                .chain(status.map(|status| member(1, status)))
                .collect::<Vec<_>>(),
            pods: &(0..=usize::from(runs)).map(pod).collect::<Vec<_>>(),
            claims: &[claim(0), claim(1)],
            key_written: Some(ago(100)),
            servers_keep_keyring: true,
        };
        agents.away()
    }

    #[test]
    fn a_server_that_can_come_back_with_its_keyring_must_be_there() {
        let (alive, left) = (Some(MemberStatus::Alive), Some(MemberStatus::Left));
        for stopped in [
            away(2, false, left, 900),
            away(2, false, None, 900),
            away(2, true, left, 900),
            away(1, false, left, 900),
        ] {
            assert_eq!(stopped, ["server-1"]);
        }
        for harmless in [away(2, true, alive, 900), away(2, true, None, 10), away(1, false, None, 900)] {
            assert_eq!(harmless, [""; 0]);
        }
    }
}
