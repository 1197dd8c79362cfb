//! Peerings across two contexts, through real port-forwards, against the doubles in `doubles/`.

use serde_json::{Value, json};

use crate::doubles::{ACCEPTOR, DIALER, Pair};
use crate::support::{Namespace, Scope, Trap, User, wait_until};

fn namespaces(name: &str) -> [Namespace; 2] {
    ["east", "west"].map(|side| Namespace::new(&format!("{name}-{side}")))
}

/// What the product can have changed in Consul. A replay by the controller is not its doing.
fn consul_state(pair: &Pair<'_>) -> Value {
    let world = pair.world();
    json!([
        world.secrets.len(),
        world.records.values().map(|record| (&record.id, &record.stream_secret)).collect::<Vec<_>>()
    ])
}

fn doctor(pair: &Pair<'_>) -> Vec<String> {
    pair.user.finish(&mut pair.user.command(&format!("doctor -v -o json {}", pair.both()))).all_findings()
}

fn repair(pair: &Pair<'_>, flags: &str) -> Vec<String> {
    pair.user.repairs_by_contract(&format!("{} {flags}", pair.both()), || consul_state(pair)).repairs()
}

fn lose_dialer_record(pair: &Pair<'_>) {
    pair.await_rest();
    pair.world().records.remove(&("east".to_owned(), "to-west".to_owned()));
}

fn assert_no_token_in(pair: &Pair<'_>, text: &str) {
    assert!(pair.world().secrets.iter().all(|secret| !text.contains(secret)), "a token was printed");
}

#[test]
fn a_healthy_pair_is_quiet_and_a_touched_secret_is_adopted() {
    let [east, west] = namespaces("adopt");
    let pair = Pair::peered(&east, &west);
    let user = &pair.user;
    let writes = pair.world().writes.clone();
    let (quiet, requests) =
        user.recorded(|| user.finish(&mut user.command("doctor --all-contexts -o json")).exits(0));
    assert_eq!(quiet.all_findings(), [""; 0]);
    assert!(requests.iter().all(|request| !request.is_write()) && pair.world().writes == writes);
    let row = &quiet.report()["peerings"][0];
    assert_eq!(
        (&row["role"], &row["state"], &row["pairedWith"]["context"]),
        (&json!("dialer"), &json!("ACTIVE"), &json!(west.name))
    );
    assert_eq!(row["secretVersion"], row["statusSecretVersion"]);

    let (token, state) = (east.secret("copied", "token"), consul_state(&pair));
    east.run("annotate secret copied touched=yes");
    wait_until("the replay", || {
        east.run(&format!("get {DIALER} -o json")).contains("invalid peering establishment secret")
    });
    let alone = user.finish(&mut user.command("repair --yes --only peering")).exits(0);
    alone.says("needs consent").says("tested only against test doubles");
    let next =
        format!("Next: kubectl aclctl repair --context {} --context {} --only peering", east.name, west.name);
    user.finish(&mut user.command(&format!("doctor {}", pair.both()))).says(&next);

    let own = format!("--only peering -n {}", east.name);
    let found = user.audits_with_roles(&own, &[Scope::Cluster]);
    assert!(found[0].starts_with("peering/token-spent to-west"), "{found:?}");
    user.take_repair_role(Scope::Namespace);
    assert_eq!(repair(&pair, "--yes"), ["peering/token-spent to-west repaired"]);
    assert!(pair.dialer_is_synced());
    assert_eq!((east.secret("copied", "token"), consul_state(&pair)), (token, state.clone()));

    // An annotation that is no number, and an acceptor whose status a restore has dropped.
    east.run(&format!("annotate {DIALER} consul.hashicorp.com/peering-version=v2"));
    pair.west.controllers.stop(&west);
    west.run(&format!("annotate {ACCEPTOR} consul.hashicorp.com/peering-version=4"));
    west.run(&format!("patch {ACCEPTOR} --subresource status --type merge -p '{{\"status\": null}}'"));
    pair.west.controllers.resume(&west);
    wait_until("the controller's complaint", || {
        east.run(&format!("get {DIALER} -o json")).contains("ParseUint")
    });
    user.finish(&mut user.command(&format!("repair --yes --allow peering/version-invalid {}", pair.both())))
        .exits(0);
    assert!(pair.dialer_is_synced() && west.get(ACCEPTOR).unwrap()["status"]["secret"]["name"] == "issued");
    assert_eq!(doctor(&pair), [""; 0]);
    assert_eq!(consul_state(&pair), state, "a token was made");
    user.finish(&mut user.command("snapshot --all-contexts")).exits(0);
    assert_no_token_in(&pair, &user.transcript());
}

