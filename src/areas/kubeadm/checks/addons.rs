//! CoreDNS and kube-proxy. Either may be replaced or left out on purpose, so leftovers with no workload are normal.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{grant_gaps, report};
use crate::areas::kubeadm::SYSTEM;
use crate::areas::kubeadm::facts::{AddonWorkload, Kubeadm, Service};
use crate::areas::kubeadm::grants::GrantId;
use crate::areas::kubeadm::needs::{GRANTS, SERVICES};
use crate::areas::kubeadm::phases::{self, Phase};
use crate::areas::kubeadm::repairs::CreateServiceAccount;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Kind, ObjectRef, Problem};

pub const CHECK: Check<Kubeadm> = Check::new(
    &[&INCOMPLETE, &MISSING, &DNS_ADDRESS],
    &[
        Kind::ConfigMap,
        Kind::DaemonSet,
        Kind::Deployment,
        Kind::Service,
        Kind::ServiceAccount,
        Kind::ClusterRole,
        Kind::ClusterRoleBinding,
        Kind::Role,
        Kind::RoleBinding,
    ],
    run,
)
.needs(&[GRANTS, SERVICES]);

pub const INCOMPLETE: Code = Code {
    name: "kubeadm/addon-incomplete",
    meaning: "CoreDNS or kube-proxy is installed, but its ServiceAccount, its rights, its ConfigMap or its Service is \
              missing. Its pods cannot be created, or cannot work.",
    symptom: "error looking up service account kube-system/coredns: serviceaccount \"coredns\" not found",
    repair: "Safe for the ServiceAccount and RBAC. Manual for the rest: `kubeadm init phase addon`.",
};

pub const MISSING: Code = Code {
    name: "kubeadm/addon-missing",
    meaning: "An add-on is not installed, and kubeadm's config does not say that it was left out. It is a warning for \
              DNS, unless another Service serves it, and `info` for kube-proxy, which Cilium and others replace.",
    symptom: "",
    repair: "Manual: `kubeadm init phase addon`. An add-on is never installed for you.",
};

pub const DNS_ADDRESS: Code = Code {
    name: "kubeadm/dns-address-wrong",
    meaning: "The kubelets give pods a DNS address in the Service range that no DNS Service holds. Names do not resolve. \
              It is `info` if another Service holds the address, since some clusters are built so.",
    symptom: "",
    repair: "Manual: give the DNS Service that address, or change `clusterDNS`.",
};

fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    let config = kubeadm.config.parsed();
    match kubeadm.proxy.known()? {
        Some(workload) => judge_parts(kubeadm, out, workload, &PROXY),
        None if config.is_some_and(|config| config.proxy_disabled) => out.pass(&phases::proxy_workload()),
        None => {
            let message = "kube-proxy is not installed. That is right if something else routes Services.";
            report(
                kubeadm,
                out,
                MISSING
                    .at(Severity::Info, phases::proxy_workload(), message)
                    .repair(phases::by_hand(&[Phase::Proxy])),
            );
        }
    }
    let dns = kubeadm.dns.known()?;
    if let Some(workload) = dns {
        judge_parts(kubeadm, out, workload, &DNS);
    }
    let services = kubeadm.services.known()?.map(Vec::as_slice).unwrap_or_default();
    let addresses =
        kubeadm.kubelet_config.parsed().map(|config| config.cluster_dns.as_slice()).unwrap_or_default();
    let is_cluster_dns = |service: &Service| {
        service.name.namespace.as_deref() == Some(SYSTEM)
            || service.addresses.iter().any(|address| addresses.contains(address))
    };
    let dns_service = services.iter().find(|service| service.serves_dns && is_cluster_dns(service));
    let finding = match (dns, dns_service) {
        (_, Some(_)) => return dns_address(kubeadm, out, services),
        (None, None) if config.is_some_and(|config| config.dns_disabled) => return Ok(()),
        (None, None) => MISSING.at(
            Severity::Warning,
            phases::dns_workload(),
            "The cluster has no DNS. kubeadm init stopped before its add-ons, or they were skipped.",
        ),
        (Some(_), None) => {
            INCOMPLETE.at(Severity::Error, kube_dns(), "CoreDNS is installed, but no Service leads to it.")
        }
    };
    let address_holder = services.iter().find(|service| !service.serves_dns);
    let evidence = address_holder.map(|service| {
        format!("{} holds the DNS address, and must give it up first", service.name.in_full())
    });
    report(kubeadm, out, finding.evidence(evidence).repair(phases::by_hand(&[Phase::Dns])));
    Ok(())
}

fn kube_dns() -> ObjectRef {
    Kind::Service.named(SYSTEM, "kube-dns")
}

/// What kubeadm installs for one add-on, besides its workload.
struct Addon {
    /// Also the name of its ServiceAccount and its ConfigMap.
    name: &'static str,
    phase: Phase,
    grants: &'static [GrantId],
}

const PROXY: Addon =
    Addon { name: "kube-proxy", phase: Phase::Proxy, grants: &[GrantId::Proxy, GrantId::ReadProxyConfig] };
const DNS: Addon = Addon { name: "coredns", phase: Phase::Dns, grants: &[GrantId::Dns] };

