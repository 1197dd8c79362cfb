//! What is missing of one of kubeadm's grants, and the finding for that.

use super::rbac::{ADMINS_UNBOUND, CLUSTER_INFO_PRIVATE, KUBELET_CLIENT_UNBOUND};
use super::{bindings, join_fails, report};
use crate::areas::kubeadm::config;
use crate::areas::kubeadm::facts::Kubeadm;
use crate::areas::kubeadm::grants::{ADMIN_GROUP, Grant, GrantId};
use crate::areas::kubeadm::lack::{Lack, applies, lack};
use crate::areas::kubeadm::repairs::RestoreGrant;
use crate::areas::kubeadm::tokens::CERTS;
use crate::audit::{Code, Finding, Findings, Remedy, Severity};
use crate::model::{Command, ObjectRef, Problem};

/// Reports one grant. `--subject` may choose it by either of its two objects.
pub fn judge(
    kubeadm: &Kubeadm,
    out: &mut Findings,
    id: GrantId,
    code: &'static Code,
    finding: impl FnOnce(ObjectRef) -> Finding,
) {
    if !applies(kubeadm, id) {
        return;
    }
    let Grant { role, binding, .. } = kubeadm.grant(id);
    let is_misdirected = kubeadm.grants.get(&id).is_some_and(|facts| facts.misdirected.is_some());
    out.concerning(&[code], |out| {
        match lack(kubeadm, id) {
            Err(problem) => out.within(&role, |out| out.unchecked(Some(binding), problem)),
            Ok(None) => out.within(&role, |out| out.pass(&binding)),
            Ok(Some(lack)) => {
                let mut finding = finding(lack.object.clone()).repair(remedy(kubeadm, id, &lack));
                if is_misdirected {
                    finding = finding.part_of(&bindings::MISDIRECTED, &binding);
                }
                let finding = Finding { also_about: vec![role, binding], ..finding };
                report(kubeadm, out, finding.evidence([lack.evidence, symptom(kubeadm, id)]));
            }
        }
        Ok(())
    });
}

/// Whether restoring the grant leads to no certificate and no further right, as with kubeadm's config and the
/// add-ons' own roles.
pub fn is_safe(kubeadm: &Kubeadm, id: GrantId) -> bool {
    costs(kubeadm, id).is_empty()
}

fn remedy(kubeadm: &Kubeadm, id: GrantId, lack: &Lack) -> Remedy {
    let grant = kubeadm.grant(id);
    if !lack.is_repairable {
        return Remedy::manual(format!(
            "restore {}; the API server puts back its own roles when it restarts",
            grant.role
        ));
    }
    let remedy = Remedy::safe("put back what the grant lacks, verify by access review", RestoreGrant(grant));
    costs(kubeadm, id).into_iter().fold(remedy, Remedy::costing)
}

/// The risks of restoring this grant. Any risk makes the repair opt-in.
pub fn costs(kubeadm: &Kubeadm, id: GrantId) -> Vec<String> {
    let approvals = match pending(kubeadm, id) {
        Ok(names) if names.is_empty() => None,
        Ok(names) => Some(format!("These pending requests will be approved at once: {}.", names.join(", "))),
        Err(problem) => Some(format!("Any pending request will be approved at once ({}).", problem.reason)),
    };
    let facts = kubeadm.grants.get(&id).filter(|facts| !facts.risky_rules.is_empty());
    let widened =
        facts.filter(|facts| facts.binding.found().is_none_or(|binding| !binding.serves)).map(|facts| {
            format!(
                "Someone has added to the role, and binding it hands that out too: {}.",
                facts.risky_rules.join("; ")
            )
        });
    cost(id).map(str::to_owned).into_iter().chain(approvals).chain(widened).collect()
}

fn cost(id: GrantId) -> Option<&'static str> {
    Some(match id {
        GrantId::Admins => {
            "Every certificate ever issued to that group is an administrator again, a leaked admin.conf too."
        }
        GrantId::ReadCerts => "Every join token can then fetch the encrypted CA keys.",
        GrantId::FileRequests => "Whoever holds a join token can then ask for a node's certificate.",
        GrantId::ApproveJoins => {
            "Whoever holds a join token can then get a certificate under any node's name."
        }
        GrantId::ApproveRenewals => "Every node can then renew its certificate with nobody's approval.",
        GrantId::KubeletClient => "That user can then exec in every pod, on every node.",
        GrantId::ReadClusterInfo => {
            "Anyone who reaches the API server can then see its address, its CA and the tokens' ids."
        }
        _ => return None,
    })
}

/// What people see when the grant is missing.
pub fn symptom(kubeadm: &Kubeadm, id: GrantId) -> String {
    let forbidden = |resource: &str, name: &str| {
        format!(
            "{resource} \"{name}\" is forbidden: User \"system:bootstrap:<id>\" cannot get resource \"{resource}\""
        )
    };
    match id {
        GrantId::ReadConfig => join_fails(&forbidden("configmaps", &config::cluster_object().name)),
        GrantId::ReadKubeletConfig => join_fails(&forbidden("configmaps", &kubeadm.kubelet_config_name)),
        GrantId::ReadCerts => join_fails(&forbidden("secrets", CERTS)),
        GrantId::GetNodes => join_fails(&forbidden("nodes", "<node>")),
        GrantId::ReadClusterInfo => join_fails(CLUSTER_INFO_PRIVATE.symptom),
        GrantId::FileRequests => {
            "kubeadm join waits, and the kubelet logs: cannot create resource \"certificatesigningrequests\""
                .into()
        }
        GrantId::ApproveJoins => "kubeadm join waits with no error, while its request stays Pending".into(),
        GrantId::ApproveRenewals => "renewals stay Pending, with no error".into(),
        GrantId::Admins => format!("admin.conf gets: {}", ADMINS_UNBOUND.symptom),
        GrantId::KubeletClient => format!("kubectl logs fails with: {}", KUBELET_CLIENT_UNBOUND.symptom),
        GrantId::ReadProxyConfig => {
            "kubeadm join warns: No kubeproxy.config.k8s.io/v1alpha1 config is loaded".into()
        }
        GrantId::Dns | GrantId::Proxy => "its pods cannot follow Services".into(),
    }
}

/// The requests that restoring this grant would approve.
pub fn pending(kubeadm: &Kubeadm, id: GrantId) -> Result<Vec<String>, Problem> {
    let requester = match id {
        GrantId::ApproveJoins => "system:bootstrap:",
        GrantId::ApproveRenewals => "system:node:",
        _ => return Ok(Vec::new()),
    };
    let requests = kubeadm.pending_requests.known()?.into_iter().flatten();
    Ok(requests
        .filter(|request| request.user.starts_with(requester))
        .map(|r| format!("{} from {}", r.name, r.user))
        .collect())
}

/// The finding for a caller with `admin.conf` who may read nothing but their own groups.
pub fn locked_out() -> Finding {
    let mut remedy =
        Remedy::manual("run this on the node that ran kubeadm init, or as any other administrator");
    remedy.costs.extend(cost(GrantId::Admins).map(str::to_owned));
    let bind = Command::kubectl(&[
        "create",
        "clusterrolebinding",
        ADMIN_GROUP,
        "--clusterrole=cluster-admin",
        &format!("--group={ADMIN_GROUP}"),
    ]);
    remedy.commands.push(bind.with_kubeconfig("/etc/kubernetes/super-admin.conf"));
    let message = format!("You are in the group {ADMIN_GROUP}, and may not even read kubeadm's config.");
    ADMINS_UNBOUND.at(Severity::Error, GrantId::Admins.grant(config::KUBELET).binding, message).repair(remedy)
}
