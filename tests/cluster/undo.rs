//! The record of a repair of Consul, and its undo.

use expectrl::Expect;
use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Trap, User};

const MISSING: &str = "acl/server-token-missing";
const SECRET: &str = "consul-bootstrap-acl-token";

fn runs(user: &User<'_>) -> Value {
    user.run("history -o json").exits(0).stdout.parse::<Value>().unwrap()["runs"].take()
}

#[test]
fn a_servers_token_is_taken_back_and_the_fault_returns() {
    let namespace = Namespace::new("undo-token");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let user = User::admin(&namespace);

    let state = || json!([consul.tokens(), consul.get("acl/policies")]);
    let repair = user.undoes_by_contract("--yes -n undo-token", state);
    assert_eq!(user.await_finding("", MISSING).findings(), [format!("{MISSING} consul-server-0 safe")]);

    let id = repair.json()["record"].as_str().unwrap().to_owned();
    let events = namespace.run("get events --field-selector reason=RepairApplied");
    assert!(events.contains(&user.name) && events.contains(&id), "{events}");
    assert!(namespace.run("get events --field-selector reason=RepairUndone").contains(&user.name));
    user.run("history").exits(0).says(&format!("by {} in context lab", user.name)).says("then undone by");
    user.run(&format!("history {id}")).exits(0).says("2. assign agent token of pod/consul-server-0");

    // A record that cannot be written stops nothing.
    let never = consul.last_write(0);
    user.run("repair --yes --record kubeconfig/record").exits(0).says("warning: cannot write the record");
    assert_ne!(consul.last_write(0), never);
    consul.conclude(&user);
}

#[test]
fn a_killed_run_is_on_record_and_what_has_changed_since_is_refused() {
    let namespace = Namespace::new("undo-killed");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let (user, before) = (User::admin(&namespace), consul.tokens());
    let undo = format!("undo --yes --allow {MISSING}");

    Trap::new(&user).kill_after("repair --yes -n undo-killed", "PUT /v1/acl/token");
    let killed = &runs(&user)[0]["repairs"][0];
    assert_eq!([&killed["status"], &killed["changes"][0]["outcome"]], ["interrupted", "unknown"]);
    assert_eq!(consul.tokens().len(), before.len() + 1);
    user.run(&undo).exits(0);
    assert_eq!(consul.tokens(), before);

    user.run("repair --yes").exits(0);
    consul.assign(0, &consul.new_token("by hand", "agent-token"));
    let by_hand = consul.acl_state();
    user.run(&undo).exits(3).says("has been given another token since the repair");
    assert_eq!(consul.acl_state(), by_hand);
    consul.conclude(&user);
}

#[test]
fn a_widened_policy_is_narrowed_after_a_prompt() {
    let namespace = Namespace::new("undo-policy");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    let mut policy = consul.get("acl/policy/name/agent-token");
    policy["Rules"] = json!(r#"key "kept" { policy = "read" }"#);
    consul.put(&format!("acl/policy/{}", policy["ID"].as_str().unwrap()), &policy);
    let user = User::admin(&namespace);
    user.run("repair --allow acl/agent-policy-weak").exits(0);
    let rules = || consul.get("acl/policy/name/agent-token")["Rules"].take();
    assert_ne!(rules(), policy["Rules"]);

    let mut session = user.at_terminal("undo");
    session.expect("An undo brings the").unwrap();
    session.expect("Name: ").unwrap();
    session.send_line("consul-server").unwrap();
    session.expect("undone").unwrap();
    assert_eq!(rules(), policy["Rules"]);
    consul.conclude(&user);
}

#[test]
fn neither_a_reset_nor_the_last_management_token_is_taken_back() {
    const LOST: &str = "acl/bootstrap-token-missing";
    let namespace = Namespace::new("undo-manager");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    let (user, before) = (User::admin(&namespace), consul.tokens());
    user.file("token", &consul.token);
    namespace.run(&format!("delete secret {SECRET}"));
    let (own, undo) = ("--consul-token-file token", format!("undo --yes --allow {LOST}"));

    user.run(&format!("repair --allow {LOST} {own}")).exits(0);
    let minted = (consul.tokens(), namespace.secret(SECRET, "token"));
    user.run(&undo).exits(3).says("this could remove the last management token");
    assert_eq!((consul.tokens(), namespace.secret(SECRET, "token")), minted);
    user.run(&format!("{undo} {own}")).exits(0);
    assert_eq!((consul.tokens(), namespace.secret(SECRET, "token")), (before, None));

    user.run(&format!("repair --allow {LOST}")).exits(0);
    let reset = (consul.tokens(), namespace.secret(SECRET, "token"));
    user.run(&format!("{undo} {own}")).exits(1).says("cannot be undone: bootstrap");
    assert_eq!((consul.tokens(), namespace.secret(SECRET, "token")), reset);
    consul.conclude(&user);
}
