//! The built plugin with no cluster: the demo, usage, and bad input.
#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const SECRET: &str = "s3cret-that-must-not-be-printed";
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A home with no kubeconfig, so that no test can reach a real cluster.
struct Home(TempDir);

struct Outcome {
    exit: i32,
    stdout: String,
    stderr: String,
}

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    fn kubeconfig(&self, port: u16, user: &Value) {
        let config = json!({
            "current-context": "test",
            "clusters": [{ "name": "test", "cluster": { "server": format!("https://127.0.0.1:{port}") } }],
            "users": [{ "name": "test", "user": user }],
            "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test" } }],
        });
        self.file("config", config.to_string());
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-aclctl"));
        command.args(line.split(' ')).env_clear().env("HOME", self.0.path()).current_dir(&self.0);
        command.env("KUBECONFIG", "absent:config").stdin(Stdio::null());
        command
    }

    fn run(&self, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let (stdout, stderr) =
            (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        assert!(!stdout.contains(SECRET) && !stderr.contains(SECRET), "{stdout}{stderr}");
        Outcome { exit: output.status.code().unwrap(), stdout, stderr }
    }

    /// It exits 2, with one line that says this.
    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let Outcome { exit, stdout, stderr } = self.run(line);
        assert_eq!((exit, stdout.as_str(), stderr.lines().count()), (2, "", 1), "{stderr}");
        assert!(stderr.contains(cause), "{stderr}");
    }
}

fn demo_snapshot() -> String {
    std::fs::read_to_string(format!("{ROOT}/src/cli/demo.json")).unwrap()
}

#[test]
fn the_demo_needs_no_cluster_and_says_what_it_is() {
    let home = Home::new();
    let (text, json) = (home.run("doctor --demo"), home.run("-o json doctor --demo"));
    assert_eq!((text.exit, json.exit), (1, 1));
    assert!(text.stdout.contains("This is a demo"));
    let report: Value = json.stdout.parse().unwrap();
    assert_eq!(report["schemaVersion"], 1);
    assert_eq!(
        report["findings"][0]["subject"],
        json!({ "kind": "Pod", "namespace": "consul", "name": "consul-server-2" })
    );
    assert_eq!(report["servers"][2]["token"], "missing");
    assert!(report["notes"][0]["message"].as_str().unwrap().contains("demo"));
}

/// `UPDATE_DOCS=1 cargo test` writes the block anew.
#[test]
fn the_readme_shows_the_demo_s_real_output() {
    const OPENING: &str = "```console\n$ kubectl aclctl doctor --demo\n";
    let path = format!("{ROOT}/README.md");
    let readme = std::fs::read_to_string(&path).unwrap();
    let (before, rest) = readme.split_once(OPENING).unwrap();
    let (shown, after) = rest.split_once("```\n").unwrap();
    let real = Home::new().run("doctor --demo").stdout;
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, format!("{before}{OPENING}{real}```\n{after}")).unwrap();
    }
    assert_eq!(shown, real);
}

#[test]
fn the_selection_decides_the_exit_code() {
    let home = Home::new();
    for (flags, exit) in [
        ("--only acl", 1),
        ("--only acl/server-token-invalid", 0),
        ("--skip acl/server-token-missing", 0),
        ("--subject pod/consul-server-0", 0),
        ("--subject sts/consul-server", 1),
        ("--subject pod/stranger-0", 3),
        ("-n elsewhere --only acl", 3),
        ("-n elsewhere -A", 1),
        ("--only acl/typo", 2),
        ("--subject consul-server-0", 2),
        ("--observe soon", 2),
        ("-o xml", 2),
    ] {
        assert_eq!(home.run(&format!("doctor --demo {flags}")).exit, exit, "{flags}");
    }
}

#[test]
fn consent_needs_a_scope_that_fits() {
    Home::new().refuses("repair --yes", "add -n, -A, --only or --subject");
    Home::new().refuses("repair --only acl --allow kubeadm/rbac-missing", "left out by --only");
}

