//! Detects an interrupted `kubeadm init`. Phases run in order, so it lacks every object from some point on. A gap in
//! the middle is a later deletion.

use std::time::Duration;

use strum::IntoEnumIterator;

use super::{cluster_info as info_check, config as config_check, rbac, report};
use crate::areas::kubeadm::facts::{Kubeadm, Stamp};
use crate::areas::kubeadm::grants::GrantId;
use crate::areas::kubeadm::lack::lack;
use crate::areas::kubeadm::needs::{GRANTS, SECRETS};
use crate::areas::kubeadm::phases::{self, Phase};
use crate::areas::kubeadm::repairs::{InOrder, PublishClusterInfo, RestoreGrant};
use crate::areas::kubeadm::{cluster_info, config};
use crate::audit::{Check, Code, Finding, Findings, Grade, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::model::{Kind, ObjectRef, Problem, Reading};
use crate::writes::Repair;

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

const GRACE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
enum InitObject {
    Config,
    Grant(GrantId),
    ClusterInfo,
}

/// Objects that every init writes. Tokens and uploaded certificates are not among them: they expire.
const INIT_OBJECTS: [(Phase, InitObject); 11] = [
    (Phase::UploadConfig, InitObject::Grant(GrantId::Admins)),
    (Phase::UploadConfig, InitObject::Config),
    (Phase::UploadConfig, InitObject::Grant(GrantId::ReadConfig)),
    (Phase::UploadKubeletConfig, InitObject::Config),
    (Phase::UploadKubeletConfig, InitObject::Grant(GrantId::ReadKubeletConfig)),
    (Phase::BootstrapToken, InitObject::Grant(GrantId::GetNodes)),
    (Phase::BootstrapToken, InitObject::Grant(GrantId::FileRequests)),
    (Phase::BootstrapToken, InitObject::Grant(GrantId::ApproveJoins)),
    (Phase::BootstrapToken, InitObject::Grant(GrantId::ApproveRenewals)),
    (Phase::BootstrapToken, InitObject::ClusterInfo),
    (Phase::BootstrapToken, InitObject::Grant(GrantId::ReadClusterInfo)),
];

struct Gap {
    phase: Phase,
    piece: InitObject,
    object: ObjectRef,
}

struct Interruption {
    /// Never empty.
    gaps: Vec<Gap>,
    may_be_running: bool,
}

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
        if interruption.may_be_running { "has not finished" } else { "stopped before it finished" },
        first.phase.name()
    );
    let missing: Vec<String> = interruption.gaps.iter().map(|gap| gap.object.to_string()).collect();
    let symptom = interruption.gaps.iter().find_map(|gap| match gap.piece {
        InitObject::ClusterInfo => Some(super::join_fails(info_check::NOT_FOUND)),
        _ => None,
    });
    let symptom = symptom.or_else(|| match first.piece {
        InitObject::Grant(id) => Some(rbac::symptom(kubeadm, id)),
        _ => None,
    });
    let severity = if interruption.may_be_running { Severity::Info } else { Severity::Error };
    let finding = INCOMPLETE
        .at(severity, first.object.clone(), message)
        .evidence([format!("missing: {}", missing.join(", "))]);
    report(kubeadm, out, finding.evidence(symptom).repair(remedy));
    Ok(())
}

/// If an interrupted init never made this finding's subject, marks the finding as its effect and sets the severity.
pub fn link_to_interruption(kubeadm: &Kubeadm, finding: Finding) -> Finding {
    let Some(interruption) = interruption(kubeadm).ok().flatten().filter(|_| *finding.code != INCOMPLETE)
    else {
        return finding;
    };
    let is_gap = interruption.gaps.iter().any(|gap| gap.object == finding.subject);
    let is_addon = [phases::dns(), phases::proxy()].contains(&finding.subject);
    let Some(first) = interruption.gaps.first().filter(|_| is_gap || is_addon) else { return finding };
    // An object that init never made was not removed as a hardening, so it is an error.
    let severity = match (interruption.may_be_running, is_gap) {
        (true, _) => Severity::Info,
        (false, true) => Severity::Error,
        (false, false) => finding.severity,
    };
    let finding = Finding { severity, ..finding };
    // Once the interruption has no safe repair left, the findings that need consent must be shown on their own.
    if lacks_config(&interruption)
        || safe_part(kubeadm, &interruption).is_some()
        || finding.grade() == Some(Grade::Manual)
    {
        finding.part_of(&INCOMPLETE, &first.object)
    } else {
        finding.effect_of(&INCOMPLETE, &first.object)
    }
}

