use super::each;
use crate::areas::mesh::PODS;
use crate::areas::mesh::facts::Facts;
use crate::areas::mesh::repairs::Deregister;
use crate::areas::shared::{MESH_PODS, QUORUM};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::text::{count, some_of};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Facts> =
    Check::new(&[&STALE], &[Kind::StatefulSet, Kind::Service], run).needs(&[PODS]).observes(MESH_PODS);

const STALE: Code = Code {
    name: "mesh/instance-stale",
    meaning: "Consul's catalog has instances that this cluster's endpoints controller registered, and whose pods are gone. It is an error \
              if they pass their checks, and so get traffic; it is `info` for 30 s after the pod's last Event. One that fails its check is \
              a warning after ten minutes. An instance counts as this cluster's if its node's name and address are, or an Event has its pod.",
    symptom: "upstream connect error or disconnect/reset before headers",
    repair: "Opt-in: ask for each pod again, and deregister the instances of those that are gone.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    each(
        &facts.stale,
        out,
        |one| &one.service,
        |stale, out| {
            let (severity, effect) = if stale.is_passing {
                (Severity::Error, "They pass their checks, so calls go to dead addresses")
            } else {
                (Severity::Warning, "They fail their checks, and get no calls")
            };
            let message = format!(
                "Consul's catalog keeps the instances of {} that Kubernetes no longer runs. {effect}.",
                count(stale.pods.len(), "pod")
            );
            let remedy = match facts.installations.iter().find(|one| one.stateful_set() == stale.servers) {
                Some(installation) => {
                    let action = Deregister {
                        installation: installation.clone(),
                        service: stale.service.clone(),
                        instances: stale.instances.clone(),
                    };
                    Remedy::opt_in("deregister them, verify", action, "A deregistration cannot be undone.")
                        .needs(QUORUM, &stale.servers)
                }
                None => Remedy::manual("deregister them from the catalog"),
            };
            let finding = STALE
                .at(severity, stale.service.clone(), message)
                .evidence([some_of(&stale.pods)])
                .repair(remedy);
            out.find(finding.passing(stale.grace, "the controller to deregister them"));
        },
    );
    Ok(())
}
