//! The init job's state. Its pod, its log and Helm's record are read only if it has not succeeded.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use crate::areas::acl::facts::{InitJob, JobError, JobErrorKind, JobRecord, JobState};
use crate::client::clock::elapsed;
use crate::client::kube::{Filter, Kube, LogPart, Metadata};
use crate::consul::Installation;
use crate::consul::wait::Runs;
use crate::inventory::failure::{Failure, Halt};
use crate::inventory::{PodState, events, secrets};
use crate::model::text::{last_error, stamped_lines};
use crate::model::{Kind, Problem, Quote, Reading, Speaker};

/// Each retry takes two lines and a second.
const LOG_LINES: usize = 300;

pub fn summarise(job: &Job) -> InitJob {
    let conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut holding = conditions.filter(|condition| condition.status == "True");
    let state = holding.find_map(|condition| match condition.type_.as_str() {
        "Complete" => Some(JobState::Succeeded),
        "Failed" => Some(JobState::Failed),
        "Suspended" => Some(JobState::Suspended),
        _ => None,
    });
    let created = job.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
    InitJob { state: state.unwrap_or(JobState::Running), created, started: None }
}

pub async fn read(
    kube: &Kube,
    installation: &Installation,
    job: &Reading<Job>,
) -> (Reading<InitJob>, Reading<JobError>, Reading<JobRecord>) {
    let (started, (error, record)) = tokio::join!(
        read_start(kube, installation, job.found()),
        read_trouble(kube, installation, job.found())
    );
    (job.as_ref().map(|job| InitJob { started, ..summarise(job) }), error, record)
}

async fn read_start(kube: &Kube, installation: &Installation, job: Option<&Job>) -> Option<Timestamp> {
    let job = job.filter(|job| summarise(job).state == JobState::Running)?;
    let pods = pods_of(kube, installation, job).await.ok()?;
    let pod = pods.iter().min_by_key(|pod| pod.created())?;
    // A pod that cannot start gives the job an error, which ends its grace.
    match pod.status.as_ref()?.phase.as_deref()? {
        "Pending" => Some(kube.clock().now()),
        _ => Runs::of(pod, first_container(pod)).first_known(),
    }
}

async fn pods_of(kube: &Kube, installation: &Installation, job: &Job) -> Result<Vec<Pod>, Problem> {
    let named = Filter::label("job-name", job.metadata.name.as_deref().unwrap_or_default());
    let mut pods: Vec<Pod> = kube.list(Kind::Pod, Some(&installation.namespace), &named).await?;
    pods.retain(|pod| {
        pod.metadata
            .owner_references
            .iter()
            .flatten()
            .any(|owner| Some(&owner.uid) == job.metadata.uid.as_ref())
    });
    Ok(pods)
}

fn first_container(pod: &Pod) -> &str {
    pod.spec.as_ref().and_then(|spec| spec.containers.first()).map_or("", |container| &container.name)
}

async fn read_trouble(
    kube: &Kube,
    installation: &Installation,
    job: Option<&Job>,
) -> (Reading<JobError>, Reading<JobRecord>) {
    let state = job.map(|job| summarise(job).state);
    let error = match job.filter(|_| matches!(state, Some(JobState::Running | JobState::Failed))) {
        Some(job) => read_error(kube, installation, job).await.into(),
        None => Reading::Absent,
    };
    let is_deferred = installation.settings.chart_managed && installation.partition > 0;
    if error.found().is_none() && state != Some(JobState::Failed) && !is_deferred {
        return (error, Reading::Skipped);
    }
    (error, summarise_record(kube, installation).await)
}

pub async fn summarise_record(kube: &Kube, installation: &Installation) -> Reading<JobRecord> {
    let record = Reading::from(super::recorded_job::read(kube, installation).await);
    record.map(|one| JobRecord { chart: one.chart, has_job: one.job.is_some(), revision: Some(one.revision) })
}

/// The error of the job's newest pod, or why the job has no pod.
pub async fn read_error(
    kube: &Kube,
    installation: &Installation,
    job: &Job,
) -> Result<Option<JobError>, Problem> {
    let (name, now) = (job.metadata.name.as_deref().unwrap_or_default(), kube.clock().now());
    let pods = pods_of(kube, installation, job).await?;
    let other = |halt, quote, repeated_for| JobError { halt, quote, kind: JobErrorKind::Other, repeated_for };
    let Some(pod) = pods.iter().max_by_key(|pod| pod.created()) else {
        let object = installation.object(Kind::Job, name);
        let events = events::about(kube, &object).await.unwrap_or_default();
        let refusal = events.last().filter(|event| event.reason.as_deref() == Some("FailedCreate"));
        let Some(message) = refusal.and_then(|event| event.message.as_ref()) else { return Ok(None) };
        let quote = Quote::new(Speaker::Controller, message, &secrets::of_workload(kube, &object).await);
        return Ok(Some(other(None, Some(quote), elapsed(summarise(job).created, now))));
    };
    let pod_name = installation.object(Kind::Pod, pod.metadata.name.as_deref().unwrap_or_default());
    let container = first_container(pod);
    let state = pod.container(container).and_then(|status| status.state.as_ref());
    let has_failed = state.and_then(|state| state.terminated.as_ref()).is_some_and(|end| end.exit_code != 0);
    if state.is_none_or(|state| state.running.is_none() && state.terminated.is_none()) {
        let failure = Failure::read(kube, &pod_name, pod, container)
            .await
            .filter(|one| !matches!(one.halt, Halt::Starting | Halt::Pulling));
        return Ok(failure.map(|one| other(Some(one.halt), one.quotes.last().cloned(), one.stalled_for)));
    }
    let log = kube.log(&pod_name, container, LogPart::End { lines: LOG_LINES }).await?;
    let unstructured = || Some((last_error(&log).filter(|_| has_failed)?, Duration::ZERO));
    let Some((line, mut repeated_for)) = repeated_error(&log).or_else(unstructured) else { return Ok(None) };
    // Some errors end the pod at once, and the job repeats them in new ones.
    if has_failed && job.status.as_ref().and_then(|status| status.failed) > Some(1) {
        repeated_for = repeated_for.max(elapsed(summarise(job).created, now));
    }
    let mut kind = classify(&line);
    if let JobErrorKind::NoAccountToken { account, is_made_since } = &mut kind {
        *is_made_since = has_token_secret(kube, installation, account).await;
    }
    let quote = Quote::new(Speaker::Log, &line, &secrets::of_pod(kube, pod).await);
    Ok(Some(JobError { halt: None, quote: Some(quote), kind, repeated_for }))
}

