//! Objects that exist, and stop kubeadm all the same.

use crate::areas::kubeadm::facts::{ClusterConfig, Kubeadm, KubeletConfig, Version};
use crate::areas::kubeadm::needs::SOCKETS;
use crate::areas::kubeadm::{config, sockets};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Command, Kind, ObjectRef, Problem};

pub const CHECK: Check<Kubeadm> = Check::new(&[&UNUSABLE], &[Kind::ConfigMap], configs);
pub const SOCKET_CHECK: Check<Kubeadm> = Check::new(&[&SOCKET], &[Kind::Node], nodes).needs(&[SOCKETS]);

const UNUSABLE: Code = Code {
    name: "kubeadm/config-unusable",
    meaning: "`kubeadm-config` or `kubelet-config` can be parsed, and the kubeadm of this cluster's version refuses it: for its API version, \
              for a `kubernetesVersion` that is two releases behind the API servers, or for a `controlPlaneEndpoint` that is no address.",
    symptom: "no kind \"ClusterConfiguration\" is registered for version\nthis version of kubeadm only supports deploying clusters with the control plane version",
    repair: "Manual: correct that field in the ConfigMap. An old API version is migrated by the last kubeadm that reads it, and uploaded again.",
};

const SOCKET: Code = Code {
    name: "kubeadm/node-socket-stale",
    meaning: "A node's annotation names the socket of another container runtime than the one that it runs, as after a move from Docker. \
              `kubeadm upgrade` fails there, unless the node has an `instance-config.yaml`.",
    symptom: "failed to create new CRI runtime service",
    repair: "Manual: annotate the node with the socket that its kubelet uses.",
};

/// Each version of kubeadm's API, with the minor releases that read it.
const APIS: [(&str, std::ops::Range<u32>); 5] = [
    ("v1alpha3", 12..14),
    ("v1beta1", 13..22),
    ("v1beta2", 15..27),
    ("v1beta3", 22..u32::MAX),
    ("v1beta4", 31..u32::MAX),
];
const KUBELET_API: &str = "kubelet.config.k8s.io/v1";

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn configs(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    if let Some(stored) = kubeadm.config.parsed() {
        conclude(out, config::cluster_object(), cluster_faults(stored, kubeadm.running_version()));
    }
    if let Some(stored) = kubeadm.kubelet_config.parsed() {
        conclude(out, kubeadm.kubelet_config_object(), kubelet_fault(stored));
    }
    Ok(())
}

/// A line of evidence, and its cure.
type Fault = (String, String);

fn cluster_faults(stored: &ClusterConfig, running: Option<Version>) -> Vec<Fault> {
    let mut faults = Vec::new();
    let api = stored.api_version.as_deref().and_then(|api| api.strip_prefix("kubeadm.k8s.io/"));
    if let Some((name, readers)) = APIS.iter().find(|(name, _)| api == Some(name))
        && let Some(Version(_, minor, _)) = running.or(stored.version)
        && !readers.contains(&minor)
    {
        let cure = if minor < readers.start {
            "write it in the version that this kubeadm has".to_owned()
        } else {
            format!("migrate it with `kubeadm config migrate` of 1.{}, and upload it again", readers.end - 1)
        };
        faults.push((format!("it is in {name}, which kubeadm 1.{minor} cannot read"), cure));
    }
    if let Some((Version(_, stored_minor, _), Version(major, minor, patch))) = stored.version.zip(running)
        && stored_minor + 1 < minor
    {
        faults.push((
            format!("its kubernetesVersion is 1.{stored_minor}, and the API servers run 1.{minor}"),
            format!("set kubernetesVersion to v{major}.{minor}.{patch}"),
        ));
    }
    if stored.endpoint.as_ref().is_some_and(|endpoint| endpoint.contains(['/', ' '])) {
        faults.push((
            "its controlPlaneEndpoint is not HOST or HOST:PORT".to_owned(),
            "correct controlPlaneEndpoint".to_owned(),
        ));
    }
    faults
}

fn kubelet_fault(stored: &KubeletConfig) -> Option<Fault> {
    let api = stored.api_version.as_ref()?;
    (!api.starts_with(KUBELET_API) || api.contains("alpha")).then(|| {
        ("its apiVersion is not the kubelet's".to_owned(), format!("set apiVersion to {KUBELET_API}beta1"))
    })
}

fn conclude(out: &mut Findings, object: ObjectRef, faults: impl IntoIterator<Item = Fault>) {
    let (evidence, cures): (Vec<String>, Vec<String>) = faults.into_iter().unzip();
    if evidence.is_empty() {
        return out.pass(&object);
    }
    let remedy = Remedy::manual(cures.join("; ")).command(Command::kubectl(&["edit"]).object(&object));
    let message = "kubeadm refuses what this ConfigMap holds, so it can neither join a node nor upgrade.";
    out.find(UNUSABLE.at(Severity::Error, object, message).evidence(evidence).repair(remedy));
}

fn nodes(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    for stale in kubeadm.stale_sockets.known()?.into_iter().flatten() {
        let node = Kind::Node.cluster_wide(&stale.node);
        let annotate = Command::kubectl(&["annotate", "--overwrite"]).object(&node).args(&[&format!(
            "{}={}",
            sockets::ANNOTATION,
            stale.usual
        )]);
        let message = format!(
            "It runs {}, and its annotation names {}. `kubeadm upgrade` probably fails there.",
            stale.runtime, stale.annotated
        );
        out.find(
            SOCKET.at(Severity::Warning, node, message).repair(
                Remedy::manual("annotate it with the socket that its kubelet uses, which is usually this")
                    .command(annotate),
            ),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    #[test]
    fn an_api_version_counts_only_where_this_kubeadm_has_dropped_it() {
        let with = |version: &str| {
            let mut kubeadm = healthy();
            config(&mut kubeadm).api_version = Some(format!("kubeadm.k8s.io/{version}"));
            findings(&kubeadm)
        };
        assert_eq!(with("v1beta2"), ["error kubeadm/config-unusable configmap/kubeadm-config manual"]);
        assert_eq!([with("v1beta3"), with("v9")], [NONE; 2]);
    }
}
