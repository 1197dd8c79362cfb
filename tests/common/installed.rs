//! An installed plugin, as its user reaches it through kubectl.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A user with no cluster, and with a space in every path.
pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("a home ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn shell(&self, line: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap();
        let own = [self.path(".krew/bin"), self.path(".cargo/bin")];
        let path = std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).env_clear().env("HOME", self.0.path()).env("PATH", path);
        shell.current_dir(&self.0).stdin(Stdio::null());
        shell
    }

    pub fn assert_the_plugin_works(&self) {
        assert_eq!(
            printed(&mut self.shell("kubectl aclctl version")),
            format!("kubectl aclctl v{VERSION}\n")
        );
        let demo = self.shell("kubectl aclctl doctor --demo").output().unwrap();
        assert_eq!(demo.status.code(), Some(1), "{demo:?}");
        assert!(String::from_utf8_lossy(&demo.stdout).contains("acl/server-token-missing"), "{demo:?}");
    }

    /// Runs the command in the manifest's caveats first.
    pub fn assert_completion_works_after(&self, caveats: &str) {
        printed(&mut self.shell(caveats.split_at(caveats.find("ln -s").unwrap()).1.lines().next().unwrap()));
        let contexts = ["east", "west"].map(|name| json!({ "name": name, "context": { "cluster": name } }));
        fs::create_dir_all(self.path(".kube")).unwrap();
        fs::write(self.path(".kube/config"), json!({ "contexts": contexts }).to_string()).unwrap();
        for (words, offers) in [
            ("doc", &["doctor"][..]),
            ("manifest c", &["consul-policy", "cronjob"]),
            ("doctor --dem", &["--demo"]),
            ("doctor --output=j", &["json", "junit"]),
            ("explain acl/server-token-mi", &["acl/server-token-missing"]),
            ("doctor --context ''", &["east", "west"]),
            ("doctor --context=w", &["west"]),
        ] {
            assert_eq!(self.offers(words), offers, "{words}");
        }
        for (words, offers) in [
            ("''", ["doctor", "repair", "explain"]),
            ("doctor --only ''", ["acl", "peering", "acl/no-leader"]),
        ] {
            let all = self.offers(words);
            assert!(offers.iter().all(|offer| all.iter().any(|one| one == offer)), "{words}: {all:?}");
        }
    }

    /// What kubectl hands to the shell for a Tab after these words.
    fn offers(&self, words: &str) -> Vec<String> {
        let reply = printed(&mut self.shell(&format!("kubectl __complete aclctl {words}")));
        let offers = reply.strip_suffix(":4\n");
        assert!(offers.is_some(), "the shell would offer files: {reply}");
        offers.unwrap().lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect()
    }
}

#[track_caller]
pub fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
