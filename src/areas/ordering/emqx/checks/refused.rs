use jiff::Timestamp;

use super::{ACCEPTABLE_CONFIG, stall};
use crate::areas::ordering::checks::rollout_grace;
use crate::areas::ordering::emqx::facts::Emqx;
use crate::areas::ordering::emqx::keys::guards_access;
use crate::areas::ordering::needs::EMQX_RESOURCES;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::model::text::{some_of, span};
use crate::model::{Command, Problem};

pub const CHECK: Check<Emqx> = Check::new(&[&REFUSED], super::SUBJECTS, run).needs(&[EMQX_RESOURCES]);

const REFUSED: Code = Code {
    name: "ordering/config-refused",
    meaning: "EMQX's config has not been accepted, and no mount explains it. It is an error if it concerns \
              authentication or authorization. It is `info` for 2 minutes unless a push has failed, and while new \
              cores are starting, since the operator pushes nothing then. Operator 2.3 never applies a change of the \
              dashboard's port.",
    symptom: "Warning ReconcilerFailed: failed to put API\nNormal PartialConfigUpdate",
    repair: "Manual: the operator's Event has the reason. Its text can echo passwords, so only its key and its error \
             code are shown.",
};

fn run(emqx: &Emqx, out: &mut Findings) -> Result<(), Problem> {
    let Some(keys) = emqx.pending_keys()? else {
        out.pass(&emqx.name);
        return Ok(());
    };
    out.find(
        stripped_port(emqx, keys)
            .unwrap_or_else(|| not_accepted(emqx, keys))
            .part_of(ACCEPTABLE_CONFIG, &emqx.name),
    );
    emqx.require_fully_read()
}

/// The finding if only the dashboard's port differs. The operator never applies that, so waiting does not help.
fn stripped_port(emqx: &Emqx, keys: &[String]) -> Option<Finding> {
    let stripped = emqx.stripped_keys();
    if stripped.is_empty() || stripped.len() < keys.len() {
        return None;
    }
    let message = "The operator does not change the dashboard's port, through which it reaches the brokers. The rest of \
                   the config is in force.";
    let event = emqx.partial_update.map(|at| {
        format!("the operator reported PartialConfigUpdate, {} ago", span(elapsed(at, emqx.read_at)))
    });
    let finding = REFUSED.at(Severity::Warning, emqx.name.clone(), message);
    let remedy = Remedy::manual(
        "take that change out of spec.config.data; a Service can offer the dashboard on another port",
    );
    Some(finding.evidence([format!("it differs in {}", some_of(keys))]).evidence(event).repair(remedy))
}

fn not_accepted(emqx: &Emqx, keys: &[String]) -> Finding {
    let severity =
        if keys.iter().any(|key| guards_access(key)) { Severity::Error } else { Severity::Warning };
    let is_down = emqx.operator.as_ref().is_some_and(|operator| !operator.is_running);
    let pods = emqx.pods().unwrap_or_default();
    let created = pods.iter().filter(|_| !emqx.cores_ready).map(|(_, pod)| pod.created);
    let age = elapsed(created.fold(emqx.changed, Timestamp::max), emqx.read_at);
    let grace = rollout_grace(age).only_if(emqx.fresh_refusal().is_none() && !is_down);
    let why = match emqx.fresh_refusal() {
        Some(refusal) => stall::describe_refusal(emqx, refusal),
        None if is_down => "the operator has no running pod".to_owned(),
        None if !emqx.cores_ready => "the operator pushes nothing until the cores are Ready".to_owned(),
        None => "no Event says why; after errors the operator retries ever more slowly".to_owned(),
    };
    let unpushed = "the last config was empty, so the operator will record this one and never push it: restart the \
                    brokers then, or change the text once more";
    let namespace = emqx.name.namespace.as_deref().unwrap_or_default();
    let remedy = Remedy::manual("read the operator's Events and log, and correct the cause")
        .command(Command::kubectl(&["events", "-n", namespace, "--for", &emqx.name.to_string()]));
    REFUSED
        .at(
            severity,
            emqx.name.clone(),
            "The config in the resource is not the one that the brokers have accepted.",
        )
        .evidence((!keys.is_empty()).then(|| format!("it differs in {}", some_of(keys))))
        .evidence([why])
        .evidence(emqx.is_never_pushed().then_some(unpushed))
        .passing(grace, "the operator")
        .repair(remedy)
}
