//! What cannot be read is said, with its cause, and costs only its own part of the report.

use serde_json::json;

use crate::support::{Chart, Consul, Namespace, User, new_ca, wait_until};

const LOOK: &str = "get,list statefulsets,pods,configmaps,jobs";

#[test]
fn forbidden_reads_a_wrong_ca_and_a_dead_server_leave_the_rest_of_the_report() {
    let namespace = Namespace::new("unreadable");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::default() }, &[0, 1]);
    let admin = User::admin(&namespace);
    admin.run("doctor").exits(1);
    let from_its_log = ["acl/server-token-missing consul-server-2 manual"];

    let no_secrets =
        User::with_rules(&namespace, "no-secrets", &[LOOK, "get,create pods/log,pods/portforward"]);
    let doctor =
        no_secrets.run("doctor -o json").exits(1).says("forbidden: get secrets in namespace unreadable");
    assert_eq!(doctor.findings(), from_its_log);
    assert_eq!(doctor.verdicts(), ["unknown", "unknown", "missing"]);

    let no_tunnel = User::with_rules(&namespace, "no-tunnel", &[LOOK, "get secrets,pods/log"]);
    let doctor = no_tunnel.finish(&mut no_tunnel.command("doctor")).exits(1);
    doctor.says("only namespace unreadable was audited").says("forbidden: get and create pods/portforward");
    no_tunnel
        .finish(&mut no_tunnel.command("doctor -A"))
        .exits(3)
        .says("forbidden: list statefulsets cluster-wide");

    let ca = namespace.secret("consul-ca-cert", "tls.crt").unwrap();
    for (wrong, cause, of_consul) in [
        (
            new_ca(admin.home.path(), "consul"),
            "not valid for server.dc1.consul under the CA from secret/consul-ca-cert",
            Some("consul/certificate-mismatch consul-server manual"),
        ),
        ("not PEM".to_owned(), "secret/consul-ca-cert holds no usable CA certificate", None),
    ] {
        namespace.put_secret("consul-ca-cert", "tls.crt", &wrong);
        let findings = admin.run("doctor -o json").exits(1).says(cause).findings();
        let others = [from_its_log[0], "ordering/restart-would-fail consul-server manual"];
        assert_eq!(findings, of_consul.into_iter().chain(others).collect::<Vec<_>>());
    }
    namespace.put_secret("consul-ca-cert", "tls.crt", &ca);

    let victim = usize::from(consul.leader() == 0);
    namespace.run(&format!(
        "exec {} -- sh -c 'echo -no-such-flag > /consul/data/flags; kill 1'",
        consul.pod(victim)
    ));
    wait_until("the crash loop", || namespace.shows(&format!("pod/{}", consul.pod(victim)), "CrashLoop"));
    let doctor = admin.run("doctor -o json").exits(1);
    // The crash itself turns from `info` into an error after a minute.
    let mut findings = doctor.findings();
    let of_crash = ["consul/server-down ", "consul/version-mismatch ", "ordering/rollout-stalled "];
    findings.retain(|finding| !of_crash.iter().any(|code| finding.starts_with(code)));
    assert_eq!(findings, ["acl/server-token-missing consul-server-2 safe"]);
    assert_eq!(doctor.report()["unchecked"][0]["subject"]["name"], consul.pod(victim));
    assert_eq!(doctor.verdicts()[1 - victim], "working");
}

#[test]
fn a_closed_port_is_named() {
    let namespace = Namespace::new("closed-port");
    let mut objects = Chart::lone().render(&namespace.name);
    let container = objects.last_mut().unwrap().pointer_mut("/spec/template/spec/containers/0").unwrap();
    container["command"] = json!(["sleep", "3600"]);
    namespace.apply(&objects);
    namespace.run("create secret generic consul-bootstrap-acl-token --from-literal token=untried");
    namespace.run("rollout status statefulset/consul-server");
    User::admin(&namespace).run("doctor").exits(3).says("nothing listens on port 8500 of the pod");
}

#[test]
fn an_empty_scope_is_not_healthy() {
    let namespace = Namespace::new("empty");
    let user = User::admin(&namespace);
    user.run("doctor").exits(3).says("No Consul servers were found");
    user.run("doctor --only acl").exits(3).says("--only matched nothing");
    user.run("doctor --subject pod/consul-server-0").exits(3).says("--subject matched nothing");
    user.finish(&mut user.command("doctor -n no-such-place"))
        .exits(3)
        .says("namespace no-such-place does not exist");
}
