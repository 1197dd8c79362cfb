//! The built plugin, in an empty folder.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Nothing listens there.
pub const NOWHERE: &str = "https://127.0.0.1:1";
pub const SECRET: &str = "s3cret-that-must-not-be-printed";
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Three Consul servers in the context `demo`, of which the last has no token.
pub const SAMPLE: &str = include_str!("../snapshots/v1-skipped-server.json");

/// A home with no kubeconfig, so that no test can reach a real cluster.
pub struct Home(pub TempDir);

pub struct Outcome {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    pub fn kubeconfig(&self, server: &str, user: &Value) {
        let config = json!({
            "current-context": "test",
            "clusters": [{ "name": "test", "cluster": { "server": server } }],
            "users": [{ "name": "test", "user": user }],
            "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test" } }],
        });
        self.file("config", config.to_string());
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-aclctl"));
        command.args(line.split(' ')).env_clear().env("HOME", self.0.path()).current_dir(&self.0);
        command.env("KUBECONFIG", "absent:config").stdin(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let (stdout, stderr) =
            (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        assert!(!stdout.contains(SECRET) && !stderr.contains(SECRET), "{stdout}{stderr}");
        Outcome { exit: output.status.code().unwrap(), stdout, stderr }
    }

    /// It exits 2, with one line that says this.
    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let Outcome { exit, stdout, stderr } = self.run(line);
        assert_eq!((exit, stdout.as_str(), stderr.lines().count()), (2, "", 1), "{stderr}");
        assert!(stderr.contains(cause), "{stderr}");
    }
}

impl Outcome {
    /// The report, which must follow the schema.
    #[track_caller]
    pub fn json(&self) -> Value {
        let document = self.stdout.parse().unwrap();
        crate::schema::assert_valid(&document);
        document
    }
}
