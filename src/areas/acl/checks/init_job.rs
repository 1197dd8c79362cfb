//! The chart's init job. Its absence is normal, and its success proves nothing.

use serde_json::json;

use super::bootstrap_token;
use crate::areas::acl::bootstrap::{
    THE_JOB, applied_revision, can_run_copy, error_kind, has_fault, is_first, job_grace,
    lacks_management_token, run_again, upgrade,
};
use crate::areas::acl::facts::{Acls, JobErrorKind, JobState, Probe};
use crate::areas::acl::needs::LOGS;
use crate::areas::acl::repairs::RerunInitJob;
use crate::areas::shared::{INIT_JOB, MANAGEMENT_TOKEN, QUORUM};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::consul::leaders::Agreement;
use crate::inventory::failure;
use crate::model::text::span;
use crate::model::{Command, Kind, KnownError, Problem, Program, Reading};

pub const CHECK: Check<Acls> =
    Check::new(&[&FAILED, &RUNNING, &DEFERRED], &[Kind::StatefulSet, Kind::Job], run).needs(&[LOGS]);

const REPAIR: &str = "Manual while something blocks it: the finding quotes its last error, and says what must change. Then opt-in: \
                      run a copy of it from Helm's record, and delete the old one once that has succeeded.";

const FAILED: Code = Code {
    name: "acl/init-job-failed",
    meaning: "The chart's ACL init Job has failed, so policies, tokens and auth methods may be missing.",
    symptom: "Job has reached the specified backoff limit\nfound no secret of type 'kubernetes.io/service-account-token'",
    repair: REPAIR,
};

pub const RUNNING: Code = Code {
    name: "acl/init-job-running",
    meaning: "The ACL init Job has not ended. It is `info`, as are the tokens that it has yet to make, for one minute; \
              on a first install, while servers restart or while its image is pulled, for up to ten. Repairs hold back for \
              it for up to a minute, and are opt-in after that. None of this holds for a Job that only repeats an \
              error: that is a warning at once.",
    symptom: "Failure: creating agent policy - PUT /v1/acl/policy\nUnexpected response code: 401 (ACL support disabled)",
    repair: REPAIR,
};

pub const DEFERRED: Code = Code {
    name: "acl/init-job-deferred",
    meaning: "The servers' StatefulSet has an update partition, and the chart does not run its init Job until that is 0. \
              `helm upgrade --reuse-values` keeps the partition. It is a warning if Consul has yet to be bootstrapped, and \
              otherwise `info`.",
    symptom: "",
    repair: "Manual: finish the rollout, and upgrade with `server.updatePartition=0`.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    let installation = &consul.installation;
    if !installation.settings.chart_managed {
        return Ok(());
    }
    if installation.partition > 0 {
        out.find(deferred(consul));
    }
    let (name, set) = (installation.init_job(), installation.stateful_set());
    let finding = match consul.job.known()?.map(|job| (job.state, elapsed(job.created, consul.read_at))) {
        None | Some((JobState::Succeeded, _)) => {
            out.pass(&name);
            return Ok(());
        }
        Some((JobState::Failed, _)) => FAILED
            .at(Severity::Warning, name.clone(), "The ACL init job has failed.")
            .repair(remedy(consul, true)),
        Some((JobState::Suspended, _)) => RUNNING
            .at(Severity::Warning, name.clone(), "The ACL init job is suspended.")
            .repair(Remedy::manual("resume it, or delete it")),
        Some((JobState::Running, age)) if consul.is_job_stuck() => {
            let message =
                format!("The ACL init job has been running for {}, and only repeats an error.", span(age));
            RUNNING.at(Severity::Warning, name.clone(), message).repair(remedy(consul, false))
        }
        Some((JobState::Running, age)) => RUNNING
            .at(
                Severity::Warning,
                name.clone(),
                format!("The ACL init job has been running for {}.", span(age)),
            )
            .passing(job_grace(consul), THE_JOB)
            .repair(Remedy::manual("see in its log what it waits for").command(read_log(consul))),
    };
    let mut finding = finding.evidence(match &consul.job_error {
        Reading::Found(error) => Some(format!("its last error: {error}")),
        Reading::Unreadable(problem) => Some(format!("its log could not be read: {}", problem.reason)),
        Reading::Absent | Reading::Skipped => None,
    });
    if finding.severity > Severity::Info {
        finding = finding.takes_away(INIT_JOB, &set);
    }
    finding = finding.effect_of(QUORUM, &set);
    if let Some(secret) = &installation.token_secret() {
        finding = finding.effect_of(&bootstrap_token::INVALID, secret);
        if error_kind(consul) == Some(&JobErrorKind::BootstrapTokenLost) {
            finding = finding.effect_of(&bootstrap_token::MISSING, secret);
        }
    }
    out.find(finding);
    Ok(())
}

