//! Real StatefulSets and evictions.

use serde_json::{Value, json};

use crate::support::{Namespace, User, wait_until};

pub fn set(name: &str, container: &Value, more: &Value) -> Value {
    let mut container = container.clone();
    (container["name"], container["image"]) = (json!("main"), json!("lab/busybox:1"));
    let labels = json!({ "app": name });
    let mut spec = json!({
        "replicas": 2, "selector": { "matchLabels": labels },
        "template": { "metadata": { "labels": labels }, "spec": { "terminationGracePeriodSeconds": 0, "containers": [container] } },
    });
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": name }, "spec": spec })
}

fn with_version(name: &str, version: &str, more: &Value) -> Value {
    set(name, &json!({ "env": [{ "name": "VERSION", "value": version }] }), more)
}

/// What `VERSION` is in each of its pods.
pub fn versions(namespace: &Namespace, name: &str) -> [String; 2] {
    [0, 1].map(|n| {
        namespace.try_run(&format!("exec {name}-{n} -- sh -c 'printf %s $VERSION'")).unwrap_or_default()
    })
}

pub fn await_ready(namespace: &Namespace, name: &str) {
    wait_until(&format!("the pods of {name}"), || {
        namespace.get(&format!("statefulset/{name}")).unwrap()["status"]["readyReplicas"] == 2
    });
}

fn by_contract(user: &User<'_>, code: &str) {
    user.repairs_by_contract(&format!("-n {} --only {code} --allow {code}", user.namespace.name), || {
        Value::Null
    })
    .exits(0);
}

#[test]
fn a_reverted_stuck_rollout_moves_again() {
    let namespace = Namespace::new("stuck");
    let (user, good) = (User::admin(&namespace), with_version("app", "good", &json!({})));
    let budget = json!({ "maxUnavailable": 0, "selector": { "matchLabels": { "app": "app" } } });
    namespace.apply(&[good.clone(), json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": { "name": "app" }, "spec": budget })]);
    await_ready(&namespace, "app");
    namespace.apply(&[set(
        "app",
        &json!({ "envFrom": [{ "configMapRef": { "name": "gone" } }] }),
        &json!({}),
    )]);
    wait_until("a broken pod", || namespace.shows("pods", "CreateContainerConfigError"));
    assert_eq!(user.run("doctor -o json").exits(1).findings(), ["ordering/reference-missing app manual"]);

    namespace.apply(&[good]);
    wait_until("the revert to be seen", || {
        namespace.get("statefulset/app").unwrap()["status"]["observedGeneration"] == 3
    });
    assert_eq!(user.run("doctor -o json").exits(1).findings(), ["ordering/rollout-stuck app opt-in"]);
    let healthy = namespace.get("pod/app-0").unwrap()["metadata"]["uid"].clone();
    by_contract(&user, "ordering/rollout-stuck");
    assert_eq!(versions(&namespace, "app"), ["good", "good"]);
    assert_eq!(namespace.get("pod/app-0").unwrap()["metadata"]["uid"], healthy);
}

#[test]
fn pods_that_are_held_back_are_quiet_until_asked_for_and_then_updated() {
    let namespace = Namespace::new("held");
    let user = User::admin(&namespace);
    let strategies =
        [("held", json!({ "rollingUpdate": { "partition": 2 } })), ("manual", json!({ "type": "OnDelete" }))];
    let sets = |version| {
        strategies
            .clone()
            .map(|(name, strategy)| with_version(name, version, &json!({ "updateStrategy": strategy })))
    };
    namespace.apply(&sets("1"));
    for (name, _) in &strategies {
        await_ready(&namespace, name);
    }
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);
    user.file("same.json", &json!({ "kind": "List", "items": sets("1") }).to_string());
    user.file("next.json", &json!({ "kind": "List", "items": sets("2") }).to_string());
    assert_eq!(user.run("doctor -f same.json -o json").exits(0).all_findings(), [""; 0]);
    assert_eq!(
        user.run("doctor -f next.json -o json").exits(0).findings(),
        ["ordering/partition-held held manual"]
    );

    namespace.apply(&sets("2"));
    let expected = ["ordering/partition-held held opt-in", "ordering/update-pending manual opt-in"];
    wait_until("the change to be seen", || user.run("doctor -o json").exits(0).all_findings() == expected);
    assert_eq!(user.run("repair --yes -o json").exits(0).repairs(), [""; 0]);
    for (code, name) in [("ordering/partition-held", "held"), ("ordering/update-pending", "manual")] {
        by_contract(&user, code);
        assert_eq!(versions(&namespace, name), ["2", "2"]);
    }
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);
}

