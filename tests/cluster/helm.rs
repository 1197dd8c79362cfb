//! Releases that real Helm has left failed, pending or removed. Each printed command is run.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Release, User, stdout_of, wait_until};

fn status(release: &Release<'_>) -> Value {
    stdout_of(release.helm("status").args(["-o", "json"]), "").parse::<Value>().unwrap()["info"]["status"]
        .take()
}

/// No hook can run meanwhile.
fn with_no_new_pods(namespace: &Namespace, work: impl FnOnce()) {
    namespace.run("create quota none --hard pods=0");
    wait_until("the quota", || namespace.get("resourcequota/none").unwrap()["status"]["hard"].is_object());
    work();
    namespace.run("delete quota none");
    namespace.run("delete job --all");
}

#[test]
fn a_failed_and_a_pending_upgrade_and_the_leftovers_of_an_uninstall_end_by_their_commands() {
    let namespace = Namespace::new("helm");
    let consul = Consul::install_by_helm(&namespace, Chart::lone());
    let (release, user) = (consul.release.as_ref().unwrap(), User::admin(&namespace));
    let doctor = || {
        namespace.await_cached_secrets();
        user.run("doctor --only helm -o json").exits(0)
    };
    let assert_quiet = || {
        let (doctor, requests) = user.recorded(doctor);
        assert_eq!((doctor.all_findings(), status(release)), (Vec::new(), json!("deployed")));
        assert!(requests.iter().all(|request| !request.name.starts_with("sh.helm")), "{requests:?}");
    };
    assert_quiet();

    with_no_new_pods(&namespace, || release.fail(json!({ "own": "s3cret" })));
    let failed = doctor().says("it stopped at the hook job/consul-server-acl-init-cleanup");
    assert_eq!(failed.findings(), ["helm/release-failed sh.helm.release.v1.consul.v2 manual"]);
    release.run_printed(&user, &failed.commands("helm/release-failed")[0]);
    assert_eq!(user.shell("grep -rl s3cret . || true"), "");
    assert!(user.shell("helm get values consul -n helm").contains("s3cret"));
    assert_quiet();

    // The printed rollback must get past an init Job that it cannot change.
    let changed = json!({ "global": { "logLevel": "debug" } });
    namespace.run("delete job --all");
    namespace.run("create quota none --hard pods=0");
    wait_until("the quota", || namespace.get("resourcequota/none").unwrap()["status"]["hard"].is_object());
    release.fail(changed);
    namespace.run("delete quota none");
    doctor().commands("helm/release-failed")[1..].iter().for_each(|line| release.run_printed(&user, line));
    assert_quiet();
    namespace.run("delete job --all");

    with_no_new_pods(&namespace, || release.abandon_at_last_hook());
    let pending =
        doctor().says("pending-upgrade").says("it waits for the hook job/consul-server-acl-init-cleanup");
    assert_eq!((pending.findings().len(), pending.all_findings().len()), (0, 1));
    assert!(!release.upgrade_command(json!({})).output().unwrap().status.success());
    pending.commands("helm/release-pending").iter().for_each(|line| release.run_printed(&user, line));
    assert_quiet();
    user.run("snapshot --only helm").exits(0);
    assert!(!user.transcript().contains("s3cret"));

    stdout_of(&mut release.helm("uninstall"), "");
    let leftovers =
        user.await_finding("--only helm", "helm/leftovers").says("secret/consul-bootstrap-acl-token");
    assert_eq!(leftovers.findings(), ["helm/leftovers data-helm-consul-server-0 manual"]);
    // One who cannot rule out a release with external servers, or cannot see the token, is told to delete nothing.
    let lists = "list statefulsets,secrets,persistentvolumeclaims";
    for (name, rules, lacking) in [
        ("no-workloads", [lists, "get pods,secrets", "list daemonsets"], "list deployments"),
        ("no-token", [lists, "get pods", "list daemonsets,deployments"], "get secrets"),
    ] {
        let doctor = User::with_rules(&namespace, name, &rules).run("doctor --only helm/leftovers -o json");
        assert_eq!(doctor.exits(3).says(&format!("forbidden: {lacking}")).all_findings(), [""; 0]);
    }
    user.shell(&leftovers.commands("helm/leftovers")[0]);
    namespace.await_cached_secrets();
    assert_eq!(user.run("doctor -o json").exits(3).all_findings(), [""; 0]);
    assert_eq!(namespace.run("get pvc,secrets -o name"), "");
}

#[test]
fn a_first_install_that_was_cut_short_ends_by_its_commands() {
    let namespace = Namespace::new("helm-first");
    let (release, user) = (Release::of(&namespace, &Chart::lone()), User::admin(&namespace));
    with_no_new_pods(&namespace, || release.abandon_at_last_hook());
    namespace.await_cached_secrets();
    let pending = user.run("doctor --only helm -o json").exits(0).says("pending-install");
    pending.commands("helm/release-pending").iter().for_each(|line| release.run_printed(&user, line));
    assert_eq!(status(&release), "deployed");
}
