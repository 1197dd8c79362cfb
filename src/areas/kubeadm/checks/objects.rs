//! The objects that several checks name or put back.

use crate::areas::kubeadm::facts::Kubeadm;
use crate::areas::kubeadm::{PUBLIC, SYSTEM};
use crate::model::{Kind, ObjectRef};

/// The server to publish, if both it and the CA are known.
pub fn publishable(kubeadm: &Kubeadm) -> Option<String> {
    kubeadm.server_url().filter(|_| kubeadm.root_cas.found().is_some_and(|cas| !cas.is_empty()))
}

pub fn kubelet_object(kubeadm: &Kubeadm) -> ObjectRef {
    Kind::ConfigMap.named(SYSTEM, &kubeadm.kubelet_config_name)
}

const ROLE: &str = "system:controller:bootstrap-signer";

pub fn role() -> ObjectRef {
    Kind::Role.named(PUBLIC, ROLE)
}
