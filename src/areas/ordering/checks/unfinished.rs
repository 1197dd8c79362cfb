use super::stalled::STALLED;
use crate::areas::ordering::emqx::checks::unfinished::UNFINISHED;
use crate::areas::ordering::facts::{Leftover, Set};
use crate::areas::ordering::repairs::FinishRollBack;
use crate::audit::{Check, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Set> = Check::new(&[&UNFINISHED], super::SUBJECTS, run);

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let action = FinishRollBack(set.name.clone());
    match set.leftover {
        None => out.pass(&set.name),
        Some(Leftover::HeldRollout) => {
            let message = "A repair has stopped its rollout, by the strategy OnDelete, and has not put its own strategy back.";
            let remedy = Remedy::opt_in(
                "replace the outdated pods one at a time, and put the strategy back",
                action,
                "Every pod that lacks the set's present template is replaced.",
            );
            let finding = UNFINISHED.at(Severity::Warning, set.name.clone(), message).repair(remedy);
            out.find(finding.resuming(&[&STALLED]));
        }
        Some(Leftover::OwnedFields) => {
            let message = "A repair has kept the fields that it patched, so a server-side apply such as Helm 4's may conflict.";
            out.find(
                UNFINISHED
                    .at(Severity::Info, set.name.clone(), message)
                    .repair(Remedy::safe("give them back", action)),
            );
        }
    }
    Ok(())
}
