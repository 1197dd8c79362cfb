//! The chart's init job. Its absence is normal, and its success proves nothing.

use std::time::Duration;

use super::{GRACE, bootstrap_token};
use crate::areas::acl::facts::{Consul, JobState};
use crate::areas::acl::needs::LOGS;
use crate::audit::{Check, Code, Findings, Grade, Hold, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::model::text::span;
use crate::model::{Command, Kind, Problem, Program, Reading};

pub const CHECK: Check<Consul> =
    Check::new(&[&FAILED, &RUNNING, &DEFERRED], &[Kind::StatefulSet, Kind::Job], run).needs(&[LOGS]);

const FAILED: Code = Code {
    name: "acl/init-job-failed",
    meaning: "The chart's ACL init Job has failed, so policies, tokens and auth methods may be missing.",
    symptom: "Job has reached the specified backoff limit",
    repair: "Manual: read its log, remove the cause, and run it again with `helm upgrade`.",
};

const RUNNING: Code = Code {
    name: "acl/init-job-running",
    meaning: "The ACL init Job has not ended. It is `info`, as are the tokens that it has yet to make, for one minute; \
              on a first install or while servers restart, for up to ten. Repairs hold back for it for up to a minute, and are opt-in after that.",
    symptom: "",
    repair: "Manual: read its log to see what it waits for.",
};

const DEFERRED: Code = Code {
    name: "acl/init-job-deferred",
    meaning: "The servers' StatefulSet has an update partition, and the chart does not run its init Job until that is 0.",
    symptom: "",
    repair: "Manual: finish the rollout.",
};

/// Images are pulled and volumes made before the job can do anything.
const FIRST_INSTALL: Duration = Duration::from_secs(600);

/// The severity of something missing that a running job is about to make.
pub fn severity(consul: &Consul) -> Severity {
    let is_first = bootstrap_token::is_unwritten(consul) && !bootstrap_token::is_bootstrapped(consul);
    // The job waits for the servers, so its minute starts when they have settled.
    let grace = if is_first || consul.settled_for() < GRACE { FIRST_INSTALL } else { GRACE };
    let is_young = consul.running_job().is_some_and(|job| elapsed(job.created, consul.read_at) < grace);
    if is_young { Severity::Info } else { Severity::Error }
}

/// Delays a repair, or makes it opt-in, while the init job may be running.
pub fn deferring_to_job(consul: &Consul, remedy: Remedy) -> Remedy {
    let is_manual = remedy.grade() == Grade::Manual;
    let hold = Hold { what: "the ACL init job to end", limit: GRACE };
    match (consul.running_job(), &consul.job) {
        (Some(_), _) if is_manual => remedy.after(hold),
        (Some(_), _) => {
            let delayed =
                if remedy.grade() == Grade::Safe { remedy.after(hold) } else { remedy.opt_in_after(hold) };
            delayed.opt_in("The ACL init job is still running, and may be about to do the same.")
        }
        (None, Reading::Unreadable(problem)) if !is_manual => {
            remedy.opt_in(format!("The ACL init job may be running ({}).", problem.reason))
        }
        _ => remedy,
    }
}

/// A manual remedy: the commands that make the chart run its init job again.
pub fn run_again(consul: &Consul, summary: &str) -> Remedy {
    let installation = &consul.installation;
    let (release, namespace) =
        (installation.release.as_deref().unwrap_or("RELEASE"), &installation.namespace);
    let mut remedy = Remedy::manual(format!(
        "{summary}; VERSION is the chart version that is installed, or sync again where Helm is not used"
    ));
    remedy.commands = vec![
        Command::kubectl(&["delete"]).object(&installation.init_job()).args(&["--ignore-not-found"]),
        Command::new(Program::Helm, &["upgrade", release, "hashicorp/consul", "-n", namespace]).args(&[
            "--reuse-values",
            "--version",
            "VERSION",
        ]),
    ];
    remedy
}

fn run(consul: &Consul, out: &mut Findings) -> Result<(), Problem> {
    let installation = &consul.installation;
    if !installation.settings.chart_managed {
        return Ok(());
    }
    if installation.partition > 0 {
        let message = format!(
            "The update partition is {}, so the chart does not run its ACL init job.",
            installation.partition
        );
        let remedy = Remedy::manual("finish the rollout, by lowering server.updatePartition to 0");
        out.find(DEFERRED.at(Severity::Info, installation.stateful_set(), message).repair(remedy));
    }
    let name = installation.init_job();
    let read_log = Command::kubectl(&["logs"]).object(&name);
    let (finding, mut remedy) =
        match consul.job.known()?.map(|job| (job.state, elapsed(job.created, consul.read_at))) {
            None | Some((JobState::Succeeded, _)) => {
                out.pass(&name);
                return Ok(());
            }
            Some((JobState::Failed, _)) => (
                FAILED.at(Severity::Warning, name, "The ACL init job has failed."),
                run_again(consul, "remove the cause that its log gives, then run it again"),
            ),
            Some((JobState::Suspended, _)) => (
                RUNNING.at(Severity::Warning, name, "The ACL init job is suspended."),
                Remedy::manual("resume it, or delete it"),
            ),
            Some((JobState::Running, age)) => (
                RUNNING.at(
                    severity(consul).min(Severity::Warning),
                    name,
                    format!("The ACL init job has been running for {}.", span(age)),
                ),
                Remedy::manual("see in its log what it waits for"),
            ),
        };
    remedy.commands.insert(0, read_log);
    // The job fails if Consul refuses the bootstrap token.
    let secret = installation.token_secret();
    out.find(secret.iter().fold(finding.repair(remedy), |finding, secret| {
        finding.effect_of(&bootstrap_token::INVALID, secret)
    }));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    #[test]
    fn only_a_job_that_has_failed_or_hangs_is_a_warning() {
        for (state, age, expected) in [
            (JobState::Succeeded, 600, ""),
            (JobState::Running, 20, "info acl/init-job-running job/consul-server-acl-init manual"),
            (JobState::Running, 600, "warning acl/init-job-running job/consul-server-acl-init manual"),
            (JobState::Failed, 20, "warning acl/init-job-failed job/consul-server-acl-init manual"),
        ] {
            let job = Reading::Found(InitJob { state, created: ago(age) });
            assert_eq!(findings(&Consul { job, ..healthy() }).concat(), expected);
        }
    }

    #[test]
    fn a_partition_defers_the_job() {
        let mut consul = healthy();
        consul.installation.partition = 2;
        assert_eq!(findings(&consul), ["info acl/init-job-deferred statefulset/consul-server manual"]);
    }

    #[test]
    fn a_job_gets_its_minute_after_the_servers_have_started() {
        for (job_age, server_age, expected) in
            [(200, 20, "info"), (200, 100, "warning"), (700, 20, "warning")]
        {
            let job = Reading::Found(InitJob { state: JobState::Running, created: ago(job_age) });
            let mut consul = Consul { job, ..healthy() };
            pod(&mut consul, 2).started = Some(ago(server_age));
            assert!(findings(&consul).concat().starts_with(expected), "{job_age} {server_age}");
        }
    }
}
