//! kubeadm's grants, judged by effect: an equivalent grant under another name is healthy.

use strum::IntoEnumIterator;

use super::grant_gaps::{judge, pending};
use crate::areas::kubeadm::facts::{Kubeadm, KubeletAccess};
use crate::areas::kubeadm::grants::GrantId;
use crate::areas::kubeadm::lack::is_granted;
use crate::areas::kubeadm::needs::{GRANTS, SECRETS};
use crate::audit::{Check, Code, Findings, Severity};
use crate::model::{Kind, Problem, Reading};

pub const CHECK: Check<Kubeadm> = Check::new(
    &[
        &MISSING,
        &JOINS_UNAPPROVED,
        &CLUSTER_INFO_PRIVATE,
        &CERTS_UNREADABLE,
        &ADMINS_UNBOUND,
        &KUBELET_CLIENT_UNBOUND,
    ],
    &[Kind::ClusterRole, Kind::ClusterRoleBinding, Kind::Role, Kind::RoleBinding],
    run,
)
.needs(&[GRANTS, SECRETS]);

pub const MISSING: Code = Code {
    name: "kubeadm/rbac-missing",
    meaning: "Joining nodes cannot read kubeadm's config, get their Node or ask for a certificate; or nodes' \
              certificate renewals are not approved. The last is a warning until a renewal is pending.",
    symptom: "configmaps \"kubeadm-config\" is forbidden: User \"system:bootstrap:<id>\" cannot get resource \"configmaps\"",
    repair: "Safe for the grants to read: create the role, then the binding, or add what they lack. Opt-in for the \
             grants that lead to a certificate.",
};

pub const JOINS_UNAPPROVED: Code = Code {
    name: "kubeadm/joins-unapproved",
    meaning: "The certificate requests of joining nodes are not approved automatically. That is a documented \
              hardening, so it is `info` unless init was interrupted.",
    symptom: "",
    repair: "Opt-in: create the binding. Pending requests are listed first, since they are approved at once.",
};

pub const CLUSTER_INFO_PRIVATE: Code = Code {
    name: "kubeadm/cluster-info-private",
    meaning: "Anonymous callers cannot read `cluster-info`, so nodes cannot join by token. Removing only the binding \
              is a documented hardening, and `info`.",
    symptom: "configmaps \"cluster-info\" is forbidden: User \"system:anonymous\" cannot get resource \"configmaps\"",
    repair: "Opt-in: create the Role and its binding. It has no effect under `--anonymous-auth=false`.",
};

pub const CERTS_UNREADABLE: Code = Code {
    name: "kubeadm/certs-unreadable",
    meaning: "The Secret `kubeadm-certs` exists, but join tokens cannot read it, so no control-plane node can join with it.",
    symptom: "error downloading certs: error downloading the secret: secrets \"kubeadm-certs\" is forbidden",
    repair: "Opt-in: create the Role and its binding.",
};

pub const ADMINS_UNBOUND: Code = Code {
    name: "kubeadm/admins-unbound",
    meaning: "The group `kubeadm:cluster-admins` is not bound to `cluster-admin`, on Kubernetes 1.29 or later. \
              `admin.conf` has no rights, and logs and exec may fail.",
    symptom: "User \"kubernetes-admin\" cannot list resource \"nodes\"",
    repair: "Opt-in: create the binding, which may have been removed to revoke a leaked `admin.conf`. Manual, with \
             `super-admin.conf`, if you are locked out yourself.",
};

pub const KUBELET_CLIENT_UNBOUND: Code = Code {
    name: "kubeadm/kubelet-client-unbound",
    meaning: "A kubelet has refused the API server, so logs, exec and port-forwards fail. Newer releases of kubeadm \
              issue its certificate with no group, and bind its user by name. That binding is missing. \
              It is tested by asking for one byte of an API server's log; if that cannot be asked, a note says so.",
    symptom: "Forbidden (user=kube-apiserver-kubelet-client, verb=get, resource=nodes, subresource(s)=[proxy])",
    repair: "Opt-in: create the binding.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    for id in GrantId::iter() {
        let Some((code, message)) = fault(id) else { continue };
        let finding = |object| code.at(severity(kubeadm, id), object, message);
        if id != GrantId::KubeletClient {
            judge(kubeadm, out, id, code, finding);
            continue;
        }
        // Older kubeadm releases give the API server's certificate its rights through the administrators' group.
        let admins = kubeadm.grant(GrantId::Admins).binding;
        out.concerning(&[code], |out| {
            if needs_kubelet_client_grant(kubeadm, out) {
                judge(kubeadm, out, id, code, |object| finding(object).effect_of(&ADMINS_UNBOUND, &admins));
            }
            Ok(())
        });
    }
    out.concerning(&[&CERTS_UNREADABLE], |_| kubeadm.certs.known().map(drop));
    Ok(())
}

