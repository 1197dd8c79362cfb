//! Finding and healing a server that has no working token.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use expectrl::process::unix::WaitStatus;
use expectrl::{ControlCode, Eof, Expect};
use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, choose};

#[test]
fn a_skipped_server_is_named_and_healed_over_tls() {
    let namespace = Namespace::new("skipped");
    let chart = Chart { tls: true, datacenter: "east", domain: "corp", ..Chart::default() };
    let consul = Consul::install(&namespace, chart, &[0, 1]);
    let user = User::admin(&namespace);
    let before = consul.acl_state();

    let (doctor, requests) = user.recorded(|| user.run("doctor -o json").exits(1));
    assert_eq!(doctor.findings(), ["acl/server-token-missing consul-server-2 safe"]);
    assert_eq!(doctor.verdicts(), ["working", "working", "missing"]);
    assert!(requests.iter().all(|request| !request.is_write()), "{requests:?}");
    user.run("doctor").exits(1).says("Next: kubectl aclctl repair --context lab -n skipped --only acl");
    let (_, requests) = user.recorded(|| user.run("repair").exits(2).says("--yes"));
    assert!(!requests.iter().any(|request| request.is_write() && !request.is_dry), "{requests:?}");
    assert_eq!(consul.acl_state(), before);

    let (tokens, never) = (consul.tokens(), consul.last_write(2));
    user.run("repair --yes").exits(0).says("repaired acl/server-token-missing pod/consul-server-2");
    assert_ne!(consul.last_write(2), never);
    assert!(consul.get("catalog/node/consul-server-2")["Node"]["TaggedAddresses"].is_object());
    let now = consul.tokens();
    let (added, kept) = now.split_last().unwrap();
    assert_eq!(kept, tokens);
    assert_eq!(added["Description"], consul.description(2));
    assert_eq!(
        added["Policies"].as_array().unwrap().iter().map(|link| &link["Name"]).collect::<Vec<_>>(),
        ["agent-token"]
    );
    let repaired = consul.acl_state();
    assert_eq!(repaired[2], json!([1, 1, 1]), "only the skipped server was touched");

    let events =
        namespace.run("get events --field-selector reason=RepairApplied,involvedObject.name=consul-server-2");
    assert!(events.contains("assign agent token of pod/consul-server-2"), "{events}");
    consul.assert_no_secret_in(&namespace.run("get events -o json"));

    user.run("doctor --observe 0").exits(0);
    assert_eq!(user.run("repair --yes -o json").exits(0).json()["repairs"], json!([]));
    assert_eq!(consul.acl_state(), repaired);
    consul.conclude(&user);
    assert_eq!(
        std::fs::read_dir(&user.home).unwrap().count(),
        2,
        "more is left than a kubeconfig and a record"
    );
}

#[test]
fn a_deleted_a_weakened_and_an_unassigned_token_are_three_findings() {
    let namespace = Namespace::new("three-ways");
    let consul = Consul::install(&namespace, Chart::default(), &[0, 1]);
    let user = User::admin(&namespace);
    let (deleted, weakened, unassigned) = (consul.token_of(0), consul.token_of(1), consul.server_token(2));
    // The catalog keeps what they have written, so it still looks healthy afterwards.
    (0..2).for_each(|server| consul.await_write(server));
    consul.delete("token", &deleted);
    consul.put(
        &format!("acl/token/{}", weakened["AccessorID"].as_str().unwrap()),
        &json!({ "Description": consul.description(1) }),
    );

    // No denial is due yet, and the logs are quiet.
    let expected = [
        "acl/server-token-invalid consul-server-0 safe",
        "acl/server-token-weak consul-server-1 safe",
        "acl/server-token-missing consul-server-2 safe",
    ];
    assert_eq!(user.run("doctor -o json").exits(1).findings(), expected);

    let (tokens, frozen) = (consul.tokens().len(), [0, 1, 2].map(|server| consul.last_write(server)));
    let repair = user.repairs_by_contract("--yes -n three-ways", || consul.acl_state()).exits(0);
    assert_eq!(repair.repairs(), expected.map(|finding| finding.replace("safe", "repaired")));
    assert!((0..3).all(|server| consul.last_write(server) != frozen[server]));
    assert_eq!(consul.tokens().len(), tokens + 2, "the unassigned token was reused");
    assert_eq!(consul.token_of(2)["AccessorID"], unassigned["AccessorID"]);
    assert!(!consul.accepts(0, deleted["SecretID"].as_str().unwrap()), "a deleted secret was revived");
    user.run("doctor").exits(0);
    consul.conclude(&user);
}