fn deferred(consul: &Acls) -> Finding {
    let installation = &consul.installation;
    let message = format!(
        "The update partition is {}, so the chart does not run its ACL init job.",
        installation.partition
    );
    let (severity, message) =
        if is_first(consul) || (consul.acls_are_off() && installation.settings.acls_enabled) {
            (Severity::Warning, format!("{message} Consul's ACLs are not bootstrapped until it does."))
        } else {
            (Severity::Info, message)
        };
    let remedy = upgrade(
        consul,
        "finish the rollout, by lowering server.updatePartition to 0, which --reuse-values alone does not do",
    );
    DEFERRED.at(severity, installation.stateful_set(), message).repair(remedy)
}

fn read_log(consul: &Acls) -> Command {
    Command::kubectl(&["logs"]).object(&consul.installation.init_job())
}

/// What must change before another run can succeed.
fn obstacle(consul: &Acls) -> Option<Remedy> {
    let installation = &consul.installation;
    if consul.some_server_says(Probe::AclsDisabled) {
        let restart = ["repair", "-n", &installation.namespace, "--only", "ordering"];
        let summary = "restart the servers first: ACLs are turned on in config that they have not loaded";
        return Some(Remedy::manual(summary).command(Command::new(Program::Aclctl, &restart)));
    }
    if let Some(JobErrorKind::NoAccountToken { account, is_made_since: false }) = error_kind(consul) {
        let metadata =
            json!({ "name": account, "annotations": { "kubernetes.io/service-account.name": account } });
        let secret = json!({ "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": metadata });
        let link = json!({ "secrets": [{ "name": account }] }).to_string();
        let summary = format!(
            "give the ServiceAccount {account} a token Secret first: Kubernetes 1.24 and later make none"
        );
        return Some(
            Remedy::manual(summary).commands([
                Command::kubectl(&["create", "-n", &installation.namespace, "-f", "-"])
                    .fed_with(secret.to_string()),
                Command::kubectl(&["patch"])
                    .object(&installation.object(Kind::ServiceAccount, account))
                    .args(&["-p", &link]),
            ]),
        );
    }
    (consul.agreement() != Agreement::Full)
        .then(|| Remedy::manual("get all servers running first, with a leader").command(read_log(consul)))
}

