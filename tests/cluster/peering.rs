//! Peerings across two contexts, on the doubles and on the real chart alike. Each repair is followed by an upgrade.

use serde_json::{Value, json};

use crate::pair::Side::{East, West};
use crate::pair::{ACCEPTOR, DIALER, INJECTOR, Pair, is_injector_ready, set_webhook_policy, with_pair};
use crate::support::{Namespace, Scope, Trap, User, wait_until};

const VERSION: &str = "consul.hashicorp.com/peering-version";

fn alone(namespace: &Namespace, flags: &str) -> String {
    format!("--only peering --context {} {flags}", namespace.name)
}

#[track_caller]
fn assert_needs_consent(pair: &Pair<'_>) {
    let before = pair.consul_state();
    pair.run(&format!("repair --yes {}", pair.both())).says("Nothing was written");
    assert_eq!(pair.consul_state(), before);
}

#[track_caller]
fn assert_works(pair: &Pair<'_>) {
    assert!(pair.is_connected() && pair.dialer_is_synced());
}

/// The lines of requests that a `Trap` can cut a run after.
pub fn patch_of(namespace: &Namespace, object: &str) -> String {
    let group = if object.starts_with("secrets") { "api/v1" } else { "apis/consul.hashicorp.com/v1alpha1" };
    format!("PATCH /{group}/namespaces/{}/{object}", namespace.name)
}

/// Kills one run after each of these writes. The next run must finish the rotation.
pub fn assert_rotation_survives(pair: &Pair<'_>, writes: &[String]) {
    let trap = Trap::across(&pair.user, &[&pair.east.name, &pair.west.name]);
    let line = format!("repair --yes --skip peering/controller-absent {}", pair.both());
    pair.stack.lose_dialer_record();
    for write in writes {
        trap.kill_after(&line, write);
    }
    pair.run(&line).exits(0);
    wait_until("the stream", || pair.is_connected() && pair.dialer_is_synced());
}

#[test]
fn a_healthy_pair_is_quiet_and_a_touched_secret_is_adopted() {
    with_pair("adopt-", |pair| {
        let Pair { east, west, user, .. } = pair;
        pair.connect();
        pair.await_heartbeats();
        let before = pair.consul_state();
        let (quiet, requests) = user.recorded(|| pair.run("doctor --all-contexts -o json").exits(0));
        // The real chart insists on a gateway, which this pair has scaled to none.
        let is_of_gateway =
            |finding: &String| finding.starts_with("consul/component-down consul-mesh-gateway");
        assert!(quiet.findings().iter().all(is_of_gateway), "{}", quiet.stdout);
        assert!(!quiet.all_findings().concat().contains("peering/"), "{}", quiet.stdout);
        assert!(requests.iter().all(|request| !request.is_write()) && pair.consul_state() == before);
        let row = &quiet.report()["peerings"][0];
        assert_eq!(
            (&row["role"], &row["state"], &row["pairedWith"]["context"]),
            (&json!("dialer"), &json!("ACTIVE"), &json!(west.name))
        );
        assert_eq!(row["secretVersion"], row["statusSecretVersion"]);

        let (token, tokens_made) = (east.secret("copied", "token"), pair.record_version(West));
        east.run("annotate secret copied touched=yes");
        pair.await_dialer_error("invalid peering establishment secret");
        pair.run("repair --yes --only peering").exits(0).says("needs consent");
        let next = format!("repair --context {} --context {} --only peering", east.name, west.name);
        let both = pair.run(&format!("doctor {}", pair.both())).says(&format!("Next: kubectl aclctl {next}"));
        assert!(!both.stdout.contains("double"));

        let found = user.audits_with_roles(&format!("--only peering -n {}", east.name), &[Scope::Cluster]);
        assert!(found[0].starts_with("peering/token-spent to-west"), "{found:?}");
        user.take_repair_role(Scope::Namespace);
        assert_eq!(pair.repair("--yes"), ["peering/token-spent to-west repaired"]);
        assert_works(pair);

        // An annotation that is no number, and an acceptor whose status a restore has dropped.
        east.run(&format!("annotate {DIALER} {VERSION}=v2"));
        west.run(&format!("patch {ACCEPTOR} --subresource status --type merge -p '{{\"status\": null}}'"));
        west.run(&format!("annotate {ACCEPTOR} {VERSION}=4"));
        pair.await_dialer_error("ParseUint");
        pair.repair("--yes --allow peering/version-invalid");
        assert_works(pair);
        assert_eq!(west.get(ACCEPTOR).unwrap()["status"]["secret"]["name"], "issued");
        assert_eq!(pair.doctor(), [""; 0]);
        assert_eq!((east.secret("copied", "token"), pair.record_version(West)), (token, tokens_made));
        pair.run("snapshot --all-contexts").exits(0);
    });
}

