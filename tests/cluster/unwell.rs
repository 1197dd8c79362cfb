//! Servers that freeze, vanish or change their leader while the plugin is at work.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Fault, Namespace, Trap, User, signal, wait_for, wait_until};

fn await_first_look(user: &User<'_>, verdicts: [&str; 3]) {
    wait_until("a first look to decide", || user.run("doctor --observe 0 -o json").verdicts() == verdicts);
}

fn result_of(run: Child) -> (Option<i32>, Value) {
    let output = run.wait_with_output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn a_dropped_tunnel_a_frozen_server_and_a_deleted_pod_cost_only_their_own_verdicts() {
    const DESCRIBE: &str = "GET /v1/agent/self ";
    let namespace = Namespace::new("unwell");
    let consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    let user = User::admin(&namespace);
    let (trap, doctor) = (Trap::new(&user), "doctor -n unwell -o json --observe 0");
    await_first_look(&user, ["working"; 3]);

    trap.arm(DESCRIBE, Fault::LoseReply);
    assert_eq!(user.finish(&mut trap.command(doctor)).exits(0).verdicts(), ["working"; 3]);
    for _ in 0..6 {
        trap.arm(DESCRIBE, Fault::LoseReply);
    }
    user.finish(&mut trap.command(doctor)).exits(3).says("the connection to Consul failed");
    assert_eq!(trap.sprung(), 7);

    let follower = usize::from(consul.leader() == 0);
    let mut expected = ["working"; 3];
    expected[follower] = "unknown";
    consul.signal(follower, "STOP");
    let frozen = user.run("doctor -o json --observe 0");
    consul.signal(follower, "CONT");
    let frozen = frozen.exits(3).says("did not answer in 10 s");
    assert_eq!((frozen.verdicts(), frozen.findings()), (expected.map(String::from).into(), vec![]));
    assert_eq!(frozen.report()["unchecked"][0]["subject"]["name"], consul.pod(follower));

    // A server that thaws may force an election.
    let writes = || {
        consul.try_call(follower, "GET", &format!("coordinate/node/{}", consul.pod(follower)), &Value::Null)
    };
    let before = wait_for("its coordinate", writes);
    wait_until("its next write", || writes().is_some_and(|now| now != before));
    await_first_look(&user, ["working"; 3]);

    // The pod goes once the audit is under way, and a quota keeps its successor out.
    namespace.run("create quota full --hard pods=2");
    wait_until("the quota", || namespace.get("resourcequota/full").unwrap()["status"]["used"]["pods"] == "3");
    let audit =
        trap.run_until(&format!("{doctor} --request-timeout 0"), "GET /api/v1/namespaces/unwell/configmaps/");
    namespace.run(&format!("delete pod {}", consul.pod(follower)));
    trap.release();
    let (exit, report) = result_of(audit);
    let verdicts: Value =
        report["servers"].as_array().unwrap().iter().map(|server| server["token"].clone()).collect();
    assert_eq!((exit, verdicts), (Some(3), json!(expected)), "{report:#}");
}

#[test]
fn one_slow_request_costs_only_its_own_check() {
    let namespace = Namespace::new("slow-request");
    Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);
    await_first_look(&user, ["working"; 3]);

    // The leader is asked next.
    for _ in 0..2 {
        trap.arm("GET /v1/peerings ", Fault::HoldReply);
    }
    let slow = user.finish(&mut trap.command("doctor -n slow-request -o json --observe 0"));
    trap.release();
    let slow = slow.exits(3).says("the server is up, but GET /v1/peerings took over 10 s");
    assert_eq!(slow.verdicts(), ["working"; 3]);
    assert_eq!(slow.report()["summary"]["unchecked"], 1, "{}", slow.stdout);
}

#[test]
fn a_repair_outlives_a_change_of_leader() {
    let namespace = Namespace::new("new-leader");
    let mut consul = Consul::start(&namespace, Chart::default());
    consul.bootstrap();
    let leader = consul.leader();
    let skipped = usize::from(leader == 0);
    for server in (0..3).filter(|server| *server != skipped) {
        consul.assign(server, &consul.server_token(server));
    }
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);

    let line = "repair --yes -n new-leader --only acl -o json --request-timeout 60s";
    let repair = trap.run_until(line, "PUT /v1/acl/token ");
    let leader = consul.leader();
    consul.signal(leader, "STOP");
    wait_until("another leader", || {
        let known = consul.try_call((leader + 1) % 3, "GET", "status/leader", &Value::Null);
        known.is_some_and(|address| address != "" && address != format!("{}:8300", consul.address(leader)))
    });
    consul.signal(leader, "CONT");
    trap.release();

    // It may lose a request to the election. Then it must say so, and the next run must finish the job.
    let (exit, result) = result_of(repair);
    if result["repairs"][0]["status"] != "repaired" {
        assert_eq!(exit, Some(3), "{result:#}");
        user.run("repair --yes --only acl").exits(0);
    }
    consul.await_write(skipped);
    let made =
        consul.tokens().into_iter().filter(|token| token["Description"] == consul.description(skipped));
    assert_eq!(made.count(), 1);
}

#[test]
fn ctrl_c_during_a_watch_leaves_no_socket_or_folder() {
    let namespace = Namespace::new("watch-cut");
    Consul::install(&namespace, Chart::lone(), &[0]);
    let user = User::admin(&namespace);
    let tunnels = || {
        let names = std::fs::read_dir(&user.home).unwrap().map(|entry| entry.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().starts_with("aclctl-")).count()
    };
    let mut doctor = user.command("doctor --prove -n watch-cut");
    let mut doctor =
        doctor.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(doctor.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.starts_with("Watching")));
    assert!(tunnels() > 0);

    signal(&doctor, "INT");
    assert_eq!(said.last().unwrap(), "Interrupted. Nothing was written.");
    let output = doctor.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len(), tunnels()), (Some(130), 0, 0));
}

#[test]
fn the_leader_is_asked_for_the_peerings_when_the_first_server_fails() {
    let namespace = Namespace::new("peerings-retried");
    let consul = Consul::start(&namespace, Chart { replicas: 2, manage_acls: false, ..Chart::default() });
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);
    // A read is sent twice before it counts as failed.
    (0..2).for_each(|_| trap.arm("GET /v1/peerings", Fault::LoseReply));
    let doctor = user.finish(&mut trap.command("doctor -n peerings-retried -v -o json")).exits(0);
    let last = doctor.stderr.lines().rfind(|line| line.contains("GET /v1/peerings")).unwrap();
    assert!(trap.sprung() == 2 && last.contains(&consul.pod(consul.leader())), "{}", doctor.stderr);
}
