//! The test cluster. Nothing here shares code with the product.

mod agent_api;
mod api;
mod audit_log;
mod chart;
mod consul;
mod contract;
mod helm;
mod kubeadm;
mod lab;
mod mesh;
mod plugin;
mod proxy;
mod roles;
mod servers;
mod terminal;
mod trap;
mod writer;

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use audit_log::Request;
pub use chart::{Chart, new_ca};
pub use consul::Consul;
pub use helm::{Release, upstream};
pub use kubeadm::Kubeadm;
pub use lab::{Lab, Namespace};
pub use mesh::{Mesh, mesh_namespace};
pub use plugin::{Outcome, User, choose, plugin_path};
pub use proxy::Proxy;
pub use roles::Scope;
pub use servers::new_certificate;
pub use terminal::Terminal;
pub use trap::{Fault, Trap, request};

/// Far longer than anything takes, since many tests share two cores.
const PATIENCE: Duration = Duration::from_secs(240);

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_every(Duration::from_secs(1), what, probe)
}

#[track_caller]
pub fn wait_every<T>(pause: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "timed out waiting for {what}");
        std::thread::sleep(pause);
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Sends a signal, named as for `kill`.
pub fn signal(child: &std::process::Child, name: &str) {
    stdout_of(Command::new("kill").arg(format!("-{name}")).arg(child.id().to_string()), "");
}

pub fn feed(command: &mut Command, input: &str) -> Output {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
pub fn stdout_of(command: &mut Command, input: &str) -> String {
    let output = feed(command, input);
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
