//! What a crashing pod says, in a report and in a snapshot.

use serde_json::json;

use crate::stateful_sets::set;
use crate::support::{Namespace, User, wait_until};

#[test]
fn no_secret_of_a_pod_is_quoted_and_a_snapshot_has_no_line_of_its_log() {
    let namespace = Namespace::new("quotes");
    let user = User::admin(&namespace);
    namespace.put_secret("db", "app.conf", "user = app\npassword = sword\"fish");
    namespace.put_secret("command", "value", "/marlin&tuna");
    let script = r#"echo "fatal: walrus got sword%22fish and $DB_PASS: connection refused"; exit 1"#;
    let from = |secret, key| json!({ "secretKeyRef": { "name": secret, "key": key } });
    let logging = json!({
        "command": ["sh", "-c", script],
        "env": [{ "name": "DB_PASS", "value": "herring" }, { "name": "CONFIG", "valueFrom": from("db", "app.conf") }],
    });
    let unstartable = json!({ "command": ["$(COMMAND)"], "env": [{ "name": "COMMAND", "valueFrom": from("command", "value") }] });
    let one = json!({ "replicas": 1 });
    namespace.apply(&[set("logging", &logging, &one), set("unstartable", &unstartable, &one)]);

    let doctor = "doctor --only ordering -o json";
    let has_both =
        |text: &str| text.contains("walrus got <hidden> and <hidden>") && text.contains("the kubelet: ");
    wait_until("both quotes", || has_both(&user.run(doctor).stdout));
    wait_until("a snapshot with both", || {
        has_both(
            &user.run("snapshot --quotes --only ordering").stdout.replace("\"kubelet\"", "the kubelet: "),
        )
    });
    wait_until("a snapshot with the known error", || {
        let snapshot = user.run("snapshot --only ordering").stdout;
        assert!(!snapshot.contains("walrus"), "{snapshot}");
        user.file("snapshot", &snapshot);
        user.run(&format!("{doctor} --from snapshot")).stdout.contains("its log: connection refused")
    });
    let transcript = user.transcript();
    assert!(!["sword", "herring", "marlin"].iter().any(|secret| transcript.contains(secret)), "{transcript}");
}
