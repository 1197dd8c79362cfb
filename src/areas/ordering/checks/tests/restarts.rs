//! What a restart of Consul's servers would load, and what it would leave as it is.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::servers::*;
use crate::areas::ordering::emqx::fixture as emqx;
use crate::areas::ordering::facts::{ConsulState, Facts};
use crate::areas::ordering::fixture::*;
use crate::audit::{Report, Selection, Severity};
use crate::consul::config::gossip::KeyState;
use crate::inventory::certificates::fixture::*;
use crate::model::{Kind, Reading};

const DAY: Duration = Duration::from_secs(24 * HOUR);
const FAILS: &str = "error restart-would-fail manual";
const KEY: &str = "s3cretAAAAAAAAAAAAAAAA==";

fn judged(facts: &Facts) -> Report {
    assert!(!json!(facts).to_string().contains("-----BEGIN"));
    report(facts.clone())
}

fn verdicts(objects: &[Value]) -> Vec<String> {
    brief(&judged(&facts(objects, |_| {})))
}

#[track_caller]
fn assert_fails(facts: &Facts, evidence: &str) {
    let report = judged(facts);
    assert_eq!(report.findings[0].code.name, "ordering/restart-would-fail", "{evidence}");
    let lines = &report.findings[0].evidence;
    assert!(lines.len() == 1 && lines[0].contains(evidence), "{lines:?}");
    assert!(report.findings.iter().all(|finding| finding.repair.as_ref().unwrap().action().is_none()));
}

#[test]
fn a_certificate_must_fit_its_key_its_ca_its_name_and_its_use_whether_or_not_it_is_new() {
    let root = Pair::root(P256);
    let good = root.issue(&[SERVER]);
    let cases = [
        (
            Pair::root(P256).issue(&[SERVER]),
            "(secret/server) is not signed by a CA in /consul/tls/ca/tls.crt",
        ),
        (root.intermediate().issue(&[SERVER]), "is not signed by a CA"),
        (Pair { key: new_key(P256), ..good.clone() }, "does not fit the key in /consul/tls/server/tls.key"),
        (Pair { key: "s3cret".into(), ..good.clone() }, "holds no unencrypted private key"),
        (Pair { certificate: good.key.clone(), ..good.clone() }, "holds no certificate"),
        (root.issue(&["subjectAltName=DNS:server.dc2.consul"]), "lacks server.dc1.consul"),
        (root.issue(&[SERVER, "extendedKeyUsage=serverAuth"]), "usage clientAuth"),
    ];
    for (leaf, evidence) in cases {
        for written in [OLD, NEW] {
            assert_fails(
                &facts(&with_tls(&chart_tls(), &root.certificate, &leaf, written), |_| {}),
                evidence,
            );
        }
    }
    assert_fails(&facts(&with_tls(&chart_tls(), "", &good, OLD), |_| {}), "(secret/ca) holds no certificate");
    let no_ca = chart_tls().with(json!({ "tls": { "defaults": { "ca_file": "" } } }));
    assert_fails(&facts(&with_tls(&no_ca, "", &good, OLD), |_| {}), "names no CA");
}

#[test]
fn intermediates_bundles_and_other_names_are_healthy() {
    let (root, next) = (Pair::root(RSA), Pair::root(P384));
    let both = format!("# old\n{}\n# new\n{}", root.certificate, next.certificate).replace('\n', "\r\n");
    let middle = root.intermediate();
    let below = middle.issue(&[SERVER]);
    let chained = Pair { certificate: below.certificate.clone() + &middle.certificate, ..below.clone() };
    for (ca, leaf) in [
        (&root.certificate, &chained),
        (&middle.certificate, &below),
        (&both, &root.issue(&[SERVER])),
        (&both, &next.issue(&[SERVER])),
    ] {
        assert_eq!(verdicts(&with_tls(&chart_tls(), ca, leaf, OLD)), NONE);
        assert_eq!(verdicts(&with_tls(&chart_tls(), ca, leaf, NEW)), ["info certificate-stale opt-in"]);
    }
    let east = root.issue(&["subjectAltName=DNS:server.east.corp"]);
    for more in [
        json!({ "datacenter": "East", "domain": "corp." }),
        json!({ "tls": { "internal_rpc": { "verify_server_hostname": false } } }),
        json!({ "datacenter": "east", "domain": "corp", "tls": { "defaults": { "ca_file": "", "ca_path": "/consul/tls/ca" } } }),
        json!({ "datacenter": "east", "domain": "corp", "tls": { "https": { "ca_file": "/vault/secrets/public" } } }),
    ] {
        assert_eq!(verdicts(&with_tls(&chart_tls().with(more.clone()), &both, &east, OLD)), NONE, "{more}");
    }
}

