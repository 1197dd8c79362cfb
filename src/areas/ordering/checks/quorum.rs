use super::{idle_for, rollout_grace};
use crate::areas::ordering::facts::Set;
use crate::areas::ordering::needs::{APPLIED, QUORUM_ALWAYS, QUORUM_IF_DUE};
use crate::areas::ordering::quorum::{self, MIN_SERVERS};
use crate::areas::shared::{CONSUL, QUORUM};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Problem, Reading};

pub const CHECK: Check<Set> = Check::new(&[&MARGIN_MISSING], super::SUBJECTS, run)
    .needs(&[CONSUL, APPLIED, QUORUM_IF_DUE])
    .needs_if_named(&[QUORUM_ALWAYS]);

const MARGIN_MISSING: Code = Code {
    name: "ordering/quorum-margin-missing",
    meaning: "Autopilot does not find every one of Consul's servers a healthy voter, or the servers disagree on the \
              leader, so none can be restarted. They are asked only where a restart is due, or if `--only` names this code. It is `info` for 2 minutes after a pod \
              has started.",
    symptom: "No cluster leader",
    repair: "Manual: bring the missing server back. Do not use `kubectl rollout restart`: a server is Ready before it \
             votes.",
};

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let Some(consul) = set.consul().filter(|_| set.replicas >= MIN_SERVERS) else { return Ok(()) };
    let quorum = match &consul.quorum {
        Reading::Found(quorum) => quorum,
        // Unless `--only` names this check, the quorum matters only to a repair, which reports the problem itself.
        unknown => {
            unknown.known().err().into_iter().for_each(|problem| out.unchecked_if_named(problem));
            return Ok(());
        }
    };
    match quorum::missing_margin(set, quorum) {
        None => out.pass(&set.name),
        Some(missing_margin) => {
            let finding = MARGIN_MISSING.at(
                Severity::Warning,
                set.name.clone(),
                "Consul cannot spare a server, so none may be restarted.",
            );
            out.find(
                finding
                    .effect_of(QUORUM, &set.name)
                    .evidence([missing_margin])
                    .repair(Remedy::manual("bring every server back as a healthy voter first"))
                    .passing(rollout_grace(idle_for(set, set.pods()?)), "every server to vote"),
            );
        }
    }
    Ok(())
}
