//! What does no harm today, and is worth knowing. All of it is `info`.

use super::{conclude, ends, remedies, require_read};
use crate::areas::peering::controller::{self, Next};
use crate::areas::peering::facts::Role;
use crate::areas::peering::pairing::Peering;
use crate::areas::peering::repairs::Adopt;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Peering> = Check::new(
    &[&UNLABELLED, &VERSION_BEHIND, &TOKENS_DIFFER, &CONDITION_STALE, &UNMANAGED],
    super::SUBJECTS,
    run,
);

const UNLABELLED: Code = Code {
    name: "peering/secret-unlabelled",
    meaning: "The Secret lacks the label `consul.hashicorp.com/peering-token=true`, so the controller does not notice a change to it.",
    symptom: "",
    repair: "Manual, and for a dialer best left alone: adding the label is an edit, and makes the controller replay its token. \
             The next rotation adds it.",
};

const VERSION_BEHIND: Code = Code {
    name: "peering/version-behind",
    meaning: "The annotation `peering-version` is below `latestPeeringVersion`, as after a revert. Raising it does nothing until \
              it passes that value.",
    symptom: "",
    repair: "Manual: to ask an acceptor for a token, set it higher than `latestPeeringVersion`.",
};

const TOKENS_DIFFER: Code = Code {
    name: "peering/tokens-differ",
    meaning: "The stream is healthy, but the acceptor's Secret holds another token than the dialer's, which is probably unspent.",
    symptom: "",
    repair: "Opt-in: rotate, which spends a new token and cancels that one.",
};

const CONDITION_STALE: Code = Code {
    name: "peering/condition-stale",
    meaning: "The resource says Synced=False, but the cause has passed: the stream is healthy, and the controller has nothing to do.",
    symptom: "",
    repair: "Safe: correct the condition.",
};

const UNMANAGED: Code = Code {
    name: "peering/record-unmanaged",
    meaning: "Consul has a peering with no resource in this scope. It was made through the API, its resource is in another \
              namespace, or a deletion has left it behind.",
    symptom: "",
    repair: "None is needed.",
};

fn run(peering: &Peering, out: &mut Findings) -> Result<(), Problem> {
    let end = &peering.end;
    let info = |code: &'static Code, message: &str| code.at(Severity::Info, end.subject.clone(), message);
    let Some(resource) = &end.resource else {
        end.facts.unread_resources().map_or(Ok(()), Err)?;
        out.find(info(&UNMANAGED, "Consul has this peering, and no resource in this scope does."));
        return Ok(());
    };
    if !ends::is_judged(end) {
        return Ok(());
    }
    let mut findings = Vec::new();
    if resource.secret.found().is_some_and(|secret| !secret.is_labelled) {
        let advice = match end.role {
            Role::Dialer => {
                "do not label it by itself, which would replay the token; the next rotation adds the label"
            }
            Role::Acceptor => "add the label, or leave it to the next token",
        };
        findings.push(
            info(&UNLABELLED, "Its Secret is not labelled, so a change to it goes unnoticed.")
                .repair(Remedy::manual(advice)),
        );
    }
    if controller::version(resource)
        .is_ok_and(|version| version.is_some() && version < resource.status.latest_version)
    {
        findings.push(info(
            &VERSION_BEHIND,
            "Its peering-version is below the latest that was acted on, so raising it may do nothing.",
        ));
    }
    let is_idle = end.is_healthy() && end.next() == Some(Next::Nothing);
    let theirs = peering.dialed().and_then(|peer| peer.end.token());
    if is_idle && end.token().zip(theirs).is_some_and(|(ours, theirs)| ours != theirs) {
        findings.push(
            info(&TOKENS_DIFFER, "The acceptor's Secret holds another token, which is probably unspent.")
                .repair(remedies::rotate(peering)),
        );
    }
    if let Some(error) =
        resource.status.error.as_ref().filter(|_| is_idle && resource.status.secret.is_some())
    {
        let remedy = Remedy::safe("correct the condition", Adopt(end.clone()));
        findings.push(
            info(&CONDITION_STALE, "It says Synced=False, though the cause has passed.")
                .evidence([error])
                .repair(remedy),
        );
    }
    let secret = resource.secret.known().map(drop);
    if require_read(end).is_ok() || !findings.is_empty() {
        conclude(peering, out, findings);
    }
    secret?;
    out.concerning(&[&TOKENS_DIFFER, &CONDITION_STALE, &UNMANAGED], |_| require_read(end));
    Ok(())
}
