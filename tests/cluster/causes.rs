//! Why a pod is not Ready, and whether the advice cures it. They share one test, since each takes two minutes.

use std::process::Command;

use serde_json::{Value, json};

use crate::stateful_sets::{await_ready, set};
use crate::support::{Namespace, User, feed, wait_every, wait_until};

const SERVE: &str = "exec httpd -f -p 7000";

fn serving(name: &str, first: &str, more: &Value) -> Value {
    let probe = json!({ "tcpSocket": { "port": 7000 }, "periodSeconds": 5 });
    let mut set = set(
        name,
        &json!({ "command": ["sh", "-ec", format!("{first}\n{SERVE}")], "readinessProbe": probe }),
        more,
    );
    set["spec"]["serviceName"] = json!(name);
    set
}

fn with_claim(mut set: Value) -> Value {
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    set["spec"]["volumeClaimTemplates"] = json!([{ "metadata": { "name": "data" }, "spec": spec }]);
    main(&mut set)["volumeMounts"] = json!([{ "name": "data", "mountPath": "/data" }]);
    set
}

fn pod(set: &mut Value) -> &mut Value {
    &mut set["spec"]["template"]["spec"]
}

fn main(set: &mut Value) -> &mut Value {
    &mut pod(set)["containers"][0]
}

fn service(name: &str, publishes: bool) -> Value {
    let spec = json!({ "clusterIP": "None", "selector": { "app": name }, "ports": [{ "port": 7000 }], "publishNotReadyAddresses": publishes });
    json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "name": name }, "spec": spec })
}

/// Each with its fault, or with what the finding advises.
fn objects(is_cured: bool) -> Vec<Value> {
    let (none, parallel) = (json!({}), json!({ "podManagementPolicy": "Parallel" }));
    let port = |failures: u32| json!({ "tcpSocket": { "port": 7000 }, "periodSeconds": 4, "failureThreshold": failures });
    let resolving = |host: &str, error: &str| {
        format!(
            "until nslookup {host}.causes.svc.cluster.local >/dev/null 2>&1; do echo 'error: {error}'; sleep 5; done"
        )
    };

    let mut slow = serving("slow", "trap 'exit 0' TERM; sleep 30 & wait", &parallel);
    main(&mut slow)["livenessProbe"] = port(3);
    main(&mut slow)["startupProbe"] = json!(is_cured.then(|| port(60)));
    let mut sidecar = serving("sidecar", "", &parallel);
    let mut probe = port(600);
    probe["tcpSocket"]["port"] = json!(if is_cured { 7001 } else { 7002 });
    pod(&mut sidecar)["initContainers"] = json!([{ "name": "proxy", "image": "lab/busybox:1", "restartPolicy": "Always", "command": ["httpd", "-f", "-p", "7001"], "startupProbe": probe }]);
    let mut gated = serving("gated", "", &none);
    pod(&mut gated)["readinessGates"] =
        json!((!is_cured).then(|| [json!({ "conditionType": "example.com/serving" })]));
    let mut apart = serving("apart", "", &none);
    let rule = json!([{ "labelSelector": { "matchLabels": { "app": "apart" } }, "topologyKey": "kubernetes.io/hostname" }]);
    pod(&mut apart)["affinity"] =
        json!((!is_cured).then(
            || json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": rule } })
        ));
    let mut denied = with_claim(serving("denied", "mkdir -p /data/a", &none));
    main(&mut denied)["securityContext"] = json!({ "runAsUser": 998 });
    let prepare = if is_cured { ["chown", "998", "/data"] } else { ["chmod", "755", "/data"] };
    pod(&mut denied)["initContainers"] = json!([{ "name": "disk", "image": "lab/busybox:1", "command": prepare, "volumeMounts": main(&mut denied)["volumeMounts"] }]);
    let ordered = serving(
        "mq",
        &resolving("mq-1.mq", "timeout, needs mq-1.mq"),
        if is_cured { &parallel } else { &none },
    );
    let named = serving("zk", &resolving("zk-1.zk", "lookup zk-1.zk: no such host"), &parallel);
    vec![slow, sidecar, gated, apart, denied, ordered, service("mq", true), named, service("zk", is_cured)]
}

