//! Going back from a stalled rollout, on sets that real Helm has installed.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Trap, User, stdout_of, wait_until};

const STALLED: &str = "ordering/rollout-stalled";

/// Installs or upgrades a release that has these objects.
fn helm_upgrade(namespace: &Namespace, objects: &[Value]) {
    let chart = tempfile::tempdir().unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: own, version: 0.0.1}").unwrap();
    for (index, object) in objects.iter().enumerate() {
        std::fs::write(chart.path().join(format!("templates/{index}.yaml")), format!("{object:#}")).unwrap();
    }
    let mut helm = Command::new("helm");
    helm.args(["upgrade", "--install", "own", "-n", &namespace.name])
        .arg(chart.path())
        .env("HOME", chart.path());
    stdout_of(helm.env("KUBECONFIG", namespace.lab.folder.join("kubeconfig")), "");
}

fn with_container(mut objects: Vec<Value>, change: impl Fn(&mut Value)) -> Vec<Value> {
    change(&mut objects.last_mut().unwrap()["spec"]["template"]["spec"]["containers"][0]);
    objects
}

fn memory_requests(namespace: &Namespace) -> String {
    namespace.run("get pods -o jsonpath={.items[*].spec.containers[0].resources.requests.memory}")
}

#[test]
fn the_broken_server_goes_first_and_helm_can_upgrade_afterwards() {
    let namespace = Namespace::new("roll-back");
    let chart = Chart { manage_acls: false, ..Chart::default() };
    let requesting = |memory: &str| {
        with_container(chart.render(&namespace.name), |container| {
            container["resources"] = json!({ "requests": { "memory": memory } });
        })
    };
    helm_upgrade(&namespace, &requesting("10Mi"));
    let (consul, user) = (Consul::running(&namespace, chart.clone()), User::admin(&namespace));
    consul.await_margin();

    // There is room for one larger server. A quota stands in for full nodes, since the tests share theirs.
    namespace.run("create quota memory --hard requests.memory=135Mi");
    let mut staged = requesting("100Mi");
    staged.last_mut().unwrap()["spec"]["updateStrategy"] = json!({ "rollingUpdate": { "partition": 2 } });
    helm_upgrade(&namespace, &staged);
    wait_until("the first server to be updated", || memory_requests(&namespace) == "10Mi 10Mi 100Mi");
    consul.await_margin();
    helm_upgrade(&namespace, &requesting("100Mi"));
    user.await_finding("--only ordering", STALLED).says("go back to revision 1");

    let flags = format!("-n roll-back --only {STALLED} --allow {STALLED}");
    let repair = user.repairs_by_contract(&flags, || Value::Null).exits(0);
    repair.says("+ spec.template.spec.containers.consul.resources.requests.memory: 10Mi");
    assert_eq!(memory_requests(&namespace), "10Mi 10Mi 10Mi");
    assert_eq!(
        namespace.get("statefulset/consul-server").unwrap()["spec"]["updateStrategy"]["type"],
        "RollingUpdate"
    );
    consul.await_margin();
    helm_upgrade(&namespace, &requesting("11Mi"));
}

#[test]
fn a_killed_run_is_finished_and_the_next_upgrade_drops_what_it_has_put_back() {
    let namespace = Namespace::new("roll-back-killed");
    let user = User::admin(&namespace);
    let with = |variable: &str| {
        let probe =
            json!({ "exec": { "command": ["sh", "-c", r#"[ -z "$BROKEN" ]"#] }, "timeoutSeconds": 30 });
        let container = json!({ "env": [{ "name": variable, "value": "s3cret" }], "readinessProbe": probe });
        [crate::stateful_sets::set("db", &container, &json!({}))]
    };
    let variables =
        || namespace.run("get sts/db -o jsonpath={.spec.template.spec.containers[0].env[*].name}");
    helm_upgrade(&namespace, &with("OLD"));
    crate::stateful_sets::await_ready(&namespace, "db");
    helm_upgrade(&namespace, &with("BROKEN"));
    user.await_finding("--only ordering", STALLED);

    let repair = format!("repair -n roll-back-killed --only ordering --allow {STALLED}");
    Trap::new(&user).kill_after(&repair, "POST /api/v1/namespaces/roll-back-killed/pods/db-1/eviction");
    assert_eq!(
        user.run("doctor --only ordering -o json").findings(),
        ["ordering/repair-unfinished db opt-in"]
    );
    user.finish(&mut user.command(&repair)).exits(0);
    crate::stateful_sets::await_ready(&namespace, "db");
    assert_eq!(user.run("doctor --only ordering -o json").all_findings(), [""; 0]);
    assert!(variables() == "OLD" && !user.transcript().contains("s3cret"));

    helm_upgrade(&namespace, &with("NEW"));
    assert_eq!(variables(), "NEW");
}

#[test]
fn fields_that_an_earlier_release_has_kept_are_given_back() {
    let namespace = Namespace::new("owned");
    let user = User::admin(&namespace);
    let with =
        |replicas: usize| [crate::stateful_sets::set("db", &json!({}), &json!({ "replicas": replicas }))];
    helm_upgrade(&namespace, &with(1));
    namespace.run(r#"patch sts/db --field-manager kubectl-aclctl -p '{"spec": {"replicas": 2}}'"#);
    user.repairs_by_contract("-n owned --only ordering --yes", || Value::Null).exits(0);
    helm_upgrade(&namespace, &with(3));
}
