//! `doctor --wait`, and what a report says that it has checked.

use expectrl::process::unix::WaitStatus;
use expectrl::{Eof, Expect};

use crate::support::{Chart, Consul, Namespace, User};

#[test]
fn a_wait_outlasts_a_restart_and_ends_when_the_fault_does() {
    let namespace = Namespace::new("wait");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let user = User::admin(&namespace);
    consul.await_denial(0);

    let late = user.run("doctor --wait 5s -o json").exits(1).says("No audit passed in 5 s");
    assert_eq!(late.findings(), ["acl/server-token-missing consul-server-0 safe"]);
    assert_eq!(late.stderr.matches("acl/server-token-missing").count(), 1, "{}", late.stderr);

    let mut session = user.at_terminal("doctor --wait 10m --show-passed");
    session.expect("acl/server-token-missing").unwrap();
    consul.restart(0);
    assert!(session.get_process().status().is_ok_and(|status| status == WaitStatus::StillAlive));
    consul.assign(0, &consul.server_token(0));
    for expected in ["gone", "consul/quorum-lost", "Covered: "] {
        session.expect(expected).unwrap();
    }
    session.expect(Eof).unwrap();
    assert!(matches!(session.get_process().wait().unwrap(), WaitStatus::Exited(_, 0)));
}
