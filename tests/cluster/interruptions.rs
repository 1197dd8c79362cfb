//! A repair that is killed, loses a reply, or runs twice at once ends as one that ran undisturbed.

use std::process::Stdio;

use expectrl::Expect;
use serde_json::{Value, json};

use crate::support::{Chart, Consul, Fault, Kubeadm, Namespace, Trap, User, signal};

const TOKEN_WRITES: [&str; 3] = ["PUT /v1/acl/policy ", "PUT /v1/acl/token ", "PUT /v1/agent/token/agent "];

/// No server has a token, and the policy is gone too.
fn untouched(namespace: &Namespace, chart: Chart) -> Consul<'_> {
    let consul = Consul::install(namespace, chart, &[]);
    consul.delete("policy", &consul.get("acl/policy/name/agent-token"));
    consul
}

fn assert_one_working_token_each(consul: &Consul<'_>) {
    let servers = 0..consul.chart.replicas;
    let mut descriptions: Vec<Value> =
        consul.tokens().iter().skip(2).map(|token| token["Description"].clone()).collect();
    descriptions.sort_by_key(Value::to_string);
    assert_eq!(descriptions, servers.clone().map(|server| consul.description(server)).collect::<Vec<_>>());
    servers.for_each(|server| consul.await_write(server));
}

#[test]
fn the_token_repair_is_killed_after_each_write_and_then_run_twice_at_once() {
    let namespace = Namespace::new("killed");
    let consul = untouched(&namespace, Chart::default());
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);
    for write in TOKEN_WRITES {
        trap.kill_after("repair --yes -n killed", write);
    }
    assert_eq!(consul.acl_state()[2], json!([1, 0, 0]), "the last run got as far as one assignment");

    let start = || {
        user.command("repair --yes -n killed")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
    };
    for run in [start(), start()] {
        let output = run.unwrap().wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    assert_one_working_token_each(&consul);
}

#[test]
fn a_token_is_created_under_a_lease_and_never_gets_the_accessor_of_a_revoked_one() {
    let namespace = Namespace::new("twins");
    let consul = untouched(&namespace, Chart::lone());
    let holds_lease = |user: &User<'_>| {
        let dry = user.run("repair --yes --dry-run -n twins -o json").exits(0);
        dry.stdout.contains("lease/aclctl-tokens-consul")
    };
    let admin = User::admin(&namespace);
    assert!(holds_lease(&admin));

    let no_leases = User::with_rules(&namespace, "no-leases", &["get,list *", "create pods/portforward"]);
    no_leases.run("repair --yes -n twins").exits(3).says("forbidden: create leases");
    admin.run("repair --yes -n twins").exits(0);
    let revoked = consul.token_of(0);
    consul.delete("token", &revoked);
    admin.await_finding("--only acl", "acl/server-token-invalid");
    admin.run("repair --yes -n twins").exits(0);
    assert_ne!(consul.token_of(0)["AccessorID"], revoked["AccessorID"]);
    assert_one_working_token_each(&consul);
}

#[test]
fn the_token_repair_loses_the_reply_to_each_write() {
    let namespace = Namespace::new("lost-replies");
    let consul = untouched(&namespace, Chart::lone());
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);
    for write in TOKEN_WRITES.into_iter().chain(["POST /api/v1/namespaces/lost-replies/events"]) {
        trap.arm(write, Fault::LoseReply);
    }
    user.finish(&mut trap.command("repair --yes -n lost-replies")).exits(0);
    assert_eq!(trap.sprung(), 4);
    assert_one_working_token_each(&consul);
}

#[test]
fn ctrl_c_says_where_things_stand() {
    let namespace = Namespace::new("ctrl-c");
    let consul = untouched(&namespace, Chart::lone());
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);
    let files = || std::fs::read_dir(&user.home).unwrap().count();
    let before = files();

    let repair = trap.run_until("repair --yes -n ctrl-c --request-timeout 0", "PUT /v1/acl/token ");
    signal(&repair, "INT");
    let output = repair.wait_with_output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(said.contains("done: create consul policy agent-token"), "{said}");
    assert!(said.contains("may not have landed: create consul token"), "{said}");
    assert_eq!(files(), before + 1, "more is left than the record");

    user.run("repair --yes").exits(0);
    assert_one_working_token_each(&consul);
}

