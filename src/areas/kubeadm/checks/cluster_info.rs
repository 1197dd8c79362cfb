use super::{join_fails, report};
use crate::areas::kubeadm::cluster_info;
use crate::areas::kubeadm::facts::{ClusterInfo, Content, Kubeadm};
use crate::areas::kubeadm::phases::{self, Phase};
use crate::areas::kubeadm::repairs::PublishClusterInfo;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Suspect};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Kubeadm> = Check::new(&[&MISSING, &STALE, &LOOPBACK], &[Kind::ConfigMap], run)
    .may_follow(&[Suspect::Finding(&super::init::INCOMPLETE)]);

pub const NOT_FOUND: &str =
    "failed to request the cluster-info ConfigMap: configmaps \"cluster-info\" not found";

pub const MISSING: Code = Code {
    name: "kubeadm/cluster-info-missing",
    meaning: "The ConfigMap `cluster-info` in `kube-public` is absent, or has no `kubeconfig`. No node can join by token.",
    symptom: NOT_FOUND,
    repair: "Safe: publish the cluster's root CA and its `controlPlaneEndpoint`, or else the API server's advertised \
             address, and wait for the controller manager to sign it. Manual if no address is known: your own \
             kubeconfig's may be a tunnel.",
};

const STALE: Code = Code {
    name: "kubeadm/cluster-info-stale",
    meaning: "`cluster-info` has none of the cluster's CAs (an error), or a server other than `controlPlaneEndpoint` \
              (a warning), or with no such endpoint an address that no API server advertises (an error). Joining nodes \
              trust the wrong CA, or call the wrong address.",
    symptom: "cluster CA found in cluster-info ConfigMap is invalid: none of the public keys are pinned",
    repair: "Opt-in: correct the CA or the server in its key `kubeconfig`, and nothing else.",
};

const LOOPBACK: Code = Code {
    name: "kubeadm/endpoint-loopback",
    meaning: "`cluster-info` sends joining nodes to a loopback address. Some installers run a proxy there on every node, so it \
              is `info`.",
    symptom: "dial tcp 127.0.0.1:6443: connect: connection refused",
    repair: "Manual, if nodes have no such proxy: set `controlPlaneEndpoint`, and publish it.",
};

const DIAL: &str = "failed to get config map: … dial tcp";

fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    let finding = match kubeadm.cluster_info.known()?.map(|map| &map.content) {
        None => Some(missing(kubeadm, "does not exist", NOT_FOUND)),
        Some(Content::NoKey) => Some(missing(
            kubeadm,
            "has no kubeconfig",
            "there is no kubeconfig key in the cluster-info ConfigMap",
        )),
        Some(Content::Unparsable) => {
            let message = "The kubeconfig in this ConfigMap cannot be parsed, so no node can join by token.";
            let remedy = kubeadm.publishable_server().map_or_else(by_hand, |_| correct(kubeadm, None, true));
            Some(STALE.at(Severity::Error, cluster_info::object(), message).repair(remedy))
        }
        Some(Content::Parsed(info)) => match stale(kubeadm, info) {
            Ok(finding) => finding,
            Err(problem) => {
                out.concerning(&[&STALE, &LOOPBACK], |_| Err(problem));
                out.concerning(&[&MISSING], |out| {
                    out.pass(&cluster_info::object());
                    Ok(())
                });
                return Ok(());
            }
        },
    };
    match finding {
        Some(finding) => report(kubeadm, out, finding),
        None => out.pass(&cluster_info::object()),
    }
    Ok(())
}

fn missing(kubeadm: &Kubeadm, fault: &str, error: &str) -> Finding {
    let remedy = kubeadm.publishable_server().map_or_else(by_hand, |server| {
        Remedy::safe(
            format!("publish the cluster's CA and {server}, verify its signatures"),
            PublishClusterInfo::Missing(server),
        )
    });
    let message = format!("This ConfigMap {fault}, so no node can join by token.");
    MISSING.at(Severity::Error, cluster_info::object(), message).evidence([join_fails(error)]).repair(remedy)
}

