//! Fewer servers, by the real chart.

use serde_json::json;

use crate::support::{Chart, Consul, Namespace, User, feed, wait_until};

const LOST: &str = "consul/quorum-lost";

#[test]
fn a_release_with_one_replica_is_not_scaled_back_with_a_bootstrap_expect_of_one() {
    let namespace = Namespace::new("one-replica");
    let (consul, user) = (Consul::install(&namespace, Chart::default(), &[0, 1, 2]), User::admin(&namespace));
    consul.await_margin();
    consul.put("kv/kept", &json!("yes"));
    let release = consul.release.as_ref().unwrap();
    feed(
        release.upgrade_command(json!({ "server": { "replicas": 1 } })).args(["--no-hooks", "--timeout=5s"]),
        "",
    );

    user.await_finding_with("--only consul", LOST, "upgrade the release with server.replicas=3");
    user.run(&format!("repair --only {LOST} --allow {LOST}")).exits(1);
    assert_eq!(namespace.get("statefulset/consul-server").unwrap()["spec"]["replicas"], 1);

    namespace.run("delete job --all");
    release.upgrade(json!({ "server": { "replicas": 3 } }));
    consul.await_margin();
    assert_eq!(consul.get("kv/kept?raw"), "yes");
}

#[test]
fn the_advised_steps_remove_a_server_and_restart_none() {
    let namespace = Namespace::new("fewer");
    let mut consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    consul.await_margin();
    let before = consul.uids();
    consul.release.as_ref().unwrap().upgrade(json!({ "server": { "replicas": 2, "bootstrapExpect": 3 } }));
    consul.chart.replicas = 2;
    wait_until("Raft to forget it", || {
        let peers = consul.try_call(0, "GET", "status/peers", &json!(null));
        peers.is_some_and(|peers| peers.as_array().unwrap().len() == 2)
    });
    assert!(consul.uids().iter().all(|uid| before.contains(uid)));
    consul.put("kv/works", &json!("yes"));
}
