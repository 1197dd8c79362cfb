//! The API server, through the lab's `kubectl proxy`. Starting kubectl for each call would take both cores.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::Value;

use super::{Lab, Namespace};

const CORE: &str = "configmaps events namespaces nodes persistentvolumeclaims pods resourcequotas secrets serviceaccounts services";
const GROUPS: [(&str, &str); 8] = [
    ("api/v1", CORE),
    ("apis/admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"),
    ("apis/apps/v1", "daemonsets deployments replicasets statefulsets"),
    ("apis/apps.emqx.io/v2beta1", "emqxes"),
    ("apis/batch/v1", "cronjobs jobs"),
    ("apis/consul.hashicorp.com/v1alpha1", "peeringacceptors peeringdialers servicedefaults"),
    ("apis/policy/v1", "poddisruptionbudgets"),
    ("apis/rbac.authorization.k8s.io/v1", "clusterrolebindings clusterroles rolebindings roles"),
];

/// Of a kind, in either number and any case.
pub fn plural(kind: &str) -> String {
    match kind.to_lowercase() {
        name if name.ends_with('s') => name,
        name if name.ends_with('x') => name + "es",
        name if name.ends_with('y') => format!("{}ies", name.trim_end_matches('y')),
        name => name + "s",
    }
}

/// Where the objects of this kind are. `group` is as `apis/apps/v1`.
pub fn collection(group: &str, namespace: &str, plural: &str) -> String {
    let is_global = ["cluster", "customresource", "namespaces", "nodes", "validating", "mutating"]
        .iter()
        .any(|start| plural.starts_with(start));
    if is_global { format!("/{group}/{plural}") } else { format!("/{group}/namespaces/{namespace}/{plural}") }
}

impl Lab {
    /// The status and the body. `agent` becomes the manager of the fields that are written.
    pub fn request(&self, agent: &str, line: &str, media: &str, body: &Value) -> Option<(u16, String)> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut stream = UnixStream::connect(self.folder.join("admin.sock")).ok()?;
        let head = format!("{line} HTTP/1.0\r\nHost: localhost\r\nUser-Agent: {agent}");
        let head = format!("{head}\r\nContent-Type: application/{media}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok()?;
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).ok()?;
        let reply = String::from_utf8_lossy(&reply);
        Some((reply.split(' ').nth(1)?.parse().ok()?, reply.split_once("\r\n\r\n")?.1.to_owned()))
    }
}

impl Namespace {
    /// `path` starts with a kind's plural.
    pub fn url(&self, path: &str) -> String {
        let kind = path.split(['/', '?']).next().unwrap();
        let group = GROUPS.iter().find(|(_, kinds)| kinds.split(' ').any(|known| known == kind));
        let group = group.unwrap_or_else(|| panic!("add {kind} to GROUPS")).0;
        collection(group, &self.name, kind) + path.strip_prefix(kind).unwrap()
    }

    /// `None` if the object is not there.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        let line = format!("{method} {}", self.url(path));
        let (status, reply) = self.lab.request("kubectl", &line, "json", body).unwrap();
        assert!(status < 300 || status == 404, "{line}: {status} {reply}");
        (status != 404).then(|| reply.parse().unwrap())
    }
}
