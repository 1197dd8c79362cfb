//! Where `kubeadm init` stopped, if it did. Any finding may be an effect of that.

use super::grant_gaps;
use super::init::INCOMPLETE;
use crate::areas::kubeadm::facts::{Kubeadm, Stamp};
use crate::areas::kubeadm::grants::GrantId;
use crate::areas::kubeadm::lack::lack;
use crate::areas::kubeadm::phases::{self, Phase};
use crate::areas::kubeadm::repairs::{InOrder, PublishClusterInfo, RestoreGrant};
use crate::areas::kubeadm::{cluster_info, config};
use crate::audit::{Finding, Grade, Severity};
use crate::client::clock::elapsed;
use crate::inventory::timers::BACKGROUND_WORK;
use crate::model::{Grace, ObjectRef, Problem, Reading};
use crate::writes::Repair;

/// One object that init writes, or the role and the binding of one grant.
#[derive(Clone, Copy, PartialEq)]
pub enum Piece {
    Config,
    KubeletConfig,
    Grant(GrantId),
    ClusterInfo,
}

/// What every init writes, in order. Tokens and uploaded certificates are left out: they expire.
const PIECES: [(Phase, Piece); 11] = [
    (Phase::UploadConfig, Piece::Grant(GrantId::Admins)),
    (Phase::UploadConfig, Piece::Config),
    (Phase::UploadConfig, Piece::Grant(GrantId::ReadConfig)),
    (Phase::UploadKubeletConfig, Piece::KubeletConfig),
    (Phase::UploadKubeletConfig, Piece::Grant(GrantId::ReadKubeletConfig)),
    (Phase::BootstrapToken, Piece::Grant(GrantId::GetNodes)),
    (Phase::BootstrapToken, Piece::Grant(GrantId::FileRequests)),
    (Phase::BootstrapToken, Piece::Grant(GrantId::ApproveJoins)),
    (Phase::BootstrapToken, Piece::Grant(GrantId::ApproveRenewals)),
    (Phase::BootstrapToken, Piece::ClusterInfo),
    (Phase::BootstrapToken, Piece::Grant(GrantId::ReadClusterInfo)),
];

pub struct Gap {
    pub phase: Phase,
    pub piece: Piece,
    pub object: ObjectRef,
}

pub struct Interruption {
    /// Never empty.
    pub gaps: Vec<Gap>,
    pub grace: Grace,
}

/// If an interrupted init never made this finding's subject, marks the finding as its effect and sets the severity.
pub fn link_to_interruption(kubeadm: &Kubeadm, finding: Finding) -> Finding {
    let Some(interruption) = interruption(kubeadm).ok().flatten().filter(|_| *finding.code != INCOMPLETE)
    else {
        return finding;
    };
    let is_gap = interruption.gaps.iter().any(|gap| gap.object == finding.subject);
    let is_addon = [phases::dns_workload(), phases::proxy_workload()].contains(&finding.subject);
    let Some(first) = interruption.gaps.first().filter(|_| is_gap || is_addon) else { return finding };
    // An object that init never made was not removed as a hardening, so it is an error.
    let severity = match (interruption.grace.is_running(), is_gap) {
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

pub fn interruption(kubeadm: &Kubeadm) -> Result<Option<Interruption>, Problem> {
    if kubeadm.dns.known()?.is_some() || kubeadm.proxy.known()?.is_some() {
        return Ok(None);
    }
    let (mut gaps, mut newest, mut is_given_up) = (Vec::new(), None, false);
    for (phase, piece) in PIECES {
        let (stamps, missing) = state(kubeadm, piece)?;
        // If someone has run a repair, init is no longer running.
        is_given_up |= stamps.iter().any(|stamp| stamp.by_repair);
        // An object that a repair created does not show how far kubeadm got.
        if let Some(created) = stamps.iter().filter(|stamp| !stamp.by_repair).map(|stamp| stamp.created).max()
        {
            newest = newest.max(Some(created));
            gaps.clear();
            // A Role whose binding alone is gone is the documented hardening.
            if piece == Piece::Grant(GrantId::ReadClusterInfo) {
                continue;
            }
        }
        gaps.extend(missing.map(|object| Gap { phase, piece, object }));
    }
    let grace = newest
        .map_or(Grace::NONE, |created| Grace::new(elapsed(created, kubeadm.read_at), BACKGROUND_WORK))
        .only_if(!is_given_up);
    Ok((!gaps.is_empty()).then_some(Interruption { gaps, grace }))
}

/// The stamps of a piece's existing objects, and the first of its objects that is missing.
fn state(kubeadm: &Kubeadm, piece: Piece) -> Result<(Vec<Stamp>, Option<ObjectRef>), Problem> {
    let (stamp, object) = match piece {
        Piece::Grant(id) => {
            let Some(facts) = kubeadm.grants.get(&id) else { return Ok((Vec::new(), None)) };
            let stamps =
                [&facts.role, &facts.binding].into_iter().filter_map(Reading::found).map(|part| part.stamp);
            facts.binding.known()?;
            let is_absent = facts.role.is_absent() || facts.binding.is_absent();
            return Ok((stamps.collect(), lack(kubeadm, id)?.filter(|_| is_absent).map(|lack| lack.object)));
        }
        Piece::ClusterInfo => (kubeadm.cluster_info.known()?.map(|map| map.stamp), cluster_info::object()),
        Piece::Config => (kubeadm.config.known()?.map(|map| map.stamp), config::cluster_object()),
        Piece::KubeletConfig => {
            (kubeadm.kubelet_config.known()?.map(|map| map.stamp), kubeadm.kubelet_config_object())
        }
    };
    Ok((stamp.into_iter().collect(), stamp.is_none().then_some(object)))
}

fn lacks_config(interruption: &Interruption) -> bool {
    interruption.gaps.iter().any(|gap| matches!(gap.piece, Piece::Config | Piece::KubeletConfig))
}

/// The safe repairs among the gaps, if the first gap is one of them.
pub fn safe_part(kubeadm: &Kubeadm, interruption: &Interruption) -> Option<InOrder> {
    let repair = |gap: &Gap| -> Option<Box<dyn Repair>> {
        match gap.piece {
            Piece::Grant(id) if grant_gaps::is_safe(kubeadm, id) => {
                Some(Box::new(RestoreGrant(kubeadm.grant(id))))
            }
            Piece::ClusterInfo => Some(Box::new(PublishClusterInfo::Missing(kubeadm.publishable_server()?))),
            _ => None,
        }
    };
    repair(interruption.gaps.first().filter(|_| !lacks_config(interruption))?)?;
    Some(InOrder(interruption.gaps.iter().filter_map(repair).collect()))
}
