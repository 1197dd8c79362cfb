//! The phases of `kubeadm init` that write to the API, and the commands that run them again.

use super::SYSTEM;
use crate::audit::Remedy;
use crate::model::{Command, Kind, ObjectRef, Program};

pub const ROLE_LABEL: &str = "node-role.kubernetes.io/control-plane";

pub fn dns_workload() -> ObjectRef {
    Kind::Deployment.named(SYSTEM, "coredns")
}

pub fn proxy_workload() -> ObjectRef {
    Kind::DaemonSet.named(SYSTEM, "kube-proxy")
}

/// In kubeadm's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Phase {
    UploadConfig,
    UploadKubeletConfig,
    MarkControlPlane,
    BootstrapToken,
    Dns,
    Proxy,
}

impl Phase {
    /// The arguments of `kubeadm init phase`.
    fn words(self) -> &'static [&'static str] {
        match self {
            Self::UploadConfig => &["upload-config", "kubeadm"],
            Self::UploadKubeletConfig => &["upload-config", "kubelet"],
            Self::MarkControlPlane => &["mark-control-plane"],
            Self::BootstrapToken => &["bootstrap-token"],
            Self::Dns => &["addon", "coredns"],
            Self::Proxy => &["addon", "kube-proxy"],
        }
    }

    pub fn name(self) -> String {
        self.words().join(" ")
    }

    fn side_effect(self) -> &'static str {
        match self {
            Self::UploadConfig | Self::UploadKubeletConfig => "replaces that ConfigMap with what FILE says",
            Self::MarkControlPlane => "also taints the node",
            Self::BootstrapToken => {
                "also mints a token for 24 h, resets cluster-info, drops subjects that were added to its bindings, \
                 and undoes hardening"
            }
            Self::Dns => "keeps the Corefile and the replica count, and drops edits to the pod template",
            Self::Proxy => "overwrites config.conf in the ConfigMap kube-proxy",
        }
    }
}

/// A manual remedy: these phases, run on a control-plane node. The tool never invents a config or installs an add-on.
pub fn by_hand(phases: &[Phase]) -> Remedy {
    with_commands(
        Remedy::manual(
            "run this on a control-plane node, with the cluster's own kubeadm and its original config as FILE",
        ),
        phases,
    )
}

/// Adds each phase's command and side effect. The remedy keeps its grade, since only the user runs them.
pub fn with_commands(mut remedy: Remedy, phases: &[Phase]) -> Remedy {
    for phase in phases {
        remedy.commands.push(
            Command::new(Program::Kubeadm, &["init", "phase"])
                .args(phase.words())
                .args(&["--config", "FILE"]),
        );
        remedy.costs.push(format!("The phase {} {}.", phase.name(), phase.side_effect()));
    }
    remedy
}
