//! A supplied EMQX operator, run as a process inside the lab's network, where it can reach the brokers.

use std::any::Any;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Condvar, Mutex, PoisonError};

use tempfile::NamedTempFile;

use crate::doubles::Operator;
use crate::doubles::emqx::Order;
use crate::support::{Lab, Namespace, stdout_of};

/// No signal reaches a process through `lab enter`, so this ends it when its input closes.
const UNTIL_INPUT_CLOSES: &str = r#""$@" & read -r _; kill $!; wait"#;
const MAX_LOG_LINES: usize = 20;

/// The release whose CRDs the lab has, and how many tests use them. Both releases give theirs the same names.
static CRDS: Mutex<(&str, usize)> = Mutex::new(("", 0));
static CRDS_RELEASED: Condvar = Condvar::new();

pub struct RealOperator {
    folder: PathBuf,
    order: Order,
}

impl RealOperator {
    /// Waits until no test needs another release's CRDs. Also makes the test's namespace.
    pub fn install(release: &'static str, order: Order, scenario: &str) -> (Self, Namespace) {
        let supplied = std::env::var_os("ACLCTL_EMQX").expect("run these tests with tests/upstream --emqx");
        let (lab, folder) = (Lab::shared(), PathBuf::from(supplied).join(release));
        let is_taken = |(installed, users): &mut (&str, usize)| *installed != release && *users > 0;
        let mut crds = CRDS_RELEASED.wait_while(CRDS.lock().unwrap(), is_taken).unwrap();
        if crds.0 != release {
            for verb in [
                &["apply", "--server-side", "--force-conflicts"][..],
                &["wait", "--for=condition=Established"],
            ] {
                stdout_of(lab.kubectl().args(verb).arg("-f").arg(folder.join("crds")), "");
            }
        }
        *crds = (release, crds.1 + 1);
        drop(crds);
        (Self { folder, order }, lab.namespace(&format!("emqx-{}-{scenario}", release.replace('.', "-"))))
    }
}

impl Drop for RealOperator {
    fn drop(&mut self) {
        CRDS.lock().unwrap_or_else(PoisonError::into_inner).1 -= 1;
        CRDS_RELEASED.notify_all();
    }
}

impl Operator for RealOperator {
    fn order(&self) -> Order {
        self.order
    }

    fn start(&self, namespace: &Namespace) -> Box<dyn Any> {
        let log = NamedTempFile::new().unwrap();
        let mut command = namespace.lab.enter("sh");
        command.args(["-c", UNTIL_INPUT_CLOSES, "sh"]).arg(self.folder.join("emqx-operator"));
        command.args([
            "--metrics-bind-address=0",
            "--health-probe-bind-address=0",
            "--zap-stacktrace-level=panic",
        ]);
        // Its webhooks are for other kinds than EMQX.
        command.env("WATCH_NAMESPACE", &namespace.name).env("ENABLE_WEBHOOKS", "false");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log.reopen().unwrap());
        Box::new(Process { child: command.spawn().unwrap(), log })
    }
}

struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Drop for Process {
    #[allow(clippy::print_stderr, reason = "the harness shows it for a failed test")]
    fn drop(&mut self) {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        // This closes its input first.
        let _ = self.child.wait();
        let earlier = log.lines().count().saturating_sub(MAX_LOG_LINES);
        log.lines().skip(earlier).for_each(|line| eprintln!("operator: {line:.500}"));
    }
}
