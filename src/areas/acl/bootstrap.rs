//! Whether Consul is bootstrapped, and what the init job is doing about it. Most checks depend on that one state.

use super::facts::{Acls, JobErrorKind, Probe, TokenRights, Tokenless};
use super::verdict::{self, TokenStatus};
use crate::areas::shared::charts;
use crate::audit::{Grade, Hold, Remedy};
use crate::consul::timers::{INSTALL, SETTLING};
use crate::consul::{Source, TokenRole};
use crate::inventory::{flux, helm};
use crate::model::{Command, Grace, Kind, ObjectRef, Problem, Reading};

/// What a finding waits for during [`job_grace`].
pub const THE_JOB: &str = "the ACL init job to end";

/// The Secret and its key, where the installation should have one.
pub fn secret(consul: &Acls) -> Option<(ObjectRef, &str)> {
    let installation = &consul.installation;
    let Source::Secret { name, key } = &installation.token else { return None };
    let is_expected = installation.settings.chart_managed || installation.token_role == TokenRole::Provided;
    (is_expected && consul.primary().is_none())
        .then(|| (installation.object(Kind::Secret, name), key.as_str()))
}

pub fn is_unwritten(consul: &Acls) -> bool {
    matches!(consul.bootstrap, Reading::Absent | Reading::Found(TokenRights::Empty))
}

/// Whether anything proves that Consul is bootstrapped: it accepts some token, or a server holds one.
pub fn is_bootstrapped(consul: &Acls) -> bool {
    let mut statuses = consul.servers.iter().map(|server| (server, verdict::of(consul, server).status));
    let mut components = consul.components.found().into_iter().flat_map(|components| &components.secrets);
    consul.knows_a_token()
        || components.any(|secret| secret.works.found() == Some(&true))
        || statuses.any(|(server, status)| match status {
            TokenStatus::Working => server.tokenless.found() == Some(&Tokenless::Denied),
            TokenStatus::Weak => true,
            TokenStatus::Invalid => consul.installation.settings.agent_token_from.is_none(),
            _ => false,
        })
}

/// Whether a server answers that ACLs were never bootstrapped. Only Consul 1.15 and later say so.
pub fn is_fresh(consul: &Acls) -> bool {
    consul.some_server_says(Probe::NotBootstrapped)
}

pub fn has_fault(consul: &Acls) -> bool {
    secret(consul).is_some() && fault(consul).is_some()
}

/// The Secret has no management token, and the user has given none.
pub fn lacks_management_token(consul: &Acls) -> bool {
    has_fault(consul) && consul.supplied_token.is_absent()
}

/// The rights of the stored token, or why they cannot be judged.
pub fn rights(consul: &Acls) -> Result<Option<&TokenRights>, Problem> {
    let rights = consul.bootstrap.known()?;
    if let (None, Some(doubt)) = (rights, &consul.installation.token_doubt) {
        let reason =
            format!("it does not exist, but the chart may have been given another Secret ({})", doubt.reason);
        return Err(Problem { reason, ..doubt.clone() });
    }
    // The init job writes the Secret only once there is a leader.
    if consul.has_no_leader() && is_unwritten(consul) && !job_grace(consul).is_running() {
        return Err(Problem::new(
            "it holds no token yet, which cannot be judged while Consul is down",
            "get the servers running, with a leader",
        ));
    }
    Ok(rights)
}

pub fn fault(consul: &Acls) -> Option<&'static str> {
    Some(match rights(consul).ok()? {
        None => "The bootstrap Secret does not exist.",
        Some(TokenRights::Empty) => "The bootstrap Secret holds no token.",
        Some(TokenRights::Unknown | TokenRights::NotBootstrapped) => {
            "Consul does not know the token in the bootstrap Secret."
        }
        Some(TokenRights::Weak) => "The token in the bootstrap Secret lacks acl:write.",
        Some(TokenRights::LacksAgentWrite) => "The token in the bootstrap Secret lacks agent:write.",
        Some(TokenRights::Manages) => return None,
    })
}

