//! Pods with no login token, and login tokens with no pod.

use serde_json::json;

use crate::support::{Mesh, User, mesh_namespace, wait_until};

const GONE: &str = "acl/login-token-gone";
const ORPHANED: &str = "acl/login-tokens-orphaned";
const METHOD: &str = "consul-k8s-auth-method";

/// One test, since the others fill the five minutes in which an orphan is young.
#[test]
fn a_pod_with_no_token_is_restarted_and_only_proven_orphans_are_deleted() {
    let (namespace, _lab) = mesh_namespace("orphans");
    let (mesh, user) = (Mesh::install(&namespace), User::admin(&namespace));
    let consul = &mesh.consul;
    mesh.apps.run("create serviceaccount web");
    mesh.apps.run("run living --image lab/busybox:1");
    let bearer = mesh.apps.run("create token web --duration 1h");
    let mut pods: Vec<String> = (0..300).map(|n| format!("orphans-apps/gone-{n}")).collect();
    pods.extend(["orphans-apps/living", "another-cluster/web"].map(str::to_owned));
    mesh.log_in(METHOD, &bearer, &pods);
    let made = jiff::Timestamp::now();

    let doctor = || user.run(&format!("doctor --only {ORPHANED} --fail-on warning -o json")).exits(1);
    assert_eq!(doctor().says("The pods of 301 of").findings(), [format!("{ORPHANED} consul-server manual")]);
    let delete = format!("-n orphans --only {ORPHANED} --allow {ORPHANED}");
    user.finish(&mut user.command(&format!("repair {delete}")));
    assert_eq!(mesh.tokens_of("/gone-").len(), 300);

    let injector = mesh.pod_name("connect-injector");
    wait_until("its login", || !mesh.tokens_of(&injector).is_empty());
    mesh.tokens_of(&injector).iter().for_each(|token| consul.delete("token", token));
    user.await_finding(&format!("--only {GONE}"), GONE).says(&injector);
    let restart = format!("-n orphans --only {GONE} --allow {GONE}");
    // The chart's budget lets no lone injector be evicted.
    if namespace.get("poddisruptionbudget/consul-connect-injector").is_none() {
        namespace.run(
            "create pdb consul-connect-injector --selector component=connect-injector --max-unavailable 0",
        );
    }
    namespace
        .run("wait pdb/consul-connect-injector --for jsonpath={.status.desiredHealthy}=1 --timeout 120s");
    user.repairs_by_contract(&restart, || json!(mesh.pod_name("connect-injector"))).exits(0);
    assert!(
        namespace
            .run("get deployment consul-connect-injector -o jsonpath={.spec.template}")
            .contains("restartedAt")
    );
    let successor = mesh.pod_name("connect-injector");
    assert!(successor != injector && !mesh.tokens_of(&successor).is_empty());

    let down = r#"[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "lab/absent:1"},
        {"op": "replace", "path": "/spec/template/spec/containers/0/imagePullPolicy", "value": "Never"}]"#;
    namespace.run(&format!("patch deployment consul-connect-injector --type json -p '{down}'"));
    user.await_finding_with("--only consul", "consul/component-down", "lab/absent:1")
        .says("1 of 2 pods ready");
    namespace.run("rollout undo deployment consul-connect-injector");

    for seconds in [150, 301] {
        wait_until("them to age", || jiff::Timestamp::now().duration_since(made).as_secs() > seconds);
    }
    let path = format!("acl/auth-method/{METHOD}");
    let (own, mut shared) = (consul.get(&path), consul.get(&path));
    shared["Config"]["Host"] = json!("https://127.0.0.1:1");
    consul.put(&path, &shared);
    assert_eq!(
        doctor().says("may be another cluster's").findings(),
        [format!("{ORPHANED} consul-server manual")]
    );
    consul.put(&path, &own);

    let service =
        json!({ "Service": "web", "Meta": { "k8s-namespace": "orphans-apps", "pod-name": "gone-7" } });
    let node = json!({ "Node": "far-virtual", "Address": "127.0.0.1", "NodeMeta": { "synthetic-node": "true" }, "Service": service });
    consul.put("catalog/register", &node);
    assert_eq!(doctor().says("The pods of 300 of").findings(), [format!("{ORPHANED} consul-server manual")]);
    consul.put("catalog/deregister", &json!({ "Node": "far-virtual" }));

    mesh.log_in(METHOD, &bearer, &["orphans-apps/young".to_owned()]);
    user.repairs_by_contract(&delete, || json!(mesh.tokens_of("orphans-apps/").len()))
        .says("300 consul login tokens");
    let left =
        ["/gone-", "/living", "another-cluster/", "/young", &successor].map(|pod| mesh.tokens_of(pod).len());
    assert_eq!(left, [0, 1, 1, 1, 1]);
    consul.conclude(&user);
}
