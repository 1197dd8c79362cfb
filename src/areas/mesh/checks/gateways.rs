use crate::areas::mesh::ROUTES;
use crate::areas::mesh::facts::Facts;
use crate::areas::mesh::repairs::Reregister;
use crate::areas::shared::GATEWAY;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::text::some_of;
use crate::model::{Kind, Problem};

pub const CHECK: Check<Facts> = Check::new(&[&STALE], &[Kind::StatefulSet, Kind::Deployment], run)
    .needs(&[ROUTES])
    .may_take_away(&[GATEWAY]);

const STALE: Code = Code {
    name: "mesh/gateway-address-stale",
    meaning: "A mesh gateway's Service has a new address, and Consul still tells peers and other datacenters the old one. The \
              controller takes the address only as a pod starts. A peering stays ACTIVE until it next reconnects.",
    symptom: "",
    repair: "Opt-in: restart the gateway. With the dialer's context, `repair` then rotates a peering that still dials the old address.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    facts.networks.unread.iter().for_each(|problem| out.unchecked(None, problem.clone()));
    for network in facts.networks.items.iter().filter(|one| !one.installation.is_out_of_scope) {
        let servers = network.installation.stateful_set();
        let Some((gateway, replica)) = network
            .gateways
            .iter()
            .find_map(|one| Some((one, one.replica.as_ref().filter(|_| one.is_stale())?)))
        else {
            network
                .gateways
                .iter()
                .filter_map(|one| one.replica.as_ref())
                .for_each(|replica| out.pass(&replica.workload));
            continue;
        };
        let message = format!(
            "Its Service is at {}, and Consul tells the other side {}.",
            some_of(&gateway.exposed),
            gateway.address
        );
        let action =
            Reregister { installation: network.installation.clone(), workload: replica.workload.clone() };
        let cost = "It replaces the gateway's pods. Connections that still go through them are cut.";
        let remedy = super::needing_controllers(
            facts,
            Remedy::opt_in("restart it, and verify that Consul has the new address", action, cost),
        );
        out.find(
            STALE
                .at(Severity::Error, replica.workload.clone(), message)
                .repair(remedy)
                .takes_away(GATEWAY, &servers),
        );
    }
    Ok(())
}
