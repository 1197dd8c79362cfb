//! A release of HashiCorp's chart, installed by real Helm. Only `tests/upstream` supplies the chart; elsewhere a double stands in.

use std::cell::RefCell;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Chart, Namespace, PATIENCE, User, feed, stdout_of, wait_until};

/// The folder of the supplied programs, in the upstream suite.
pub fn upstream() -> Option<PathBuf> {
    std::env::var_os("ACLCTL_UPSTREAM").map(PathBuf::from)
}

pub struct Release<'a> {
    pub namespace: &'a Namespace,
    /// Also `global.name`. It names cluster-wide objects, so a release whose pods log in needs one of its own.
    pub name: String,
    /// Later ones override earlier ones.
    values: RefCell<Vec<Value>>,
    folder: tempfile::TempDir,
}

impl<'a> Release<'a> {
    /// Three servers with ACLs and no injector, unless `values` say otherwise. It is not installed yet.
    pub fn new(namespace: &'a Namespace, name: &str, values: Value) -> Self {
        // The lab's one node could not meet the requests of many releases.
        let for_the_lab = json!({
            "global": {
                "name": name, "image": "lab/consul:1", "imageK8S": "lab/control-plane:1",
                "acls": { "manageSystemACLs": true, "resources": null },
            },
            "server": { "replicas": 3, "affinity": null, "resources": null, "extraConfig": Self::config(json!({})) },
            "client": { "resources": null, "extraConfig": Self::config(json!({})) },
            "connectInject": { "enabled": false, "resources": null, "transparentProxy": { "defaultEnabled": false } },
        });
        let (values, folder) = (RefCell::new(vec![for_the_lab, values]), tempfile::tempdir().unwrap());
        Self { namespace, name: name.to_owned(), values, folder }
    }

    #[track_caller]
    pub fn install(namespace: &'a Namespace, name: &str, values: Value) -> Self {
        let release = Self::new(namespace, name, values);
        release.upgrade(json!({}));
        release
    }

    /// A value for `extraConfig`: these settings, and those that every agent in the lab needs.
    pub fn config(mut settings: Value) -> String {
        (settings["disable_update_check"], settings["retry_interval"]) = (json!(true), json!("2s"));
        settings.to_string()
    }

    /// Upgrades or installs. The chart's last hook waits for the init Job, so this fails unless that succeeds.
    #[track_caller]
    pub fn upgrade(&self, values: Value) {
        stdout_of(&mut self.upgrade_command(values), "");
    }

    pub fn upgrade_command(&self, values: Value) -> Command {
        self.values.borrow_mut().push(values);
        let mut helm = self.helm("upgrade");
        // Releases of one name in several namespaces share a ClusterRole.
        helm.arg(self.chart());
        helm.args(["--install", "--take-ownership", &format!("--timeout={}s", PATIENCE.as_secs())]);
        self.with_values(helm)
    }

    /// What `helm template` prints.
    #[allow(dead_code, reason = "only the upstream suite has a chart that is worth rendering")]
    pub fn render(&self) -> String {
        stdout_of(self.with_values(self.helm("template")).arg(self.chart()), "")
    }

    fn with_values(&self, mut helm: Command) -> Command {
        for (index, values) in self.values.borrow().iter().enumerate() {
            let file = self.folder.path().join(format!("{index}.json"));
            std::fs::write(&file, values.to_string()).unwrap();
            helm.arg("-f").arg(file);
        }
        helm
    }

    fn chart(&self) -> PathBuf {
        upstream().unwrap_or_else(|| self.folder.path().to_owned()).join("chart")
    }

    /// These servers, not installed yet: by the real chart in the upstream suite, and otherwise by a double of it.
    pub fn of(namespace: &'a Namespace, chart: &Chart) -> Self {
        let release = Self::new(namespace, chart.prefix, chart.values().unwrap());
        if upstream().is_none() {
            chart.write_for_helm(&namespace.name, &release.chart());
        }
        release
    }

    /// Begins an upgrade or install, and kills Helm once it waits for the last hook, which must not be able to end.
    pub fn abandon_at_last_hook(&self) {
        let hook = format!("job/{}-server-acl-init-cleanup", self.name);
        self.namespace.run(&format!("delete {hook} --ignore-not-found"));
        let mut helm = self.upgrade_command(json!({})).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the last hook", || self.namespace.get(&hook).is_some());
        helm.kill().unwrap();
        helm.wait().unwrap();
    }

    /// An upgrade or install that fails, since it gives its last hook no time. There must be no earlier one.
    pub fn fail(&self, values: Value) {
        let output = feed(self.upgrade_command(values).arg("--timeout=1s"), "");
        assert!(String::from_utf8_lossy(&output.stderr).contains("post-"), "{output:?}");
    }

    /// Runs a Helm command that the plugin has printed, with this chart in the place of its makers' repository.
    #[track_caller]
    pub fn run_printed(&self, user: &User<'_>, line: &str) {
        user.shell(
            &line.replace("hashicorp/consul", &format!("{} --take-ownership", self.chart().display())),
        );
    }

    /// `helm VERB NAME`, with nothing from the home of whoever runs the tests.
    pub fn helm(&self, verb: &str) -> Command {
        let mut helm = Command::new("helm");
        helm.args([verb, &self.name, "-n", &self.namespace.name]).env("HOME", self.folder.path());
        helm.env("KUBECONFIG", self.namespace.lab.folder.join("kubeconfig"));
        helm
    }
}
