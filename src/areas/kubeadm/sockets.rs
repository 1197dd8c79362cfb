//! The runtime's socket that kubeadm has noted on each node. `upgrade` reads it where the node has no config of its own.

use k8s_openapi::api::core::v1::Node;

use super::facts::StaleSocket;
use crate::client::kube::{Filter, Kube, KubeError};
use crate::model::Kind;

pub const ANNOTATION: &str = "kubeadm.alpha.kubernetes.io/cri-socket";
/// Each runtime as a node reports it, a word of its socket's path, and its usual socket.
const RUNTIMES: [(&str, &str, &str); 3] = [
    ("containerd", "containerd", "unix:///var/run/containerd/containerd.sock"),
    ("cri-o", "crio", "unix:///var/run/crio/crio.sock"),
    ("docker", "docker", "unix:///var/run/cri-dockerd.sock"),
];

pub async fn read(kube: &Kube) -> Result<Vec<StaleSocket>, KubeError> {
    kube.scan(Kind::Node, None, &Filter::default(), stale).await
}

/// A path that names no known runtime is someone's own choice.
fn stale(node: Node) -> Option<StaleSocket> {
    let (annotated, info) = (node.metadata.annotations?.remove(ANNOTATION)?, node.status?.node_info?);
    let (runtime, word, usual) =
        RUNTIMES.into_iter().find(|(name, ..)| info.container_runtime_version.starts_with(name))?;
    let lacks_shim = annotated.contains("dockershim")
        && super::config::version(&info.kubelet_version).is_some_and(|version| version.1 >= 24);
    let is_of_another =
        !annotated.contains(word) && RUNTIMES.iter().any(|(_, other, _)| annotated.contains(other));
    (lacks_shim || is_of_another).then(|| StaleSocket {
        node: node.metadata.name.unwrap_or_default(),
        annotated,
        runtime: runtime.to_owned(),
        usual: usual.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{NodeStatus, NodeSystemInfo};

    use super::*;

    #[test]
    fn only_another_runtimes_socket_is_stale() {
        let is_stale = |socket: &str, runtime: &str| {
            let info = NodeSystemInfo {
                container_runtime_version: runtime.into(),
                kubelet_version: "v1.30.0".into(),
                ..Default::default()
            };
            let mut node = Node {
                status: Some(NodeStatus { node_info: Some(info), ..Default::default() }),
                ..Node::default()
            };
            node.metadata.annotations = Some([(ANNOTATION.into(), socket.into())].into());
            stale(node).is_some()
        };
        assert!(
            is_stale("/run/dockershim.sock", "docker://24")
                && is_stale("/run/crio/crio.sock", "containerd://2")
        );
        assert!(
            !is_stale("/run/k3s/containerd/containerd.sock", "containerd://2")
                && !is_stale("/run/own.sock", "cri-o://1")
        );
    }
}
