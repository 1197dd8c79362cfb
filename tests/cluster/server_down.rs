//! Servers that do not run, beside an ordinary restart.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Release, Scope, User, stdout_of, upstream, wait_until};

const DOWN: &str = "consul/server-down";

#[test]
fn an_empty_certificate_is_quoted_from_the_crash_log_while_the_init_job_runs() {
    let namespace = Namespace::new("crash");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::lone() }, &[0]);
    let (user, good) = (User::admin(&namespace), namespace.secret("consul-server-cert", "tls.crt").unwrap());
    let store = |text: &str| {
        let patch = json!({ "stringData": { "tls.crt": text } }).to_string();
        namespace.run(&format!("patch secret consul-server-cert -p {}", shlex::try_quote(&patch).unwrap()));
    };
    store("");
    namespace.run("delete pod consul-server-0");
    namespace.run("delete secret consul-bootstrap-acl-token");
    namespace.start_job("consul-server-acl-init");

    let doctor = user.await_finding_with("", DOWN, "failed to find any PEM data").exits(1);
    assert_eq!(doctor.root_causes(), [DOWN, "ordering/restart-would-fail"]);
    assert!(
        doctor.finding(DOWN)["evidence"].to_string().contains("failed to find any PEM data"),
        "{}",
        doctor.stdout
    );
    assert!(!doctor.findings().concat().contains("bootstrap-token"));

    store(&good);
    namespace.put_secret("consul-bootstrap-acl-token", "token", &consul.token);
    namespace.run("delete job consul-server-acl-init");
    user.shell(doctor.commands(DOWN).last().unwrap());
    consul.await_leader();
    wait_until("a quiet audit", || user.run("doctor --only consul --fail-on info").exit == 0);
    consul.conclude(&user);
}

/// One server, which may never start. `values` and `change` say the same to the real chart and to its double.
fn apply(namespace: &Namespace, prefix: &'static str, mut values: Value, change: fn(&mut Value)) {
    if upstream().is_some() {
        (values["server"]["replicas"], values["global"]["acls"]["manageSystemACLs"]) =
            (json!(1), json!(false));
        stdout_of(Release::new(namespace, prefix, values).upgrade_command(json!({})).arg("--no-hooks"), "");
    } else {
        let mut objects = Chart { prefix, manage_acls: false, ..Chart::lone() }.render(&namespace.name);
        change(&mut objects.last_mut().unwrap()["spec"]);
        namespace.apply(&objects);
    }
}

#[test]
fn each_reason_for_a_pod_that_never_starts_is_given_in_the_words_of_the_cluster() {
    let namespace = Namespace::new("pending");
    apply(&namespace, "claim", json!({ "server": { "storageClass": "gone" } }), |spec| {
        spec["volumeClaimTemplates"][0]["spec"]["storageClassName"] = json!("gone");
    });
    apply(&namespace, "node", json!({ "server": { "nodeSelector": "disk: none" } }), |spec| {
        spec["template"]["spec"]["nodeSelector"] = json!({ "disk": "none" });
    });
    apply(&namespace, "image", json!({ "server": { "image": "127.0.0.1:1/none:1" } }), |spec| {
        spec["template"]["spec"]["containers"][0]["image"] = json!("127.0.0.1:1/none:1");
    });
    apply(&namespace, "refused", json!({ "server": { "priorityClassName": "none" } }), |spec| {
        spec["template"]["spec"]["priorityClassName"] = json!("none");
    });
    let user = User::admin(&namespace);
    for (prefix, words) in [
        ("refused", "no PriorityClass with name none was found"),
        ("image", "Failed to pull image"),
        ("node", "didn't match Pod's node affinity/selector"),
        ("claim", r#"storageclass.storage.k8s.io \"gone\" not found"#),
    ] {
        let doctor = user
            .await_finding_with(&format!("--only consul --subject sts/{prefix}-server"), DOWN, words)
            .exits(1);
        assert_eq!(doctor.findings(), [format!("{DOWN} {prefix}-server-0 manual")]);
    }
    user.take_repair_role(Scope::Namespace);
    user.run("doctor --only consul").exits(1).says("4 errors").says("is not bound to a volume");
}

#[test]
fn a_rolling_restart_raises_no_alarm() {
    let namespace = Namespace::new("rolling");
    // Without the chart's readiness probe, the rollout would not wait for a server to rejoin.
    let chart = if upstream().is_some() {
        Chart::default()
    } else {
        Chart { template: with_probe, ..Chart::default() }
    };
    let consul = Consul::install(&namespace, chart, &[0, 1, 2]);
    let (user, before) = (User::admin(&namespace), consul.uids());
    consul.await_margin();
    namespace.run("rollout restart sts/consul-server");
    for replaced in 1..=3 {
        wait_until("the next server", || {
            let doctor = user.run("doctor --only consul,helm --observe 0 --fail-on warning -o json");
            assert_eq!(doctor.findings(), [""; 0], "{}", doctor.stdout);
            let new = consul.uids().iter().filter(|uid| !before.contains(uid)).count();
            new >= replaced && (replaced < 3 || (doctor.exit == 0 && doctor.all_findings().is_empty()))
        });
    }
}

fn with_probe(template: &mut Value) {
    let script = "curl -s localhost:8500/v1/status/leader | grep -E '\".+\"'";
    template["spec"]["containers"][0]["readinessProbe"] = json!({ "exec": { "command": ["sh", "-ec", script] }, "initialDelaySeconds": 5, "periodSeconds": 3, "timeoutSeconds": 5 });
}