#[test]
fn a_missing_or_broken_kubeconfig_is_named_and_never_quoted() {
    let home = Home::new();
    home.refuses("doctor", "no kubeconfig found; pass --kubeconfig");
    home.refuses("doctor --kubeconfig absent", "cannot read the kubeconfig absent");
    home.file("config", format!("users:\n- name: a\n  user: {{token: {SECRET}\n  : ["));
    home.refuses("doctor", "the kubeconfig config is malformed at line");
    home.kubeconfig(1, &json!({ "token": SECRET }));
    home.refuses("doctor --context other", "no context \"other\"");
}

#[test]
fn a_token_file_that_will_not_do_is_named_and_never_quoted() {
    let home = Home::new();
    home.kubeconfig(1, &json!({}));
    home.file("empty", "\r\n");
    home.file("pasted", format!("AccessorID: 1\nSecretID: {SECRET}\n"));
    home.refuses("doctor --consul-token-file absent", "cannot read absent");
    home.refuses("doctor --consul-token-file test/consul=empty", "empty is empty");
    home.refuses("doctor --consul-token-file pasted", "pasted holds more than a token");
    home.refuses(
        "doctor --consul-token-file 3f1c9a52-7b1e-4c7d-9d55-0a6b2f9e8c11",
        "takes a file, not a token",
    );
    home.refuses("doctor --consul-ca-file pasted", "pasted is not in PEM form");
    let help = home.command("doctor --help").env("CONSUL_HTTP_TOKEN", SECRET).output().unwrap();
    assert!(!String::from_utf8(help.stdout).unwrap().contains(SECRET));
}

#[test]
fn a_failed_credential_plugin_s_output_is_not_shown() {
    let home = Home::new();
    let script = format!("echo {SECRET}; exit 1");
    let exec = json!({ "apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script] });
    home.kubeconfig(1, &json!({ "exec": exec }));
    home.refuses("doctor -v", "the credential plugin failed");
}

#[test]
fn a_cluster_that_refuses_or_never_answers_is_not_healthy() {
    let home = Home::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    home.kubeconfig(silent.local_addr().unwrap().port(), &json!({ "token": SECRET }));
    let assert_unchecked = |cause: &str| {
        let outcome = home.run("doctor -v -o json --request-timeout 300ms");
        let report: Value = outcome.stdout.parse().unwrap();
        assert_eq!(outcome.exit, 3);
        assert!(report["unchecked"][0]["reason"].as_str().unwrap().contains(cause), "{report}");
    };
    assert_unchecked("did not answer in 300 ms");
    drop(silent);
    assert_unchecked("cannot reach the API server at 127.0.0.1");
    assert_eq!(home.run("repair --yes -A").exit, 3);
}

#[test]
fn one_unusable_context_costs_only_its_own_part() {
    let home = Home::new();
    let context =
        |name: &str, user: &str| json!({ "name": name, "context": { "cluster": "c", "user": user } });
    let config = json!({
        "clusters": [{ "name": "c", "cluster": { "server": "http://127.0.0.1:1" } }],
        "contexts": [context("a", "undefined"), context("b", "")],
    });
    home.file("config", config.to_string());
    for flags in ["--all-contexts", "--context a --context b"] {
        let outcome = home.run(&format!("doctor -o json {flags}"));
        let unchecked = outcome.stdout.parse::<Value>().unwrap()["unchecked"].to_string();
        assert_eq!(outcome.exit, 3);
        assert!(
            unchecked.contains("which is not defined") && unchecked.contains("cannot reach"),
            "{unchecked}"
        );
    }
    home.refuses("repair --all-contexts", "name each cluster with --context");
    home.file("twice", "ZXlKaElqb3hmUT09");
    home.refuses("repair --context b --peering-token-file twice", "is base64-encoded twice");
}

#[test]
fn a_closed_stdout_keeps_the_verdict() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Home::new().command("doctor --demo").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(1), 0));
}

