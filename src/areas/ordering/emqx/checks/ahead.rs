use super::{ACCEPTABLE_CONFIG, behind};
use crate::areas::ordering::GRACE;
use crate::areas::ordering::checks::report;
use crate::areas::ordering::emqx::facts::{Emqx, Refusal};
use crate::areas::ordering::emqx::faults;
use crate::areas::ordering::emqx::keys::is_dashboard_port;
use crate::areas::ordering::emqx::repairs::TwoPhases;
use crate::areas::ordering::emqx::resource::ACCEPTED;
use crate::areas::ordering::facts::{Pod, Set};
use crate::areas::ordering::faults::{Faults, is_used, mounts_without_volume, references};
use crate::areas::ordering::needs::EMQX_RESOURCES;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::model::text::{count, span};
use crate::model::{Command, Problem};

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

/// The files that keep the wanted config from being accepted.
pub fn faults(emqx: &Emqx) -> Result<Faults, Problem> {
    Ok(match emqx.pending_keys()? {
        // A config that is never pushed cannot be refused, and the operator goes on to replace the pods.
        Some(_) if !emqx.is_never_pushed() => faults::ahead_of_brokers(emqx, emqx.pods()?)
            .and(Faults { unread: emqx.unread_replicants.clone(), ..Faults::default() }),
        _ => Faults::default(),
    })
}

fn run(emqx: &Emqx, out: &mut Findings) -> Result<(), Problem> {
    if emqx.journal.is_some() {
        // The unfinished repair has a finding of its own, which selecting this code shows too.
        return Ok(());
    }
    let (faults, pods) = (faults(emqx)?, emqx.pods()?);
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
                "The config names a file that the old brokers \
                                       lack. The operator has made a new set; it may yet stall on the old one.",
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
            .evidence(emqx.fresh_refusal().map(|refusal| refused(emqx, refusal)))
            .evidence(
                boots_wanted
                    .then_some("the ConfigMap names it already, so an old pod that restarts may not boot"),
            )
            .repair(remedy(emqx))
            .part_of(&behind::BEHIND, &emqx.name)
            .takes_away(ACCEPTABLE_CONFIG, &emqx.name)
    })
}

pub(super) fn refused(emqx: &Emqx, refusal: &Refusal) -> String {
    let key = refusal.key.as_ref().map(|key| format!(" at {key}")).unwrap_or_default();
    format!("the operator reported {}{key}, {} ago", refusal.reason, span(elapsed(refusal.at, emqx.read_at)))
}

/// Whether this may still be a normal blue-green rollout, which looks the same until the old set is due to shrink.
pub(super) fn is_moving(emqx: &Emqx, successor: &Set, pods: &[(&Set, &Pod)]) -> bool {
    let last_move = pods.iter().filter(|(set, _)| emqx.is_update(set)).map(|(_, pod)| pod.created).max();
    let age = elapsed(last_move.unwrap_or(successor.created).max(emqx.changed), emqx.read_at);
    emqx.fresh_refusal().is_none()
        && (age < GRACE + emqx.hand_over || pods.iter().any(|(_, pod)| pod.is_terminating))
}

fn remedy(emqx: &Emqx) -> Remedy {
    if let Some(remedy) = by_hand(emqx) {
        return remedy;
    }
    let brokers = count(emqx.roles.iter().map(|role| role.replicas).sum(), "broker");
    let summary = "put the accepted config back until every pod has the mount, then apply the wanted one";
    let remedy = Remedy::safe(summary, TwoPhases(emqx.name.clone()))
        .opt_in(format!("Every broker is replaced ({brokers}), and every client reconnects."))
        .opt_in("The number of pods doubles for a while, and new cores start with empty claims.")
        .opt_in("The wanted config is not in force until the end.");
    let abandoned = faults::abandoned_sets(emqx).unwrap_or_default();
    abandoned.iter().fold(remedy, |remedy, set| {
        remedy.opt_in(format!("{}, which never came up, is scaled to 0.", set.name))
    })
}

/// A manual remedy, if the two-phase repair could do harm.
pub fn by_hand(emqx: &Emqx) -> Option<Remedy> {
    if let Err(problem) = emqx.is_fully_read() {
        return Some(Remedy::manual(format!("it cannot be repaired from here: {problem}")));
    }
    if let Some(key) = emqx.stripped_keys().first() {
        return Some(Remedy::manual(format!(
            "first set {key} back, since the operator will never apply that change"
        )));
    }
    let layouts = emqx.roles.iter().map(|role| &role.template.layout);
    let unsound =
        layouts.map(|layout| references(layout, &emqx.sources, is_used).and(mounts_without_volume(layout)));
    if let Some(objection) = unsound.collect::<Faults>().and(faults::files_of_emqx(emqx)).objection() {
        return Some(Remedy::manual(format!("first make the new template whole: {objection}")));
    }
    let dropped = behind::dropped_by_template(emqx, emqx);
    if !dropped.found.is_empty() {
        return Some(behind::restore_mount_remedy(emqx));
    }
    let operator = emqx.operator.as_ref();
    let obstacle = if let Some(tool) = &emqx.sync_tool {
        format!("{tool} would revert a patch")
    } else if operator.is_some_and(|operator| !operator.is_running) {
        return Some(Remedy::manual("start EMQX's operator, which has no running pod; then run this again"));
    } else if operator.is_some_and(|operator| operator.version.as_deref() == Some("2.2.0")) {
        "operator 2.2.0 would copy the repair's journal into the pods".to_owned()
    } else if let Some(version) = &emqx.unknown_api {
        format!("the API {version} is newer than this program")
    } else if emqx.roles.iter().any(|role| role.accepted_files.is_none()) || dropped.unread.is_some() {
        "the accepted config cannot be checked against the new template".to_owned()
    } else if emqx.pending_keys().ok().flatten().into_iter().flatten().any(|key| is_dashboard_port(key)) {
        "the dashboard's ports differ, and they are part of the template; keep the new ones in both steps"
            .to_owned()
    } else {
        return None;
    };
    let (name, namespace) = (&emqx.name.name, emqx.name.namespace.as_deref().unwrap_or_default());
    let accepted = format!("jsonpath={{.metadata.annotations.{}}}", ACCEPTED.replace('.', "\\."));
    let remedy = Remedy::manual(format!("make two commits or applies, since {obstacle}")).steps([
        "First commit: keep the new volumes and mounts, and set spec.config.data back to the accepted config. The \
         first command prints it; leave out any braces around the whole text.",
        "Wait until the second command shows only Ready pods of the new set.",
        "Second commit: set spec.config.data to the wanted config again.",
    ]);
    let selector = format!("apps.emqx.io/instance={name}");
    let pods = Command::kubectl(&["get", "pods", "-n", namespace, "-l", &selector, "--watch"]);
    Some(remedy.command(Command::kubectl(&["get"]).object(&emqx.name).args(&["-o", &accepted])).command(pods))
}