#[test]
fn dates_are_judged_by_the_snapshot() {
    let root = Pair::new("root", new_key(P256), None, &[CA], 10);
    let (leaf, renewed) = (root.issue(&[SERVER]), Pair::new("root", root.key.clone(), None, &[CA], 365));
    let on = |ca: &str, day: Timestamp| {
        let mut facts = facts(&with_tls(&chart_tls(), ca, &leaf, OLD), |_| {});
        found(&mut facts.sets)[0].read_at = day;
        facts
    };
    let now = Timestamp::now();
    assert_fails(&on(&renewed.certificate, now + 31 * DAY), "(secret/server) expired 24 h ago");
    assert_fails(&on(&renewed.certificate, now - DAY), "is not valid before");
    assert_fails(&on(&root.certificate, now + 20 * DAY), "a CA of /consul/tls/server/tls.crt");
    assert_eq!(brief(&judged(&on(&(root.certificate.clone() + &renewed.certificate), now + 20 * DAY))), NONE);
}

#[test]
fn servers_that_verify_nothing_are_faulted_only_for_a_change() {
    let settings = chart_tls()["tls"]["defaults"].clone();
    let (ca, foreign) = (Pair::root(P256).certificate, Pair::root(P256).issue(&[SERVER]));
    assert_eq!(verdicts(&with_tls(&settings, &ca, &foreign, OLD)), NONE);
    assert_eq!(verdicts(&with_tls(&settings, &ca, &foreign, NEW)), [FAILS, "info certificate-stale manual"]);
    let verifying = settings.with(json!({ "verify_incoming_rpc": true }));
    assert_eq!(verdicts(&with_tls(&verifying, &ca, &foreign, OLD)), [FAILS]);
}

#[test]
fn a_new_ca_must_reach_the_running_servers_before_its_certificate() {
    let (old, new) = (Pair::root(P256), Pair::root(P256));
    let mut objects = with_tls(&chart_tls(), "", &new.issue(&[SERVER]), NEW);
    objects[5] = secret("ca", &json!({ "tls.crt": old.certificate + &new.certificate }), NEW);
    assert_eq!(verdicts(&objects), ["info certificate-stale manual"]);
    objects[4] = config(&chart_tls(), NEW);
    assert_eq!(verdicts(&objects), ["warning config-stale manual", "info certificate-stale manual"]);
    let reloaded =
        facts(&objects, |consul| consul.reloaded = (0..3).map(|n| format!("consul-server-{n}")).collect());
    assert_eq!(brief(&judged(&reloaded)), ["info config-stale opt-in"]);
}

#[test]
fn what_cannot_be_proved_is_said_and_what_cannot_be_read_hides_nothing_else() {
    let root = Pair::root(P521);
    let report =
        judged(&facts(&with_tls(&chart_tls(), &root.certificate, &root.issue(&[SERVER]), NEW), |_| {}));
    assert_eq!(brief(&report), ["info certificate-stale opt-in"]);
    assert!(report.notes[0].message.contains("kind of signature"));
    assert!(
        report.findings[0].repair.as_ref().unwrap().costs.iter().any(|cost| cost.starts_with("Not proved"))
    );

    let mismatched = Pair { key: new_key(P256), ..root.issue(&[SERVER]) };
    let mut blind = workloads(&with_tls(&chart_tls(), "", &mismatched, OLD));
    blind.contents.insert(Kind::Secret.named("a", "ca"), Reading::Unreadable(problem("forbidden")));
    blind.now = Timestamp::now();
    assert_fails(&blind.facts(), "does not fit the key");
    assert_eq!(unchecked_lines(&judged(&blind.facts())), ["statefulset/consul-server: forbidden"]);
}

