//! Which pods a restart would take, and when it must not be made.

use std::time::Duration;

use super::{gossip, idle_for, loading, names, unapplied};
use crate::areas::ordering::facts::{Set, SetPod, Strategy};
use crate::areas::ordering::faults::{self, Faults};
use crate::areas::ordering::outdated::{RequiredAction, held_pods, stale_pods};
use crate::areas::ordering::persisted::Persisted;
use crate::areas::ordering::quorum::{self, MIN_SERVERS};
use crate::areas::ordering::repairs::Restart;
use crate::audit::{Hold, Remedy};
use crate::inventory::timers::ROLLOUT_STEP;
use crate::inventory::volumes::password_objection;
use crate::model::Problem;

/// A run that was cut short leaves a pod starting, and the next one waits for it. A Consul server with a new
/// address can take over a minute to vote again.
const SETTLING: Hold = Hold { what: "the pod that was restarted last", limit: Duration::from_secs(240) };

pub const KEEP_TOKENS: &str = "Put an agent token in the config. Or turn acl.enable_token_persistence on, with a claim for the data, and \
                               give each server its token again after its restart.";
const CHECK_PASSWORD: &str = "Check that the running pods accept the password in that Secret. If they do not, put the earlier one back, or \
                              set the new one in the application. Only then restart them, one at a time.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestartReason {
    Config,
    Certificate,
    Partition,
    OnDelete,
}

/// The pods to restart. A restarted pod drops out of this list, so the repair needs no journal.
pub fn due(set: &Set, reason: RestartReason) -> Result<Vec<&SetPod>, Problem> {
    match reason {
        RestartReason::Config => stale_pods(set, &[RequiredAction::Restart, RequiredAction::PerhapsRestart]),
        RestartReason::Certificate => stale_pods(set, &[RequiredAction::Certificate]),
        RestartReason::Partition | RestartReason::OnDelete
            if (set.strategy == Strategy::OnDelete) == (reason == RestartReason::OnDelete) =>
        {
            held_pods(set)
        }
        RestartReason::Partition | RestartReason::OnDelete => Ok(Vec::new()),
    }
}

/// The servers whose log shows that they could not load the present files.
pub fn failed_reloads(set: &Set) -> Vec<&SetPod> {
    let has_failed = |pod: &&SetPod| set.applied(pod).is_some_and(|applied| applied.has_failed_reload);
    set.pods.items().filter(has_failed).collect()
}

/// Why the log of some server that is older than its config could not be read.
pub fn unread_log(set: &Set) -> Option<&Problem> {
    set.pods.items().filter(|pod| pod.trouble.is_none()).find_map(|pod| set.applied(pod)?.unread_log.as_ref())
}

/// All that is known to keep a new pod of the present template from starting or rejoining.
pub fn start_faults(set: &Set) -> Faults {
    loading::load_faults(set, Some(set.read_at)).and(faults::of_set(set))
}

/// Why a pod that works might not take its own data after a restart.
pub fn changed_password(set: &Set) -> Option<String> {
    set.pods.items().filter(|pod| pod.is_ready).find_map(|pod| {
        let started = |container: &str| pod.last_start(container);
        Some(password_objection(
            set.template_of(pod).layout.changed_password(&set.sources, started)?,
            &pod.name,
        ))
    })
}

/// Servers that start with ACLs for the first time have no token to lose.
fn loses_token(set: &Set) -> bool {
    set.consul().is_some_and(|consul| consul.config.restart_loses_token) && !quorum::is_tokenless(set)
}

/// Why a restart would turn a latent fault into an outage.
pub fn objection(set: &Set, reason: RestartReason) -> Option<String> {
    // A pod that a partition holds back is recreated from its old template, so that must be sound too.
    let held = held_pods(set)
        .unwrap_or_default()
        .into_iter()
        .filter(|_| !matches!(reason, RestartReason::Partition | RestartReason::OnDelete));
    let faults = start_faults(set).and(gossip::join_faults(set));
    let faults = faults.and(held.map(|pod| faults::of_old_pod(set, pod)).collect::<Faults>());
    let (without_ca, failed) = (loading::without_new_ca(set), failed_reloads(set));
    if let Some(objection) = faults.objection() {
        Some(format!("a new pod might not come back: {objection}"))
    } else if !failed.is_empty() {
        Some(format!("a new pod might not come back: {} could not reload this config", names(&failed)))
    } else if let Some(problem) = unread_log(set) {
        Some(format!("a failed reload would show in a log that cannot be read: {}", problem.reason))
    } else if let Some(objection) = changed_password(set) {
        Some(objection)
    } else if loses_token(set) {
        Some("a new server would have no agent token".to_owned())
    } else if set.consul().is_some() && set.replicas < MIN_SERVERS {
        Some(format!("Consul has fewer than {MIN_SERVERS} servers, and would lose its quorum"))
    } else if !without_ca.is_empty() {
        Some(format!(
            "the certificate's CA is newer than {}, which would refuse it: first reload each server, with the old \
             and the new CA in its CA file",
            names(&without_ca)
        ))
    } else {
        let key = gossip::unproved_key(set).filter(|key| !key.keeps_keyring)?;
        Some(format!(
            "a new server has only the gossip key in {}, and the agents may use another",
            key.source
        ))
    }
}

