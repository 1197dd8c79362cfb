//! How the operator's rollout stands, and what blocks it.

use super::behind;
use crate::areas::ordering::emqx::facts::{Emqx, Refusal};
use crate::areas::ordering::emqx::faults;
use crate::areas::ordering::emqx::keys::is_dashboard_port;
use crate::areas::ordering::emqx::resource::ACCEPTED;
use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::faults::{Faults, mounts_without_volume, required_references};
use crate::areas::ordering::workloads::INSTANCE;
use crate::audit::Remedy;
use crate::client::clock::elapsed;
use crate::inventory::timers::ROLLOUT_STEP;
use crate::model::text::span;
use crate::model::{Command, Problem};

/// The files that keep the wanted config from being accepted.
pub fn blocking_files(emqx: &Emqx) -> Result<Faults, Problem> {
    Ok(match emqx.pending_keys()? {
        // A config that is never pushed cannot be refused, and the operator goes on to replace the pods.
        Some(_) if !emqx.is_never_pushed() => faults::ahead_of_brokers(emqx, emqx.pods()?)
            .and(Faults { unread: emqx.unread_replicants.clone(), ..Faults::default() }),
        _ => Faults::default(),
    })
}

pub(super) fn describe_refusal(emqx: &Emqx, refusal: &Refusal) -> String {
    let key = refusal.key.as_ref().map(|key| format!(" at {key}")).unwrap_or_default();
    format!("the operator reported {}{key}, {} ago", refusal.reason, span(elapsed(refusal.at, emqx.read_at)))
}

/// Whether this may still be a normal blue-green rollout, which looks the same until the old set is due to shrink.
pub(super) fn is_moving(emqx: &Emqx, successor: &Set, pods: &[(&Set, &SetPod)]) -> bool {
    let last_move = pods.iter().filter(|(set, _)| emqx.is_update(set)).map(|(_, pod)| pod.created).max();
    let age = elapsed(last_move.unwrap_or(successor.created).max(emqx.changed), emqx.read_at);
    emqx.fresh_refusal().is_none()
        && (age < ROLLOUT_STEP + emqx.hand_over || pods.iter().any(|(_, pod)| pod.is_terminating))
}

/// A manual remedy, if the two-phase repair could do harm.
pub fn by_hand(emqx: &Emqx) -> Option<Remedy> {
    if let Err(problem) = emqx.require_fully_read() {
        return Some(Remedy::manual(format!("it cannot be repaired from here: {problem}")));
    }
    if let Some(key) = emqx.stripped_keys().first() {
        return Some(Remedy::manual(format!(
            "first set {key} back, since the operator will never apply that change"
        )));
    }
    let layouts = emqx.roles.iter().map(|role| &role.template.layout);
    let unsound =
        layouts.map(|layout| required_references(layout, &emqx.sources).and(mounts_without_volume(layout)));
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
    let selector = format!("{INSTANCE}={name}");
    let pods = Command::kubectl(&["get", "pods", "-n", namespace, "-l", &selector, "--watch"]);
    Some(remedy.command(Command::kubectl(&["get"]).object(&emqx.name).args(&["-o", &accepted])).command(pods))
}