fn exit_of(mut session: crate::support::Terminal) -> i32 {
    session.expect(Eof).unwrap();
    let WaitStatus::Exited(_, code) = session.get_process().wait().unwrap() else {
        panic!("killed by a signal")
    };
    code
}

#[test]
fn the_prompt_repairs_only_after_a_yes() {
    let namespace = Namespace::new("prompt");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let user = User::admin(&namespace);
    let (before, never) = (consul.acl_state(), consul.last_write(0));
    let prompted = || {
        let mut session = user.at_terminal("repair");
        session.expect("assign agent token of pod/consul-server-0").unwrap();
        choose(&mut session, "");
        session.expect("Apply 1 safe repair? [y/N]").unwrap();
        session
    };

    for answer in ["", "n", "not yet"] {
        let mut session = prompted();
        session.send_line(answer).unwrap();
        session.expect("Nothing was written.").unwrap();
        assert_eq!(exit_of(session), 1);
    }
    let mut session = prompted();
    session.send(ControlCode::EndOfText).unwrap();
    assert_eq!(exit_of(session), 130);
    // In the list: unticking the only repair, Esc, and Ctrl-C. Each shows the cursor again.
    for (keys, exit) in [(" \n", 1), ("\x1b", 1), ("\x03", 130)] {
        let mut session = user.at_terminal("repair");
        session.expect("[x] safe").unwrap();
        session.send(keys).unwrap();
        session.expect("\x1b[?25h").unwrap();
        session.expect("Nothing was written.").unwrap();
        assert_eq!(exit_of(session), exit, "{keys:?}");
    }
    assert_eq!(consul.acl_state(), before);

    let mut session = prompted();
    session.send_line("y").unwrap();
    session.expect("Verifying the next write of consul-server-0").unwrap();
    session.expect("repaired").unwrap();
    assert_eq!(exit_of(session), 0);
    assert_ne!(consul.last_write(0), never);
}

#[test]
fn a_server_that_is_healed_during_the_prompt_is_left_alone() {
    let namespace = Namespace::new("overtaken");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let user = User::admin(&namespace);
    let mut session = user.choosing("repair", "");
    session.expect("[y/N]").unwrap();

    consul.assign(0, &consul.new_token("by hand", "agent-token"));
    let healed = consul.acl_state();
    session.send_line("yes").unwrap();
    session.expect("unneeded").unwrap();
    assert_eq!(exit_of(session), 0);
    assert_eq!(consul.acl_state(), healed);
}

#[test]
fn a_token_that_was_mended_inside_consul_is_left_alone() {
    let namespace = Namespace::new("mended");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let token = consul.put("acl/token", &json!({ "Description": "by hand" }));
    consul.assign(0, &token);
    let user = User::admin(&namespace);
    assert_eq!(user.run("doctor -o json").verdicts(), ["weak"]);

    let path = format!("acl/token/{}", token["AccessorID"].as_str().unwrap());
    consul.put(&path, &json!({ "Policies": [{ "Name": "agent-token" }] }));
    let mended = consul.acl_state();
    user.run("repair --yes").exits(0);
    assert_eq!(consul.acl_state(), mended);
}

