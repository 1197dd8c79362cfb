//! From a lost cluster back to health: a new install, `consul snapshot restore`, and the repairs that are offered.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Release, User, mesh_namespace, stdout_of, wait_for, wait_until};

#[test]
fn the_repairs_lead_out_of_a_reinstall_and_a_restore() {
    let (namespace, _lab) = mesh_namespace("restore");
    let values = || json!({ "connectInject": { "enabled": true }, "syncCatalog": { "enabled": true, "resources": null, "toK8S": false, "default": false } });
    let install = || {
        let consul = Consul::of_release(Release::install(&namespace, "consul", values()), Chart::default());
        namespace.run("wait deployment --all --for condition=Available --timeout 240s");
        consul
    };
    let first = install();
    first.put("kv/orders", &json!(42));
    let backup = first.save_snapshot();
    stdout_of(&mut first.release.as_ref().unwrap().helm("uninstall"), "");
    namespace.run("delete secret,pvc,job --all");

    let mut consul = install();
    consul.restore_snapshot(backup);
    consul.token.clone_from(&first.token);
    assert_eq!(wait_for("the data", || consul.try_call(0, "GET", "kv/orders?raw", &json!(null))), 42);
    let user = User::admin(&namespace);
    user.file("token", &first.token);
    user.await_finding("", "acl/bootstrap-token-invalid");
    wait_until("each server to be denied", || {
        user.run("doctor --only acl -o json --consul-token-file token")
            .verdicts()
            .iter()
            .all(|verdict| ["missing", "invalid"].contains(&verdict.as_str()))
    });
    // `--allow` takes one subject at a time, so each opt-in repair has a run of its own.
    let is_done = (0..4).any(|_| {
        let repair = user.run("repair --yes --consul-token-file token -o json");
        let findings = repair.report()["findings"].take();
        let is_opt_in =
            |finding: &&Value| finding["repair"]["grade"] == "opt-in" && finding["severity"] != "info";
        for finding in findings.as_array().unwrap().iter().filter(is_opt_in) {
            let [code, kind, name] = ["/code", "/subject/kind", "/subject/name"]
                .map(|field| finding.pointer(field).unwrap().as_str().unwrap());
            let chosen = format!("--only {code} --allow {code} --subject {kind}/{name}");
            eprintln!("{}", user.run(&format!("repair --yes --consul-token-file token {chosen}")).stdout);
        }
        repair.exit == 0
    });
    assert!(is_done, "repairs are still offered");
    let healthy = user.run("doctor --wait 4m -o json").exits(0);
    assert!(healthy.outcomes().iter().all(|outcome| outcome.ends_with("working")));
    (0..3).for_each(|server| consul.await_write(server));
    assert!(consul.accepts(0, &namespace.secret("consul-bootstrap-acl-token", "token").unwrap()));
    consul.conclude(&user);
}
