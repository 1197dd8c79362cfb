//! Exit codes, and stopping early.

use crate::audit::{Finding, Report, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    Findings = 1,
    Usage = 2,
    /// Something could not be checked, or a repair failed.
    Incomplete = 3,
    Interrupted = 130,
}

impl Exit {
    pub fn of_audit(report: &Report, fail_on: Severity) -> Self {
        match Self::of_findings(&report.findings, fail_on) {
            Self::Clean if !report.unchecked.is_empty() => Self::Incomplete,
            exit => exit,
        }
    }

    pub fn of_findings(findings: &[Finding], fail_on: Severity) -> Self {
        if findings.iter().any(|finding| finding.severity >= fail_on) { Self::Findings } else { Self::Clean }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// `None` after Ctrl-C, a hang-up or a termination. Dropping the work closes its tunnels and removes their folders.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = interruption() => None,
        done = work => Some(done),
    }
}

#[cfg(unix)]
async fn interruption() {
    use tokio::signal::unix::{SignalKind, signal};
    let arrives = async |kind: SignalKind| {
        // Leave a signal alone if `nohup` or a script's `&` has set it to be ignored.
        match (!is_ignored(kind.as_raw_value())).then(|| signal(kind)) {
            Some(Ok(mut signals)) => drop(signals.recv().await),
            _ => std::future::pending().await,
        }
    };
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    futures::future::select_all(kinds.map(|kind| Box::pin(arrives(kind)))).await;
}

/// Reads `/proc`, since `sigaction` has no safe wrapper that only queries.
#[cfg(target_os = "linux")]
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
}

/// A child process inherits ignored signals, so it survives sending this one to itself.
#[cfg(all(unix, not(target_os = "linux")))]
fn is_ignored(signal: i32) -> bool {
    let shell = std::process::Command::new("/bin/sh").args(["-c", &format!("kill -{signal} $$")]).output();
    shell.is_ok_and(|shell| shell.status.success())
}

#[cfg(windows)]
async fn interruption() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
