//! What running servers serve and report, against their files. The replies are recorded from real agents, each after a
//! reload that changed `node_meta.Rack` from a to b, and `log_level` from INFO to DEBUG.

use serde_json::{Value, json};

use super::servers::*;
use crate::areas::ordering::applied::{self, Applied};
use crate::areas::ordering::facts::{ConsulState, Facts};
use crate::areas::ordering::fixture::*;
use crate::audit::Report;
use crate::client::consul::ReportedConfig;
use crate::consul::ServedCertificate;
use crate::inventory::certificates::Bundle;
use crate::inventory::certificates::fixture::*;
use crate::model::Reading;

const RELOAD: &str = "reload one server at a time, and check what it has applied";
const RESTART: &str = "evict one server at a time, the leader last, keeping quorum";

struct Agent {
    /// Its files, as its last reload found them.
    config: Value,
    reply: Value,
    is_at_debug: Option<bool>,
}

macro_rules! recorded {
    ($version:literal) => {
        Agent::of(
            include_str!(concat!("../../../../../tests/recorded/consul-", $version, "/config-at-start.json")),
            include_str!(concat!(
                "../../../../../tests/recorded/consul-",
                $version,
                "/config-after-reload.json"
            )),
        )
    };
}

fn agents() -> [Agent; 2] {
    [recorded!("1.7.3"), recorded!("1.17.0-dev")]
}

