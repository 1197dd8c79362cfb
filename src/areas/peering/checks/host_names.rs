use crate::areas::peering::pairing::Peering;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::Problem;
use crate::model::text::some_of;

pub const CHECK: Check<Peering> = Check::new(&[&HOST_NAMES], super::SUBJECTS, run);

const HOST_NAMES: Code = Code {
    name: "peering/gateway-cannot-restart",
    meaning: "The acceptor has several mesh gateways behind host names, as behind one load balancer of AWS. The dialer's Consul then \
              gives its own gateway a config that Envoy rejects, so that gateway fails at its next start. That is Consul's issue \
              17557, up to 1.14.10, 1.15.6, 1.16.2 and 1.17.0.",
    symptom: "LOGICAL_DNS clusters must have a single locality_lb_endpoint and a single lb_endpoint",
    repair: "Manual: upgrade the dialer's Consul, or run one replica of the acceptor's gateway until then.",
};

fn run(Peering { end, .. }: &Peering, out: &mut Findings) -> Result<(), Problem> {
    let Some((mesh, record)) = end.mesh.as_ref().zip(end.record.known()?) else { return Ok(()) };
    if mesh.fails_on_host_names && record.has_several_host_names() {
        let message = "It dials several gateways by host name, so this cluster's mesh gateway cannot start again. Do not restart it.";
        let finding = HOST_NAMES
            .at(Severity::Warning, end.subject.clone(), message)
            .evidence([some_of(&record.peer_addresses)]);
        out.find(finding.repair(Remedy::manual(
            "upgrade this Consul, or run one replica of the acceptor's mesh gateway until then",
        )));
    }
    Ok(())
}
