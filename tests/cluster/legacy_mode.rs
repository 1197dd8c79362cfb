//! Servers whose ACL system is not up.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, wait_until};

fn is_legacy(consul: &Consul<'_>, server: usize) -> bool {
    consul.request(server, "", "GET", "acl/token/self", &Value::Null).2.contains("legacy mode")
}

#[test]
fn a_follower_that_is_stuck_in_legacy_mode_has_its_cause_named() {
    let namespace = Namespace::new("legacy-stuck");
    let consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    let follower = if consul.leader() == 2 { 1 } else { 2 };
    let user = User::admin(&namespace);
    consul.restart_with(follower, r#"-hcl=primary_datacenter="nowhere""#);
    assert!(is_legacy(&consul, follower));

    let tokens = consul.tokens();
    let repair = user.run("repair --yes -o json").exits(1).says(r#"its primary_datacenter is \"nowhere\""#);
    assert_eq!(repair.findings(), [format!("acl/legacy-mode {} manual", consul.pod(follower))]);
    assert_eq!(consul.tokens(), tokens);

    consul.restart_with(follower, "");
    user.run("repair --yes").exits(0);
    assert!(consul.accepts(follower, &consul.token));
}

/// The original incident: the init job met a server in legacy mode, and never came back to it.
#[test]
fn repair_waits_out_legacy_mode_and_then_issues_the_token() {
    // Consul's own timers set the scene. If a slow machine misses the moment, it is set again.
    assert!((1..=3).any(|attempt| repairs_the_original_incident(&format!("legacy-passing-{attempt}"))));
}

/// False if legacy mode ended before the repair could meet it.
fn repairs_the_original_incident(name: &str) -> bool {
    let namespace = Namespace::new(name);
    let gate_the_third = |template: &mut Value| {
        let script = template.pointer_mut("/spec/containers/0/command/2").unwrap();
        let gate = "[ $(hostname) != consul-server-2 ] || until [ -e /tmp/go ]; do sleep 1; done";
        *script = json!(format!("{gate}\n{}", script.as_str().unwrap()));
    };
    let extra_config = json!({ "performance": { "raft_multiplier": 2 } });
    let mut consul =
        Consul::apply(&namespace, Chart { template: gate_the_third, extra_config, ..Chart::default() });
    let user = User::admin(&namespace);

    // A server with no leader looks ever more rarely whether it may leave legacy mode: at 51 s, and next at 81 s.
    wait_until("the first two servers to have looked", || {
        (0..2).all(|server| {
            let first = consul.log(server).split_whitespace().find_map(|word| word.parse::<Timestamp>().ok());
            first.is_some_and(|started| Timestamp::now().duration_since(started).as_secs() >= 52)
        })
    });
    namespace.run("exec consul-server-2 -- touch /tmp/go");
    consul.await_leader();
    let leader = consul.leader();
    let late = usize::from(leader == 0);
    consul.bootstrap_at(leader);
    if !is_legacy(&consul, late) {
        return false;
    }

    let repair = user.run("repair --yes -o json").exits(0);
    assert!(repair.repairs().contains(&format!("acl/server-token-missing {} repaired", consul.pod(late))));
    assert!(consul.last_write(late).contains("Coord"));
    repair.stderr.contains("Waiting for the servers to leave legacy ACL mode")
}

#[test]
fn acls_that_are_off_on_one_server_and_a_lost_quorum_give_no_token_errors() {
    let namespace = Namespace::new("mixed");
    let off_on_the_third = |template: &mut Value| {
        let script = template.pointer_mut("/spec/containers/0/command/2").unwrap();
        let own = "[ $(hostname) != consul-server-2 ] || echo '-hcl=acl{enabled=false}' > /consul/data/flags";
        *script = json!(format!("{own}\n{}", script.as_str().unwrap()));
    };
    Consul::start(&namespace, Chart { template: off_on_the_third, ..Chart::default() });
    let user = User::admin(&namespace);
    let findings = || user.run("doctor -o json --skip acl/bootstrap-token-missing").all_findings();
    assert_eq!(findings(), ["acl/disabled-on-server consul-server-2 manual"]);

    namespace.run("scale statefulset consul-server --replicas 1");
    let expected = ["consul/quorum-lost consul-server opt-in", "acl/no-leader consul-server manual"];
    wait_until("the leader to be missed", || findings() == expected);
}