#[test]
fn a_lost_record_is_rotated_with_and_without_controllers() {
    let [east, west] = namespaces("rotate");
    let pair = Pair::peered(&east, &west);
    lose_dialer_record(&pair);
    let found = pair.user.audits_with_roles(&pair.both(), &[Scope::Namespace]);
    assert_eq!(found, ["peering/missing-in-consul to-west safe"]);
    pair.user.take_repair_role(Scope::Namespace);
    assert_eq!(repair(&pair, "--yes"), ["peering/missing-in-consul to-west repaired"]);
    assert!(pair.is_connected() && pair.dialer_is_synced());
    assert_eq!(
        east.get(DIALER).unwrap()["metadata"]["annotations"]["consul.hashicorp.com/peering-version"],
        Value::Null
    );

    // A stream secret that was rolled back, while neither controller runs.
    pair.east.controllers.stop(&east);
    pair.west.controllers.stop(&west);
    let mut world = pair.world();
    let record = world.record("east", "to-west").unwrap();
    (record.stream_secret, record.meta) = (None, json!({ "team": "a" }));
    drop(world);
    assert!(
        doctor(&pair).contains(&"peering/stream-down to-west opt-in".to_owned()),
        "nothing shows the cause"
    );
    assert_eq!(repair(&pair, "--allow peering/stream-down"), ["peering/stream-down to-west repaired"]);
    assert!(pair.is_connected());
    assert_eq!(pair.world().record("east", "to-west").unwrap().meta, json!({ "team": "a" }));

    let writes = pair.world().writes.len();
    pair.east.controllers.resume(&east);
    pair.west.controllers.resume(&west);
    pair.await_rest();
    assert_eq!(doctor(&pair), [""; 0]);
    assert_eq!(pair.world().writes.len(), writes, "a returning controller replayed the token");
    assert_no_token_in(&pair, &pair.user.transcript());
}

#[test]
fn a_rotation_that_is_killed_after_any_write_is_finished_by_the_next_run() {
    let [east, west] = namespaces("cut");
    let pair = Pair::peered(&east, &west);
    let both = User::with_rules(&east, "both", &["* *"]);
    west.run(&format!("create rolebinding both --role operator --user {}", both.name));
    let trap = Trap::new(&both).with_contexts(&[&east.name, &west.name]);
    let line = format!("repair --yes {}", pair.both());
    let resources = |namespace: &Namespace, rest: &str| {
        format!("PATCH /apis/consul.hashicorp.com/v1alpha1/namespaces/{}/{rest}", namespace.name)
    };
    let secret = |namespace: &Namespace, name: &str| {
        format!("PATCH /api/v1/namespaces/{}/secrets/{name}", namespace.name)
    };
    let cut_after = |writes: &[String]| {
        lose_dialer_record(&pair);
        for write in writes {
            trap.kill_after(&line, write);
        }
        both.finish(&mut trap.command(&format!("{line} --skip peering/controller-absent"))).exits(0);
        assert!(pair.is_connected() && pair.dialer_is_synced(), "{writes:?}");
    };

    cut_after(&[resources(&west, "peeringacceptors"), secret(&east, "copied")]);
    pair.east.controllers.stop(&east);
    pair.west.controllers.stop(&west);
    cut_after(&[
        "POST /v1/peering/token".to_owned(),
        secret(&west, "issued"),
        resources(&west, "peeringacceptors/from-east/status"),
        secret(&east, "copied"),
        "POST /v1/peering/establish".to_owned(),
    ]);
}

#[test]
fn two_teams_each_do_their_half() {
    let [east, west] = namespaces("halves");
    let pair = Pair::peered(&east, &west);
    let user = &pair.user;
    let at =
        |namespace: &Namespace, flags: &str| format!("--only peering --context {} {flags}", namespace.name);
    let run = |line: String| user.finish(&mut user.command(&format!("repair {line}")));
    lose_dialer_record(&pair);

    let before = consul_state(&pair);
    run(at(&east, "--yes")).exits(1).says("--peering-token-file");
    run(at(&west, "--yes")).exits(1).says("--allow peering/stream-down");
    run(at(&west, "--allow peering/stream-down --dry-run")).exits(0);
    assert_eq!(consul_state(&pair), before);

    run(at(&west, "--allow peering/stream-down"))
        .exits(1)
        .says("handed over")
        .says("get secret/issued")
        .says("--peering-token-file FILE");
    let issued = consul_state(&pair);
    run(at(&west, "--allow peering/stream-down")).exits(1).says("a new token is waiting");
    assert_eq!(consul_state(&pair), issued, "a token that was on its way was cancelled");

    user.file("token", &format!("{}\r\n", west.secret("issued", "data").unwrap()));
    user.repairs_by_contract(
        &at(&east, "--peering-token-file token --allow peering/missing-in-consul"),
        || consul_state(&pair),
    )
    .exits(0);
    assert!(pair.is_connected() && pair.dialer_is_synced());
    assert_no_token_in(&pair, &user.transcript());
}