#[test]
fn a_missing_file_keeps_its_own_code_and_never_passes_under_another() {
    let root = Pair::root(P256);
    let mut objects = with_tls(&chart_tls(), &root.certificate, &root.issue(&[SERVER]), OLD);
    objects.pop();
    assert_eq!(verdicts(&objects), ["warning reference-missing manual"]);
    for code in ["ordering/restart-would-fail", "ordering/file-missing"] {
        let only = Selection { only: vec![code.parse().unwrap()], ..Selection::default() };
        let findings = report_for(facts(&objects, |_| {}), &only).findings;
        assert_eq!(findings[0].caused_by.as_ref().unwrap().code.name, "ordering/reference-missing");
    }
}

#[test]
fn json_is_read_strictly_and_hcl_counts_as_sound_if_a_server_runs_with_it() {
    let with = |name: &str, text: &str, written| {
        let objects =
            [servers("", &json!([]), &[]), vec![config_map("config", &json!({ name: text }), written)]];
        facts(&objects.concat(), |_| {})
    };
    for text in ["{\n\"a\": \"s3cret\",}", "{\n// s3cret\n}", "\na = 1", "\n[]"] {
        assert_fails(
            &with("a.json", text, OLD),
            "/consul/config/a.json (configmap/config) is not valid JSON at line 2",
        );
    }
    for (name, text) in [("a.json", ""), ("a.json", "{}\r\n"), ("a.hcl", "{\"a\": 1,}"), ("a.txt", "{")] {
        assert_eq!(brief(&judged(&with(name, text, OLD))), NONE, "{text}");
    }
    assert_fails(&with("a.hcl", "a {", NEW), "is not valid HCL");
    let tolerated = judged(&with("a.hcl", "a = \"\\x41\"", OLD));
    assert_eq!((tolerated.findings.len(), tolerated.unchecked.len()), (0, 1));
}

/// The flags name the variable `VALUE`, which a Secret has given since `written`.
fn with_variable(flags: &str, settings: &Value, value: &str, written: u64) -> Vec<Value> {
    let env = json!([{ "name": "VALUE", "valueFrom": { "secretKeyRef": { "name": "value", "key": "a" } } }]);
    [servers(flags, &env, &[]), vec![config(settings, OLD), secret("value", &json!({ "a": value }), written)]]
        .concat()
}

fn with_key_state(objects: &[Value], state: KeyState) -> Vec<String> {
    brief(&judged(&facts(objects, |consul| consul.key_state = Reading::Found(state))))
}

#[test]
fn a_gossip_key_is_judged_by_the_keyring() {
    let gossip = |settings: Value, written| with_variable("-encrypt=\"${VALUE}\"", &settings, KEY, written);
    let (kept, lost) = (gossip(json!({}), NEW), gossip(json!({ "disable_keyring_file": true }), NEW));

    assert_eq!(verdicts(&gossip(json!({}), OLD)), NONE);
    // `consul/gossip-key-mismatch` reports these, and no restart would apply the key.
    for state in [KeyState::Missing, KeyState::NotPrimary, KeyState::OneOfSeveral, KeyState::InUse] {
        assert_eq!(with_key_state(&kept, state), NONE);
    }
    assert_eq!(with_key_state(&kept, KeyState::Denied), ["warning config-stale manual"]);

    assert_eq!(with_key_state(&lost, KeyState::Missing), [FAILS]);
    assert_eq!(with_key_state(&lost, KeyState::InUse), NONE);

    assert_eq!(with_key_state(&kept, KeyState::NotEncrypted), [FAILS, "warning config-stale manual"]);
    let staged = gossip(json!({ "encrypt_verify_incoming": false, "encrypt_verify_outgoing": false }), NEW);
    assert_eq!(with_key_state(&staged, KeyState::NotEncrypted), ["warning config-stale opt-in"]);
    assert_fails(
        &facts(&with_variable("-encrypt=$VALUE", &json!({}), "s3cret!", OLD), |_| {}),
        "is not base64",
    );
}

#[test]
fn a_gossip_key_among_other_config_holds_the_restart_back_until_it_is_in_use() {
    let with = |more: Value| {
        let settings = json!({ "encrypt": KEY, "server": true }).with(more);
        [servers("", &json!([]), &[]), vec![config(&settings, NEW)]].concat()
    };
    assert_eq!(with_key_state(&with(json!({})), KeyState::Missing), NONE);
    assert_eq!(with_key_state(&with(json!({})), KeyState::InUse), ["warning config-stale opt-in"]);
    let lost = with(json!({ "data_dir": "/tmp" }));
    assert_eq!(with_key_state(&lost, KeyState::Denied), ["warning config-stale manual"]);
}