#[test]
fn each_unready_pod_gets_its_cause_and_the_advice_cures_it() {
    let namespace = Namespace::new("causes");
    let user = User::admin(&namespace);
    namespace.apply(&objects(false));
    let causes = [
        ("slow", "its liveness probe does not pass within 12 s"),
        ("sidecar", "the sidecar proxy has not passed its startup probe"),
        ("gated", "nobody has set its readiness gate example.com/serving"),
        ("apart", "Replace one of them when you can spare it, and then delete pod/apart-1 again"),
        ("denied", "user 998 may not write to the claim data"),
        ("mq", "mq-0 waits for mq-1"),
        ("zk", "set publishNotReadyAddresses"),
    ];
    let mut unnamed = causes.to_vec();
    wait_every(std::time::Duration::from_secs(15), "every cause", || {
        let findings = user.run("doctor --only ordering -o json").report()["findings"].take();
        let is_named = |name: &str, cause: &str| {
            findings
                .as_array()
                .unwrap()
                .iter()
                .any(|one| one["subject"]["name"] == name && one.to_string().contains(cause))
        };
        unnamed.retain(|(name, cause)| !is_named(name, cause));
        eprintln!("{unnamed:?} are not in {findings}");
        unnamed.is_empty().then_some(())
    });

    namespace.run("delete statefulset mq --cascade=orphan");
    namespace.apply(&objects(true));
    // A pod that is deleted before the controller has seen the new template comes back with the old one.
    wait_until("the controller", || {
        let sets = namespace.get("statefulsets").unwrap()["items"].take();
        sets.as_array()
            .unwrap()
            .iter()
            .all(|set| set["status"]["observedGeneration"] == set["metadata"]["generation"])
    });
    namespace.run("delete pod -l 'app in (slow,sidecar,gated,denied)' --wait=false");
    for pod in ["apart-1", "apart-0", "apart-1"] {
        namespace.run(&format!("delete pod {pod} --ignore-not-found"));
    }
    for (name, _) in causes {
        await_ready(&namespace, name);
    }
}

#[test]
fn a_renamed_set_and_a_config_that_nothing_reloads_are_noticed() {
    let namespace = Namespace::new("renamed");
    let user = User::admin(&namespace);
    let config = |value| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "cache" }, "data": { "a": value } });
    let mut cache = with_claim(serving("cache", "", &json!({})));
    pod(&mut cache)["volumes"] = json!([{ "name": "config", "configMap": { "name": "cache" } }]);
    main(&mut cache)["volumeMounts"] = json!([{ "name": "config", "mountPath": "/config" }]);
    namespace.apply(&[config("1"), cache, with_claim(serving("db-master", "", &json!({})))]);
    for name in ["cache", "db-master"] {
        await_ready(&namespace, name);
    }
    let findings = || user.run("doctor --only ordering -o json").all_findings();
    assert_eq!(findings(), [""; 0]);

    Namespace::await_next_second();
    namespace.apply(&[config("2"), with_claim(serving("db-primary", "", &json!({})))]);
    await_ready(&namespace, "db-primary");
    assert_eq!(findings(), ["ordering/config-stale cache manual"]);
    namespace.run("delete statefulset db-master --cascade=foreground");
    assert_eq!(findings(), ["ordering/config-stale cache manual", "ordering/claims-left db-primary manual"]);
}

#[test]
fn any_release_that_is_refused_for_a_fixed_field_is_led_through_with_its_pods() {
    let namespace = Namespace::new("frozen-release");
    let (user, chart) = (User::admin(&namespace), tempfile::tempdir().unwrap());
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 0.0.1}").unwrap();
    let upgrade = |more: Value| {
        std::fs::write(chart.path().join("templates/set.yaml"), format!("{:#}", serving("db", "", &more)))
            .unwrap();
        let mut helm = Command::new("helm");
        helm.args(["upgrade", "--install", "shop", "-n", &namespace.name])
            .arg(chart.path())
            .env("HOME", chart.path());
        feed(helm.env("KUBECONFIG", namespace.lab.folder.join("kubeconfig")), "").status.success()
    };
    assert!(upgrade(json!({})));
    await_ready(&namespace, "db");
    let uid = || namespace.get("pod/db-0").unwrap()["metadata"]["uid"].take();
    let (before, parallel) = (uid(), json!({ "podManagementPolicy": "Parallel" }));
    assert!(!upgrade(parallel.clone()));
    namespace.await_cached_secrets();
    user.shell(&user.run("doctor --only helm -o json").commands("helm/release-failed")[0]);
    assert!(upgrade(parallel));
    wait_until("health", || user.run("doctor --fail-on warning").exit == 0);
    assert_eq!(uid(), before);
}
