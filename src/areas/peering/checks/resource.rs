//! Faults in how a resource is written. They come before any rotation, which they would spoil.

use super::ends::{self, faults};
use super::{VALID_RESOURCE, conclude};
use crate::areas::peering::facts::Role;
use crate::areas::peering::pairing::Peering;
use crate::audit::{Check, Code, Findings};
use crate::model::Problem;

pub const CHECK: Check<Peering> = Check::new(
    &[&SPEC_INVALID, &NAME_INVALID, &ROLE_CONFLICT, &SECRET_SHARED, &SECRET_FROZEN, &VERSION_INVALID],
    super::SUBJECTS,
    run,
);

pub const SPEC_INVALID: Code = Code {
    name: "peering/spec-invalid",
    meaning: "`spec.peer.secret` is missing, or lacks its name or key, or its backend is not `kubernetes`.",
    symptom: "secret must be specified",
    repair: "Manual: complete it.",
};

pub const NAME_INVALID: Code = Code {
    name: "peering/name-invalid",
    meaning: "The resource's name is no valid peer name: Consul takes no dots, and at most 63 characters.",
    symptom: "is not a valid peer name",
    repair: "Manual: create it again under another name.",
};

pub const ROLE_CONFLICT: Code = Code {
    name: "peering/role-conflict",
    meaning: "Consul's record of this name has the other role, or another resource has the same name. A namespace is no \
              part of that name, so both drive one record, and deleting either deletes it.",
    symptom: "cannot create peering with name: there is an existing peering expecting to be dialed",
    repair: "Manual: there is no safe way to drop one resource and keep the record.",
};

pub const SECRET_SHARED: Code = Code {
    name: "peering/secret-shared",
    meaning: "Two resources name one Secret. An acceptor replaces it whole, and any write to it makes a dialer replay its token.",
    symptom: "",
    repair: "Manual: give each its own Secret. Fill a dialer's new one with a fresh token before you point it there.",
};

pub const SECRET_FROZEN: Code = Code {
    name: "peering/secret-frozen",
    meaning: "An acceptor's Secret is immutable or of another type. The controller generates before it writes, so each retry \
              cancels the token that the Secret holds. It is a warning until that has begun.",
    symptom: "field is immutable when `immutable` is set",
    repair: "Manual: delete the Secret; the controller makes a new one.",
};

pub const VERSION_INVALID: Code = Code {
    name: "peering/version-invalid",
    meaning: "The annotation `consul.hashicorp.com/peering-version` is not a plain number below 2^63. The controller can record no \
              success, so a dialer spends a fresh token and then replays it.",
    symptom: "strconv.ParseUint: parsing \"v2\": invalid syntax",
    repair: "Opt-in: remove the annotation.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(peering: &Peering, out: &mut Findings) -> Result<(), Problem> {
    let end = &peering.end;
    let Some(resource) = end.resource.as_ref().filter(|_| !ends::is_being_deleted(end)) else {
        return Ok(());
    };
    conclude(
        peering,
        out,
        faults(end).into_iter().map(|fault| fault.takes_away(VALID_RESOURCE, &end.subject)),
    );
    if end.role == Role::Acceptor {
        out.concerning(&[&SECRET_FROZEN], |_| resource.secret.known().map(drop));
    }
    out.concerning(&[&ROLE_CONFLICT], |_| end.record.known().map(drop));
    Ok(())
}
