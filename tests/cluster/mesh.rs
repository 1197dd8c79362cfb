//! The mesh's outcomes, with a double of the injector. Webhooks and CRDs are cluster-wide, so it has a cluster of its own.

use serde_json::{Value, json};

use crate::doubles::injector::{INJECTED, Injector, NAME};
use crate::support::{Chart, Consul, Lab, Namespace, Scope, User, new_ca, wait_until};

fn deploy(apps: &Namespace, name: &str, init: &str) {
    let (labels, image) = (json!({ "app": name, INJECTED: "injected" }), "lab/busybox:1");
    apps.run(&format!("create serviceaccount {name}"));
    apps.apply(&[json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name },
        "spec": { "selector": { "matchLabels": { "app": name } }, "template": {
            "metadata": { "labels": labels, "annotations": { "consul.hashicorp.com/connect-inject": "true" } },
            "spec": {
                "serviceAccountName": name, "terminationGracePeriodSeconds": 0, "containers": [{ "name": "app", "image": image }],
                "initContainers": [{ "name": "consul-connect-inject-init", "image": image, "command": ["sh", "-c", init] }],
            },
        }},
    })]);
}

fn defaults(apps: &Namespace, name: &str, spec: &Value) {
    let metadata = json!({ "name": name });
    apps.apply(&[json!({ "apiVersion": "consul.hashicorp.com/v1alpha1", "kind": "ServiceDefaults", "metadata": metadata, "spec": spec })]);
}

fn foreign_instance(node: &str, meta: &Value) -> Value {
    let service = json!({ "ID": "far", "Service": "far", "Meta": meta });
    json!({ "Node": node, "Address": "192.0.2.1", "NodeMeta": { "synthetic-node": "true" }, "Service": service })
}

#[test]
fn each_outcome_of_the_mesh_fails_by_effect_and_is_repaired() {
    let lab = Lab::start_with_node("mesh");
    let _stopping = lab.stopping();
    let (namespace, apps) = (lab.namespace("consul"), lab.namespace("shop"));
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    let (injector, user) = (Injector::install(&consul, &apps), User::admin(&namespace));
    let instances = || consul.get("catalog/service/web");
    let entry = || json!(consul.try_call(0, "GET", "config/service-defaults/web", &Value::Null));
    injector.running(|| {
        apps.run("create service clusterip web --tcp 80");
        deploy(&apps, "web", "true");
        defaults(&apps, "web", &json!({ "protocol": "http" }));
        let meta = json!({ "pod-name": "far", "k8s-namespace": "shop", "k8s-service-name": "far", "managed-by": "consul-k8s-endpoints-controller" });
        consul.put("catalog/register", &foreign_instance("far-virtual", &meta));
        consul.put("catalog/register", &foreign_instance("k8s-sync", &json!({ "external-source": "kubernetes" })));
        apps.run("rollout status deployment/web --timeout 240s");
        let healthy = user.run("doctor --wait 4m -o json").exits(0).says("may be another cluster's");
        let names = ["servers", "agents", "components", "admission", "mesh pods", "resources", "rollouts"];
        assert_eq!(healthy.outcomes(), names.map(|name| format!("{name} working")));

        let rewrite = |protocol| consul.put("config", &json!({ "Kind": "service-defaults", "Name": "web", "Protocol": protocol }));
        rewrite("grpc");
        user.run("doctor --only mesh --fail-on info").exits(1).says("has another value for protocol");
        rewrite("http");

        injector.trust(&new_ca(tempfile::tempdir().unwrap().path(), "other"));
        user.run("doctor").exits(1).says("mesh/webhook-failing").says("no CA in the caBundle has signed it").says("start outside the mesh");
        injector.trust(&injector.ca);

        deploy(&apps, "cart", "echo 'Unable to find registered services; retrying'; sleep 600");
        defaults(&apps, "typo", &json!({ "protocl": "http" }));
        apps.run(&format!("label pods -l app=web {INJECTED}-"));
        assert!(consul.try_call(0, "DELETE", "config/service-defaults/web", &Value::Null).is_some());
        let expected = [
            "mesh/pod-stuck cart manual",
            "mesh/pod-not-injected web opt-in",
            "mesh/resource-unsynced typo manual",
            "mesh/resource-missing web opt-in",
        ];
        let of_shop = || user.finish(&mut user.command("doctor -n shop --only mesh -o json"));
        let sorted = |mut findings: Vec<String>| {
            findings.sort_by_key(|finding| expected.iter().position(|known| known == finding));
            findings
        };
        wait_until("each fault to outlast its grace", || sorted(of_shop().findings()) == expected);
        of_shop().exits(1).says("no Service selects them").says("protocl").says("It will have web speak http");
        let auditor = User::admin_named(&namespace, "auditor");
        auditor.audits_with_roles("-n consul --only mesh", &[Scope::Cluster]);
        apps.run("delete deployment cart");
        defaults(&apps, "typo", &json!({ "protocol": "tcp" }));

        user.repairs_by_contract("-n shop --only mesh/resource-missing --allow mesh/resource-missing", entry).exits(0);
        assert_eq!(entry()["Protocol"], "http");
        user.repairs_by_contract("-n shop --only mesh/pod-not-injected --allow mesh/pod-not-injected", || Value::Null).exits(0);
        assert_eq!(apps.live_pods(&format!("app=web,{INJECTED}")).len(), 1);
    });

    let stale = "-n consul --only mesh/instance-stale --subject service/web";
    user.await_finding("--only mesh --subject service/web", "mesh/instance-stale");
    user.repairs_by_contract(&format!("{stale} --allow mesh/instance-stale"), instances).exits(0);
    let left: Vec<Value> =
        instances().as_array().unwrap().iter().map(|one| one["ServiceMeta"]["pod-name"].clone()).collect();
    assert_eq!(json!(left), json!(apps.live_pods("app=web")));
    assert_eq!(consul.get("catalog/service/far").as_array().unwrap().len(), 2);

    namespace.run(&format!("delete mutatingwebhookconfiguration/{NAME}"));
    apps.run("delete servicedefaults web --wait=false");
    let of_shop = user.finish(&mut user.command("doctor -n shop --only mesh/resource-stuck -o json"));
    assert_eq!(of_shop.all_findings(), ["mesh/resource-stuck web manual"], "its controller still runs");
    namespace.run(&format!("delete deployment/{NAME}"));
    user.repairs_by_contract("-n shop --only mesh/resource-stuck --allow mesh/resource-stuck", || {
        Value::Null
    });
    assert_eq!(apps.get("servicedefaults/web"), None);
    consul.conclude(&user);
}