#[test]
fn an_ordinary_restart_of_the_server_and_its_injector_raises_no_alarm() {
    with_pair("restart-", |pair| {
        pair.connect();
        for program in ["pod/consul-server-0 -c consul", INJECTOR] {
            pair.west.try_run(&format!("exec {program} -- kill 1"));
        }
        let mut was_starting = false;
        wait_until("both to be back", || {
            for scope in [pair.both(), alone(pair.west, ""), alone(pair.east, "")] {
                let audit = pair.run(&format!("doctor --observe 0 -o json {scope}"));
                assert_eq!(audit.findings(), [""; 0], "{}", audit.stdout);
                was_starting |= audit.stdout.contains("The peering controller is starting.");
            }
            was_starting && is_injector_ready(pair.west) && pair.is_connected()
        });
    });
}

#[test]
fn a_dialer_whose_only_address_is_gone_is_an_error_at_once_and_is_rotated() {
    with_pair("moved-", |pair| {
        pair.connect();
        pair.stack.replace_acceptor_server();
        pair.stack.await_rest();
        let flags = format!("{} --observe 0", pair.both());
        pair.run(&format!("doctor {flags}")).exits(1).says("where the acceptor lists no server");
        let found = pair.user.audits_with_roles(&flags, &[Scope::Namespace]);
        assert_eq!(found, ["peering/stream-down to-west safe"]);

        pair.user.take_repair_role(Scope::Namespace);
        assert_eq!(pair.repair("--yes"), ["peering/stream-down to-west repaired"]);
        assert_works(pair);
        assert_eq!(pair.east.get(DIALER).unwrap()["metadata"]["annotations"][VERSION], Value::Null);
    });
}

#[test]
fn with_no_controllers_a_lost_record_is_rotated_directly_and_a_finalizer_is_released() {
    with_pair("direct-", |pair| {
        let Pair { east, west, stack, .. } = pair;
        pair.connect();
        stack.stop_controllers(East);
        stack.stop_controllers(West);
        stack.lose_dialer_record();
        // A replay of the spent token fails, and leaves a record.
        let (token, meta) = (east.secret("copied", "token").unwrap(), json!({ "team": "a" }));
        let replay = json!({ "PeerName": "to-west", "PeeringToken": token, "Meta": meta });
        assert_eq!(stack.request(East, "POST", "peering/establish", &replay).0, 403);

        let found = pair.run(&format!("doctor -o json {}", pair.both())).exits(1).findings();
        assert!(found.contains(&"peering/controller-absent from-east manual".to_owned()), "{found:?}");
        assert_eq!(pair.repair("--yes"), ["peering/never-connected to-west repaired"]);
        stack.await_rest();
        assert_works(pair);
        assert_eq!(pair.record(East).unwrap()["Meta"], meta, "a returning controller replayed the token");
        assert_eq!(pair.doctor(), [""; 0]);

        stack.stop_controllers(West);
        west.run(&format!("delete {ACCEPTOR} --wait=false"));
        assert_needs_consent(pair);
        let release = alone(west, "--skip peering/controller-absent --allow peering/deletion-stuck");
        let before = pair.consul_state();
        pair.run(&format!("repair {release}")).says("restore the connect injector");
        assert!(pair.consul_state() == before && west.get("secret/issued").is_some());

        set_webhook_policy(west, &stack.webhook(West), "Ignore");
        wait_until("the policy", || {
            west.try_run(&format!("label {ACCEPTOR} a=b --dry-run=server")).is_some()
        });
        pair.user.repairs_by_contract(&release, || pair.record(West).map(|_| before.clone()).into());
        assert_eq!((west.get(ACCEPTOR), west.get("secret/issued"), pair.record(West)), (None, None, None));
        stack.upgrade();
    });
}