#[test]
fn a_snapshot_reads_the_same_however_it_was_saved() {
    let (home, snapshot) = (Home::new(), demo_snapshot());
    let windows = format!("\u{feff}{}", snapshot.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reports = [snapshot.as_bytes(), windows.as_bytes(), &utf16].map(|bytes| {
        home.file("saved.json", bytes);
        home.run("doctor --from saved.json").stdout
    });
    assert!(reports[0].contains("acl/server-token-missing"));
    assert!(reports.iter().all(|report| *report == reports[0]));
}

#[test]
fn a_file_that_is_no_snapshot_or_a_newer_one_is_refused() {
    let home = Home::new();
    home.file("other.json", format!(r#"{{"snapshotVersion": "{SECRET}"}}"#));
    home.refuses("doctor --from other.json", "other.json is not a snapshot (line 1");
    home.file("newer.json", r#"{"snapshotVersion": 99}"#);
    home.refuses("doctor --from newer.json", "upgrade the plugin");
}

#[test]
fn names_from_a_cluster_stay_text() {
    let home = Home::new();
    home.file("odd.json", demo_snapshot().replace(r#""context": "demo""#, r#""context": "a b'\u001b[2J""#));
    let report = home.run("doctor --from odd.json").stdout;
    assert!(!report.contains('\x1b'));
    assert!(report.contains(r"--context 'a b'\''\u{1b}[2J' -n consul"), "{report}");
}

/// These files were stored by released versions. They are never recorded again.
#[test]
fn stored_snapshots_still_open_whole() {
    let home = Home::new();
    home.file("stored.json", include_str!("snapshots/v1-skipped-server.json"));
    let report: Value = home.run("doctor -o json --from stored.json").stdout.parse().unwrap();
    assert_eq!(report["findings"][0]["code"], "acl/server-token-missing");
    assert_eq!((&report["summary"]["error"], &report["summary"]["unchecked"]), (&json!(1), &json!(0)));

    home.file("stored.json", include_str!("snapshots/v1-spent-peering-token.json"));
    let report: Value = home.run("doctor -o json --from stored.json").stdout.parse().unwrap();
    assert_eq!(report["findings"][0]["code"], "peering/token-spent");
    assert_eq!(report["findings"][0]["repair"]["grade"], "safe");
    assert_eq!(report["peerings"][0]["pairedWith"]["context"], "west");
}

const BEFORE: &str = include_str!("manifests/before.yaml");
const AFTER: &str = include_str!("manifests/mount-and-config.yaml");

#[test]
fn a_change_is_checked_with_no_cluster_however_its_files_were_saved() {
    let home = Home::new();
    home.file("old.yaml", BEFORE);
    std::fs::create_dir_all(home.0.path().join("new/chart")).unwrap();
    home.file("new/values.yaml", "replicas: 2");
    home.file("new/notes.txt", "{{ not: [yaml");
    let windows = format!("\u{feff}{}", AFTER.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [AFTER.as_bytes(), windows.as_bytes(), &utf16] {
        home.file("new/chart/all.yaml", bytes);
        let outcome = home.run("doctor -f new --base old.yaml -o json");
        let findings = &outcome.stdout.parse::<Value>().unwrap()["findings"];
        assert_eq!(
            (outcome.exit, &findings[0]["code"], &findings[1]),
            (1, &json!("ordering/config-ahead"), &Value::Null)
        );
        assert_eq!(findings[0]["location"], json!({ "file": "new/chart/all.yaml", "line": 26 }));
    }
    let mount_alone: Vec<&str> = AFTER.lines().filter(|line| !line.contains("authorization")).collect();
    home.file("mount.yaml", mount_alone.join("\n"));
    let piped = home
        .command("doctor -f - --base old.yaml")
        .stdin(std::fs::File::open(home.0.path().join("mount.yaml")).unwrap())
        .output();
    assert_eq!(piped.unwrap().status.code(), Some(0));
}

#[test]
fn manifests_that_cannot_be_read_are_refused_by_place_and_never_quoted() {
    let home = Home::new();
    home.file("old.yaml", BEFORE);
    home.file("bad.yaml", format!("{BEFORE}---\nkind: Secret\nstringData:\n\tkey: {SECRET}\n"));
    home.refuses("doctor -f bad.yaml --base old.yaml", "bad.yaml:16: not valid YAML or JSON: a tab");
    home.refuses("doctor -f old.yaml --base absent.yaml", "cannot read absent.yaml");
    home.refuses("doctor -f - --base old.yaml", "-f names no Kubernetes object");
    home.refuses("doctor -f old.yaml --base -", "the pipe of --base is empty");
    home.refuses("doctor -f - --base -", "stdin is named twice");
    home.refuses("doctor -f old.yaml --base old.yaml -n other", "is not in the namespace");
}
