use super::restart::{self, RestartReason};
use super::{idle_for, names, rollout_grace};
use crate::areas::ordering::facts::{Set, Strategy};
use crate::areas::ordering::needs::{APPLIED, QUORUM_IF_DUE};
use crate::areas::ordering::outdated::held_pods;
use crate::areas::shared::CONSUL;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Set> = Check::new(&[&PARTITION, &INIT_OMITTED, &ON_DELETE], super::SUBJECTS, run)
    .needs(&[CONSUL, APPLIED, QUORUM_IF_DUE]);

pub const PARTITION: Code = Code {
    name: "ordering/partition-held",
    meaning: "A StatefulSet's update partition keeps some pods on an earlier template, while `kubectl rollout status` \
              reports success. It is `info` until nothing has moved for 2 minutes, and where an operator drives the set.",
    symptom: "partitioned roll out complete: 1 new pods have been updated...",
    repair: "Opt-in: lower the partition by one, wait for that pod, and repeat. For Consul's servers, each step waits \
             for a margin of quorum.",
};

pub const INIT_OMITTED: Code = Code {
    name: "ordering/acl-init-omitted",
    meaning: "Consul's servers have all been updated, but their partition is still above 0. The chart leaves out its ACL \
              init job for as long as it is. It is `info` until nothing has moved for 2 minutes. With `doctor -f`, it \
              is a warning for a first install with a partition.",
    symptom: "",
    repair: "Manual: upgrade the release with `server.updatePartition=0`. Lowering the StatefulSet's field does not \
             bring the job back.",
};

pub const ON_DELETE: Code = Code {
    name: "ordering/update-pending",
    meaning: "A StatefulSet with the strategy `OnDelete` has pods of an earlier template. That is often on purpose, so \
              it is `info`.",
    symptom: "",
    repair: "Opt-in: evict the old pods, one at a time.",
};

pub const OMITS_JOB: &str =
    "Consul's chart leaves out its ACL init job until a Helm upgrade sets server.updatePartition to 0";

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let held = held_pods(set)?;
    let severity = if set.operator.is_some() { Severity::Info } else { Severity::Warning };
    let grace = rollout_grace(idle_for(set, set.pods()?)).only_if(set.operator.is_none());
    let at = |code: &'static Code, message| {
        code.at(severity, set.name.clone(), message).passing(grace, "the rollout to go on")
    };
    let manages_acls = set.consul().is_some_and(|consul| consul.config.manages_acls);
    let omitted = match set.strategy {
        Strategy::Rolling { partition: partition @ 1.. } if manages_acls => {
            let message =
                format!("The partition is {partition}, so no new server or component would get its token.");
            let remedy = Remedy::manual("lower server.updatePartition to 0 in Helm, by one for each old pod");
            Some(
                at(&INIT_OMITTED, message)
                    .evidence([OMITS_JOB])
                    .repair(remedy)
                    .part_of(&PARTITION, &set.name),
            )
        }
        _ => None,
    };
    let finding = (!held.is_empty()).then(|| match set.strategy {
        Strategy::OnDelete => {
            let message = format!("Nothing replaces the pods of an earlier template ({}).", names(&held));
            ON_DELETE
                .at(Severity::Info, set.name.clone(), message)
                .repair(restart::remedy(set, RestartReason::OnDelete))
        }
        Strategy::Rolling { partition } => {
            let message = format!(
                "The partition is {partition}, and keeps pods on an earlier template ({}).",
                names(&held)
            );
            let finding = at(&PARTITION, message).evidence(manages_acls.then_some(OMITS_JOB));
            finding.repair(restart::remedy(set, RestartReason::Partition))
        }
    });
    if finding.is_none() && omitted.is_none() {
        out.pass(&set.name);
    }
    finding.into_iter().chain(omitted).for_each(|finding| out.find(finding));
    Ok(())
}