#[test]
fn config_that_is_newer_or_gone_is_found_while_the_pods_run_and_a_budget_is_respected() {
    let namespace = Namespace::new("latent");
    let user = User::admin(&namespace);
    let map = |version| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "env" }, "data": { "VERSION": version } });
    let sources = json!([{ "configMapRef": { "name": "env" } }, { "secretRef": { "name": "absent", "optional": true } }]);
    namespace.apply(&[map("1"), set("app", &json!({ "envFrom": sources }), &json!({}))]);
    await_ready(&namespace, "app");
    Namespace::await_next_second();
    namespace.run("label configmap env team=a");
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);

    namespace.run("delete configmap env");
    assert_eq!(user.run("doctor -o json").findings(), ["ordering/reference-missing app manual"]);
    let blind = User::with_rules(&namespace, "blind", &["list statefulsets,pods,emqxes"]);
    assert_eq!(blind.run("doctor --only ordering -o json").exits(3).all_findings(), [""; 0]);

    namespace.apply(&[map("2")]);
    namespace.run("create pdb app --selector app=app --min-available 2");
    user.run("repair --allow ordering/config-stale")
        .exits(3)
        .says("disruption budget")
        .says("Nothing was written");
    namespace.run(r#"patch pdb app -p '{"spec": {"minAvailable": 1}}'"#);
    wait_until("the budget", || {
        namespace.get("poddisruptionbudget/app").unwrap()["status"]["disruptionsAllowed"] == 1
    });
    Namespace::await_next_second();
    by_contract(&user, "ordering/config-stale");
    assert_eq!(versions(&namespace, "app"), ["2", "2"]);
}

#[test]
fn no_partition_is_lowered_past_a_disruption_budget() {
    let namespace = Namespace::new("held-budget");
    let (user, held) =
        (User::admin(&namespace), json!({ "updateStrategy": { "rollingUpdate": { "partition": 2 } } }));
    let budget = json!({ "minAvailable": 2, "selector": { "matchLabels": { "app": "app" } } });
    let budget = json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": { "name": "app" }, "spec": budget });
    namespace.apply(&[with_version("app", "1", &held), budget]);
    await_ready(&namespace, "app");
    namespace.apply(&[with_version("app", "2", &held)]);
    let repair = "repair --only ordering/partition-held --allow ordering/partition-held";
    wait_until("the refusal", || user.run(repair).exit == 3);
    user.run(repair).says("poddisruptionbudget/app wants 2 to stay");
    assert_eq!(versions(&namespace, "app"), ["1", "1"]);
}

#[test]
fn no_pod_with_claims_is_restarted_for_a_new_password() {
    let namespace = Namespace::new("password");
    let user = User::admin(&namespace);
    let claims = json!({ "volumeClaimTemplates": [{
        "metadata": { "name": "data" }, "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } },
    }]});
    let taking = |name, variable: &str, more| {
        set(
            name,
            &json!({ "env": [{ "name": variable, "valueFrom": { "secretKeyRef": { "name": "db", "key": "value" } } }] }),
            more,
        )
    };
    namespace.put_secret("db", "value", "first");
    namespace.apply(&[
        taking("db", "DB_PASSWORD", &claims),
        taking("keyed", "TLS_KEY", &claims),
        taking("stateless", "DB_PASSWORD", &json!({})),
    ]);
    for name in ["db", "keyed", "stateless"] {
        await_ready(&namespace, name);
    }
    Namespace::await_next_second();
    namespace.put_secret("db", "value", "second");

    let doctor =
        user.run("doctor --only ordering/config-stale -o json").says("its volume may keep the earlier one");
    let expected = ["db manual", "keyed opt-in", "stateless opt-in"];
    assert_eq!(doctor.all_findings(), expected.map(|line| format!("ordering/config-stale {line}")));
    assert_eq!(doctor.findings().len(), 1);
}
