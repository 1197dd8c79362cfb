//! Restarts of Consul's servers, and the changes for which none is made.

use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{
    Chart, Consul, Namespace, Trap, User, new_ca, new_certificate, signal, wait_for, wait_until,
};

/// The voters whose pod runs at the address that Raft has for them, by the server that knows of the most.
fn running_voters(consul: &Consul<'_>) -> Option<usize> {
    consul.find_addresses();
    let pods = consul.namespace.get("pods")?;
    let running =
        pods["items"].as_array()?.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let addresses: Vec<String> =
        running.filter_map(|pod| Some(format!("{}:8300", pod["status"]["podIP"].as_str()?))).collect();
    let voters_known_to = |server| {
        let peers = consul.try_call(server, "GET", "operator/raft/configuration?stale", &Value::Null)?;
        let votes = |peer: &&Value| {
            peer["Voter"] == true && addresses.iter().any(|address| peer["Address"] == *address)
        };
        Some(peers["Servers"].as_array()?.iter().filter(votes).count())
    };
    (0..3)
        .filter(|server| addresses.contains(&format!("{}:8300", consul.address(*server))))
        .filter_map(voters_known_to)
        .max()
}

#[test]
fn three_consul_servers_restart_without_ever_losing_quorum() {
    let namespace = Namespace::new("restart");
    let consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    let user = User::admin(&namespace);
    let uids = || consul.uids();
    let repair =
        format!("repair -n {} --only ordering --allow ordering/config-stale -o json", namespace.name);
    consul.await_margin();
    let before = uids();

    consul.edit_extra_config(json!({ "ca_file": "/consul/userconfig/ca/tls.crt" }));
    // Under the real chart's checksum, a fresh write is pending while Helm may still roll the servers.
    user.await_finding("--only ordering", "ordering/config-stale");
    let refused = user.finish(&mut user.command(&repair)).exits(1);
    assert_eq!(
        refused.findings(),
        ["ordering/file-missing consul-server manual", "ordering/config-stale consul-server manual"]
    );
    assert_eq!(uids(), before);

    consul.edit_extra_config(json!({ "node_meta": { "restarted": "yes" }, "disable_remote_exec": false }));
    user.await_finding("--only ordering", "ordering/config-stale");
    Trap::new(&user).kill_after(&repair, "POST /api/v1/namespaces/restart/pods");
    let mut resumed = user.command(&repair).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut fewest = 3;
    // The repair bounds its own waits, and three restarts can outlast the patience of one `wait_until`.
    while resumed.try_wait().unwrap().is_none() {
        fewest = fewest.min(wait_for("Raft's peers", || running_voters(&consul)));
        Namespace::await_next_second();
    }
    let resumed: Value = serde_json::from_slice(&resumed.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!((fewest, &resumed["repairs"][0]["status"]), (2, &json!("repaired")), "{resumed:#}");
    let steps = resumed["repairs"][0]["steps"].as_array().unwrap();
    assert_eq!(steps.iter().filter(|step| step["verb"] == "evict").count(), 2);
    consul.await_leader();
    for server in 0..3 {
        assert_eq!(consul.node_meta(server, "restarted"), "yes");
    }
    assert_eq!(consul.get("operator/autopilot/health")["FailureTolerance"], 1);
    assert_eq!(user.finish(&mut user.command(&repair)).exits(0).repairs(), [""; 0]);
    consul.edit_extra_config(json!({}));
    consul.conclude(&user);
}

fn without_acls() -> Chart {
    Chart { manage_acls: false, ..Chart::default() }
}

/// Stores a new certificate, by the CA in this folder.
fn issue_certificate(namespace: &Namespace, ca: &Path) {
    let [certificate, key] = new_certificate(ca);
    Namespace::await_next_second();
    namespace.apply(&[json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "own-certificate" },
        "stringData": { "tls.crt": certificate, "tls.key": key },
    })]);
}

