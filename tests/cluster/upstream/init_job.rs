//! What the chart's own init Job leaves undone.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Release, User, stdout_of};

fn accessors(consul: &Consul<'_>) -> Vec<Value> {
    consul.tokens().iter().map(|token| token["AccessorID"].clone()).collect()
}

/// The Job serves only the servers that DNS lists when it looks, so which it skips differs from run to run.
#[test]
fn after_a_plain_install_exactly_the_skipped_servers_are_healed_and_the_next_job_adopts_their_tokens() {
    let (namespace, chart) = (Namespace::new("plain"), Chart { tls: true, ..Chart::default() });
    let consul = Consul::of_release(Release::install(&namespace, "consul", chart.values().unwrap()), chart);
    let user = User::admin(&namespace);

    let skipped = (0..3).filter(|server| consul.acl_state()[2][server] == 0);
    let expected: Vec<_> =
        skipped.map(|server| format!("acl/server-token-missing consul-server-{server} repaired")).collect();
    assert_eq!(user.run("repair --yes -o json").exits(0).repairs(), expected);
    (0..3).for_each(|server| consul.await_write(server));

    let before = accessors(&consul);
    consul.conclude(&user);
    assert_eq!(accessors(&consul), before);
}

#[test]
fn servers_that_a_scale_up_adds_are_healed() {
    let namespace = Namespace::new("scaled-up");
    let mut consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    namespace.run("scale statefulset consul-server --replicas 5");
    consul.chart.replicas = 5;
    consul.await_leader();
    (3..5).for_each(|server| consul.await_denial(server));
    let user = User::admin(&namespace);

    let repair = user.repairs_by_contract("--yes -n scaled-up", || consul.acl_state()).exits(0);
    assert_eq!(
        repair.repairs(),
        [3, 4].map(|n| format!("acl/server-token-missing consul-server-{n} repaired"))
    );
    (3..5).for_each(|server| consul.await_write(server));
    consul.assert_no_secret_in(&user.transcript());
    consul.release.unwrap().upgrade(json!({ "server": { "replicas": 5 } }));
}

#[test]
fn a_partition_on_a_first_install_is_the_cause_and_the_printed_upgrade_ends_it() {
    const DEFERRED: &str = "acl/init-job-deferred";
    let namespace = Namespace::new("deferred");
    let release =
        Release::install(&namespace, "consul", json!({ "server": { "replicas": 1, "updatePartition": 1 } }));
    let (consul, user) = (Consul::of_release(release, Chart::lone()), User::admin(&namespace));
    let doctor = user.await_finding("--only acl", DEFERRED);
    assert_eq!(doctor.root_causes(), [DEFERRED]);
    consul.release.as_ref().unwrap().run_printed(&user, &doctor.commands(DEFERRED)[0]);
    user.run("doctor --only acl --fail-on info").exits(0);
}

#[test]
fn an_account_with_no_token_secret_is_named_and_the_printed_commands_let_the_job_end() {
    const RUNNING: &str = "acl/init-job-running";
    let namespace = Namespace::new("no-account-token");
    let (consul, user) = (Consul::install(&namespace, Chart::lone(), &[0]), User::admin(&namespace));
    namespace.run("delete secret consul-auth-method");
    user.shell("helm get manifest consul -n no-account-token | kubectl create -n no-account-token -l component=server-acl-init -f - || true");

    let doctor =
        user.await_finding("", RUNNING).says("give the ServiceAccount consul-auth-method a token Secret");
    doctor.commands(RUNNING).iter().for_each(|command| drop(user.shell(command)));
    namespace.run("wait job/consul-server-acl-init --for condition=Complete --timeout 240s");
    user.run("doctor --only acl --fail-on info").exits(0);
    consul.assert_no_secret_in(&user.transcript());
}

#[test]
fn acls_that_the_servers_have_not_loaded_are_named_as_what_blocks_the_job() {
    let namespace = Namespace::new("acls-not-loaded");
    let values = json!({ "server": { "replicas": 1 }, "global": { "acls": { "manageSystemACLs": false } } });
    let release = Release::install(&namespace, "consul", values);
    namespace.run(r#"patch sts/consul-server -p '{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}'"#);
    release.fail(json!({ "global": { "acls": { "manageSystemACLs": true } } }));
    let doctor =
        User::admin(&namespace).await_finding("", "acl/init-job-running").says("ACL support disabled");
    doctor.says("ACLs are turned on in config that they have not loaded");
}

#[test]
fn the_job_of_an_upgrade_that_was_never_applied_is_not_run() {
    const MISSING: &str = "acl/component-login-broken";
    let namespace = Namespace::new("never-applied");
    let values = json!({ "server": { "replicas": 1 }, "syncCatalog": { "enabled": true, "resources": null, "toK8S": false } });
    let release = Release::install(&namespace, "unapplied", values);
    let consul = Consul::of_release(release, Chart { prefix: "unapplied", ..Chart::lone() });
    let (release, user) = (consul.release.as_ref().unwrap(), User::admin(&namespace));

    // The hook that makes the gossip key comes before the apply, and its image is on no node.
    let global = json!({ "gossipEncryption": { "autoGenerate": true }, "imageK8S": "127.0.0.1:1/absent:1" });
    let failed = release.upgrade_command(json!({ "global": global })).arg("--timeout=3s").output().unwrap();
    assert!(String::from_utf8_lossy(&failed.stderr).contains("pre-upgrade hooks failed"), "{failed:?}");
    let rules = || consul.get("acl/binding-rules").as_array().unwrap().clone();
    consul.delete("binding-rule", &rules()[0]);

    user.await_finding("--only acl", MISSING).says("Helm's record of revision 1");
    user.run(&format!("repair --only {MISSING} --allow {MISSING}")).exits(0);
    assert_eq!(rules().len(), 1);
    stdout_of(&mut release.helm("uninstall"), "");
}
