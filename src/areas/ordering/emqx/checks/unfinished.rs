use super::ahead::AHEAD;
use super::stall;
use crate::areas::ordering::emqx::facts::{Emqx, Journal, Stage};
use crate::areas::ordering::emqx::journal::{ANNOTATION, KEY};
use crate::areas::ordering::emqx::repairs::TwoPhases;
use crate::areas::ordering::needs::EMQX_RESOURCES;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::model::text::span;
use crate::model::{Command, Problem};

pub const CHECK: Check<Emqx> = Check::new(&[&UNFINISHED], super::SUBJECTS, run).needs(&[EMQX_RESOURCES]);

pub const UNFINISHED: Code = Code {
    name: "ordering/repair-unfinished",
    meaning: "A two-phase repair of an EMQX resource has left its journal. Until it is finished, the cluster can look \
              healthy while it runs on the earlier config. Or a repair of a StatefulSet has left its rollout stopped, \
              which is a warning, or has kept the fields that it patched, which is `info`.",
    symptom: "",
    repair: "Safe: wait for the old pods to go, put the wanted config back, and drop the journal. The consent that \
             began the repair covers it too. If someone has edited the config meanwhile, it is left alone, and the \
             saved one is offered. For a StatefulSet: opt-in, replace its outdated pods and put its strategy back; or safe, \
             give the fields back.",
};

fn run(emqx: &Emqx, out: &mut Findings) -> Result<(), Problem> {
    match finding(emqx) {
        Some(finding) => out.find(finding),
        None => out.pass(&emqx.name),
    }
    emqx.journal.as_ref().map_or(Ok(()), |_| emqx.require_fully_read())
}

fn finding(emqx: &Emqx) -> Option<Finding> {
    let journal = emqx.journal.as_ref()?;
    let manager = journal.manager.as_deref().unwrap_or("someone");
    let is_ahead = stall::blocking_files(emqx).is_ok_and(|faults| !faults.found.is_empty());
    let (message, remedy) = match journal.stage {
        Stage::SetAside => (
            "A repair has set the wanted config aside, and has not put it back. The brokers run on the earlier one.".to_owned(),
            resume(emqx, journal, "wait until no old pod is left, then put the wanted config back"),
        ),
        Stage::Restored if is_ahead => (
            format!("A repair had set the wanted config aside, and {manager} has put it back too early."),
            dropping_journal(emqx, journal, Remedy::manual(format!("keep {manager} from applying, drop the journal, and repair again"))),
        ),
        Stage::Restored => (
            "A repair has put the wanted config back, and has not seen it accepted.".to_owned(),
            resume(emqx, journal, "confirm that the config is accepted, and drop the journal"),
        ),
        Stage::Edited => {
            let remedy = Remedy::manual("merge the saved config, which the first command prints, into the present one; then drop the journal");
            (
                format!("A repair had set the wanted config aside, and {manager} has since written another. It is left as it is."),
                dropping_journal(emqx, journal, remedy.command(show_saved(emqx, journal))),
            )
        }
        Stage::Foreign => (
            "It carries a repair's journal that is damaged, of a later release, or copied from another object.".to_owned(),
            dropping_journal(emqx, journal, Remedy::manual("upgrade the plugin; or compare the config with your manifest, and drop the journal")),
        ),
    };
    let finding = UNFINISHED
        .at(Severity::Error, emqx.name.clone(), message)
        .evidence(
            journal.started.map(|started| format!("it began {} ago", span(elapsed(started, emqx.read_at)))),
        )
        .evidence(
            journal
                .is_attended
                .then_some("a run has held its Lease within the last seconds, and may still be at work"),
        );
    let finding = finding.repair(remedy).resuming(&[&AHEAD]);
    Some(if is_ahead { finding.takes_away(super::ACCEPTABLE_CONFIG, &emqx.name) } else { finding })
}

fn resume(emqx: &Emqx, journal: &Journal, summary: &str) -> Remedy {
    if let Err(problem) = emqx.require_fully_read() {
        return Remedy::manual(format!("it cannot be finished from here: {problem}"));
    }
    let remedy = Remedy::safe(summary, TwoPhases(emqx.name.clone()));
    match &journal.secret {
        Some(secret) => {
            remedy.costing(format!("It deletes {secret}, in which the repair has kept the config."))
        }
        None => remedy,
    }
}

fn show_saved(emqx: &Emqx, journal: &Journal) -> Command {
    let get = |object, format: String| Command::kubectl(&["get"]).object(object).args(&["-o", &format]);
    match &journal.secret {
        Some(secret) => get(secret, format!("go-template={{{{.data.{KEY} | base64decode}}}}")),
        None => get(&emqx.name, format!("jsonpath={{.metadata.annotations.{ANNOTATION}}}"))
            .piped_to(&["jq", "-j", ".wanted"]),
    }
}

/// Adds the commands that drop the journal, and its Secret if it has one.
fn dropping_journal(emqx: &Emqx, journal: &Journal, remedy: Remedy) -> Remedy {
    remedy
        .command(Command::kubectl(&["annotate"]).object(&emqx.name).args(&[&format!("{ANNOTATION}-")]))
        .commands(journal.secret.iter().map(|secret| Command::kubectl(&["delete"]).object(secret)))
}