#[test]
fn no_server_is_evicted_for_a_certificate_with_which_it_could_not_rejoin() {
    let namespace = Namespace::new("foreign-certificate");
    let [own, foreign] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    namespace.put_secret("own-ca", "tls.crt", &new_ca(own.path(), "consul"));
    new_ca(foreign.path(), "consul");
    issue_certificate(&namespace, own.path());
    let chart = Chart {
        tls: true,
        extra_config: json!({ "verify_incoming_rpc": true, "verify_outgoing": true, "verify_server_hostname": true }),
        template: |template| {
            template["spec"]["volumes"][1]["secret"]["secretName"] = json!("own-ca");
            template["spec"]["volumes"][2]["secret"]["secretName"] = json!("own-certificate");
        },
        ..without_acls()
    };
    let (consul, user) = (Consul::start(&namespace, chart), User::admin(&namespace));
    consul.await_margin();
    assert_eq!(user.run("doctor --only ordering -o json").exits(0).all_findings(), [""; 0]);
    let (before, repair) =
        (consul.uids(), "repair --only ordering --allow ordering/certificate-stale -o json");

    issue_certificate(&namespace, foreign.path());
    let would_fail = "ordering/restart-would-fail consul-server manual";
    let refused = user.run(repair).exits(1).says("is not signed by a CA in /consul/tls/ca/tls.crt");
    assert_eq!(refused.all_findings(), [would_fail, "ordering/certificate-stale consul-server manual"]);
    assert_eq!(
        user.run("doctor --only ordering/restart-would-fail -o json").exits(1).findings(),
        [would_fail]
    );
    assert_eq!(consul.uids(), before);
    let snapshot = user.run("snapshot --only ordering").exits(0).stdout;
    let key = namespace.secret("own-certificate", "tls.key").unwrap();
    assert!(!key.lines().any(|line| snapshot.contains(line)));

    // With a config that needs one, a sound certificate begins a restart. It is swapped before the second eviction.
    consul.put_config(&json!({ "disable_remote_exec": false }));
    issue_certificate(&namespace, own.path());
    let mut command = user.command(&format!("{repair} -n {}", namespace.name));
    let mut running = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the first eviction", || consul.uids() != before || running.try_wait().unwrap().is_some());
    assert!(running.try_wait().unwrap().is_none(), "{:?}", running.wait_with_output());
    signal(&running, "STOP");
    wait_until("its successor", || namespace.run("get pods").matches("Running").count() == 3);
    issue_certificate(&namespace, foreign.path());
    signal(&running, "CONT");
    let stopped = running.wait_with_output().unwrap();
    let report = String::from_utf8(stopped.stdout).unwrap();
    assert!(stopped.status.code() == Some(3) && report.contains("stopped before consul-server-"), "{report}");
    assert_eq!(consul.uids().iter().filter(|uid| before.contains(uid)).count(), 2);
    consul.await_margin();

    // Consul agrees with the finding.
    namespace.run("delete pod consul-server-1");
    wait_until("the others to refuse it", || {
        (0..3).any(|server| consul.log(server).contains("certificate signed by unknown authority"))
    });
}

const NEW_KEY: &str = "bmV3LW5ldy1uZXctbmV3LW5ldy1uZXctbmV3LW5ldy0=";

#[test]
fn gossip_encryption_is_not_turned_on_in_one_step() {
    let namespace = Namespace::new("gossip-on");
    let (consul, user) = (Consul::start(&namespace, without_acls()), User::admin(&namespace));
    consul.await_margin();
    let with = |extra_config| {
        Namespace::await_next_second();
        namespace.apply(&Chart { extra_config, ..without_acls() }.render(&namespace.name));
        user.run("doctor --only ordering -o json").findings()
    };
    assert_eq!(
        with(json!({ "encrypt": NEW_KEY })),
        ["ordering/restart-would-fail consul-server manual", "ordering/config-stale consul-server manual"]
    );
    assert_eq!(
        with(
            json!({ "encrypt": NEW_KEY, "encrypt_verify_incoming": false, "encrypt_verify_outgoing": false })
        ),
        ["ordering/config-stale consul-server opt-in"]
    );
}

#[test]
fn a_restart_that_turns_acls_on_finishes_with_no_token() {
    let namespace = Namespace::new("acls-on");
    let (consul, user) = (Consul::start(&namespace, without_acls()), User::admin(&namespace));
    consul.await_margin();
    Namespace::await_next_second();
    namespace.apply(&Chart::default().render(&namespace.name));

    let flags = format!("-n {} --only ordering --allow ordering/config-stale", namespace.name);
    // The contract does not fit: this config is meant to refuse a client with no token, and to need a bootstrap.
    let before = consul.uids();
    user.run(&format!("repair {flags} --dry-run")).exits(0).says("a client with no token may be refused");
    assert_eq!(consul.uids(), before);
    user.run(&format!("repair {flags}")).exits(0).says("Raft peers that follow one leader");
    let mut consul = consul;
    consul.await_leader();
    for server in 0..3 {
        assert_eq!(consul.request(server, "", "GET", "agent/self", &Value::Null).0, 403);
    }
    consul.bootstrap();
    consul.await_margin();
}

#[test]
fn servers_that_each_elect_themselves_are_not_restarted() {
    let namespace = Namespace::new("restart-split");
    let chart = |extra_config| Chart { extra_config, ..without_acls() };
    let apart = json!({ "bootstrap_expect": 1 });
    let consul = Consul::start(&namespace, chart(apart));
    wait_until("its pods", || {
        namespace.get("statefulset/consul-server").unwrap()["status"]["readyReplicas"] == 3
    });
    let (user, before) = (User::admin(&namespace), consul.uids());
    Namespace::await_next_second();
    namespace.apply(&chart(json!({})).render(&namespace.name));
    let refused = user.run("repair --only ordering --allow ordering/config-stale --dry-run -o json");
    let refused = refused.says("no pod is restarted while the servers disagree on the leader");
    assert_eq!((refused.repairs(), consul.uids()), (vec![], before));
}
