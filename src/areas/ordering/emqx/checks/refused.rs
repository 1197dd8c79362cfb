use super::{ahead, behind};
use crate::areas::ordering::checks::{files, some_of, unless_young};
use crate::areas::ordering::emqx::facts::Emqx;
use crate::areas::ordering::emqx::faults;
use crate::audit::{Check, Code, Remedy, Severity, Sheet};
use crate::client::Problem;
use crate::client::clock::elapsed;
use crate::term::text::quote;

pub const CHECK: Check<Emqx> = Check { codes: &[&REFUSED], run };

const REFUSED: Code = Code {
    name: "ordering/config-refused",
    meaning: "EMQX's config has not been accepted, and no mount explains it. It is an error if it concerns \
              authentication or authorization. It is `info` for 2 minutes unless a push has failed, and while new \
              cores are starting, since the operator pushes nothing then.",
    symptom: "Warning ReconcilerFailed: failed to put API",
    repair: "Manual: the operator's Event has the reason. Its text can echo passwords, so only its key and its error \
             code are shown.",
};

fn run(emqx: &Emqx, sheet: &mut Sheet<'_>) -> Result<(), Problem> {
    let Some(keys) = emqx.pending_keys()? else {
        sheet.pass(&emqx.name);
        return Ok(());
    };
    let causes = [
        (&ahead::AHEAD, ahead::faults(emqx)?),
        (&behind::BEHIND, behind::faults(emqx)?),
        (&files::MISSING, faults::files_of_emqx(emqx)),
    ];
    if causes.iter().any(|(code, faults)| !faults.found.is_empty() && sheet.shows(code, &emqx.name)) {
        return Ok(());
    }
    let guards_access =
        keys.iter().any(|key| key.split('.').any(|part| matches!(part, "authentication" | "authorization")));
    let grave = if guards_access { Severity::Error } else { Severity::Warning };
    let is_down = emqx.operator.as_ref().is_some_and(|operator| !operator.is_running);
    let pods = emqx.pods()?;
    let last_move =
        pods.iter().filter(|_| !emqx.cores_ready).map(|(_, pod)| pod.created).chain([emqx.changed]).max();
    let age = elapsed(last_move.unwrap_or(emqx.changed), emqx.read_at);
    let (severity, why) = match emqx.fresh_refusal() {
        Some(refusal) => (grave, ahead::refused(emqx, refusal)),
        None if is_down => (grave, "the operator has no running pod".to_owned()),
        None if !emqx.cores_ready => {
            (unless_young(age, grave), "the operator pushes nothing until the cores are Ready".to_owned())
        }
        None => (
            unless_young(age, grave),
            "no Event says why; after errors the operator retries ever more slowly".to_owned(),
        ),
    };
    let namespace = quote(emqx.name.namespace.as_deref().unwrap_or_default());
    let remedy = Remedy::manual("read the operator's Events and log, and correct the cause")
        .command(format!("kubectl events -n {namespace} --for {}", quote(&emqx.name.to_string())));
    let finding = REFUSED.at(
        severity,
        emqx.name.clone(),
        "The config in the resource is not the one that the brokers have accepted.",
    );
    sheet.find(
        finding
            .evidence((!keys.is_empty()).then(|| format!("it differs in {}", some_of(keys))))
            .evidence([why])
            .repair(remedy),
    );
    Ok(())
}