fn judge_parts(kubeadm: &Kubeadm, out: &mut Findings, workload: &AddonWorkload, addon: &Addon) {
    let &Addon { name: addon, phase, grants } = addon;
    let incomplete = |severity, object: &ObjectRef| {
        INCOMPLETE.at(severity, object.clone(), format!("The add-on {addon} is installed, but lacks this."))
    };
    for (need, exists) in &workload.needs {
        let Some(exists) = out.known(need, exists.known()) else { continue };
        if exists.is_some() {
            out.pass(need);
            continue;
        }
        let remedy = if need.name != addon {
            // An object with another name is not kubeadm's. Creating it could activate someone else's bindings.
            Remedy::manual("restore it from whatever installed this add-on")
        } else if need.kind == Kind::ServiceAccount {
            Remedy::safe("create it", CreateServiceAccount(need.clone()))
        } else {
            phases::by_hand(&[phase])
        };
        report(
            kubeadm,
            out,
            incomplete(Severity::Error, need).evidence(["its pods cannot start"]).repair(remedy),
        );
    }
    for &id in grants {
        let severity = if id == GrantId::ReadProxyConfig { Severity::Warning } else { Severity::Error };
        grant_gaps::judge(kubeadm, out, id, &INCOMPLETE, |object| incomplete(severity, &object));
    }
}

/// An address outside the Service range is a cache on the node, which no Service needs to hold.
fn dns_address(kubeadm: &Kubeadm, out: &mut Findings, services: &[Service]) -> Result<(), Problem> {
    kubeadm.kubelet_config.known()?;
    let subject = kubeadm.kubelet_config_object();
    let (Some(config), Some(kubelet)) = (kubeadm.config.parsed(), kubeadm.kubelet_config.parsed()) else {
        return Ok(());
    };
    let subnets: Vec<IpNet> =
        config.service_subnets.iter().filter_map(|subnet| subnet.parse().ok()).collect();
    let in_range = |address: &&String| {
        address.parse().is_ok_and(|ip: IpAddr| subnets.iter().any(|net| net.contains(&ip)))
    };
    let is_kube_dns = |service: &Service| service.name == kube_dns();
    let is_stock = |service: &Service| {
        is_kube_dns(service) || kubeadm.dns.found().is_none() || !services.iter().any(is_kube_dns)
    };
    let faults: Vec<String> = (kubelet.cluster_dns.iter().filter(in_range))
        .filter_map(|address| match services.iter().find(|service| service.addresses.contains(address)) {
            Some(service) if service.serves_dns && is_stock(service) => None,
            Some(service) if service.serves_dns => {
                Some(format!("{address} is held by {}, and CoreDNS has another", service.name.in_full()))
            }
            Some(service) => {
                Some(format!("{address} is held by {}, which does not serve DNS", service.name.in_full()))
            }
            None => Some(format!("no Service holds {address}")),
        })
        .collect();
    if faults.is_empty() {
        out.pass(&subject);
    } else {
        let is_held = |address| services.iter().any(|service| service.addresses.contains(address));
        let severity = if kubelet.cluster_dns.iter().filter(in_range).all(is_held) {
            Severity::Info
        } else {
            Severity::Warning
        };
        let finding = DNS_ADDRESS.at(
            severity,
            subject,
            "Pods are sent to a DNS address that the cluster's DNS Service does not hold.",
        );
        let remedy =
            Remedy::manual("give the DNS Service that address, or change clusterDNS here and on every node");
        report(kubeadm, out, finding.evidence(faults).repair(remedy));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    #[test]
    fn an_add_on_account_and_rights_are_put_back_but_not_its_config() {
        let mut kubeadm = healthy();
        found(&mut kubeadm.dns).needs.iter_mut().for_each(|(_, exists)| *exists = Reading::Absent);
        remove(&mut kubeadm, GrantId::Dns);
        kubeadm.services = Reading::Found(Vec::new());
        let expected = [
            "serviceaccount/coredns safe",
            "configmap/coredns manual",
            "clusterrole/system:coredns safe",
            "service/kube-dns manual",
        ];
        assert_eq!(findings(&kubeadm), expected.map(|rest| format!("error kubeadm/addon-incomplete {rest}")));
    }

    #[test]
    fn add_ons_that_are_absent_matter_unless_they_were_left_out_or_replaced() {
        let mut kubeadm = Kubeadm { dns: Reading::Absent, proxy: Reading::Absent, ..healthy() };
        assert_eq!(
            findings(&kubeadm),
            ["info kubeadm/addon-missing daemonset/kube-proxy manual"],
            "another DNS serves"
        );
        config(&mut kubeadm).proxy_disabled = true;
        kubeadm.services = Reading::Found(Vec::new());
        assert_eq!(findings(&kubeadm), ["warning kubeadm/addon-missing deployment/coredns manual"]);
        config(&mut kubeadm).dns_disabled = true;
        assert_eq!(findings(&kubeadm), NONE);
    }

    #[test]
    fn a_dns_address_needs_a_service_unless_it_is_the_node_own() {
        let pointing_at = |address: &str| {
            let mut kubeadm = healthy();
            found(&mut kubeadm.kubelet_config).content =
                Content::Parsed(KubeletConfig { cluster_dns: vec![address.into()], api_version: None });
            findings(&kubeadm)
        };
        assert_eq!(
            pointing_at("10.96.0.53"),
            ["warning kubeadm/dns-address-wrong configmap/kubelet-config manual"]
        );
        assert_eq!(pointing_at("169.254.25.10"), NONE);
    }

    #[test]
    fn another_service_on_the_dns_address_is_info() {
        for serves_dns in [true, false] {
            let mut kubeadm = healthy();
            let services = found(&mut kubeadm.services);
            let addresses = std::mem::replace(&mut services[0].addresses, vec!["10.96.0.3".into()]);
            services.push(Service {
                name: crate::model::Kind::Service.named("a", "cache"),
                addresses,
                serves_dns,
            });
            assert_eq!(
                findings(&kubeadm),
                ["info kubeadm/dns-address-wrong configmap/kubelet-config manual"]
            );
        }
    }
}
