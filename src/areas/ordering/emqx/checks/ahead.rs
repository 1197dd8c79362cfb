use super::stall::{blocking_files, by_hand, describe_refusal, is_moving};
use super::{ACCEPTABLE_CONFIG, behind};
use crate::areas::ordering::checks::report;
use crate::areas::ordering::emqx::facts::Emqx;
use crate::areas::ordering::emqx::faults;
use crate::areas::ordering::emqx::repairs::TwoPhases;
use crate::areas::ordering::needs::EMQX_RESOURCES;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::Problem;
use crate::model::text::count;

pub const CHECK: Check<Emqx> = Check::new(&[&AHEAD], super::SUBJECTS, run).needs(&[EMQX_RESOURCES]);

pub const AHEAD: Code = Code {
    name: "ordering/config-ahead",
    meaning: "One apply has added a mount and a config that names a file in it. EMQX's operator pushes the config to \
              the running brokers, which lack the file and refuse it, and so it never replaces them. The resource may \
              say Ready while the new config is not in force. Where the operator has made a second set, this is `info` \
              until a push has failed or the hand-over is 2 minutes overdue. With `doctor -f`, it is any apply that \
              would let a config name a file before the running pods have it.",
    symptom: "failed to put API http://…:18083/api/v5/configs?mode=merge, status : 400 Bad Request, body: \
              {\"authorization\":{\"reason\":\"failed_to_read_acl_file\"",
    repair: "Opt-in, in two phases: the accepted config with the new template until no old pod is left, then the \
             wanted config. Every broker is replaced. Under Argo CD or Flux it is manual, as two commits. Never delete \
             the operator's annotation or its ConfigMap: the config would count as applied, or become the boot config \
             of pods that lack the file.",
};

fn run(emqx: &Emqx, out: &mut Findings) -> Result<(), Problem> {
    if emqx.journal.is_some() {
        // The unfinished repair has a finding of its own, which selecting this code shows too.
        return Ok(());
    }
    let (faults, pods) = (blocking_files(emqx)?, emqx.pods()?);
    let successor = emqx.sets()?.iter().find(|set| {
        emqx.is_update(set)
            && emqx.has_wanted_mounts(set)
            && emqx.role_of(set).is_some_and(|role| role.current != role.update)
    });
    report(out, &emqx.name, &faults, || {
        let (severity, message) = match successor {
            None => (
                Severity::Error,
                "The config names a file that the running brokers lack. They refuse it, so the \
                 operator never gives them the mount, and the new config is not in force.",
            ),
            Some(set) if is_moving(emqx, set, &pods) => (
                Severity::Info,
                "The config names a file that the old brokers lack. The operator has made a new set; \
                 it may yet stall on the old one.",
            ),
            Some(_) => (
                Severity::Error,
                "The config names a file that the old brokers lack. They refuse it, so the \
                 operator never retires them, and both sets run on the earlier config.",
            ),
        };
        let boots_wanted = emqx
            .roles
            .iter()
            .flat_map(|role| &role.boot_files)
            .any(|file| faults.found.iter().any(|f| f.about == file.place.path));
        AHEAD
            .at(severity, emqx.name.clone(), message)
            .evidence(emqx.fresh_refusal().map(|refusal| describe_refusal(emqx, refusal)))
            .evidence(
                boots_wanted
                    .then_some("the ConfigMap names it already, so an old pod that restarts may not boot"),
            )
            .repair(remedy(emqx))
            .part_of(&behind::BEHIND, &emqx.name)
            .takes_away(ACCEPTABLE_CONFIG, &emqx.name)
    })
}

fn remedy(emqx: &Emqx) -> Remedy {
    if let Some(remedy) = by_hand(emqx) {
        return remedy;
    }
    let brokers = count(emqx.replicas(), "broker");
    let summary = "put the accepted config back until every pod has the mount, then apply the wanted one";
    let remedy = Remedy::opt_in(
        summary,
        TwoPhases(emqx.name.clone()),
        format!("Every broker is replaced ({brokers}), and every client reconnects."),
    )
    .costing("The number of pods doubles for a while, and new cores start with empty claims.")
    .costing("The wanted config is not in force until the end.");
    let abandoned = faults::abandoned_sets(emqx).unwrap_or_default();
    abandoned.iter().fold(remedy, |remedy, set| {
        remedy.costing(format!("{}, which never came up, is scaled to 0.", set.name))
    })
}
