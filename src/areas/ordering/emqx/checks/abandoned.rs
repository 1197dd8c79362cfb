use crate::areas::ordering::emqx::facts::Emqx;
use crate::areas::ordering::emqx::faults;
use crate::areas::ordering::emqx::repairs::ScaleDown;
use crate::areas::ordering::needs::EMQX_RESOURCES;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Emqx> = Check::new(&[&ABANDONED], super::SUBJECTS, run).needs(&[EMQX_RESOURCES]);

const ABANDONED: Code = Code {
    name: "ordering/set-abandoned",
    meaning: "A set that EMQX's operator has superseded keeps pods that never came up. The operator does not remove \
              them, and before 2.2.29 it fails on them at every pass.",
    symptom: "spec.replicas: Invalid value: -1: must be greater than or equal to 0",
    repair: "Opt-in: scale that set, and only that one, to 0. Its claims are kept.",
};

fn run(emqx: &Emqx, out: &mut Findings) -> Result<(), Problem> {
    let sets = faults::abandoned_sets(emqx)?;
    if sets.is_empty() {
        emqx.is_fully_read()?;
        out.pass(&emqx.name);
        return Ok(());
    }
    let message = "A superseded set keeps pods that never came up, while the newest set is whole.";
    let evidence = sets.iter().map(|set| {
        let state = set.pods().ok().and_then(<[_]>::first).map_or("no pods", |pod| pod.state());
        format!("{} has {} replicas ({state})", set.name, set.replicas)
    });
    let remedy = Remedy::safe("scale it to 0", ScaleDown(emqx.name.clone()))
        .opt_in("Its pods are deleted; its claims are kept.");
    let finding =
        ABANDONED.at(Severity::Warning, emqx.name.clone(), message).evidence(evidence).repair(remedy);
    out.find(Finding { also_about: sets.iter().map(|set| set.name.clone()).collect(), ..finding });
    emqx.is_fully_read()
}
