use super::stall::is_moving;
use crate::areas::ordering::emqx::facts::Emqx;
use crate::areas::ordering::emqx::faults;
use crate::areas::ordering::emqx::repairs::ScaleDown;
use crate::areas::ordering::facts::SetPod;
use crate::areas::ordering::needs::EMQX_RESOURCES;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Emqx> = Check::new(&[&ABANDONED], super::SUBJECTS, run).needs(&[EMQX_RESOURCES]);

pub const ABANDONED: Code = Code {
    name: "ordering/set-abandoned",
    meaning: "A set that EMQX's operator has superseded keeps pods that never came up. Before 2.2.29 the operator \
              fails on them at every pass. Later ones remove them once the older pods are retired, so it is `info` \
              until a push has failed or the hand-over is 2 minutes overdue.",
    symptom: "spec.replicas: Invalid value: -1: must be greater than or equal to 0",
    repair: "Opt-in: scale that set, and only that one, to 0. Its claims are kept.",
};

fn run(emqx: &Emqx, out: &mut Findings) -> Result<(), Problem> {
    let sets = faults::abandoned_sets(emqx)?;
    if sets.is_empty() {
        emqx.require_fully_read()?;
        out.pass(&emqx.name);
        return Ok(());
    }
    let message = "A superseded set keeps pods that never came up, while the newest set is whole.";
    let evidence = sets.iter().map(|set| {
        let state = set.pods.items().next().map_or("no pods".to_owned(), SetPod::state);
        format!("{} has {} replicas ({state})", set.name, set.replicas)
    });
    let remedy = Remedy::opt_in(
        "scale it to 0",
        ScaleDown(emqx.name.clone()),
        "Its pods are deleted; its claims are kept.",
    );
    let pods = emqx.pods()?;
    let may_pass = emqx.sets()?.iter().any(|set| emqx.is_update(set) && is_moving(emqx, set, &pods));
    let severity = if may_pass { Severity::Info } else { Severity::Warning };
    let finding = ABANDONED.at(severity, emqx.name.clone(), message).evidence(evidence).repair(remedy);
    out.find(Finding { also_about: sets.iter().map(|set| set.name.clone()).collect(), ..finding });
    emqx.require_fully_read()
}
