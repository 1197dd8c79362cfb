//! An acceptor's faults under the codes that dialers have too.

use super::{awaits_setup, dialer, remedies};
use crate::areas::peering::controller::{Next, Reason};
use crate::areas::peering::facts::Controller;
use crate::areas::peering::pairing::Peering;
use crate::audit::{Code, Finding, Remedy, Severity};

pub fn fault(peering: &Peering) -> Option<Finding> {
    let end = &peering.end;
    let resource = end.resource.as_ref()?;
    let at = |code: &'static Code, severity, message: &str| code.at(severity, end.subject.clone(), message);
    if awaits_setup(end, resource) && (end.record.is_absent() || resource.secret.is_absent()) {
        let remedy = Remedy::manual("wait for the controller");
        return Some(
            at(
                &dialer::MISSING_IN_CONSUL,
                Severity::Info,
                "The controller has not set up this new peering yet.",
            )
            .repair(remedy),
        );
    }
    let finding = if end.record.is_absent() {
        at(&dialer::MISSING_IN_CONSUL, Severity::Error, "Consul has no record of this peering.")
            .repair(remedies::rotate(peering))
    } else if resource.secret.is_absent() {
        at(&dialer::SECRET_MISSING, Severity::Warning, "Its Secret does not exist.")
            .repair(remedies::rotate(peering))
    } else if end.next() == Some(Next::Generate(Reason::VersionAhead)) {
        let (severity, advice) = if end.controller().is_ok_and(Controller::is_on_its_way) {
            (Severity::Info, "wait for the controller, which has only just started")
        } else {
            (
                Severity::Warning,
                "see in the controller's log why it makes no token; a failure there leaves no trace in the status",
            )
        };
        let remedy = Remedy::manual(advice);
        at(
            &dialer::VERSION_AHEAD,
            severity,
            "Its peering-version asks for a new token, and none has been made.",
        )
        .repair(remedy)
    } else {
        return None;
    };
    Some(finding.evidence(resource.status.evidence()))
}
