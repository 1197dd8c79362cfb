//! An ordinary install, upgrade and restart of the real chart raise no alarm.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Lab, Release, User, wait_until};

const AUDIT_EVERY: Duration = Duration::from_secs(2);
const LONGEST_PHASE: Duration = Duration::from_secs(600);
/// Each sends the reader after something that is not broken.
const FALSE_ADVICE: [&str; 6] =
    ["quorum first", "bring a majority", "API server", "remove that cause", "pass another", "the right CA"];

/// The errors, as `code name`, of audits until `is_done`.
fn errors_until(user: &User<'_>, mut is_done: impl FnMut() -> bool) -> BTreeSet<String> {
    let (mut errors, deadline) = (BTreeSet::new(), Instant::now() + LONGEST_PHASE);
    loop {
        assert!(Instant::now() < deadline, "it did not end well");
        let was_done = is_done();
        let report = user.run("doctor --observe 0 -o json").report();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let findings = report["findings"].as_array().unwrap();
        let hints = report["unchecked"].as_array().unwrap().iter().map(|entry| text(&entry["hint"]));
        for advice in hints.chain(findings.iter().map(|finding| text(&finding["repair"]["summary"]))) {
            assert!(!FALSE_ADVICE.iter().any(|words| advice.contains(words)), "{advice}\n{report:#}");
        }
        for error in findings.iter().filter(|finding| finding["severity"] == "error") {
            if errors.insert(format!("{} {}", text(&error["code"]), text(&error["subject"]["name"]))) {
                eprintln!("{report}");
            }
        }
        if was_done {
            return errors;
        }
        std::thread::sleep(AUDIT_EVERY);
    }
}

fn errors_during_helm(user: &User<'_>, release: &Release<'_>, values: Value) -> BTreeSet<String> {
    let mut helm = release.upgrade_command(values).stdout(Stdio::null()).spawn().unwrap();
    let errors = errors_until(user, || helm.try_wait().unwrap().is_some());
    assert!(helm.wait().unwrap().success());
    errors
}

/// Until every server is replaced, and has been seen to work.
fn errors_during_rollout(user: &User<'_>) -> BTreeSet<String> {
    let is_rolled = || user.namespace.try_run("rollout status sts/consul-server --timeout 1s").is_some();
    errors_until(user, || is_rolled() && user.run("doctor --observe 0").exit != 3)
}

#[test]
fn components_that_crash_while_the_init_job_is_late_are_down_only_once_they_fail_after_it() {
    const DOWN: &str = "consul/component-down";
    const HELD: &str = "acl/init-job-running";
    let lab = Lab::start_with_node("late-job");
    let _stops = lab.stopping();
    let namespace = lab.namespace("consul");
    let user = User::admin(&namespace);
    let values = json!({
        "global": { "acls": { "nodeSelector": "jobs: welcome" } },
        "server": { "replicas": 1 },
        "syncCatalog": { "enabled": true, "resources": null },
    });
    let release = Release::new(&namespace, "consul", values);
    let mut helm = release.upgrade_command(json!({})).stdout(Stdio::null()).spawn().unwrap();

    let restarts = "get pods -l component=sync-catalog -o jsonpath={..restartCount}";
    let while_held =
        errors_until(&user, || namespace.run(restarts).parse().is_ok_and(|count: u32| count >= 2));
    // A Job that no node takes is a fault of its own.
    assert!(while_held.iter().all(|error| error.starts_with("acl/")), "{while_held:?}");
    assert_eq!(user.await_finding("", HELD).says("no node has taken its pod").root_causes(), [HELD]);
    namespace.run("label nodes --all jobs=welcome");
    let unscheduled = "get pods -l component=server-acl-init --field-selector spec.nodeName= -o name";
    wait_until("a node for the Job", || namespace.run(unscheduled).is_empty());
    let is_up = || namespace.try_run("rollout status deploy/consul-sync-catalog --timeout 1s").is_some();
    assert_eq!(errors_until(&user, is_up), BTreeSet::new());
    assert!(helm.wait().unwrap().success());

    let crash =
        r#"[{"op": "replace", "path": "/spec/template/spec/containers/0/command", "value": ["false"]}]"#;
    namespace.run(&format!("patch deploy/consul-sync-catalog --type json -p '{crash}'"));
    user.await_finding("--only consul", DOWN).says("exits with code 1");
}

#[test]
fn audits_through_an_install_an_upgrade_and_a_restart_find_only_faults_that_stay() {
    // An injector's webhooks are cluster-wide.
    let lab = Lab::start_with_node("rollouts");
    let _stops = lab.stopping();
    let namespace = lab.namespace("consul");
    let user = User::admin(&namespace);
    let values = json!({
        "global": { "tls": { "enabled": true }, "gossipEncryption": { "autoGenerate": true } },
        "connectInject": { "enabled": true },
        "syncCatalog": { "enabled": true, "resources": null },
        "client": { "enabled": true },
    });
    let release = Release::new(&namespace, "consul", values);

    let errors = errors_during_helm(&user, &release, json!({}));
    let consul = Consul::of_release(release, Chart { tls: true, ..Chart::default() });
    let skipped = (0..3).filter(|server| consul.acl_state()[2][server] == 0);
    let lasting = skipped.map(|server| format!("acl/server-token-missing {}", consul.pod(server))).collect();
    assert!(errors.is_subset(&lasting), "{errors:?}, of which only these stay: {lasting:?}");
    user.run("repair --yes").exits(0);
    assert_eq!(user.run("doctor -o json").exits(0).findings(), [""; 0]);

    let change = json!({ "server": { "logLevel": "info" } });
    assert_eq!(errors_during_helm(&user, consul.release.as_ref().unwrap(), change), BTreeSet::new());
    assert_eq!(errors_during_rollout(&user), BTreeSet::new());
    namespace.run("rollout restart sts/consul-server");
    assert_eq!(errors_during_rollout(&user), BTreeSet::new());
    assert_eq!(user.run("doctor -o json").exits(0).findings(), [""; 0]);
}
