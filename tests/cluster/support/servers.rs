//! Changes to the files of running servers, and what each server has applied of them.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Consul, Namespace, Release, stdout_of, wait_for, wait_until};

/// A server's certificate and key, by the CA in this folder.
pub fn new_certificate(ca: &Path) -> [String; 2] {
    stdout_of(Command::new("consul").args(["tls", "cert", "create", "-server"]).current_dir(ca), "");
    ["", "-key"].map(|ending| {
        let file = ca.join(format!("dc1-server-consul-0{ending}.pem"));
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::remove_file(file).unwrap();
        text
    })
}

impl Consul<'_> {
    pub fn uids(&self) -> Vec<Value> {
        let pods = self.namespace.get("pods -l component=server").unwrap_or_default();
        pods["items"].as_array().into_iter().flatten().map(|pod| pod["metadata"]["uid"].clone()).collect()
    }

    /// Autopilot's verdict may still be about a pod's predecessor, so it must name each present address.
    pub fn await_margin(&self) {
        wait_until("three healthy voters", || {
            self.find_addresses();
            let health =
                self.try_call(0, "GET", "operator/autopilot/health", &Value::Null).unwrap_or_default();
            let votes = |server| {
                let mut peers = health["Servers"].as_array().into_iter().flatten();
                peers.any(|peer| {
                    peer["Address"] == format!("{}:8300", self.address(server)) && peer["Voter"] == true
                })
            };
            health["FailureTolerance"] == 1 && (0..self.chart.replicas).all(votes)
        });
    }

    /// Writes a file of its own into the servers' ConfigMap. Helm leaves that key alone.
    pub fn put_config(&self, settings: &Value) {
        self.patch("configmap", "server-config", &json!({ "data": { "own.json": settings.to_string() } }));
    }

    /// Edits `server.extraConfig` where the chart keeps it, with no rollout.
    pub fn edit_extra_config(&self, settings: Value) {
        let (name, text) = match self.release {
            Some(_) => ("server-tmp-extra-config", Release::config(settings)),
            None => ("server-config", settings.to_string()),
        };
        self.patch("configmap", name, &json!({ "data": { "extra-from-values.json": text } }));
    }

    /// Stores a new certificate by the same CA, as every `helm upgrade` does.
    pub fn renew_certificate(&self) {
        if let Some(release) = &self.release {
            return release.upgrade(json!({}));
        }
        let ca = tempfile::tempdir().unwrap();
        for (file, secret, key) in [("ca", "ca-cert", "tls.crt"), ("ca-key", "ca-key", "tls.key")] {
            let text = self.namespace.secret(&self.chart.name(secret), key).unwrap();
            std::fs::write(ca.path().join(format!("consul-agent-{file}.pem")), text).unwrap();
        }
        let [certificate, key] = new_certificate(ca.path());
        self.patch(
            "secret",
            "server-cert",
            &json!({ "stringData": { "tls.crt": certificate, "tls.key": key } }),
        );
    }

    fn patch(&self, kind: &str, part: &str, patch: &Value) {
        let patch = shlex::try_quote(&patch.to_string()).unwrap().into_owned();
        Namespace::await_next_second();
        self.namespace.run(&format!("patch {kind} {} -p {patch}", self.chart.name(part)));
    }

    /// Whether OpenSSL is shown the certificate that the Secret holds.
    pub fn serves_stored_certificate(&self, server: usize) -> bool {
        let stored = self.namespace.secret(&self.chart.name("server-cert"), "tls.crt").unwrap();
        let address = format!("{}:{}", self.address(server), self.chart.port());
        stdout_of(self.namespace.lab.enter("openssl").args(["s_client", "-connect", &address]), "")
            .contains(stored.trim())
    }

    pub fn node_meta(&self, server: usize, key: &str) -> Value {
        wait_for("the agent", || self.try_call(server, "GET", "agent/self", &Value::Null))["Meta"][key].take()
    }

    /// What `consul reload` sends.
    pub fn reload(&self, server: usize) {
        self.try_call(server, "PUT", "agent/reload", &Value::Null).unwrap();
    }
}
