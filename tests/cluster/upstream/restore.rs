//! From a lost cluster back to health: a new install, `consul snapshot restore`, and one `repair`.

use serde_json::json;

use crate::support::{Chart, Consul, Release, User, mesh_namespace, stdout_of, wait_for, wait_until};

#[test]
fn one_repair_leads_out_of_a_reinstall_and_a_restore() {
    let (namespace, _lab) = mesh_namespace("restore");
    let values = || json!({ "connectInject": { "enabled": true }, "syncCatalog": { "enabled": true, "resources": null, "toK8S": false, "default": false } });
    let install = || {
        let consul = Consul::of_release(Release::install(&namespace, "consul", values()), Chart::default());
        namespace.run("wait deployment --all --for condition=Available --timeout 240s");
        consul
    };
    let backup = namespace.lab.folder.join("backup.snap");
    let snapshot = |consul: &Consul<'_>, flags: &[&str]| {
        let (mut curl, url) =
            (namespace.lab.enter("curl"), format!("http://{}:8500/v1/snapshot", consul.address(0)));
        stdout_of(
            curl.args(["-fsS", "--noproxy", "*", "-H", &format!("X-Consul-Token: {}", consul.token), &url])
                .args(flags)
                .arg(&backup),
            "",
        );
    };
    let first = install();
    first.put("kv/orders", &json!(42));
    snapshot(&first, &["-o"]);
    stdout_of(&mut first.release.as_ref().unwrap().helm("uninstall"), "");
    namespace.run("delete secret,pvc,job --all");

    let mut consul = install();
    snapshot(&consul, &["-T"]);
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
    let allowed = "acl/bootstrap-token-invalid,acl/component-login-broken,acl/login-token-gone,acl/node-id-conflict,consul/component-failing";
    let repair = user.run(&format!("repair --yes --consul-token-file token --allow {allowed}"));
    eprintln!("{}", repair.stdout);
    let healthy = user.run("doctor --wait 4m -o json").exits(0);
    assert!(healthy.outcomes().iter().all(|outcome| outcome.ends_with("working")));
    (0..3).for_each(|server| consul.await_write(server));
    assert!(consul.accepts(0, &namespace.secret("consul-bootstrap-acl-token", "token").unwrap()));
    consul.conclude(&user);
}
