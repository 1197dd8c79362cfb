use super::{join_fails, report, signer};
use crate::areas::kubeadm::SYSTEM;
use crate::areas::kubeadm::cluster_info::signer_role;
use crate::areas::kubeadm::facts::{BootstrapToken, Kubeadm};
use crate::areas::kubeadm::grants::TOKEN_GROUP;
use crate::areas::kubeadm::needs::SECRETS;
use crate::areas::kubeadm::repairs::DeleteSecret;
use crate::areas::kubeadm::tokens::TYPE;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Suspect};
use crate::client::clock::elapsed;
use crate::inventory::timers::{BACKGROUND_WORK, CONTROLLER};
use crate::model::text::span;
use crate::model::{Command, Grace, Kind, Problem};

pub const CHECK: Check<Kubeadm> =
    Check::new(&[&UNSIGNED, &EXPIRED, &MALFORMED, &PERMANENT], &[Kind::Secret], run)
        .needs(&[SECRETS])
        .may_follow(&[Suspect::Finding(&signer::DENIED)]);

pub const UNSIGNED: Code = Code {
    name: "kubeadm/token-unsigned",
    meaning: "`cluster-info` lacks a valid signature of a live join token, so that token cannot be used to join. The \
              controller `bootstrapsigner` is not running. It is `info` for a minute after either was written.",
    symptom: "could not find a JWS signature in the cluster-info ConfigMap for token ID",
    repair: "Manual: check that kube-controller-manager runs with `--controllers=*,bootstrapsigner,tokencleaner`, \
             and that its Roles `system:controller:bootstrap-signer` exist.",
};

pub const EXPIRED: Code = Code {
    name: "kubeadm/token-expired",
    meaning: "A token expired over five minutes ago and is still there. The controller `tokencleaner` is not running, \
              so uploaded certificates do not expire either.",
    symptom: "",
    repair: "Opt-in: delete it. The controller manager needs a look all the same.",
};

pub const MALFORMED: Code = Code {
    name: "kubeadm/token-malformed",
    meaning: "A bootstrap token's Secret breaks a rule, so the API server refuses the token. Nothing checks that \
              when it is written.",
    symptom: "failed to get config map: Unauthorized",
    repair: "Opt-in: delete it. `kubeadm token create` makes a new one. Manual if the Secret's name holds the token's \
             secret, which reports show as `REDACTED`.",
};

pub const PERMANENT: Code = Code {
    name: "kubeadm/token-permanent",
    meaning: "A token in kubeadm's join group never expires. Other tools' tokens are left alone.",
    symptom: "",
    repair: "Opt-in: delete it. Automation may rely on it.",
};

fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    for token in kubeadm.tokens.known()?.into_iter().flatten() {
        let findings: Vec<Finding> =
            unsigned(kubeadm, token).into_iter().chain(unwanted(kubeadm, token)).collect();
        if findings.is_empty() {
            out.pass(&token.object());
        }
        for finding in findings {
            report(kubeadm, out, finding);
        }
    }
    out.concerning(&[&UNSIGNED], |_| kubeadm.cluster_info.known().map(drop));
    Ok(())
}

/// A `cluster-info` that is missing is a finding of its own.
fn unsigned(kubeadm: &Kubeadm, token: &BootstrapToken) -> Option<Finding> {
    let info = kubeadm.cluster_info.parsed()?;
    if !token.lacks_signature(kubeadm.read_at) {
        return None;
    }
    let grace = Grace::new(elapsed(token.created.max(info.changed), kubeadm.read_at), CONTROLLER);
    let message = "cluster-info has no valid signature of this token, so no node can join with it.";
    let remedy = Remedy::manual(
        "check that kube-controller-manager runs with the controller bootstrapsigner, and that its Roles \
         system:controller:bootstrap-signer exist in kube-system and kube-public",
    );
    let finding = UNSIGNED.at(Severity::Error, token.object(), message);
    Some(
        finding
            .evidence([join_fails(UNSIGNED.symptom)])
            .repair(remedy)
            .passing(grace, "the controller manager to sign it")
            .effect_of(&signer::DENIED, &signer_role()),
    )
}

fn unwanted(kubeadm: &Kubeadm, token: &BootstrapToken) -> Option<Finding> {
    let overdue = token.expires.map(|expires| elapsed(expires, kubeadm.read_at));
    let at = |code: &'static Code, message: &str| code.at(Severity::Warning, token.object(), message);
    let (finding, cost) = if !token.defects.is_empty() {
        let finding = at(&MALFORMED, "The API server refuses this token.").evidence(token.defects.clone());
        (
            finding.evidence([join_fails(MALFORMED.symptom)]),
            "It deletes a Secret that someone may rather correct.",
        )
    } else if let Some(overdue) = overdue.filter(|overdue| *overdue > BACKGROUND_WORK) {
        let message = format!(
            "This token expired {} ago, so the controller tokencleaner is not running.",
            span(overdue)
        );
        (at(&EXPIRED, &message), "It deletes a Secret.")
    } else if overdue.is_none()
        && token.authenticates
        && token.groups.iter().any(|group| group == TOKEN_GROUP)
    {
        (
            at(&PERMANENT, "This token lets nodes join, and never expires."),
            "Automation that joins nodes with it stops working.",
        )
    } else {
        return None;
    };
    if token.name_holds_secret() {
        let remedy = Remedy::manual(
            "its name holds a token's secret, which this tool puts in no request: find it with this command, delete \
             it, and do not use that token again",
        );
        let list =
            Command::kubectl(&["get", "secrets", "-n", SYSTEM, "--field-selector", &format!("type={TYPE}")]);
        return Some(finding.repair(remedy.command(list)));
    }
    let action = DeleteSecret { name: token.object(), resource_version: token.resource_version.clone() };
    let mut remedy = Remedy::opt_in("delete the token", action, cost);
    if kubeadm.certs.found().is_some_and(|certs| certs.owner_uids.contains(&token.uid)) {
        remedy = remedy.costing("The Secret kubeadm-certs goes with it.");
    }
    Some(finding.repair(remedy))
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    fn with(change: impl FnOnce(&mut BootstrapToken)) -> String {
        let mut kubeadm = healthy();
        change(&mut found(&mut kubeadm.tokens)[0]);
        findings(&kubeadm).concat().replace(" secret/bootstrap-token-abcdef", "")
    }

    #[test]
    fn a_live_signing_token_must_have_signed() {
        assert_eq!(with(|token| token.has_signed = false), "error kubeadm/token-unsigned manual");
        assert_eq!(
            with(|token| (token.has_signed, token.created) = (false, ago(5))),
            "info kubeadm/token-unsigned manual"
        );
        assert_eq!(with(|token| (token.has_signed, token.signs) = (false, false)), "");
    }

    #[test]
    fn the_cleaner_gets_five_minutes() {
        assert_eq!(with(|token| (token.expires, token.has_signed) = (Some(ago(60)), false)), "");
        assert_eq!(with(|token| token.expires = Some(ago(600))), "warning kubeadm/token-expired opt-in");
    }

    #[test]
    fn only_kubeadm_tokens_must_expire() {
        assert_eq!(with(|token| token.expires = None), "warning kubeadm/token-permanent opt-in");
        assert_eq!(
            with(|token| (token.expires, token.groups) = (None, vec!["system:bootstrappers:nodes".into()])),
            ""
        );
    }

    #[test]
    fn a_malformed_token_is_not_also_unsigned() {
        assert_eq!(
            with(|token| (token.defects, token.has_signed) = (vec!["bad".into()], false)),
            "warning kubeadm/token-malformed opt-in"
        );
    }
}