/// True only if a kubelet has refused the API server. Any other outcome is recorded here, as a pass or a note.
fn needs_kubelet_client_grant(kubeadm: &Kubeadm, out: &mut Findings) -> bool {
    let id = GrantId::KubeletClient;
    let binding = kubeadm.grant(id).binding;
    let why = match &kubeadm.kubelet_access {
        Reading::Found(KubeletAccess::Refused) => return true,
        Reading::Found(KubeletAccess::Allowed) => None,
        _ if is_granted(kubeadm, id) => None,
        Reading::Unreadable(problem) => Some(problem.reason.as_str()),
        Reading::Absent => Some("no API server's pod is ready to be asked for its log"),
        Reading::Skipped => return false,
    };
    match why.map(|why| format!("Whether kubelets accept the API server is not known ({why}).")) {
        None => out.pass(&binding),
        Some(doubt) => out.note_about(&binding, format!("{doubt} They do if `kubectl logs` works.")),
    }
    false
}

/// The code and message for a missing grant. `None` for the add-ons' grants, which their own check reports.
fn fault(id: GrantId) -> Option<(&'static Code, &'static str)> {
    Some(match id {
        GrantId::Admins => (&ADMINS_UNBOUND, "kubeadm's administrators are not bound to cluster-admin."),
        GrantId::ReadConfig => {
            (&MISSING, "Nodes cannot read kubeadm's config, so they cannot join or be upgraded.")
        }
        GrantId::ReadKubeletConfig => {
            (&MISSING, "Nodes cannot read the kubelet's config, so they cannot join or be upgraded.")
        }
        GrantId::ReadCerts => (&CERTS_UNREADABLE, "Join tokens cannot read the uploaded certificates."),
        GrantId::GetNodes => (&MISSING, "Join tokens cannot look up their Node, so no node can join."),
        GrantId::FileRequests => (&MISSING, "Join tokens cannot ask for a certificate, so no node can join."),
        GrantId::ApproveJoins => {
            (&JOINS_UNAPPROVED, "Joining nodes must have their certificates approved by hand.")
        }
        GrantId::ApproveRenewals => (
            &MISSING,
            "Nodes' certificate renewals are not approved, so each will drop out when its own expires.",
        ),
        GrantId::KubeletClient => {
            (&KUBELET_CLIENT_UNBOUND, "Kubelets refuse the API server, so logs, exec and port-forwards fail.")
        }
        GrantId::ReadClusterInfo => (
            &CLUSTER_INFO_PRIVATE,
            "Anonymous callers cannot read cluster-info, so no node can join by token.",
        ),
        GrantId::Dns | GrantId::Proxy | GrantId::ReadProxyConfig => return None,
    })
}