/// The last error since the last success, and the time from the first such error to it.
fn repeated_error(log: &str) -> Option<(String, Duration)> {
    let lines: Vec<(Timestamp, &str)> = stamped_lines(log).collect();
    let since_success = lines
        .rsplit(|(_, line)| line.contains("Success: ") || line.contains("completed successfully"))
        .next()?;
    let is_error = |line: &str| line.contains("[ERROR]") || line.contains(r#""@level":"error""#);
    // That it gave up says less than what it had been trying.
    let is_timeout =
        |line: &str| line.contains("reached command timeout") || line.contains("reached api timeout");
    let mut errors = since_success.iter().filter(|(_, line)| is_error(line) && !is_timeout(line));
    let (first, _) = errors.clone().next()?;
    errors.next_back().map(|(last, line)| ((*line).to_owned(), elapsed(*first, *last)))
}

fn classify(line: &str) -> JobErrorKind {
    let between = |start, end| line.split_once(start)?.1.split_once(end).map(|(name, _): (&str, _)| name);
    let unlinked = between("'kubernetes.io/service-account-token' associated with the ", " service account");
    let unmade = between("Failure: getting ", " Secret")
        .filter(|name| name.ends_with("auth-method") && line.contains("not found"));
    let is_name = |name: &&str| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)) && !name.starts_with('-')
    };
    if let Some(account) = unlinked.or(unmade).filter(is_name) {
        JobErrorKind::NoAccountToken { account: account.to_owned(), is_made_since: false }
    } else if line.contains("ACL support disabled") {
        JobErrorKind::AclsDisabled
    } else if line.contains("ACLs already bootstrapped") {
        JobErrorKind::BootstrapTokenLost
    } else if line.contains("ACL not found") {
        JobErrorKind::UnknownToken
    } else {
        JobErrorKind::Other
    }
}

async fn has_token_secret(kube: &Kube, installation: &Installation, account: &str) -> bool {
    let tokens = Filter::field("type", "kubernetes.io/service-account-token").metadata_only();
    let secrets: Vec<Metadata> =
        kube.list(Kind::Secret, Some(&installation.namespace), &tokens).await.unwrap_or_default();
    let mut owners = secrets
        .iter()
        .filter_map(|secret| secret.metadata.annotations.as_ref()?.get("kubernetes.io/service-account.name"));
    owners.any(|owner| owner == account)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(lines: &[(u32, &str)]) -> String {
        lines
            .iter()
            .map(|(second, line)| format!("2026-01-01T08:00:{second:02}Z {line}\n"))
            .collect::<Vec<_>>()
            .concat()
    }

    #[test]
    fn only_the_errors_since_the_last_success_count() {
        let (old, new) = ("[ERROR] Failure: a: no leader", r#"{"@level":"error","@message":"Failure: b"}"#);
        let mut lines = vec![(1, old), (9, "[INFO]  Success: a")];
        assert_eq!(repeated_error(&log(&lines)), None);
        lines.extend([
            (10, new),
            (10, "[INFO]  Retrying in 1s"),
            (40, new),
            (41, "[ERROR] reached command timeout"),
        ]);
        assert_eq!(repeated_error(&log(&lines)), Some((new.to_owned(), Duration::from_secs(30))));
    }

    #[test]
    fn each_error_that_needs_its_own_cure_is_told_apart() {
        let account =
            |name: &str| JobErrorKind::NoAccountToken { account: name.into(), is_made_since: false };
        for (line, kind) in [
            ("Unexpected response code: 401 (ACL support disabled)", JobErrorKind::AclsDisabled),
            ("Unexpected response code: 403 (ACL not found)", JobErrorKind::UnknownToken),
            (
                "ACLs already bootstrapped but unable to find the bootstrap token",
                JobErrorKind::BootstrapTokenLost,
            ),
            (
                r#"Failure: getting a-auth-method Secret: err="secrets \"a-auth-method\" not found""#,
                account("a-auth-method"),
            ),
            (
                "found no secret of type 'kubernetes.io/service-account-token' associated with the b service account",
                account("b"),
            ),
            ("Failure: getting a-auth-method Secret: connection refused", JobErrorKind::Other),
        ] {
            assert_eq!(classify(line), kind, "{line}");
        }
    }
}