#[test]
fn a_terminated_acceptor_a_new_acceptor_and_a_finalizer_each_need_consent() {
    let [east, west] = namespaces("consent");
    let pair = Pair::peered(&east, &west);
    let user = &pair.user;
    let assert_refused = || {
        let before = consul_state(&pair);
        user.finish(&mut user.command(&format!("repair --yes {}", pair.both()))).says("Nothing was written");
        assert_eq!(consul_state(&pair), before);
    };

    pair.world().delete("east", "to-west");
    assert_eq!(
        doctor(&pair),
        ["peering/missing-in-consul to-west manual", "peering/terminated from-east opt-in"]
    );
    assert_refused();
    repair(&pair, "--allow peering/terminated");
    assert!(pair.is_connected());

    // The acceptor's cluster is rebuilt: a new CA, and no record.
    pair.await_rest();
    pair.world().records.remove(&("west".to_owned(), "from-east".to_owned()));
    pair.world().ca_generation.insert("west".into(), 1);
    assert_eq!(
        doctor(&pair),
        ["peering/stream-down to-west opt-in", "peering/missing-in-consul from-east manual"]
    );
    assert_refused();
    repair(&pair, "--allow peering/stream-down");
    assert!(pair.is_connected());

    pair.west.controllers.stop(&west);
    west.run(&format!("delete {ACCEPTOR} --wait=false"));
    assert_refused();
    let flags = format!(
        "--skip acl,peering/controller-absent --context {} --allow peering/deletion-stuck",
        west.name
    );
    user.repairs_by_contract(&flags, || consul_state(&pair));
    assert_eq!((west.get(ACCEPTOR), west.get("secret/issued")), (None, None));
    assert!(pair.world().record("west", "from-east").is_none());
}

#[test]
fn an_acceptor_that_cannot_be_reached_gets_external_addresses_which_later_rotations_keep() {
    const BALANCER: &str = "peering.example:443";
    let [east, west] = namespaces("external");
    let pair = Pair::peered(&east, &west);
    let user = &pair.user;
    let server = pair.world().servers["west"].clone();
    pair.world().unreachable.push(server.clone());
    east.run("annotate secret copied touched=yes");
    wait_until("a failed establish", || {
        east.run(&format!("get {DIALER} -o json")).contains("connection refused")
    });

    let before = consul_state(&pair);
    user.finish(&mut user.command(&format!("repair --yes {}", pair.both())))
        .exits(1)
        .says("cannot reach")
        .says(&server)
        .says("Nothing was written");
    assert_eq!(consul_state(&pair), before);

    let dials = || pair.world().record("east", "to-west").unwrap().dials();
    repair(&pair, &format!("--allow peering/secret-version-drift --peering-external-address {BALANCER}"));
    assert!(pair.is_connected() && pair.dialer_is_synced() && dials() == [BALANCER]);

    lose_dialer_record(&pair);
    assert_eq!(repair(&pair, "--yes"), ["peering/missing-in-consul to-west repaired"]);
    assert!(pair.is_connected() && dials() == [BALANCER]);

    // The acceptor's controller has work to do, and its own token has no external address.
    pair.await_rest();
    pair.world().records.remove(&("west".to_owned(), "from-east".to_owned()));
    repair(&pair, "--allow peering/stream-down");
    pair.await_rest();
    assert!(pair.is_connected() && pair.dialer_is_synced() && dials() == [BALANCER]);
    assert_eq!(doctor(&pair), [""; 0]);
    assert_no_token_in(&pair, &user.transcript());
}

#[test]
fn a_mesh_gateway_that_is_down_is_named_and_no_token_is_made() {
    let [east, west] = namespaces("gateway");
    let pair = Pair::peered(&east, &west);
    let user = &pair.user;
    pair.world().gateways.insert("west".into(), true);
    lose_dialer_record(&pair);
    assert_eq!(repair(&pair, "--yes"), ["peering/missing-in-consul to-west repaired"]);

    pair.world().gateways.insert("west".into(), false);
    let before = consul_state(&pair);
    assert_eq!(doctor(&pair), ["peering/stream-down to-west manual"]);
    user.finish(&mut user.command(&format!("repair --yes --allow peering/stream-down {}", pair.both())))
        .exits(1)
        .says("edge-7d9f");
    assert_eq!(consul_state(&pair), before);

    pair.world().gateways.insert("west".into(), true);
    assert_eq!(doctor(&pair), [""; 0]);
}

#[test]
fn a_kind_that_may_not_be_listed_does_not_hide_the_other() {
    let [east, west] = namespaces("kinds");
    let pair = Pair::peered(&east, &west);
    lose_dialer_record(&pair);
    let rules = ["* pods,pods/portforward,secrets,configmaps,statefulsets", "list peeringdialers"];
    let found = User::with_rules(&east, "dialers", &rules).run("doctor --only peering -o json").exits(1);
    assert_eq!(found.findings(), ["peering/missing-in-consul to-west manual"]);
    assert!(found.report()["unchecked"][0]["reason"].as_str().unwrap().contains("peeringacceptors"));
}
