//! Whether Consul has the margin for a restart of all its servers.

use super::facts::Set;
use crate::consul::quorum::Quorum;

pub const MIN_SERVERS: usize = 3;

/// `None` unless these are Consul's servers, and they were asked.
pub fn quorum_of(set: &Set) -> Option<&Quorum> {
    set.consul()?.quorum.found()
}

/// Whether the quorum was judged with no token, by the leader and Raft's peers.
pub fn is_tokenless(set: &Set) -> bool {
    quorum_of(set).is_some_and(|quorum| quorum.is_tokenless)
}

/// Why no server may be stopped.
pub fn missing_margin(set: &Set, quorum: &Quorum) -> Option<String> {
    if quorum.is_disputed() {
        let view =
            |(pod, leader): (_, &Option<String>)| format!("{pod}: {}", leader.as_deref().unwrap_or("none"));
        let views: Vec<String> = quorum.leaders.iter().map(view).collect();
        Some(format!("the servers disagree on the leader ({})", views.join(", ")))
    } else if quorum.voters.len() < set.replicas {
        Some(format!(
            "only {} of {} servers are {}",
            quorum.voters.len(),
            set.replicas,
            voter_description(quorum)
        ))
    } else if !quorum.is_healthy {
        Some("autopilot finds the cluster unhealthy".to_owned())
    } else {
        (quorum.failure_tolerance == 0).then(|| "Raft can lose no server".to_owned())
    }
}

/// The words for what `quorum.voters` are known to be.
pub fn voter_description(quorum: &Quorum) -> &'static str {
    if quorum.is_tokenless { "Raft peers that follow one leader" } else { "healthy voters" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::ordering::fixture::{consul, consul_spec, found, workloads};

    /// With `leave_on_terminate`, Raft shrinks, and autopilot finds the rest healthy.
    #[test]
    fn under_chart_1_4_0_a_server_that_has_left_raft_still_counts_as_missing() {
        let mut set = found(&mut workloads(&[consul(&consul_spec(&[]))]).facts().sets).remove(0);
        set.replicas = 5;
        let with = |voters: usize| {
            let voters = (0..voters).map(|n| format!("consul-server-{n}")).collect();
            missing_margin(
                &set,
                &Quorum { voters, is_healthy: true, failure_tolerance: 1, ..Quorum::default() },
            )
        };
        assert_eq!((with(5), with(4)), (None, Some("only 4 of 5 servers are healthy voters".to_owned())));
    }
}
