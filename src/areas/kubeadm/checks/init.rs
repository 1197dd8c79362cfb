//! Detects an interrupted `kubeadm init`. Phases run in order, so it lacks every object from some point on. A gap in
//! the middle is a later deletion.

use strum::IntoEnumIterator;

use super::interruption::{Piece, interruption, safe_part};
use super::{cluster_info, grant_gaps, report};
use crate::areas::kubeadm::config;
use crate::areas::kubeadm::facts::Kubeadm;
use crate::areas::kubeadm::needs::{GRANTS, SECRETS};
use crate::areas::kubeadm::phases::{self, Phase};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Kubeadm> = Check::new(
    &[&INCOMPLETE],
    &[Kind::ConfigMap, Kind::ClusterRole, Kind::ClusterRoleBinding, Kind::Role, Kind::RoleBinding],
    run,
)
.needs(&[GRANTS, SECRETS]);

pub const INCOMPLETE: Code = Code {
    name: "kubeadm/init-incomplete",
    meaning: "`kubeadm init` stopped part-way: from some object on, nothing that it writes is there. The subject is \
              the first one missing. It is `info` until kubeadm's last object is five minutes old, since init may \
              still be running.",
    symptom: "error execution phase preflight: couldn't validate the identity of the API Server",
    repair: "Safe for the grants to read kubeadm's config, and for `cluster-info`. The grants that need consent then \
             become findings of their own. Manual where a config is missing: the commands are printed.",
};

fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    let interruption = interruption(kubeadm)?;
    let Some((interruption, first)) =
        interruption.as_ref().and_then(|found| Some((found, found.gaps.first()?)))
    else {
        out.pass(&config::cluster_object());
        return Ok(());
    };
    let is_left = |phase: &Phase| match phase {
        Phase::MarkControlPlane => first.phase < *phase,
        Phase::Dns => kubeadm.config.parsed().is_none_or(|config| !config.dns_disabled),
        Phase::Proxy => kubeadm.config.parsed().is_none_or(|config| !config.proxy_disabled),
        _ => interruption.gaps.iter().any(|gap| gap.phase == *phase),
    };
    let left: Vec<Phase> = Phase::iter().filter(is_left).collect();
    let remedy = match safe_part(kubeadm, interruption) {
        Some(repairs) => {
            let summary = "put back what needs no consent, verify, and go on to the rest; the add-ons need a control-plane node";
            let addons: Vec<Phase> = left.into_iter().filter(|phase| *phase >= Phase::Dns).collect();
            phases::with_commands(Remedy::safe(summary, repairs).covering_parts(), &addons)
        }
        None => phases::by_hand(&left),
    };
    let message = format!(
        "kubeadm init {} the phase {}: this object is missing, and so is what comes after it.",
        if interruption.grace.is_running() { "has not finished" } else { "stopped before it finished" },
        first.phase.name()
    );
    let missing: Vec<String> = interruption.gaps.iter().map(|gap| gap.object.to_string()).collect();
    let lacks_cluster_info = interruption.gaps.iter().any(|gap| gap.piece == Piece::ClusterInfo);
    let symptom = match first.piece {
        _ if lacks_cluster_info => Some(super::join_fails(cluster_info::NOT_FOUND)),
        Piece::Grant(id) => Some(grant_gaps::symptom(kubeadm, id)),
        _ => None,
    };
    let finding = INCOMPLETE
        .at(Severity::Error, first.object.clone(), message)
        .evidence([format!("missing: {}", missing.join(", "))]);
    report(
        kubeadm,
        out,
        finding.evidence(symptom).passing(interruption.grace, "kubeadm init to finish").repair(remedy),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use crate::areas::kubeadm::fixture::*;

    /// An init that wrote nothing from this grant on.
    fn stopped_before(first: GrantId) -> Kubeadm {
        let mut kubeadm = healthy();
        (kubeadm.dns, kubeadm.proxy, kubeadm.services) =
            (Reading::Absent, Reading::Absent, Reading::Found(Vec::new()));
        (kubeadm.cluster_info, kubeadm.tokens) = (Reading::Absent, Reading::Found(Vec::new()));
        GrantId::iter().filter(|id| *id >= first).for_each(|id| remove(&mut kubeadm, id));
        kubeadm
    }

    #[test]
    fn an_interrupted_init_is_one_finding() {
        let expected = ["error kubeadm/init-incomplete clusterrole/kubeadm:get-nodes safe"];
        assert_eq!(findings(&stopped_before(GrantId::GetNodes)), expected);
    }

    #[test]
    fn a_missing_config_is_never_invented() {
        let kubeadm =
            Kubeadm { kubelet_config: Reading::Absent, ..stopped_before(GrantId::ReadKubeletConfig) };
        assert_eq!(findings(&kubeadm), ["error kubeadm/init-incomplete configmap/kubelet-config manual"]);
    }

    #[test]
    fn an_init_that_wrote_a_minute_ago_may_still_be_running() {
        let mut kubeadm = stopped_before(GrantId::GetNodes);
        found(&mut kubeadm.kubelet_config).stamp.created = ago(60);
        assert_eq!(findings(&kubeadm), ["info kubeadm/init-incomplete clusterrole/kubeadm:get-nodes safe"]);
    }

    #[test]
    fn after_the_safe_part_what_is_left_is_not_taken_for_hardening() {
        let mut kubeadm = stopped_before(GrantId::FileRequests);
        kubeadm.cluster_info = healthy().cluster_info;
        found(&mut kubeadm.cluster_info).stamp.by_repair = true;
        found(&mut kubeadm.kubelet_config).stamp.created = ago(60);
        assert_eq!(
            findings(&kubeadm),
            [
                "error kubeadm/init-incomplete clusterrolebinding/kubeadm:kubelet-bootstrap manual",
                "error kubeadm/rbac-missing clusterrolebinding/kubeadm:kubelet-bootstrap opt-in",
                "error kubeadm/joins-unapproved clusterrolebinding/kubeadm:node-autoapprove-bootstrap opt-in",
                "error kubeadm/rbac-missing clusterrolebinding/kubeadm:node-autoapprove-certificate-rotation opt-in",
                "error kubeadm/cluster-info-private role/kubeadm:bootstrap-signer-clusterinfo opt-in",
            ]
        );
    }

    #[test]
    fn a_code_that_is_asked_for_by_name_is_not_hidden() {
        let selection =
            Selection { only: vec!["kubeadm/cluster-info-missing".parse().unwrap()], ..Selection::default() };
        let report = report(&stopped_before(GrantId::GetNodes), &selection);
        assert_eq!(lines(&report), ["error kubeadm/cluster-info-missing configmap/cluster-info safe"]);
    }

    #[test]
    fn skipped_add_ons_and_hardening_are_no_interruption() {
        let mut kubeadm = Kubeadm { dns: Reading::Absent, proxy: Reading::Absent, ..healthy() };
        unbind(&mut kubeadm, GrantId::ReadClusterInfo);
        assert!(!findings(&kubeadm).concat().contains("init-incomplete"));
    }
}
