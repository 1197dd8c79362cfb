//! What Consul's running servers have applied, by the certificate that each serves and the config that it reports.

use futures::future::{OptionFuture, join_all};
use serde::{Deserialize, Serialize};

use super::config::compare::Difference;
use super::config::consul::differences;
use super::facts::{Program, Set, SetPod};
use super::outdated::{self, RequiredAction};
use super::server_log::{self, ServerLog};
use super::workloads::Workloads;
use crate::client::consul::{ConsulError, ReportedConfig};
use crate::client::kube::Kube;
use crate::consul::{Attempt, Contact, ServedCertificate, Session};
use crate::model::{Problem, Reading};

/// One server. It is asked only about what was written after it started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Applied {
    /// Absent if its API speaks plain HTTP.
    pub certificate: Reading<ServedCertificate>,
    pub config: Reading<Comparison>,
    /// The last reload that its log shows since the last write has failed.
    pub has_failed_reload: bool,
    /// Why its log could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_log: Option<Problem>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// The server reports what its last reload read, even the settings that only a restart applies.
    pub follows_reloads: bool,
}

impl Applied {
    /// Why the server could not be asked.
    pub fn unread(&self) -> Option<&Problem> {
        match (&self.certificate, &self.config) {
            (Reading::Unreadable(problem), _) | (_, Reading::Unreadable(problem)) => Some(problem),
            _ => None,
        }
    }
}

/// Asks the servers whose config or certificate is newer than they are.
pub async fn read(kube: &Kube, session: &Result<Session<'_>, Problem>, workloads: &Workloads, set: &mut Set) {
    let reads = set
        .pods
        .items()
        .map(async |pod| Some((pod.name.clone(), read_server(kube, session, workloads, set, pod).await?)));
    let servers = join_all(reads).await;
    let Program::Consul(consul) = &mut set.program else { return };
    for (pod, (applied, log)) in servers.into_iter().flatten() {
        consul.reloaded.extend(log.has_reloaded.then(|| pod.clone()));
        consul.token_assigned.extend(log.has_new_token.then(|| pod.clone()));
        consul.applied.insert(pod, applied);
    }
}

async fn read_server(
    kube: &Kube,
    session: &Result<Session<'_>, Problem>,
    workloads: &Workloads,
    set: &Set,
    pod: &SetPod,
) -> Option<(Applied, ServerLog)> {
    let (consul, newer) = (set.consul()?, outdated::newer_sources(set, pod));
    let written = newer.iter().map(|one| one.written).max()?;
    let has_new_config = newer.iter().any(|one| consul.config.loaded(one.source).is_some());
    let (certificate, contact) = match attempt(session, pod).await {
        Ok((session, Attempt { contact, served })) => (
            served.and_then(|served| ServedCertificate::of(session, &served, None)),
            contact.map(|contact| (session, contact)),
        ),
        Err(problem) => (Reading::Unreadable(problem.clone()), Err(problem)),
    };
    // This is the state after each upgrade of the chart, and must cost no further request.
    if certificate.found().is_some()
        && newer.iter().all(|one| {
            one.required_action == RequiredAction::Certificate && consul.config.is_served(one.source)
        })
    {
        return Some((Applied { certificate, ..Applied::default() }, ServerLog::default()));
    }
    let reported = has_new_config.then_some(async {
        let (session, contact) = contact.as_ref().map_err(Problem::clone)?;
        reported_config(contact).await.map_err(|error| session.explain(error))
    });
    let reported = OptionFuture::from(reported).await;
    // After the request, since a server that logs at the level DEBUG logs that too.
    let node_clock = contact.as_ref().map_or(kube.clock(), |(_, contact)| contact.agent.clock());
    let log = server_log::read(kube, node_clock, set, pod, written).await;
    let (unread_log, log) = (log.as_ref().err().cloned(), log.unwrap_or_default());
    let config = reported.map(Reading::of).unwrap_or_default().and_then(|reported| {
        compare(workloads, set, &reported, log.is_at_debug).map_or(Reading::Skipped, Reading::Found)
    });
    Some((Applied { certificate, config, has_failed_reload: log.has_failed_reload, unread_log }, log))
}

pub fn compare(
    workloads: &Workloads,
    set: &Set,
    reported: &ReportedConfig,
    is_at_debug: Option<bool>,
) -> Option<Comparison> {
    let spec = &workloads.sets().find(|raw| raw.set.name == set.name)?.spec;
    let differences =
        differences(spec.main.as_ref()?, &spec.layout, &workloads.contents, reported, is_at_debug);
    Some(Comparison { differences, follows_reloads: reported.follows_reloads })
}

async fn attempt<'a, 'b>(
    session: &'a Result<Session<'b>, Problem>,
    pod: &SetPod,
) -> Result<(&'a Session<'b>, Attempt), Problem> {
    let session = session.as_ref().map_err(Problem::clone)?;
    let server = session.installation.servers.iter().find(|server| server.name == pod.name);
    let server =
        server.ok_or_else(|| Problem::new(format!("{} is being removed", pod.name), "run this again"))?;
    Ok((session, session.attempt(server).await))
}

async fn reported_config(contact: &Contact) -> Result<ReportedConfig, ConsulError> {
    // With no leader, a server stalls on every token.
    contact.leader.as_ref().ok_or(ConsulError::NoLeader)?;
    contact.agent.reported_config().await
}