fn interruption(kubeadm: &Kubeadm) -> Result<Option<Interruption>, Problem> {
    if kubeadm.dns.known()?.is_some() || kubeadm.proxy.known()?.is_some() {
        return Ok(None);
    }
    let (mut gaps, mut newest, mut is_given_up) = (Vec::new(), None, false);
    for (phase, piece) in INIT_OBJECTS {
        let (stamps, missing) = state(kubeadm, phase, piece)?;
        // If someone has run a repair, init is no longer running.
        is_given_up |= stamps.iter().any(|stamp| stamp.by_repair);
        // An object that a repair created does not show how far kubeadm got.
        if let Some(created) = stamps.iter().filter(|stamp| !stamp.by_repair).map(|stamp| stamp.created).max()
        {
            newest = newest.max(Some(created));
            gaps.clear();
            // A Role whose binding alone is gone is the documented hardening.
            if piece == InitObject::Grant(GrantId::ReadClusterInfo) {
                continue;
            }
        }
        gaps.extend(missing.map(|object| Gap { phase, piece, object }));
    }
    let may_be_running =
        !is_given_up && newest.is_some_and(|created| elapsed(created, kubeadm.read_at) < GRACE);
    Ok((!gaps.is_empty()).then_some(Interruption { gaps, may_be_running }))
}

/// The stamps of a piece's existing objects, and the first of its objects that is missing.
fn state(
    kubeadm: &Kubeadm,
    phase: Phase,
    piece: InitObject,
) -> Result<(Vec<Stamp>, Option<ObjectRef>), Problem> {
    let (stamp, object) = match (piece, phase) {
        (InitObject::Grant(id), _) => {
            let Some(facts) = kubeadm.grants.get(&id) else { return Ok((Vec::new(), None)) };
            let stamps =
                [&facts.role, &facts.binding].into_iter().filter_map(Reading::found).map(|part| part.stamp);
            facts.binding.known()?;
            let is_absent = facts.role.is_absent() || facts.binding.is_absent();
            return Ok((stamps.collect(), lack(kubeadm, id)?.filter(|_| is_absent).map(|lack| lack.object)));
        }
        (InitObject::ClusterInfo, _) => {
            (kubeadm.cluster_info.known()?.map(|map| map.stamp), cluster_info::object())
        }
        (InitObject::Config, Phase::UploadConfig) => {
            (kubeadm.config.known()?.map(|map| map.stamp), config::cluster_object())
        }
        (InitObject::Config, _) => {
            (kubeadm.kubelet_config.known()?.map(|map| map.stamp), config_check::kubelet_object(kubeadm))
        }
    };
    Ok((stamp.into_iter().collect(), stamp.is_none().then_some(object)))
}

fn lacks_config(interruption: &Interruption) -> bool {
    interruption.gaps.iter().any(|gap| gap.piece == InitObject::Config)
}

/// The safe repairs among the gaps, if the first gap is one of them.
fn safe_part(kubeadm: &Kubeadm, interruption: &Interruption) -> Option<InOrder> {
    let repair = |gap: &Gap| -> Option<Box<dyn Repair>> {
        match gap.piece {
            InitObject::Grant(id) if rbac::is_safe(kubeadm, id) => {
                Some(Box::new(RestoreGrant(kubeadm.grant(id))))
            }
            InitObject::ClusterInfo => {
                Some(Box::new(PublishClusterInfo::Missing(info_check::publishable(kubeadm)?)))
            }
            _ => None,
        }
    };
    repair(interruption.gaps.first().filter(|_| !lacks_config(interruption))?)?;
    Some(InOrder(interruption.gaps.iter().filter_map(repair).collect()))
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