fn severity(kubeadm: &Kubeadm, id: GrantId) -> Severity {
    let has_role = kubeadm
        .grants
        .get(&id)
        .is_some_and(|facts| facts.role.found().is_some_and(|role| !role.stamp.by_repair));
    match id {
        GrantId::ApproveJoins => Severity::Info,
        GrantId::ReadClusterInfo if has_role => Severity::Info,
        GrantId::ApproveRenewals if pending(kubeadm, id).is_ok_and(|names| !names.is_empty()) => {
            Severity::Error
        }
        GrantId::ReadClusterInfo | GrantId::ApproveRenewals | GrantId::ReadCerts | GrantId::KubeletClient => {
            Severity::Warning
        }
        _ => Severity::Error,
    }
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    fn without(id: GrantId, change: impl FnOnce(&mut Kubeadm)) -> Vec<String> {
        let mut kubeadm = healthy();
        change(&mut kubeadm);
        unbind(&mut kubeadm, id);
        findings(&kubeadm)
    }

    #[test]
    fn only_the_grants_to_read_are_safe_and_hardening_is_info() {
        for (id, expected) in [
            (GrantId::Admins, "error kubeadm/admins-unbound opt-in"),
            (GrantId::ReadConfig, "error kubeadm/rbac-missing safe"),
            (GrantId::ReadKubeletConfig, "error kubeadm/rbac-missing safe"),
            (GrantId::GetNodes, "error kubeadm/rbac-missing safe"),
            (GrantId::FileRequests, "error kubeadm/rbac-missing opt-in"),
            (GrantId::ApproveJoins, "info kubeadm/joins-unapproved opt-in"),
            (GrantId::ApproveRenewals, "warning kubeadm/rbac-missing opt-in"),
            (GrantId::ReadClusterInfo, "info kubeadm/cluster-info-private opt-in"),
        ] {
            let binding = format!(" {}", healthy().grant(id).binding);
            assert_eq!(without(id, |_| {}).concat().replace(&binding, ""), expected);
        }
    }

    #[test]
    fn binding_a_role_that_someone_has_widened_needs_consent() {
        let widen = |kubeadm: &mut Kubeadm| {
            grant(kubeadm, GrantId::GetNodes).risky_rules = vec!["list secrets".into()];
        };
        assert_eq!(
            without(GrantId::GetNodes, widen),
            ["error kubeadm/rbac-missing clusterrolebinding/kubeadm:get-nodes opt-in"]
        );
    }

    #[test]
    fn either_object_of_a_grant_chooses_its_finding() {
        let mut kubeadm = healthy();
        remove(&mut kubeadm, GrantId::GetNodes);
        let selection = Selection {
            subject: "clusterrolebinding/kubeadm:get-nodes".parse().ok(),
            ..Selection::default()
        };
        assert_eq!(
            lines(&report(&kubeadm, &selection)),
            ["error kubeadm/rbac-missing clusterrole/kubeadm:get-nodes safe"]
        );
    }

    #[test]
    fn an_equivalent_grant_under_another_name_is_healthy() {
        let mut kubeadm = healthy();
        grant(&mut kubeadm, GrantId::GetNodes).binding = Reading::Absent;
        assert_eq!(findings(&kubeadm), NONE);
    }

    #[test]
    fn objects_are_compared_only_if_reviews_are_forbidden() {
        let mut kubeadm = healthy();
        grant(&mut kubeadm, GrantId::GetNodes).role = Reading::Absent;
        grant(&mut kubeadm, GrantId::GetNodes).denied =
            Reading::Unreadable(crate::model::Problem::forbidden("create reviews"));
        assert_eq!(findings(&kubeadm), ["error kubeadm/rbac-missing clusterrole/kubeadm:get-nodes safe"]);
        grant(&mut kubeadm, GrantId::GetNodes).denied = Reading::Unreadable(problem("timed out"));
        assert_eq!((findings(&kubeadm).len(), unchecked(&kubeadm).len()), (0, 1));
    }

    #[test]
    fn a_broken_built_in_role_is_not_rewritten() {
        let mut kubeadm = healthy();
        grant(&mut kubeadm, GrantId::FileRequests).denied = Reading::Found(vec!["the tokens".into()]);
        assert_eq!(
            findings(&kubeadm),
            ["error kubeadm/rbac-missing clusterrolebinding/kubeadm:kubelet-bootstrap manual"]
        );
    }

    #[test]
    fn a_pending_renewal_is_an_error_and_is_named_as_a_cost() {
        let mut kubeadm = healthy();
        let request = PendingRequest { name: "csr-1".into(), user: "system:node:a".into() };
        kubeadm.pending_requests = Reading::Found(vec![request]);
        unbind(&mut kubeadm, GrantId::ApproveRenewals);
        let finding = report(&kubeadm, &Selection::default()).findings.remove(0);
        assert_eq!(finding.severity.to_string(), "error");
        assert!(finding.repair.unwrap().costs.concat().contains("csr-1 from system:node:a"));
    }

    #[test]
    fn a_grant_is_asked_only_of_the_versions_that_make_it() {
        let at = |version| move |kubeadm: &mut Kubeadm| config(kubeadm).version = Some(version);
        assert_eq!(without(GrantId::Admins, at(Version(1, 28, 9))), NONE);
    }

    #[test]
    fn the_kubelet_client_binding_is_missed_only_if_a_kubelet_refuses_whatever_the_version() {
        let warning = "warning kubeadm/kubelet-client-unbound clusterrolebinding/kubeadm:apiserver-kubelet-client opt-in";
        for version in [Version(1, 33, 0), Version(1, 34, 9)] {
            for (access, expected, notes) in [
                (Reading::Found(KubeletAccess::Refused), warning, 0),
                (Reading::Found(KubeletAccess::Allowed), "", 0),
                (Reading::Unreadable(problem("timed out")), "", 1),
                (Reading::Absent, "", 1),
            ] {
                let mut kubeadm = Kubeadm { kubelet_access: access, ..healthy() };
                config(&mut kubeadm).version = Some(version);
                unbind(&mut kubeadm, GrantId::KubeletClient);
                let report = report(&kubeadm, &Selection::default());
                assert_eq!((lines(&report).concat().as_str(), report.notes.len()), (expected, notes));
            }
        }
    }

    #[test]
    fn a_refusal_that_the_administrators_binding_explains_is_its_effect() {
        let refuse = |kubeadm: &mut Kubeadm| {
            kubeadm.kubelet_access = Reading::Found(KubeletAccess::Refused);
            unbind(kubeadm, GrantId::KubeletClient);
        };
        let mut kubeadm = healthy();
        refuse(&mut kubeadm);
        unbind(&mut kubeadm, GrantId::Admins);
        let findings = report(&kubeadm, &Selection::default()).findings;
        assert_eq!((findings.len(), findings[0].code), (2, &super::ADMINS_UNBOUND));
        assert!(findings[1].caused_by.as_ref().unwrap().is(&findings[0]));
    }

    #[test]
    fn the_grant_to_uploaded_certificates_matters_only_while_they_exist() {
        assert_eq!(without(GrantId::ReadCerts, |_| {}), NONE);
        let expected = ["warning kubeadm/certs-unreadable rolebinding/kubeadm:kubeadm-certs opt-in"];
        assert_eq!(without(GrantId::ReadCerts, upload_certs), expected);
    }
}
