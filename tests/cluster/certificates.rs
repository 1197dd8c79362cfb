//! The certificate that each server really presents.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::{Chart, Consul, Namespace, User, stdout_of, wait_until};

/// Stores a certificate by the installation's CA, valid between these numbers of hours from now, and returns its end.
fn store_certificate(namespace: &Namespace, hours: [i64; 2]) -> i64 {
    let [from, to] = hours.map(|hours| Timestamp::now() + SignedDuration::from_hours(hours));
    let folder = tempfile::tempdir().unwrap();
    let config = "[ca]\ndefault_ca=own\n[own]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\ndefault_md=sha256\npolicy=any\n\
                  copy_extensions=copy\n[any]\ncommonName=supplied\n";
    let ca = |secret, key| namespace.secret(secret, key).unwrap();
    for (name, text) in [
        ("config", config),
        ("index", ""),
        ("ca", &ca("consul-ca-cert", "tls.crt")),
        ("ca-key", &ca("consul-ca-key", "tls.key")),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let openssl = |line: &str| {
        stdout_of(Command::new("openssl").args(line.split_whitespace()).current_dir(&folder), "")
    };
    openssl(
        "req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out request -subj /CN=server \
         -addext subjectAltName=DNS:server.dc1.consul,DNS:localhost,DNS:consul-server.expiry.svc",
    );
    let [start, end] = [from, to].map(|time| time.strftime("%Y%m%d%H%M%SZ"));
    let certificate = openssl(&format!(
        "ca -batch -notext -config config -cert ca -keyfile ca-key -in request -startdate {start} -enddate {end}"
    ));
    let key = std::fs::read_to_string(folder.path().join("key")).unwrap();
    let patch = json!({ "stringData": { "tls.crt": certificate, "tls.key": key } }).to_string();
    namespace.run(&format!("patch secret consul-server-cert -p {}", shlex::try_quote(&patch).unwrap()));
    to.as_second()
}

fn load(consul: &Consul<'_>) {
    wait_until("the kubelet to update the file", || {
        consul.reload(0);
        consul.serves_stored_certificate(0)
    });
}

#[test]
fn an_expired_and_an_expiring_certificate_are_dated_and_a_renewed_one_is_reloaded() {
    const EXPIRING: &str = "consul/certificate-expiring";
    let namespace = Namespace::new("expiry");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::lone() }, &[0]);
    let user = User::admin(&namespace);
    // A day is left of three, which is no warning.
    store_certificate(&namespace, [-48, 24]);
    load(&consul);
    assert_eq!(user.run("doctor --only consul -o json").exits(0).all_findings(), [""; 0]);

    store_certificate(&namespace, [-48, -1]);
    load(&consul);
    let expired =
        user.run("doctor --only consul,acl --observe 0 -o json").exits(1).says("the certificate expired 6");
    assert_eq!(expired.findings(), ["consul/certificate-expired consul-server manual"]);
    assert!(!expired.stdout.contains("right CA"));

    let end = store_certificate(&namespace, [-9_000, 240]);
    load(&consul);
    assert_eq!(
        user.run("doctor --only consul -o json").exits(0).findings(),
        [format!("{EXPIRING} consul-server manual")]
    );
    user.run("doctor --only consul -o prometheus")
        .says(&format!(r#"name="consul-server-0",role="server"}} {end}"#));

    consul.renew_certificate();
    assert_eq!(
        user.run("doctor --only consul,ordering -o json").all_findings(),
        [format!("{EXPIRING} consul-server opt-in")]
    );
    let flags = format!("-n expiry --only consul --allow {EXPIRING}");
    let (_, requests) = user.recorded(|| {
        user.repairs_by_contract(&flags, || json!(consul.serves_stored_certificate(0))).exits(0)
    });
    assert!(consul.serves_stored_certificate(0));
    assert!(requests.iter().all(|request| request.resource != "pods/exec"));
    consul.conclude(&user);
}

#[test]
fn after_a_new_ca_the_servers_are_reloaded_by_a_signal_and_get_no_token_until_then() {
    const MISMATCH: &str = "consul/certificate-mismatch";
    let namespace = Namespace::new("new-ca");
    let chart = Chart { tls: true, replicas: 2, ..Chart::default() };
    let (consul, user) = (Consul::install(&namespace, chart.clone(), &[0, 1]), User::admin(&namespace));
    let before = consul.uids();
    namespace.run("delete secret consul-ca-cert consul-ca-key");
    match &consul.release {
        Some(release) => release.abandon_at_last_hook(),
        // Each rendering has a CA of its own.
        None => namespace.apply(&chart.render(&namespace.name)),
    }

    let doctor = user
        .run("doctor --only consul,acl,ordering --observe 0 -o json")
        .exits(1)
        .says("is not the CA in secret/consul-ca-cert");
    assert_eq!(doctor.findings()[0], format!("{MISMATCH} consul-server opt-in"));
    assert!(!doctor.stdout.contains("right CA"), "{}", doctor.stdout);
    let mut requests = doctor.stderr.lines().filter(|line| line.contains(" /v1/"));
    assert!(requests.all(|line| line.contains("/v1/status/leader failed")), "{}", doctor.stderr);

    let served = || json!([0, 1].map(|server| consul.serves_stored_certificate(server)));
    user.repairs_by_contract(&format!("-n new-ca --only {MISMATCH} --allow {MISMATCH}"), served).exits(0);
    assert_eq!((served(), consul.uids()), (json!([true, true]), before));
    user.run("doctor --only consul --fail-on info").exits(0);
}
