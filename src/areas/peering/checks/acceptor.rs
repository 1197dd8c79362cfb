//! An acceptor against its Secret and its record. A spent token in its Secret is the normal state.

use super::{acceptor_setup, causes, dialer, ends, remedies, require_read, site, stream};
use crate::areas::peering::facts::{Role, State};
use crate::areas::peering::pairing::Peering;
use crate::areas::peering::repairs::Adopt;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Peering> = Check::new(&[&STATUS_MISSING, &TOKEN_DEAD], super::SUBJECTS, run);

const STATUS_MISSING: Code = Code {
    name: "peering/status-missing",
    meaning: "An acceptor has its record and its Secret but no status, as after a restore of Kubernetes. Its controller then \
              ignores the annotation `peering-version` and the Secret for good.",
    symptom: "",
    repair: "Safe: write the status. No token is made.",
};

const TOKEN_DEAD: Code = Code {
    name: "peering/token-dead",
    meaning: "The token in an acceptor's Secret is unusable, belongs to an earlier record, or is unused and names only \
              addresses that no server has now. Whoever is given it cannot peer.",
    symptom: "",
    repair: dialer::ROTATE,
};

/// Codes that both roles share are reported by the dialer's check.
fn run(peering: &Peering, out: &mut Findings) -> Result<(), Problem> {
    let end = &peering.end;
    if end.role != Role::Acceptor || end.resource.is_none() || !ends::is_judged(end) {
        return Ok(());
    }
    if acceptor_setup::fault(peering).is_none()
        && let Some(finding) = own_fault(peering)
    {
        super::report(peering, out, finding);
    }
    require_read(end)
}

fn own_fault(peering: &Peering) -> Option<Finding> {
    let end = &peering.end;
    let (resource, record) = (end.resource.as_ref()?, end.record.found()?);
    let at = |code: &'static Code, message: &str| code.at(Severity::Warning, end.subject.clone(), message);
    let is_unused = record.state == State::Pending && record.has_heartbeats && record.remote.is_none();
    match &resource.secret.found()?.token {
        Ok(_) if is_unused && causes::stale_token_addresses(end).is_some() => {
            let message = "The token in its Secret names only addresses that no server has now.";
            let finding = at(&TOKEN_DEAD, message).repair(remedies::rotate(peering));
            // The rotation that mends its dialer replaces this token.
            Some(peering.peer.iter().fold(finding, |finding, dialer| {
                finding.part_of(&stream::NEVER_CONNECTED, site(&dialer.end))
            }))
        }
        Ok(token) if token.peer_id == record.id => resource.status.secret.is_none().then(|| {
            let remedy = Remedy::safe("write its status", Adopt(end.clone()));
            at(&STATUS_MISSING, "It has no status, so its controller ignores every request for a new token.")
                .repair(remedy)
        }),
        token => {
            let why = token
                .as_ref()
                .map_or_else(ToString::to_string, |_| "belongs to an earlier record".to_owned());
            Some(
                at(&TOKEN_DEAD, &format!("The token in its Secret {why}.")).repair(remedies::rotate(peering)),
            )
        }
    }
}