/// What could not be proved before the restart, and the changes that it will not apply.
fn caveats(set: &Set) -> Vec<String> {
    let unproved = loading::of(set).into_iter().flat_map(|preflight| &preflight.unproved);
    let is_tokenless = quorum::is_tokenless(set);
    let mut changes =
        set.pods.items().filter_map(|pod| set.applied(pod)?.config.found()).flat_map(|one| &one.differences);
    let changes_acls = is_tokenless
        || changes.any(|change| ["acl.enabled", "acl.default_policy"].contains(&change.key.as_str()));
    (unproved.map(|doubt| format!("Not proved: {doubt}.")))
        .chain(changes_acls.then(|| {
            "The ACL settings change, so a client with no token may be refused from then on.".to_owned()
        }))
        .chain(
            is_tokenless
                .then(|| "Quorum is judged by the leader and Raft's peers, not by autopilot.".to_owned()),
        )
        .chain(left_unapplied(set))
        .collect()
}

/// One line for each setting that Consul persists and whose source has changed. The API does not say which key
/// changed.
pub fn left_unapplied(set: &Set) -> Vec<String> {
    let line = |setting: Persisted| {
        format!("A restart does not apply a change to {}. {}", setting.name(), setting.instead())
    };
    unapplied::newer_persisted(set).into_iter().map(line).collect()
}

/// Why no pod may be restarted right now.
pub fn blocker(set: &Set) -> Option<String> {
    let pods = match set.pods() {
        Ok(pods) => pods,
        Err(problem) => return Some(problem.reason),
    };
    if let Some(pod) = pods.iter().find(|pod| !pod.is_ready || pod.is_terminating) {
        return Some(format!("{} is {}", pod.name, pod.state()));
    }
    if set.revision.is_none() || pods.len() != set.replicas || pods.iter().any(|pod| set.rolls(pod)) {
        return Some("a rollout is under way".to_owned());
    }
    match set.consul()?.quorum.known() {
        Ok(quorum) => quorum::missing_margin(set, quorum?).or_else(|| {
            let (pod, problem) = quorum?.unreached.first_key_value()?;
            Some(format!("it is not known whom {pod} follows: {}", problem.reason))
        }),
        Err(problem) => Some(format!("Consul's health is not known: {}", problem.reason)),
    }
}

pub fn remedy(set: &Set, reason: RestartReason) -> Remedy {
    if let Some(objection) = objection(set, reason) {
        return Remedy::manual(format!("no pod is restarted, since {objection}"))
            .steps(changed_password(set).map(|_| CHECK_PASSWORD))
            .steps(loses_token(set).then_some(KEEP_TOKENS));
    }
    if let Some(tool) = set.sync_tool.as_ref().filter(|_| reason == RestartReason::Partition) {
        return Remedy::manual(format!("lower the partition in {tool}, by one for each commit"));
    }
    if let Some(blocker) = blocker(set) {
        let remedy = Remedy::manual(format!("no pod is restarted while {blocker}"));
        let is_settling = set.pods().is_ok_and(|pods| {
            idle_for(set, pods) < ROLLOUT_STEP || pods.iter().any(|pod| pod.is_terminating)
        });
        return if is_settling { remedy.opt_in_after(SETTLING) } else { remedy };
    }
    let summary = match (reason, set.consul()) {
        (RestartReason::Partition, _) => "lower the partition by one, wait for that pod, and repeat",
        (_, Some(_)) => "evict one server at a time, the leader last, keeping quorum",
        (_, None) => "evict one pod at a time, and wait for each",
    };
    let pods = names(&due(set, reason).unwrap_or_default());
    let remedy =
        Remedy::opt_in(summary, Restart { set: set.name.clone(), reason }, format!("It restarts {pods}."));
    let further = [
        (set.replicas == 1, "This is the only pod, so the service stops meanwhile."),
        (
            set.consul().is_some(),
            "The leader hands over first. Before Consul 1.15 it cannot, and writes pause for an election.",
        ),
        (
            reason == RestartReason::Partition,
            "Set the partition to 0 in your manifests too, or the next apply raises it again.",
        ),
    ];
    let costs = further.into_iter().filter_map(|(applies, cost)| applies.then_some(cost));
    with_operator(set, caveats(set).into_iter().fold(costs.fold(remedy, Remedy::costing), Remedy::costing))
}

pub fn with_operator(set: &Set, remedy: Remedy) -> Remedy {
    match &set.operator {
        Some(kind) => {
            remedy.costing(format!("An operator drives this set ({kind}), and may have an order of its own."))
        }
        None => remedy,
    }
}