#[test]
fn a_deleted_policy_is_put_back_and_tokens_are_named_as_their_siblings_are() {
    let namespace = Namespace::new("by-address");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let description = format!("Server Token for {}", consul.address(0));
    consul.assign(0, &consul.new_token(&description, "agent-token"));
    consul.delete("policy", &consul.get("acl/policy/name/agent-token"));
    consul.await_denial(0);
    let user = User::admin(&namespace);

    // The token links a policy that a dry run has only pretended to create.
    let repair = user.repairs_by_contract("--yes -n by-address", || consul.acl_state()).exits(0);
    assert_eq!(repair.repairs(), ["acl/server-token-weak consul-server-0 repaired"]);
    assert_eq!(consul.get("acl/policy/name/agent-token")["Description"], "Agent Token Policy");
    assert_eq!(consul.tokens().last().unwrap()["Description"], description);
    // The token outlives the pod.
    consul.restart(0);
    consul.await_write(0);
    consul.conclude(&user);
}

#[test]
fn a_narrowed_policy_is_widened_only_with_consent() {
    let namespace = Namespace::new("narrowed");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    let mut policy = consul.get("acl/policy/name/agent-token");
    policy["Rules"] = json!(r#"node_prefix "" { policy = "read" } key "kept" { policy = "read" }"#);
    consul.put(&format!("acl/policy/{}", policy["ID"].as_str().unwrap()), &policy);
    let user = User::admin(&namespace);
    let before = consul.acl_state();

    let refused = user.run("repair --yes -o json").exits(1);
    assert_eq!(refused.findings(), ["acl/agent-policy-weak consul-server opt-in"]);
    assert_eq!(consul.acl_state(), before);

    user.repairs_by_contract("--allow acl/agent-policy-weak -n narrowed", || consul.acl_state()).exits(0);
    assert!(consul.get("acl/policy/name/agent-token")["Rules"].as_str().unwrap().contains("kept"));
    assert_eq!(json!(consul.tokens()), before[0]);
    consul.await_write(0);
    consul.conclude(&user);
}

#[test]
fn a_configured_token_is_never_overridden_and_installations_are_told_apart() {
    let namespace = Namespace::new("configured");
    let dead = "7d1f1b0e-52a4-4c0a-9a55-6f2f6c0de001";
    let extra_config = json!({ "acl": { "tokens": { "agent": dead } } });
    let configured =
        Consul::install(&namespace, Chart { prefix: "mesh-blue", extra_config, ..Chart::lone() }, &[]);
    let healthy = Consul::install(&namespace, Chart { prefix: "mesh", ..Chart::lone() }, &[0]);
    let user = User::admin(&namespace);
    let before = [configured.acl_state(), healthy.acl_state()];

    let repair = user.run("repair --yes -o json").exits(1);
    assert_eq!(repair.findings(), ["acl/server-token-invalid mesh-blue-server-0 manual"]);
    assert_eq!(repair.verdicts(), ["invalid", "working"]);
    assert_eq!([configured.acl_state(), healthy.acl_state()], before);
    user.run("doctor --subject sts/mesh-server").exits(0);
    user.run("snapshot").exits(0);
    assert!(!user.transcript().contains(dead));
}

#[test]
fn repair_holds_back_until_the_init_job_ends() {
    let namespace = Namespace::new("job-ends");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    consul.await_denial(0);
    namespace.start_job("consul-server-acl-init");
    let user = User::admin(&namespace);
    let before = consul.acl_state();

    let mut command = user.command("repair --yes -n job-ends");
    let mut repair =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(repair.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().contains("Waiting for the ACL init job to end")));
    assert_eq!(consul.acl_state(), before);
    namespace.finish_job("consul-server-acl-init");
    assert!(repair.wait().unwrap().success());
    consul.await_write(0);
}

#[test]
fn a_job_that_never_ends_makes_the_repair_opt_in() {
    let namespace = Namespace::new("job-stuck");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    namespace.start_job("consul-server-acl-init");
    let user = User::admin(&namespace);
    let (before, never) = (consul.acl_state(), consul.last_write(0));

    let held = user.run("repair --yes -o json").exits(1);
    assert_eq!(held.repairs(), ["acl/server-token-missing consul-server-0 needs-consent"]);
    assert_eq!(held.json()["repairs"][0]["steps"], Value::Array(Vec::new()));
    assert_eq!(consul.acl_state(), before);
    user.run("repair --allow acl/server-token-missing").exits(0);
    assert_ne!(consul.last_write(0), never);
}
