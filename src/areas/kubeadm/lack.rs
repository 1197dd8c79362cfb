//! Whether a grant has its effect. An equivalent grant under another name will do.

use super::facts::{AddonWorkload, GrantFacts, Kubeadm, KubeletAccess, Part, Version};
use super::grants::GrantId;
use crate::model::{ObjectRef, Problem, Reading};

/// A grant that does not have its effect.
pub struct Lack {
    /// The first of its objects that is missing or falls short; else its binding.
    pub object: ObjectRef,
    pub evidence: String,
    /// False if kubeadm's own objects are in order, so that the fault lies in a built-in role.
    pub is_repairable: bool,
}

/// Whether this cluster should have the grant at all.
pub fn applies(kubeadm: &Kubeadm, id: GrantId) -> bool {
    let runs_as = |workload: &Reading<AddonWorkload>, account: &str| {
        workload.found().is_some_and(|workload| workload.service_account == account)
    };
    match id {
        GrantId::Admins => kubeadm.version() >= Some(Version(1, 29, 0)),
        // The cluster does not record which kubeadm issued the certificate, so only a refusal shows that this is
        // needed.
        GrantId::KubeletClient => kubeadm.kubelet_access.found() == Some(&KubeletAccess::Refused),
        GrantId::ReadCerts => kubeadm.certs.found().is_some(),
        GrantId::Dns => runs_as(&kubeadm.dns, "coredns"),
        GrantId::Proxy | GrantId::ReadProxyConfig => runs_as(&kubeadm.proxy, "kube-proxy"),
        _ => true,
    }
}

/// Whether an access review has allowed all that the grant is for.
pub fn is_granted(kubeadm: &Kubeadm, id: GrantId) -> bool {
    kubeadm.grants.get(&id).and_then(|facts| facts.denied.found()).is_some_and(Vec::is_empty)
}

/// Judged by access review, or by comparing the objects if the caller may not create reviews.
pub fn lack(kubeadm: &Kubeadm, id: GrantId) -> Result<Option<Lack>, Problem> {
    if !applies(kubeadm, id) {
        return Ok(None);
    }
    let (grant, unread) = (kubeadm.grant(id), GrantFacts::default());
    let facts = kubeadm.grants.get(&id).unwrap_or(&unread);
    let falls_short = |part: &Reading<Part>| part.known().map(|part| part.is_none_or(|part| !part.serves));
    let role = if grant.stock_role().is_some() { falls_short(&facts.role) } else { Ok(false) };
    let binding = falls_short(&facts.binding);
    let evidence = match &facts.denied {
        Reading::Found(denied) if denied.is_empty() => return Ok(None),
        Reading::Found(denied) => format!("an access review denies {}", denied.join(" and ")),
        Reading::Unreadable(problem) if !problem.is_forbidden() => return Err(problem.clone()),
        _ if !role.clone()? && !binding.clone()? => return Ok(None),
        _ => "judged by the objects alone, since you may not create access reviews; another grant may do the same".to_owned(),
    };
    let is_repairable = role != Ok(false) || binding != Ok(false);
    Ok(Some(Lack {
        object: if role == Ok(true) { grant.role } else { grant.binding },
        evidence,
        is_repairable,
    }))
}
