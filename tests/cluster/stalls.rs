//! Rollouts that stall, beside some that only look like it. They share one test, since each takes two minutes.

use serde_json::{Value, json};

use crate::stateful_sets::{await_ready, set, versions};
use crate::support::{Namespace, User, wait_for};

const STALLED: &str = "ordering/rollout-stalled";

fn running(name: &str, version: &str, script: &str, more: &Value) -> Value {
    let container =
        json!({ "command": ["sh", "-c", script], "env": [{ "name": "VERSION", "value": version }] });
    set(name, &container, more)
}

fn sets(version: &str) -> Vec<Value> {
    let (idle, none) = ("exec sleep 3600", json!({}));
    let breaks = r#"[ "$VERSION" = 1 ] || { echo "fatal: cannot open the store"; exit 1; }; exec sleep 3600"#;
    // With no probe, a pod that crashes is Ready for a moment, and the rollout may go on to the next.
    let crashing = |name| {
        let mut set = running(name, version, breaks, &none);
        let probe =
            json!({ "exec": { "command": ["sh", "-c", r#"[ "$VERSION" = 1 ]"#] }, "timeoutSeconds": 30 });
        set["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = probe;
        set
    };
    let mut migrated = crashing("migrated");
    let mut summed = crashing("summed");
    let template = &mut summed["spec"]["template"];
    template["metadata"]["annotations"] = json!({ "checksum/config": version });
    template["spec"]["containers"][0]["env"] =
        json!([{ "name": "VERSION", "valueFrom": { "configMapKeyRef": { "name": "config", "key": "a" } } }]);
    let mut mounted = running("mounted", "1", "while grep -q 1 /config/a; do sleep 1; done; exit 1", &none);
    let pod = &mut mounted["spec"]["template"]["spec"];
    pod["volumes"] = json!([{ "name": "config", "configMap": { "name": "config" } }]);
    pod["containers"][0]["volumeMounts"] = json!([{ "name": "config", "mountPath": "/config" }]);
    if version != "1" {
        migrated["spec"]["template"]["spec"]["containers"][0]["image"] = json!("lab/consul:1");
    }
    vec![
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "config" }, "data": { "a": version } }),
        crashing("crashing"),
        migrated,
        mounted,
        summed,
        running("finalized", version, idle, &none),
        running("manual", version, idle, &json!({ "updateStrategy": { "type": "OnDelete" } })),
        running("held", version, idle, &json!({ "updateStrategy": { "rollingUpdate": { "partition": 1 } } })),
        running("none", version, breaks, &json!({ "replicas": 0 })),
    ]
}

#[test]
fn each_stall_is_named_with_its_cause_and_one_is_rolled_back() {
    let namespace = Namespace::new("stalls");
    let user = User::admin(&namespace);
    namespace.apply(&sets("1"));
    for name in ["crashing", "migrated", "mounted", "summed", "finalized", "manual", "held"] {
        await_ready(&namespace, name);
    }
    namespace.run(r#"patch pod finalized-1 -p '{"metadata": {"finalizers": ["example.com/backup"]}}'"#);
    namespace.apply(&sets("2"));
    // A change of a pod has the kubelet refresh its volumes at once.
    namespace.run("annotate pod -l app=mounted refresh=now");

    let expected =
        ["crashing opt-in", "finalized manual", "migrated manual", "mounted manual", "summed manual"];
    let causes = [
        ("warning", "fatal: cannot open the store"),
        ("warning", "example.com/backup"),
        ("warning", "may have run, and migrated the data"),
        ("error", "configmap/config was written"),
        ("warning", "only the config has changed"),
    ];
    user.await_finding(&format!("--only {STALLED}"), STALLED);
    // A pod that crashes is Ready for a moment at each try, and has no last log while its container is replaced.
    let doctor = wait_for("every stall with its cause", || {
        let doctor = user.run(&format!("doctor --only {STALLED} -o json"));
        let findings = doctor.report()["findings"].take();
        let has = |(index, (severity, text)): (usize, &(&str, &str))| {
            findings[index]["severity"] == *severity && findings[index].to_string().contains(text)
        };
        eprintln!("{findings}");
        causes.iter().enumerate().all(has).then_some(doctor)
    });
    assert_eq!(doctor.all_findings(), expected.map(|line| format!("{STALLED} {line}")));

    let flags = format!("-n stalls --only {STALLED} --allow {STALLED} --subject sts/crashing");
    user.repairs_by_contract(&flags, || Value::Null).exits(0);
    assert_eq!(versions(&namespace, "crashing"), ["1", "1"]);
    namespace.run(r#"patch pod finalized-1 -p '{"metadata": {"finalizers": null}}'"#);
}
