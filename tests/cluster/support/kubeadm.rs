//! A cluster of its own, on which the real kubeadm runs its phases.

use serde_json::json;

use super::lab::Lab;
use super::{Namespace, feed, stdout_of, wait_until};

const ENDPOINT: &str = "10.244.0.1:6443";
const TOKEN: &str = "abcdef.0123456789abcdef";

pub struct Kubeadm {
    pub system: Namespace,
}

impl Kubeadm {
    pub const TOKEN_SECRET: &'static str = "0123456789abcdef";
    pub const PHASES: [&'static str; 7] = [
        "upload-config kubeadm",
        "upload-config kubelet",
        "upload-certs --upload-certs",
        "mark-control-plane",
        "bootstrap-token",
        "addon coredns",
        "addon kube-proxy",
    ];

    /// An API server and its controllers, before kubeadm has written anything to them.
    pub fn start(name: &str) -> Self {
        Self::on(&Lab::start(name))
    }

    /// The same, with a kubelet.
    pub fn start_with_node(name: &str) -> Self {
        Self::on(&Lab::start_with_node(name))
    }

    fn on(lab: &Lab) -> Self {
        let kubeadm = Self { system: lab.existing("kube-system") };
        let base = std::fs::read_to_string(kubeadm.system.lab.folder.join("kubeadm.yaml")).unwrap();
        let tokens = format!("kind: InitConfiguration\nbootstrapTokens: [{{token: {TOKEN}}}]");
        let config =
            format!("{}controlPlaneEndpoint: {ENDPOINT}\n", base.replace("kind: InitConfiguration", &tokens));
        std::fs::write(kubeadm.system.lab.folder.join("init.yaml"), config).unwrap();
        let join = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "JoinConfiguration",
            "discovery": { "bootstrapToken": { "token": TOKEN, "apiServerEndpoint": ENDPOINT, "caCertHashes": [kubeadm.pin()] } },
            "nodeRegistration": { "ignorePreflightErrors": ["all"], "criSocket": "unix:///run/none.sock" },
            "timeouts": { "discovery": "8s", "kubernetesAPICall": "4s" },
        });
        std::fs::write(kubeadm.system.lab.folder.join("join.yaml"), join.to_string()).unwrap();
        let metadata = json!({ "name": "lab-node", "labels": { "kubernetes.io/hostname": "lab-node" } });
        kubeadm.system.apply(&[json!({ "apiVersion": "v1", "kind": "Node", "metadata": metadata })]);
        wait_until("the root CA", || {
            kubeadm.system.lab.existing("kube-public").get("configmap/kube-root-ca.crt").is_some()
        });
        kubeadm
    }

    pub fn initialised(name: &str) -> Self {
        let kubeadm = Self::start(name);
        for phase in Self::PHASES {
            kubeadm.phase(phase);
        }
        kubeadm.await_signature();
        kubeadm
    }

    /// For the phases that follow. kubeadm itself stays the same.
    pub fn set_kubernetes_version(&self, version: &str) {
        let path = self.system.lab.folder.join("init.yaml");
        let config = std::fs::read_to_string(&path).unwrap();
        let old = config.lines().find(|line| line.starts_with("kubernetesVersion:")).unwrap();
        std::fs::write(path, config.replace(old, &format!("kubernetesVersion: {version}"))).unwrap();
    }

    pub fn phase(&self, phase: &str) {
        let lab = &self.system.lab;
        let mut kubeadm = lab.enter("kubeadm");
        kubeadm
            .args(["init", "phase"])
            .args(phase.split(' '))
            .arg("--config")
            .arg(lab.folder.join("init.yaml"));
        stdout_of(&mut kubeadm, "");
    }

    pub fn await_signature(&self) {
        wait_until("the signature", || {
            self.system
                .lab
                .existing("kube-public")
                .get("configmap/cluster-info")
                .is_some_and(|map| map["data"]["jws-kubeconfig-abcdef"].is_string())
        });
    }

    /// The real `kubeadm join phase preflight`, and its error if it fails.
    pub fn join(&self) -> Result<(), String> {
        let lab = &self.system.lab;
        let output = feed(
            lab.enter("kubeadm")
                .args(["join", "phase", "preflight", "--config"])
                .arg(lab.folder.join("join.yaml")),
            "",
        );
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into_owned())
        }
    }

    /// The mirror of the static pod, which a kubelet would have created.
    pub fn add_api_server_pod(&self) {
        self.add_api_server_pod_of("lab/kube-apiserver:v1.34.3");
    }

    pub fn add_api_server_pod_of(&self, image: &str) {
        let annotations =
            json!({ "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": ENDPOINT });
        self.system.apply(&[json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": { "name": "kube-apiserver-lab-node", "labels": { "component": "kube-apiserver" }, "annotations": annotations },
            "spec": { "nodeName": "lab-node", "containers": [{ "name": "kube-apiserver", "image": image }] },
        })]);
    }

    fn pin(&self) -> String {
        let script = "openssl x509 -pubkey -noout -in /etc/kubernetes/pki/ca.crt | openssl pkey -pubin -outform der | sha256sum";
        let digest = stdout_of(self.system.lab.enter("sh").args(["-c", script]), "");
        format!("sha256:{}", digest.split(' ').next().unwrap())
    }
}

impl Drop for Kubeadm {
    fn drop(&mut self) {
        self.system.lab.stop();
    }
}