fn remedy(consul: &Acls, has_failed: bool) -> Remedy {
    if let Some(obstacle) = obstacle(consul) {
        return obstacle;
    }
    let holds_dead_token = !has_failed && error_kind(consul) == Some(&JobErrorKind::UnknownToken);
    let is_explained = !matches!(error_kind(consul), None | Some(JobErrorKind::Other));
    if !has_failed && !is_explained {
        let error = consul.job_error.found();
        let first = error.and_then(|error| {
            error
                .quote
                .as_ref()?
                .known_error()
                .map(KnownError::advice)
                .or_else(|| Some(failure::advice(&[], Some(error.halt.as_ref()?))))
        });
        let first = first.unwrap_or_else(|| "read in its log what it waits for".to_owned());
        return Remedy::manual(format!("{first}. The job then goes on by itself")).command(read_log(consul));
    }
    let why = if holds_dead_token {
        "it holds the token that it read at its start, even once the Secret is repaired, so delete it and "
    } else {
        ""
    };
    let is_token_lost = !is_first(consul) && has_fault(consul);
    if is_token_lost && !lacks_management_token(consul) {
        return Remedy::manual(format!("repair the bootstrap Secret first; then {why}run it again"));
    }
    if !can_run_copy(consul) {
        let first = if is_explained { why } else { "read in its log what stopped it, correct that, and " };
        let mut remedy = run_again(consul, &format!("{first}run it again"));
        remedy.commands.insert(0, read_log(consul));
        return remedy;
    }
    let remedy = Remedy::opt_in(
        format!("{why}run it again from {}", applied_revision(consul)),
        RerunInitJob(consul.installation.clone()),
        "The job writes the chart's policies, roles and auth methods anew, over any edits. The old job and its log are deleted.",
    );
    let remedy = if is_explained {
        remedy
    } else {
        remedy.costing("Nothing shows that the cause of its failure is gone.")
    };
    if is_token_lost { remedy.needs(MANAGEMENT_TOKEN, &consul.set()) } else { remedy }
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
            let job = job(state, age);
            assert_eq!(findings(&Acls { job, ..healthy() }).concat(), expected);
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
            let job = job(JobState::Running, job_age);
            let mut consul = Acls { job, ..healthy() };
            pod(&mut consul, 2).started = Some(ago(server_age));
            assert!(findings(&consul).concat().starts_with(expected), "{job_age} {server_age}");
        }
    }

    #[test]
    fn a_job_whose_pod_starts_late_gets_its_minute_from_then() {
        for (age, started, expected) in
            [(200, 0, "info"), (200, 50, "info"), (200, 70, "warning"), (700, 0, "warning")]
        {
            let mut consul = Acls { job: job(JobState::Running, age), ..healthy() };
            found(&mut consul.job).started = Some(ago(started));
            assert!(findings(&consul).concat().starts_with(expected), "{age} {started}");
        }
    }

    /// A job that has repeated an error for this long, in a release that Helm has a record of.
    fn with_error(state: JobState, kind: JobErrorKind, seconds: u64) -> Acls {
        let error = JobError {
            halt: None,
            quote: Some(crate::testing::logged("it says so")),
            kind,
            repeated_for: std::time::Duration::from_secs(seconds),
        };
        let chart = crate::inventory::helm::Chart {
            name: "consul".into(),
            version: "1.2.9".into(),
            ..crate::inventory::helm::Chart::default()
        };
        Acls {
            job: job(state, 30),
            job_error: Reading::Found(error),
            job_record: Reading::Found(JobRecord { chart, has_job: true, revision: Some(2) }),
            ..healthy()
        }
    }

    fn summary(consul: &Acls) -> String {
        let report = report(consul, &Selection::default());
        let finding = report.findings.iter().find(|finding| finding.code.name.contains("init-job")).unwrap();
        format!(
            "{} {}: {}",
            finding.severity,
            finding.grade().unwrap(),
            finding.repair.as_ref().unwrap().summary
        )
    }

    #[test]
    fn a_job_that_holds_a_dead_token_is_run_again_once_the_secret_is_good() {
        assert!(
            summary(&with_error(JobState::Running, JobErrorKind::UnknownToken, 5)).starts_with("info manual")
        );
        let mut consul = with_error(JobState::Running, JobErrorKind::UnknownToken, 20);
        assert!(summary(&consul).starts_with("warning opt-in: it holds the token that it read at its start"));
        assert_eq!(
            report(&consul, &Selection::default()).findings[0].evidence,
            ["its last error: it says so"]
        );
        consul.bootstrap = Reading::Found(TokenRights::Unknown);
        assert!(summary(&consul).starts_with("warning manual"), "{}", summary(&consul));
    }

    #[test]
    fn a_new_follower_that_does_not_know_a_good_token_yet_has_not_stopped_the_job() {
        let mut consul = with_error(JobState::Running, JobErrorKind::UnknownToken, 20);
        pod(&mut consul, 2).started = Some(ago(40));
        log(&mut consul.servers[2], 10, EventKind::Denied(Denial::Anonymous));
        assert!(findings(&consul).iter().all(|line| line.starts_with("info")), "{:?}", findings(&consul));
        consul.bootstrap = Reading::Found(TokenRights::Unknown);
        assert!(summary(&consul).starts_with("warning"), "{}", summary(&consul));
    }

    #[test]
    fn no_repair_waits_for_a_job_that_only_repeats_an_error() {
        let token_repair = |consul: &mut Acls| {
            log(&mut consul.servers[2], 10, EventKind::Denied(Denial::Anonymous));
            findings(consul).pop().unwrap()
        };
        let mut consul = with_error(JobState::Running, JobErrorKind::Other, 20);
        assert_eq!(token_repair(&mut consul), "error acl/server-token-missing pod/consul-server-2 safe");
        pod(&mut consul, 1).started = Some(ago(30));
        assert_eq!(token_repair(&mut consul), "info acl/server-token-missing pod/consul-server-2 opt-in");
    }

    #[test]
    fn each_obstacle_is_named_and_no_run_is_offered_until_it_is_gone() {
        let account = |is_made_since| JobErrorKind::NoAccountToken { account: "a".into(), is_made_since };
        assert!(
            summary(&with_error(JobState::Failed, account(false), 0))
                .contains("manual: give the ServiceAccount a a token Secret")
        );
        assert!(summary(&with_error(JobState::Failed, account(true), 0)).starts_with("warning opt-in"));

        let mut consul = with_error(JobState::Running, JobErrorKind::AclsDisabled, 20);
        consul.servers.iter_mut().for_each(|server| server.probe = Reading::Found(Probe::AclsDisabled));
        assert!(summary(&consul).contains("warning manual: restart the servers first"));
    }

    #[test]
    fn a_job_that_is_held_up_before_the_first_bootstrap_is_the_one_cause() {
        let roots = |kind| {
            let mut consul = Acls { bootstrap: Reading::Absent, ..with_error(JobState::Running, kind, 20) };
            consul
                .servers
                .iter_mut()
                .for_each(|server| log(server, 10, EventKind::Denied(Denial::Anonymous)));
            let findings = report(&consul, &Selection::default()).findings;
            findings.iter().filter(|one| one.caused_by.is_none()).map(|one| one.code.name).collect::<Vec<_>>()
        };
        assert_eq!(roots(JobErrorKind::Other), ["acl/init-job-running"]);
        assert_eq!(roots(JobErrorKind::BootstrapTokenLost), ["acl/bootstrap-token-missing"]);
    }

    #[test]
    fn a_partition_that_prevents_the_first_bootstrap_is_a_warning_with_the_exact_command() {
        let mut consul = Acls {
            job: Reading::Absent,
            bootstrap: Reading::Absent,
            ..with_error(JobState::Failed, JobErrorKind::Other, 0)
        };
        consul.installation.partition = 3;
        consul.servers.iter_mut().for_each(|server| log(server, 10, EventKind::Denied(Denial::Anonymous)));
        let report = report(&consul, &Selection::default());
        assert_eq!(lines(&report)[0], "warning acl/init-job-deferred statefulset/consul-server manual");
        let command = report.findings[0].repair.as_ref().unwrap().commands[0].to_string();
        assert!(
            command.ends_with("--reuse-values --version 1.2.9 --set server.updatePartition=0"),
            "{command}"
        );
        assert!(report.findings[1].caused_by.as_ref().unwrap().is(&report.findings[0]));
    }
}