impl Agent {
    fn of(config: &str, reply: &str) -> Self {
        // A server keeps its token through a restart only if its data is on the claim.
        let on_claim = |text: &str| text.replace(r#""data""#, r#""/consul/data""#);
        let (config, reply) = (on_claim(config), on_claim(reply));
        let reloaded = json!({ "node_meta": { "Rack": "b" }, "log_level": "DEBUG" });
        let config = config.parse::<Value>().unwrap().with(reloaded);
        Self { config, reply: reply.parse().unwrap(), is_at_debug: Some(true) }
    }

    fn facts(&self, objects: &[Value], change: impl Fn(&mut ConsulState)) -> Facts {
        let (workloads, reported) = (workloads(objects), ReportedConfig::from_reply(&self.reply).unwrap());
        let set = found(&mut workloads.facts().sets).remove(0);
        let comparison = applied::compare(&workloads, &set, &reported, self.is_at_debug).unwrap();
        let mut facts = facts(objects, |consul| {
            on_each(consul, |applied| applied.config = Reading::Found(comparison.clone()));
            change(consul);
        });
        found(&mut facts.sets)[0].read_at = ago(0);
        facts
    }

    /// After this edit of its ConfigMap.
    fn after(&self, edit: Value) -> Report {
        report(self.facts(&with_config(&self.config.with(edit), NEW), |_| {}))
    }

    fn without(&self, key: &str) -> Report {
        let mut config = self.config.clone();
        config.as_object_mut().unwrap().remove(key).unwrap();
        report(self.facts(&with_config(&config, NEW), |_| {}))
    }
}

fn with_config(settings: &Value, written: u64) -> Vec<Value> {
    [servers("", &json!([]), &[]), vec![config(settings, written)]].concat()
}

fn on_each(consul: &mut ConsulState, change: impl Fn(&mut Applied)) {
    (0..3).for_each(|n| change(consul.applied.entry(format!("consul-server-{n}")).or_default()));
}

#[track_caller]
fn assert_finds(report: &Report, finding: &str, repair: &str, evidence: &str) {
    assert_eq!(brief(report), [finding], "{:?}", report.findings.first().map(|one| &one.evidence));
    let finding = &report.findings[0];
    let summary = &finding.repair.as_ref().unwrap().summary;
    assert!(summary.contains(repair), "{summary}");
    assert!(finding.evidence.iter().any(|line| line.contains(evidence)), "{:?}", finding.evidence);
}

/// The note on what the report cannot prove.
#[track_caller]
fn note_of(report: &Report) -> &str {
    assert_eq!(brief(report), NONE, "{:?}", report.findings.first().map(|one| &one.evidence));
    &report.notes.iter().find(|note| note.message.contains("report no difference")).unwrap().message
}

#[test]
fn a_config_that_was_reloaded_agrees_in_every_setting() {
    for agent in agents() {
        assert!(note_of(&agent.after(json!({}))).ends_with("does not show most settings that were removed."));
    }
}

#[test]
fn an_empty_primary_datacenter_is_the_servers_own() {
    for agent in agents() {
        note_of(&agent.after(json!({ "primary_datacenter": "" })));
        let other = agent.after(json!({ "primary_datacenter": "west" }));
        assert_finds(&other, "warning config-stale opt-in", RESTART, "not in force: primary_datacenter");
    }
}

#[test]
fn a_reload_is_offered_where_it_is_enough_and_would_show() {
    for agent in agents() {
        for (edit, key) in [
            (json!({ "node_meta": { "Rack": "s3cret" } }), "node_meta.rack"),
            (json!({ "node_meta": { "zone": "a" } }), "node_meta.zone"),
            (json!({ "log_level": "info" }), "log_level"),
            (json!({ "log_level": "warn" }), "log_level"),
        ] {
            assert_finds(
                &agent.after(edit),
                "info config-stale opt-in",
                RELOAD,
                &format!("not in force: {key} ("),
            );
        }
        assert_finds(&agent.without("node_meta"), "info config-stale opt-in", RELOAD, "node_meta.rack");
        assert_finds(&agent.without("log_level"), "info config-stale opt-in", RELOAD, "log_level");
        let not_yet = Agent { is_at_debug: Some(false), ..agent };
        assert_finds(&not_yet.after(json!({})), "info config-stale opt-in", RELOAD, "log_level");
    }
}

#[test]
fn a_reload_does_not_hide_what_takes_a_restart() {
    for agent in agents() {
        for (edit, key) in [
            (json!({ "ports": { "dns": 8600 } }), "ports.dns"),
            (json!({ "acl": { "default_policy": "deny" } }), "acl.default_policy"),
            (json!({ "gossip_lan": { "probe_interval": "1s" } }), "gossip_lan.probe_interval"),
            (json!({ "performance": { "raft_multiplier": 2 } }), "performance.raft_multiplier"),
            (json!({ "recursors": ["s3cret"] }), "recursors"),
            (json!({ "limits": { "kv_max_value_size": 1 } }), "limits.kv_max_value_size"),
            (json!({ "disable_remote_exec": false, "node_meta": { "Rack": "c" } }), "disable_remote_exec"),
        ] {
            assert_finds(
                &agent.after(edit),
                "warning config-stale opt-in",
                RESTART,
                &format!("not in force: {key}"),
            );
        }
        assert_finds(&agent.without("acl"), "warning config-stale opt-in", RESTART, "acl.enabled");
        let unknown = agent.after(json!({ "newer_key": "s3cret" }));
        assert_finds(&unknown, "info config-stale opt-in", RESTART, "not reported: newer_key");
        let persisted = agent.after(json!({ "autopilot": { "min_quorum": 3 } }));
        assert_finds(&persisted, "info config-stale manual", "Consul's API", "autopilot.min_quorum");
    }
    let verifying = json!({ "tls": { "defaults": { "verify_incoming": true } } });
    let report = recorded!("1.17.0-dev").after(verifying);
    assert_finds(&report, "warning config-stale opt-in", RESTART, "tls.defaults.verify_incoming");
}

#[test]
fn what_a_version_does_not_report_is_a_note_and_what_it_does_is_a_finding() {
    let limit = json!({ "limits": { "rpc_rate": 50 } });
    for agent in agents() {
        assert!(note_of(&agent.after(limit.clone())).contains("whether they have applied limits.rpc_rate"));
        assert!(
            note_of(&agent.after(json!({ "services": [{ "name": "s3cret" }] }))).contains("services.name")
        );
        assert!(
            note_of(&Agent { is_at_debug: None, ..agent }.after(json!({}))).contains("applied log_level")
        );
    }
    // Not recorded: the reply of a release that reports its last reload.
    let mut newer = recorded!("1.17.0-dev");
    newer.reply = newer
        .reply
        .with(json!({ "DebugConfig": { "VersionPrerelease": "", "Logging": { "LogLevel": "DEBUG" } } }));
    assert_finds(&newer.after(limit), "info config-stale opt-in", RELOAD, "not in force: limits.rpc_rate");
    assert!(note_of(&newer.after(json!({}))).contains("a reload has read and only a restart applies"));
}

#[test]
fn the_copy_of_extra_config_takes_a_restart_and_is_loaded_last() {
    let agent = recorded!("1.17.0-dev");
    let with = |extra: Value, other: Value| {
        let mut spec =
            consul_spec(&[("extra", "/consul/tmp/extra-config"), ("own", "/consul/userconfig/own")]);
        let flags = "-config-dir=/consul/userconfig/own -config-dir=/consul/extra-config";
        spec["containers"][0]["command"][2] = json!(format!("exec consul agent {flags}"));
        let data = json!({ "name": "data", "mountPath": "/consul/data" });
        spec["containers"][0]["volumeMounts"].as_array_mut().unwrap().push(data);
        spec["volumes"]
            .as_array_mut()
            .unwrap()
            .push(json!({ "name": "data", "hostPath": { "path": "/data" } }));
        let map = |name, settings: Value| config_map(name, &json!({ "a.json": settings.to_string() }), NEW);
        let maps = vec![config(&agent.config, OLD), map("extra", extra), map("own", other)];
        report(agent.facts(&[running(&consul(&spec), "Ready"), maps].concat(), |_| {}))
    };
    let rack = |name: &str| json!({ "node_meta": { "Rack": name } });
    assert_finds(&with(rack("c"), json!({})), "warning config-stale opt-in", RESTART, "node_meta.rack");
    assert_finds(&with(json!({}), rack("c")), "info config-stale opt-in", RELOAD, "node_meta.rack");
    note_of(&with(rack("b"), rack("c")));
}

#[test]
fn a_write_that_may_yet_arrive_by_itself_is_waited_for() {
    let agent = recorded!("1.17.0-dev");
    let edited = |edit: Value, written| with_config(&agent.config.with(edit), written);
    let meta = edited(json!({ "node_meta": { "Rack": "c" } }), 20);
    assert_finds(&report(agent.facts(&meta, |_| {})), "info config-stale manual", "may take 100 s", "20 s");

    let with_checksum = |written| {
        let mut objects = edited(json!({ "ports": { "dns": 53 } }), written);
        objects[0]["spec"]["template"]["metadata"]["annotations"] = json!({ "config-checksum": "a" });
        report(agent.facts(&objects, |_| {}))
    };
    assert_finds(&with_checksum(2), "info config-stale manual", "may take 30 s", "ports.dns");
    assert_finds(&with_checksum(NEW), "warning config-stale opt-in", RESTART, "ports.dns");
}

#[test]
fn a_failed_reload_is_a_warning_and_no_server_is_restarted_into_that_config() {
    let agent = recorded!("1.17.0-dev");
    let failed = |edit| {
        let objects = with_config(&agent.config.with(edit), NEW);
        report(agent.facts(&objects, |consul| on_each(consul, |applied| applied.has_failed_reload = true)))
    };
    let typo = failed(json!({ "no_such_key": 1 }));
    assert_finds(&typo, "warning config-stale manual", "could not reload this config", "a failed reload");
    note_of(&failed(json!({})));
}

fn served(leaf: &Pair, is_rejected: bool) -> Reading<ServedCertificate> {
    let leaf = Bundle::from_pem(&leaf.certificate).leaf().unwrap().summary();
    Reading::Found(ServedCertificate {
        leaf,
        is_rejected,
        authority: None,
        has_wrong_issuer: false,
        lacks_name: false,
    })
}

fn serving(objects: &[Value], certificates: [&Reading<ServedCertificate>; 3]) -> Report {
    report(facts(objects, |consul| {
        for (n, certificate) in certificates.into_iter().cloned().enumerate() {
            consul
                .applied
                .insert(format!("consul-server-{n}"), Applied { certificate, ..Applied::default() });
        }
    }))
}

#[test]
fn a_certificate_is_stale_only_where_another_is_served() {
    let root = Pair::root(P256);
    let (first, second) = (root.issue(&[SERVER]), root.issue(&[SERVER]));
    let (old, new) = (served(&first, false), served(&second, false));
    let objects = with_tls(&chart_tls(), &root.certificate, &second, NEW);
    assert_eq!(brief(&serving(&objects, [&new; 3])), NONE);
    let one_left = serving(&objects, [&new, &old, &new]);
    assert_finds(&one_left, "info certificate-stale opt-in", RELOAD, "the served one is valid from");
    assert!(one_left.findings[0].message.ends_with("(consul-server-1)."));

    let mut lone = objects.clone();
    lone[0]["spec"]["replicas"] = json!(1);
    lone.drain(2..4);
    assert_finds(&serving(&lone, [&old; 3]), "info certificate-stale opt-in", RELOAD, "was written");

    let unreached = serving(&objects, [&new, &new, &Reading::Unreadable(problem("silent"))]);
    assert_finds(&unreached, "info certificate-stale manual", "reload each", "not asked, since silent");
    let plain_http = serving(&objects, [&Reading::Absent; 3]);
    assert_finds(&plain_http, "info certificate-stale opt-in", RESTART, "was written");
    assert!([unreached, plain_http].iter().all(|report| report.findings[0].message.contains("may still")));
}

#[test]
fn no_reload_goes_over_failed_tls_nor_splits_the_servers_nor_hides_a_restart() {
    let (root, next) = (Pair::root(P256), Pair::root(P256));
    let (first, second) = (root.issue(&[SERVER]), next.issue(&[SERVER]));
    let old = served(&first, false);
    let mut objects = with_tls(&chart_tls(), &next.certificate, &second, NEW);
    let rejected = serving(&objects, [&served(&first, true); 3]);
    assert_finds(&rejected, "info certificate-stale manual", "by a signal", "the served one");

    objects[5] = secret("ca", &json!({ "tls.crt": root.certificate.clone() + &next.certificate }), NEW);
    assert_finds(
        &serving(&objects, [&old; 3]),
        "info certificate-stale manual",
        "reload each",
        "the served one",
    );

    let mut objects = with_tls(&chart_tls(), &root.certificate, &root.issue(&[SERVER]), NEW);
    objects[4] = config(&chart_tls(), NEW);
    let both = serving(&objects, [&old; 3]);
    assert_eq!(brief(&both), ["warning config-stale opt-in", "info certificate-stale opt-in"]);
    assert!(both.findings.iter().all(|finding| finding.repair.as_ref().unwrap().summary == RESTART));
}