/// The grace for something missing that a running job is about to make.
pub fn job_grace(consul: &Acls) -> Grace {
    let Some(job) = consul.running_job() else { return Grace::NONE };
    // Its minute starts when its pod runs, and the servers that it waits for have settled.
    let has_just_begun = consul.unsettled(SETTLING).is_running()
        || job.started.is_some_and(|time| consul.age(time) < SETTLING);
    Grace::new(consul.age(job.created), if has_just_begun || is_first(consul) { INSTALL } else { SETTLING })
}

/// Delays a repair, or makes it opt-in, while the init job may be running.
pub fn deferring_to_job(consul: &Acls, remedy: Remedy) -> Remedy {
    let is_manual = remedy.grade() == Grade::Manual;
    let hold = Hold { what: THE_JOB, limit: SETTLING };
    match (consul.running_job(), &consul.job) {
        // It may go on once Consul is up, but not because of any wait here.
        (Some(_), _)
            if is_manual && consul.job_error.found().is_some_and(|error| error.repeated_for >= SETTLING) =>
        {
            remedy
        }
        (Some(_), _) if is_manual => remedy.after(hold),
        (Some(_), _) => {
            let delayed =
                if remedy.grade() == Grade::Safe { remedy.after(hold) } else { remedy.opt_in_after(hold) };
            delayed.costing("The ACL init job is still running, and may be about to do the same.")
        }
        (None, Reading::Unreadable(problem)) if !is_manual => {
            remedy.costing(format!("The ACL init job may be running ({}).", problem.reason))
        }
        _ => remedy,
    }
}

/// A manual remedy: the commands that make the chart run its init job again.
pub fn run_again(consul: &Acls, summary: &str) -> Remedy {
    let delete =
        Command::kubectl(&["delete"]).object(&consul.installation.init_job()).args(&["--ignore-not-found"]);
    let mut remedy = upgrade(consul, summary);
    remedy.commands.insert(0, delete);
    remedy
}

/// Whether a copy of the job could be run now.
pub fn can_run_copy(consul: &Acls) -> bool {
    consul.installation.partition == 0 && consul.job_record.found().is_some_and(|record| record.has_job)
}

/// Where a copy of the job is taken from.
pub fn applied_revision(consul: &Acls) -> String {
    let revision = consul.job_record.found().and_then(|record| record.revision);
    format!("Helm's record{}", revision.map(|number| format!(" of revision {number}")).unwrap_or_default())
}

pub fn upgrade(consul: &Acls, summary: &str) -> Remedy {
    let installation = &consul.installation;
    if let Some(release) = &installation.flux {
        return Remedy::manual(summary).command(flux::upgrade_command(release));
    }
    let (summary, chart, version) = match consul.job_record.found() {
        Some(record) => (summary.to_owned(), charts::reference(&record.chart), record.chart.version.as_str()),
        None => (
            format!(
                "{summary}; VERSION is the chart version that is installed, or sync again where Helm is not used"
            ),
            "hashicorp/consul".to_owned(),
            "VERSION",
        ),
    };
    let release = installation.release.as_deref().unwrap_or("RELEASE");
    let command = helm::command(&["upgrade"], &installation.namespace, release, &[&chart]).args(&[
        "--reuse-values",
        "--version",
        version,
    ]);
    Remedy::manual(summary).command(if installation.partition > 0 {
        command.args(&["--set", "server.updatePartition=0"])
    } else {
        command
    })
}

/// Whether the job has yet to bootstrap Consul.
pub fn is_first(consul: &Acls) -> bool {
    is_unwritten(consul) && !is_bootstrapped(consul)
}

/// Whether the job is stuck, and needs only the cause of its error removed.
pub fn would_go_on(consul: &Acls) -> bool {
    consul.is_job_stuck() && error_kind(consul) == Some(&JobErrorKind::Other)
}

pub fn error_kind(consul: &Acls) -> Option<&JobErrorKind> {
    consul.job_error.found().map(|error| &error.kind)
}
