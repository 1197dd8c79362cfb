//! When a reload of Consul's servers is offered, and when it must not be made.

use super::restart::{self, RestartReason};
use super::{loading, names};
use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::outdated::{
    RequiredAction, certificate_needs_restart, is_seen, needs_restart, stale_pods,
};
use crate::areas::ordering::repairs::Reload;
use crate::audit::Remedy;
use crate::model::{Problem, consul_command_in, hang_up_command};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReloadReason {
    Config,
    Certificate,
}

impl ReloadReason {
    pub fn action(self) -> RequiredAction {
        match self {
            Self::Config => RequiredAction::Reload,
            Self::Certificate => RequiredAction::Certificate,
        }
    }
}

/// The pods to reload. One that has applied the change drops out of this list, so the repair needs no journal.
pub fn due(set: &Set, reason: ReloadReason) -> Result<Vec<&SetPod>, Problem> {
    stale_pods(set, &[reason.action()])
}

/// Why no server may be reloaded. A reload loads all that a start does.
pub fn objection(set: &Set) -> Option<String> {
    let without_ca = loading::without_new_ca(set);
    (restart::start_faults(set).objection())
        .or_else(|| loses_token(set).then(|| "a reload would wipe each server's agent token".to_owned()))
        .or_else(|| needs_restart(set).then(|| "the config needs a restart".to_owned()))
        .or_else(|| {
            (!without_ca.is_empty()).then(|| {
                format!("the certificate's CA is newer than {}, which would refuse it", names(&without_ca))
            })
        })
}

fn loses_token(set: &Set) -> bool {
    set.consul().is_some_and(|consul| consul.config.reload_loses_token)
}

pub fn remedy(set: &Set, reason: ReloadReason) -> Remedy {
    if reason == ReloadReason::Certificate && certificate_needs_restart(set) {
        return restart::remedy(set, RestartReason::Certificate);
    }
    if let Some(fault) = restart::start_faults(set).lines().next() {
        return Remedy::manual(format!("do not reload while {fault}"));
    }
    if loses_token(set) {
        return Remedy::manual(
            "do not reload yet: that would wipe each server's agent token, which it holds only in memory",
        )
        .steps([restart::KEEP_TOKENS]);
    }
    let pods = due(set, reason).unwrap_or_default();
    let is_rejected = |pod: &&SetPod| {
        set.applied(pod).and_then(|applied| applied.certificate.found()).is_some_and(|one| one.is_rejected)
    };
    let new_ca = (!loading::without_new_ca(set).is_empty()).then_some(
        "The CA is new, so a reloaded server and the others refuse each other until all have reloaded.",
    );
    if pods.iter().any(is_rejected) && set.consul().is_some_and(|consul| consul.config.shares_processes) {
        return Remedy::manual("send SIGHUP to the Consul process of each server, which is not the first: the pods share their processes")
            .steps(new_ca);
    }
    if pods.iter().any(is_rejected) {
        return Remedy::manual(
            "reload each server by a signal, since no token is sent over TLS that fails verification",
        )
        .steps(new_ca)
        .commands(pods.iter().map(|pod| hang_up_command(&set.name_of(pod))));
    }
    if objection(set).is_some() || !pods.iter().all(|pod| is_seen(set, pod, reason.action())) {
        return Remedy::manual("reload each server")
            .steps(new_ca)
            .steps(restart::left_unapplied(set))
            .commands(pods.iter().map(|pod| consul_command_in(&set.name_of(pod), &["reload"])));
    }
    Remedy::opt_in(
        "reload one server at a time, and check what it has applied",
        Reload { set: set.name.clone(), reason },
        format!("It reloads {}. No pod is restarted.", names(&pods)),
    )
    .costing("A reload applies every change to the pod's files that it can, and cannot be taken back.")
    .costing("One that fails half-way leaves that server without its own services, checks and node metadata.")
}