#[test]
fn ctrl_d_declines_and_a_later_run_removes_the_folders_of_killed_runs_only() {
    let namespace = Namespace::new("ctrl-d");
    let consul = untouched(&namespace, Chart::lone());
    let user = User::admin(&namespace);
    let before = consul.acl_state();
    // The terminal passes on what was typed at the first Ctrl-D, and the end of input at the second.
    for keys in ["\x04", "yes\x04\x04"] {
        let mut session = user.choosing("repair", "");
        session.expect("[y/N]").unwrap();
        session.send(keys).unwrap();
        session.expect("Nothing was written.").unwrap();
    }
    assert_eq!(consul.acl_state(), before);

    let folders = || {
        let names = std::fs::read_dir(&user.home).unwrap().map(|entry| entry.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().starts_with("aclctl-")).count()
    };
    std::fs::create_dir(user.home.path().join("aclctl-notes")).unwrap();
    user.file("aclctl-notes/tunnel", "not a socket");
    let trap = Trap::new(&user);
    let mut repair = trap.run_until("repair --yes -n ctrl-d --request-timeout 0", "PUT /v1/acl/token ");
    let in_use = folders();
    user.run("doctor").exits(1);
    assert!(in_use > 1 && folders() == in_use, "a live run keeps its folder");

    repair.kill().unwrap();
    repair.wait().unwrap();
    user.run("doctor").exits(1);
    assert_eq!(folders(), 1);
}

const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
const REBIND: &str = "repair --allow kubeadm/binding-misdirected --only kubeadm";

fn misdirect(system: &Namespace) {
    system.run("delete clusterrolebinding kubeadm:get-nodes");
    system.run("create clusterrolebinding kubeadm:get-nodes --clusterrole view --user alice");
    system.run("label clusterrolebinding kubeadm:get-nodes team=platform");
}

fn assert_rebound(system: &Namespace) {
    let binding = system.get("clusterrolebinding/kubeadm:get-nodes").unwrap();
    assert_eq!(binding["roleRef"]["name"], "kubeadm:get-nodes");
    assert_eq!(binding["metadata"]["labels"], json!({ "team": "platform" }));
    let subjects: Vec<&Value> =
        binding["subjects"].as_array().unwrap().iter().map(|subject| &subject["name"]).collect();
    assert_eq!(subjects, ["alice", "system:bootstrappers:kubeadm:default-node-token"]);
    assert!(!system.run("get clusterrolebindings -o name").contains("stand-in"));
}

#[test]
fn replacing_a_binding_survives_kills_lost_replies_and_a_sleeping_laptop() {
    let kubeadm = Kubeadm::initialised("rebind");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    let trap = Trap::new(&user);
    let (create, delete) = (format!("POST {BINDINGS}"), format!("DELETE {BINDINGS}"));

    misdirect(system);
    user.repairs_by_contract("--allow kubeadm/binding-misdirected --only kubeadm", Value::default);
    assert_rebound(system);

    // Each run takes over a dead holder's Lease, and gets one write further.
    misdirect(system);
    for write in [&create, &delete, &create] {
        trap.kill_after(REBIND, write);
    }
    user.finish(&mut user.command(REBIND)).exits(0);
    assert_rebound(system);

    misdirect(system);
    for write in [&create, &delete, &create, &delete] {
        trap.arm(write, Fault::LoseReply);
    }
    user.finish(&mut trap.command(REBIND)).exits(0);
    assert_eq!(trap.sprung(), 7);
    assert_rebound(system);

    misdirect(system);
    let sleeper = trap.run_until(&format!("{REBIND} --request-timeout 0"), &create);
    signal(&sleeper, "STOP");
    // With a clock that is ahead, its Lease cannot expire before the next run has begun to wait.
    let ahead = json!({ "spec": { "renewTime": "2100-01-01T00:00:00.000000Z" } });
    system.run(&format!("patch lease/aclctl-kubeadm-bindings --type merge -p '{ahead}'"));
    user.finish(&mut user.command(REBIND)).exits(0).says("Waiting for another run");
    assert_rebound(system);
    let (_, requests) = user.recorded(|| {
        trap.release();
        signal(&sleeper, "CONT");
        sleeper.wait_with_output().unwrap()
    });
    assert!(
        !requests.iter().any(|request| request.is_write() && request.resource != "events"),
        "{requests:?}"
    );
    assert_rebound(system);
}
