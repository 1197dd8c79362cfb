//! The scene behind `doctor --demo`. `tests/record-demo` records it again.

use crate::support::{Chart, Consul, Namespace, User, wait_until};

#[test]
fn the_demo_shows_what_doctor_finds_in_a_real_cluster() {
    let namespace = Namespace::new("consul");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::default() }, &[0, 1]);
    let user = User::admin(&namespace);
    let kubeconfig = std::fs::read_to_string(user.home.path().join("kubeconfig")).unwrap();
    user.file("kubeconfig", &kubeconfig.replace("\"lab\"", "\"demo\""));
    wait_until("a first look to decide", || {
        user.run("doctor --observe 0 -o json").verdicts() == ["working", "working", "missing"]
    });

    let snapshot = user.run("snapshot").exits(0).stdout;
    consul.assert_no_secret_in(&snapshot);
    user.file("snapshot.json", &snapshot);
    let replayed = user.run("doctor --from snapshot.json -o json").exits(1);
    assert_eq!(replayed.findings(), user.run("doctor -o json").findings());
    if std::env::var_os("UPDATE_DEMO").is_some() {
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/cli/demo.json"), snapshot).unwrap();
    } else {
        assert_eq!(replayed.findings(), user.run("doctor --demo -o json").findings());
    }
}