fn stale(kubeadm: &Kubeadm, info: &ClusterInfo) -> Result<Option<Finding>, Problem> {
    let roots = kubeadm.root_cas.known()?.filter(|roots| !roots.is_empty()).ok_or_else(|| {
        Problem::new(
            "kube-public has no kube-root-ca.crt to compare cluster-info with",
            "check the controller manager",
        )
    })?;
    // One CA in common is enough: during a rotation either side may hold two.
    let wrong_ca = !info.cas.iter().any(|ca| roots.contains(ca));
    let endpoint = kubeadm.config.parsed().and_then(|config| config.endpoint.as_deref());
    let is_loopback = cluster_info::is_loopback(&info.server);
    let moved_to =
        endpoint.filter(|endpoint| !is_loopback && cluster_info::is_elsewhere(&info.server, endpoint));
    let advertised: Vec<&str> = kubeadm.api_servers.items().map(|server| server.endpoint.as_str()).collect();
    let is_unserved = kubeadm.config.parsed().is_some()
        && endpoint.is_none()
        && !is_loopback
        && !advertised.is_empty()
        && advertised.iter().all(|own| cluster_info::is_elsewhere(&info.server, own));
    let (severity, message, error) = match (wrong_ca, moved_to) {
        (true, _) => (Severity::Error, "This ConfigMap holds none of the cluster's CAs.", STALE.symptom),
        (false, Some(_)) => {
            (Severity::Warning, "This ConfigMap sends joining nodes to another address.", DIAL)
        }
        (false, None) if is_unserved => (
            Severity::Error,
            "This ConfigMap sends joining nodes to an address that no API server advertises.",
            DIAL,
        ),
        (false, None) if is_loopback => {
            let message = format!(
                "Joining nodes are sent to {}. That works only where each node runs a proxy to the API servers.",
                info.server
            );
            let remedy = Remedy::manual(
                "nothing, if they do; otherwise set controlPlaneEndpoint, and publish it here",
            );
            return Ok(Some(LOOPBACK.at(Severity::Info, cluster_info::object(), message).repair(remedy)));
        }
        (false, None) => return Ok(None),
    };
    let moved =
        moved_to.map(|endpoint| format!("it names {}, and controlPlaneEndpoint is {endpoint}", info.server));
    let unserved = is_unserved.then(|| {
        format!(
            "it names {}; there is no controlPlaneEndpoint, and the API servers advertise {}",
            info.server,
            advertised.join(", ")
        )
    });
    let moved = moved.or(unserved);
    let mut remedy = correct(kubeadm, moved.as_ref().and(kubeadm.server_url()), wrong_ca);
    if wrong_ca {
        remedy = remedy.costing("Join commands that pin the old CA's hash stop working.");
    }
    Ok(Some(
        STALE
            .at(severity, cluster_info::object(), message)
            .evidence(moved)
            .evidence([join_fails(error)])
            .repair(remedy),
    ))
}

fn correct(kubeadm: &Kubeadm, server: Option<String>, ca: bool) -> Remedy {
    let action = PublishClusterInfo::Corrected { server, ca, fallback_server: kubeadm.server_url() };
    Remedy::opt_in(
        "correct its kubeconfig, verify its signatures",
        action,
        "It replaces what someone may have published on purpose.",
    )
}

fn by_hand() -> Remedy {
    let remedy = Remedy::manual(
        "the cluster does not say its address or its CA, so run this on a control-plane node, with its original config as FILE",
    );
    phases::with_commands(remedy, &[Phase::BootstrapToken])
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    fn published(server: &str, cas: &[&str]) -> Vec<String> {
        published_in(healthy(), server, cas)
    }

    fn published_in(mut kubeadm: Kubeadm, server: &str, cas: &[&str]) -> Vec<String> {
        let info = ClusterInfo {
            server: server.into(),
            cas: cas.iter().map(|&ca| ca.into()).collect(),
            changed: ago(3_600),
        };
        found(&mut kubeadm.cluster_info).content = Content::Parsed(info);
        findings(&kubeadm)
    }

    #[test]
    fn it_is_published_only_with_an_address_that_the_cluster_gives() {
        let mut kubeadm = Kubeadm { cluster_info: Reading::Absent, ..healthy() };
        let line = |grade| [format!("error kubeadm/cluster-info-missing configmap/cluster-info {grade}")];
        assert_eq!(findings(&kubeadm), line("safe"));
        config(&mut kubeadm).endpoint = None;
        assert_eq!(kubeadm.server_url().as_deref(), Some("https://10.0.0.1:6443"));
        kubeadm.api_servers = Reading::Found(Vec::new());
        assert_eq!(findings(&kubeadm), line("manual"));
    }

    #[test]
    fn a_foreign_ca_is_an_error_and_another_address_a_warning() {
        let line =
            |severity| [format!("{severity} kubeadm/cluster-info-stale configmap/cluster-info opt-in")];
        assert_eq!(published("https://api.example:6443", &["old"]), line("error"));
        assert_eq!(published("https://old.example:6443", &["root"]), line("warning"));
    }

    #[test]
    fn a_ca_in_rotation_and_an_address_for_a_name_are_healthy() {
        assert_eq!(published("https://10.0.0.1:6443", &["old", "root"]), NONE);
    }

    #[test]
    fn with_no_endpoint_the_address_must_be_an_api_server_or_loopback() {
        let mut kubeadm = healthy();
        config(&mut kubeadm).endpoint = None;
        for (host, expected) in [
            ("10.0.0.1:6443", ""),
            ("cp1.example:6443", ""),
            ("10.0.0.9:6443", "error kubeadm/cluster-info-stale configmap/cluster-info opt-in"),
            ("127.0.0.1:6443", "info kubeadm/endpoint-loopback configmap/cluster-info manual"),
            ("localhost:6443", "info kubeadm/endpoint-loopback configmap/cluster-info manual"),
        ] {
            assert_eq!(
                published_in(kubeadm.clone(), &format!("https://{host}"), &["root"]).concat(),
                expected,
                "{host}"
            );
        }
    }
}