#[test]
fn no_restart_is_offered_for_what_consul_keeps_a_copy_of() {
    let token = |kind: &str, persists: bool| {
        let flag = format!(r#"-hcl="acl {{ tokens {{ {kind} = \"${{VALUE}}\" }} }}""#);
        with_variable(&flag, &json!({ "acl": { "enable_token_persistence": persists } }), "s3cret", NEW)
    };
    assert_eq!(verdicts(&token("replication", true)), ["warning config-stale manual"]);
    assert_eq!(verdicts(&token("replication", false)), ["warning config-stale opt-in"]);
    assert_eq!(verdicts(&token("initial_management", true)), ["warning config-stale opt-in"]);
    let assigned = |consul: &mut ConsulState| {
        consul.token_assigned = (0..3).map(|n| format!("consul-server-{n}")).collect();
    };
    assert_eq!(brief(&judged(&facts(&token("agent", true), assigned))), NONE);

    for settings in [
        json!({ "autopilot": { "min_quorum": 3 } }),
        json!({ "config_entries": { "bootstrap": [{ "kind": "proxy-defaults" }] } }),
        json!({ "connect": [{ "ca_provider": "vault", "ca_config": [{ "token": "s3cret" }] }] }),
    ] {
        let with = |settings: &Value| {
            judged(&facts(&[servers("", &json!([]), &[]), vec![config(settings, NEW)]].concat(), |_| {}))
        };
        let alone = with(&settings);
        assert_eq!(brief(&alone), ["info config-stale manual"], "{settings}");
        let remedy = alone.findings[0].repair.as_ref().unwrap();
        assert!(
            remedy.steps.len() == 1
                && remedy.commands.iter().all(|line| line.to_string().starts_with("kubectl "))
        );
        let mixed = with(&settings.with(json!({ "server": true })));
        assert_eq!(brief(&mixed), ["warning config-stale opt-in"], "{settings}");
        let costs = &mixed.findings[0].repair.as_ref().unwrap().costs;
        assert!(costs.last().unwrap().starts_with("A restart does not apply"), "{costs:?}");
    }
}

#[test]
fn every_server_must_be_seen_to_follow_one_leader() {
    let stale = [servers("", &json!([]), &[]), vec![config(&json!({ "server": true }), NEW)]].concat();
    let with = |leaders: [Option<&str>; 3]| {
        let leaders =
            leaders.iter().enumerate().map(|(n, leader)| (n.to_string(), leader.map(str::to_owned)));
        brief(&judged(&facts(&stale, |consul| found(&mut consul.quorum).leaders = leaders.clone().collect())))
    };
    assert_eq!(with([Some("a"); 3]), ["warning config-stale opt-in"]);
    for third in [Some("b"), None] {
        let expected = ["warning config-stale manual", "warning quorum-margin-missing manual"];
        assert_eq!(with([Some("a"), Some("a"), third]), expected);
    }
    let silent = facts(&stale, |consul| {
        found(&mut consul.quorum).unreached = [("a".into(), problem("silent"))].into();
    });
    assert_eq!(brief(&judged(&silent)), ["warning config-stale manual"]);
}

#[test]
fn a_broker_is_not_evicted_if_the_config_that_it_boots_from_is_ahead_of_its_mounts() {
    let wanted = emqx::with_acl(emqx::ACL_FOLDER);
    let is_offered = |boot: &str| {
        let mut objects = emqx::brokers("core", "old", &[], "Ready");
        objects[0]["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
            json!([{ "configMapRef": { "name": "env" } }]);
        objects.extend([
            emqx::emqx(&wanted, emqx::PLAIN, &[("acl", emqx::ACL_FOLDER)]),
            emqx::acl_map("acl"),
            config_map("env", &json!({ "A": "" }), NEW),
            config_map("mq-configs", &json!({ "base.hocon": boot }), NEW),
        ]);
        let findings = report(workloads(&objects).facts()).findings;
        let stale = findings.into_iter().find(|finding| finding.severity == Severity::Warning).unwrap();
        assert_eq!(stale.code.name, "ordering/config-stale");
        stale.repair.unwrap().action().is_some()
    };
    assert!(is_offered(emqx::PLAIN));
    assert!(!is_offered(&wanted));
}
