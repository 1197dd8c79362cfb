//! Reloads of Consul's servers: the user's own, and the repair's.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Scope, User, wait_until};

fn stale(user: &User<'_>) -> Vec<String> {
    let report = user.run("doctor --only ordering -o json").exits(0).report();
    let line = |finding: &Value| {
        let pods =
            finding["message"].as_str().unwrap().rsplit_once('(').unwrap().1.replace("consul-server-", "");
        format!("{} {}", finding["code"].as_str().unwrap(), pods.trim_end_matches(")."))
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_reload_is_noticed_and_is_the_repair_where_it_is_enough() {
    let namespace = Namespace::new("reload");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::default() }, &[0, 1, 2]);
    let (user, before) = (User::admin(&namespace), consul.uids());
    assert_eq!(stale(&user), [""; 0]);

    consul.renew_certificate();
    let (doctor, requests) = user.recorded(|| user.run("doctor --only ordering -o json").exits(0));
    assert_eq!(doctor.all_findings(), ["ordering/certificate-stale consul-server opt-in"]);
    // The first contact with each server, which the other areas make anyway, is all that this takes.
    assert_eq!(doctor.stderr.matches(" /v1/").count(), 3, "{}", doctor.stderr);
    assert!(!requests.iter().any(|request| request.resource == "pods/log"), "{requests:?}");

    wait_until("the kubelet to update the file", || {
        consul.reload(0);
        consul.serves_stored_certificate(0)
    });
    assert_eq!(stale(&user), ["ordering/certificate-stale 1, 2"]);
    consul.put_config(&json!({ "node_meta": { "rack": "b" }, "log_level": "debug" }));
    let both = ["ordering/config-stale 0, 1, 2", "ordering/certificate-stale 1, 2"];
    assert_eq!(stale(&user), both);
    assert_eq!(user.run("repair --yes --only ordering -o json").exits(0).repairs(), [""; 0]);

    let applied =
        || json!([0, 1, 2].map(|n| (consul.serves_stored_certificate(n), consul.node_meta(n, "rack"))));
    let repair =
        |code| user.repairs_by_contract(&format!("-n reload --only {code} --allow {code}"), applied).exits(0);
    repair("ordering/certificate-stale").says("2 servers reloaded");
    assert_eq!(applied(), json!([[true, null], [true, "b"], [true, "b"]]));
    assert_eq!(stale(&user), ["ordering/config-stale 0"]);
    repair("ordering/config-stale").says("1 server reloaded");
    assert_eq!(applied(), json!([[true, "b"], [true, "b"], [true, "b"]]));
    assert!(consul.log(0).contains("[DEBUG]"));
    assert_eq!(consul.uids(), before);

    user.run("snapshot --only ordering").exits(0);
    assert_eq!(user.audits_with_roles("-n reload --only ordering", &[Scope::Namespace]), [""; 0]);
    consul.conclude(&user);
}

#[test]
fn a_failed_reload_stops_the_repair_at_the_first_server_and_is_reported_afterwards() {
    let namespace = Namespace::new("reload-fails");
    let consul = Consul::install(&namespace, Chart { replicas: 2, ..Chart::default() }, &[0, 1]);
    let user = User::admin(&namespace);
    // Consul keeps this prefix for itself.
    consul.put_config(&json!({ "node_meta": { "consul-own": "s3cret" } }));
    let repair = "repair --only ordering --allow ordering/config-stale -o json";

    consul.put("acl/policy", &json!({ "Name": "reader", "Rules": r#"agent_prefix "" { policy = "read" }"# }));
    user.file("reader", consul.new_token("reader", "reader")["SecretID"].as_str().unwrap());
    user.run(&format!("{repair} --consul-token-file reader")).exits(3).says("lacks agent:write");

    let failed = user.run(repair).exits(3).says("the reload failed");
    assert_eq!(failed.repairs(), ["ordering/config-stale consul-server failed"]);
    assert_eq!([0, 1].map(|n| consul.log(n).contains("/v1/agent/reload")), [false, true]);
    let doctor = user.run("doctor --only ordering --fail-on warning").exits(1);
    doctor.says("the log of consul-server-1 shows a failed reload");
    user.run("snapshot --only ordering").exits(0);
    assert!(!user.transcript().contains("s3cret"));

    consul.put_config(&json!({}));
    assert_eq!(stale(&user), [""; 0]);
    consul.conclude(&user);
}

#[test]
fn a_certificate_that_fails_verification_is_read_and_gets_no_request() {
    let namespace = Namespace::new("reload-rejected");
    let chart = Chart { tls: true, ..Chart::lone() };
    let (consul, user) = (Consul::install(&namespace, chart.clone(), &[0]), User::admin(&namespace));
    // Each rendering has a CA of its own.
    let mut secrets = chart.render(&namespace.name);
    secrets.retain(|object| object["kind"] == "Secret");
    Namespace::await_next_second();
    namespace.apply(&secrets);

    let doctor = user.run("doctor --only ordering -o json").exits(0).says("present another certificate");
    assert_eq!(doctor.all_findings(), ["ordering/certificate-stale consul-server manual"]);
    let mut requests = doctor.stderr.lines().filter(|line| line.contains(" /v1/"));
    assert!(requests.all(|line| line.contains("/v1/status/leader failed")), "{}", doctor.stderr);

    let command = doctor.report()["findings"][0]["repair"]["commands"][0].as_str().unwrap().to_owned();
    wait_until("the printed command to work", || {
        namespace.run(&command.replace("kubectl ", "").replace("--context=lab", ""));
        consul.serves_stored_certificate(0)
    });
    assert_eq!(stale(&user), [""; 0]);
}

#[test]
fn no_reload_wipes_a_token_that_is_not_persisted() {
    let namespace = Namespace::new("reload-unpersisted");
    let extra_config = json!({ "acl": { "enable_token_persistence": false } });
    let consul = Consul::install(&namespace, Chart { extra_config, ..Chart::lone() }, &[0]);
    let user = User::admin(&namespace);
    consul.put_config(&json!({ "node_meta": { "rack": "b" } }));
    let repair = "repair --only ordering/config-stale --allow ordering/config-stale -o json";
    wait_until("the advice", || user.run(repair).stdout.contains("would wipe each server's agent token"));
    assert!(!consul.log(0).contains("Reloading configuration"));
}