#[test]
fn a_rotation_that_is_killed_after_any_write_is_finished_by_the_next_run() {
    with_pair("cut-", |pair| {
        pair.connect();
        let writes = [patch_of(pair.west, "peeringacceptors"), patch_of(pair.east, "secrets/copied")];
        assert_rotation_survives(pair, &writes);
    });
}

#[test]
fn two_teams_each_do_their_half() {
    with_pair("halves-", |pair| {
        let Pair { east, west, user, .. } = pair;
        let run = |namespace, flags| pair.run(&format!("repair --observe 0 {}", alone(namespace, flags)));
        pair.connect();
        pair.stack.replace_acceptor_server();
        pair.stack.await_rest();

        let before = pair.consul_state();
        run(west, "--yes").exits(1).says("--allow peering/stream-down");
        run(west, "--allow peering/stream-down --dry-run").exits(0);
        assert_eq!(pair.consul_state(), before);

        let issue = || run(west, "--allow peering/stream-down");
        issue().says("handed over").says("get secret/issued").says("--peering-token-file FILE").exits(1);
        let issued = pair.consul_state();
        issue().exits(1).says("a new token is waiting");
        pair.stack.upgrade();
        assert_eq!(pair.consul_state(), issued, "a token that was on its way was cancelled");

        user.file("token", &format!("{}\r\n", west.secret("issued", "data").unwrap()));
        pair.repair_with(&alone(east, "--peering-token-file token --allow peering/stream-down")).exits(0);
        assert_works(pair);
    });
}

#[test]
fn a_terminated_acceptor_needs_consent() {
    with_pair("consent-", |pair| {
        pair.connect();
        pair.delete_record(East);
        let found = ["peering/missing-in-consul to-west manual", "peering/terminated from-east opt-in"];
        assert_eq!(pair.doctor(), found);
        assert_needs_consent(pair);

        // A kind that may not be listed does not hide the other.
        let rules = ["* pods,pods/portforward,secrets,configmaps,statefulsets", "list peeringdialers"];
        let narrow = User::with_rules(pair.east, "dialers", &rules).run("doctor --only peering -o json");
        assert_eq!(narrow.findings(), found[..1]);
        assert!(narrow.report()["unchecked"][0]["reason"].as_str().unwrap().contains("peeringacceptors"));

        pair.repair("--allow peering/terminated");
        assert_works(pair);
    });
}

#[test]
fn an_acceptor_that_cannot_be_reached_gets_external_addresses_which_later_rotations_keep() {
    with_pair("external-", |pair| {
        let balancer = pair.stack.open_load_balancer();
        pair.stack.block_acceptor_server();
        pair.create_resources();
        pair.await_dialer_error("failed to exchange peering secret");

        let (before, dialer) = (pair.consul_state(), pair.record(East).unwrap());
        pair.run(&format!("repair --yes {}", pair.both()))
            .exits(1)
            .says(&format!("cannot reach {}", dialer["PeerServerAddresses"][0].as_str().unwrap()))
            .says("Nothing was written");
        assert_eq!(pair.consul_state(), before);

        pair.repair(&format!("--allow peering/never-connected --peering-external-address {balancer}"));
        assert_works(pair);

        // The acceptor's controller has work to do, and its own token has no external address.
        let dead = pair.record(East).unwrap();
        pair.delete_record(West);
        assert_needs_consent(pair);
        pair.repair("--allow peering/terminated");
        assert_ne!(pair.record(East).unwrap()["ID"], dead["ID"]);
        assert_works(pair);
        assert_eq!(pair.doctor(), [""; 0]);
    });
}

#[test]
fn a_lost_record_is_rotated_through_a_mesh_gateway_only_while_that_is_up() {
    with_pair("gateway-", |pair| {
        pair.stack.set_gateway(true);
        pair.connect();
        pair.stack.lose_dialer_record();
        pair.stack.set_gateway(false);
        assert_eq!(pair.doctor(), ["peering/missing-in-consul to-west manual"]);
        let before = pair.consul_state();
        pair.run(&format!("repair --yes {}", pair.both())).exits(1).says("edge-7d9f");
        assert_eq!(pair.consul_state(), before);

        pair.stack.set_gateway(true);
        assert_eq!(pair.repair("--yes"), ["peering/missing-in-consul to-west repaired"]);
        assert_works(pair);
    });
}
