//! Exit codes, and stopping early.

use crate::audit::{Finding, Report, Severity, State};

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
            Self::Clean if fail_on == Severity::Info && report.has(State::Pending) => Self::Findings,
            Self::Clean if !report.unchecked.is_empty() => Self::Incomplete,
            exit => exit,
        }
    }

    /// For an audit of what runs, where it is no success to have found nothing to judge.
    pub fn of_doctor(report: &Report, fail_on: Severity) -> Self {
        match Self::of_audit(report, fail_on) {
            Self::Clean if report.is_vacuous() && report.suppressed.is_empty() => Self::Incomplete,
            exit => exit,
        }
    }

    /// `--wait` also needs every outcome working.
    pub fn of_wait(report: &Report, fail_on: Severity) -> Self {
        match Self::of_doctor(report, fail_on) {
            Self::Clean if report.has(State::Failing) => Self::Findings,
            Self::Clean if report.has(State::Pending) => Self::Incomplete,
            exit => exit,
        }
    }

    pub fn of_findings(findings: &[Finding], fail_on: Severity) -> Self {
        if findings.iter().any(|finding| finding.severity >= fail_on) { Self::Findings } else { Self::Clean }
    }
}

/// Ends a command that was interrupted before any write.
pub fn interrupted() -> Exit {
    super::term::say("Interrupted. Nothing was written.");
    Exit::Interrupted
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// `None` after Ctrl-C or a termination. Dropping the work closes its tunnels and removes their folders.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = interruption() => None,
        done = work => Some(done),
    }
}

/// A hang-up is left as it was inherited, so that `nohup` works.
#[cfg(unix)]
async fn interruption() {
    use tokio::signal::unix::{SignalKind, signal};
    match (signal(SignalKind::interrupt()), signal(SignalKind::terminate())) {
        (Ok(mut interrupt), Ok(mut terminate)) => tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        },
        _ => std::future::pending().await,
    }
}

#[cfg(windows)]
async fn interruption() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
