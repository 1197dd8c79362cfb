//! Servers whose ACL system is not up: disabled, or in the legacy mode of Consul 1.4 to 1.10.
//!
//! The leader leaves legacy mode once no server has ACLs disabled, and a follower once the leader has.

use std::time::Duration;

use super::GRACE;
use crate::areas::acl::facts::{Consul, Probe, Server};
use crate::areas::acl::log::EventKind;
use crate::areas::acl::needs::LOGS;
use crate::audit::{Check, Code, Findings, Hold, Remedy, Severity};
use crate::model::{Kind, Problem, consul_command_in};

pub const CHECK: Check<Consul> =
    Check::new(&[&DISABLED, &LEGACY], &[Kind::StatefulSet, Kind::Pod], run).needs(&[LOGS]);

const DISABLED: Code = Code {
    name: "acl/disabled-on-server",
    meaning: "ACLs are off on this server and on for others. It enforces nothing, and before Consul 1.11 it keeps the \
              others in legacy mode. It is `info` for a minute after any server starts, as in a rollout that turns ACLs on.",
    symptom: "ACL support disabled",
    repair: "Manual: restart the server with ACLs enabled.",
};

pub const LEGACY: Code = Code {
    name: "acl/legacy-mode",
    meaning: "The server is in legacy ACL mode, and refuses every token and policy call. This is what makes the init Job \
              time out on one server. It is normal, and `info`, for a minute after a start or an election; for \
              three on a follower that shows no cause.",
    symptom: "The ACL system is currently in legacy mode.",
    repair: "`repair` waits for it to pass, and then goes on. If it lasts it is manual, and the finding names the cause.",
};

/// The grace period, and the longest delay between a server's own checks.
const WAIT: Duration = Duration::from_secs(90);
/// A follower must first join, which it retries every 30 s, and then waits up to 30 s for its own next check.
const FOLLOWER_GRACE: Duration = Duration::from_secs(180);

fn run(consul: &Consul, out: &mut Findings) -> Result<(), Problem> {
    let pod = |server: &Server| consul.installation.object(Kind::Pod, &server.name);
    let in_mode = |probe| consul.servers.iter().filter(move |server| server.probe.found() == Some(&probe));
    let is_settling = consul.settled_for() < GRACE;
    let names = |probe| in_mode(probe).map(|server| server.name.as_str()).collect::<Vec<_>>().join(", ");
    let held = Some(names(Probe::LegacyMode))
        .filter(|names| !names.is_empty())
        .map(|names| format!("in legacy mode: {names}"));

    for server in in_mode(Probe::AclsDisabled) {
        let severity = if is_settling { Severity::Info } else { Severity::Error };
        let finding =
            DISABLED.at(severity, pod(server), "ACLs are off on this server, and on for the others.");
        out.find(
            finding.evidence(held.clone()).repair(Remedy::manual(
                "restart it with ACLs enabled; finish the rollout if one is under way",
            )),
        );
    }
    let leader =
        consul.servers.iter().find_map(|server| consul.installation.server_at(server.leader.found()?));
    let legacy_leader =
        in_mode(Probe::LegacyMode).find(|server| leader.is_some_and(|leader| leader.name == server.name));
    for server in in_mode(Probe::LegacyMode) {
        let grace = if leader.is_some() && legacy_leader.is_none() { FOLLOWER_GRACE } else { GRACE };
        let finding = if consul.settled_for() < grace && unreachable_primary(consul, server).is_none() {
            let remedy = Remedy::manual("wait; repair does that, and then goes on");
            LEGACY
                .at(
                    Severity::Info,
                    pod(server),
                    "This server has not left legacy ACL mode yet, which is normal just after a start.",
                )
                .repair(remedy.after(Hold { what: "the servers to leave legacy ACL mode", limit: WAIT }))
        } else {
            let members = legacy_leader.map(|_| consul_command_in(&pod(server), &["members", "-detailed"]));
            let cause = cause(consul, server, legacy_leader.is_some(), &names(Probe::AclsDisabled));
            LEGACY
                .at(
                    Severity::Error,
                    pod(server),
                    "This server is stuck in legacy ACL mode, and refuses every token call.",
                )
                .repair(Remedy::manual(cause).commands(members))
        };
        let is_leader = legacy_leader.is_some_and(|leader| leader.name == server.name);
        let finding = finding.evidence(held.clone().filter(|_| is_leader));
        let finding =
            in_mode(Probe::AclsDisabled).fold(finding, |finding, off| finding.part_of(&DISABLED, &pod(off)));
        out.find(
            legacy_leader.iter().fold(finding, |finding, leader| finding.part_of(&LEGACY, &pod(leader))),
        );
    }
    // The check of server tokens reports each server that does not answer.
    if consul.servers.iter().all(|server| server.probe.found().is_none()) {
        return consul.require_an_agent();
    }
    if held.is_none() && in_mode(Probe::AclsDisabled).next().is_none() {
        out.pass(&consul.installation.stateful_set());
    }
    Ok(())
}

/// The unreachable datacenter that this server's log names, unless it is the installation's primary.
fn unreachable_primary<'a>(consul: &Consul, server: &'a Server) -> Option<&'a str> {
    server.log.found()?.events.iter().rev().find_map(|event| match &event.kind {
        EventKind::NoPathTo(name) if consul.primary() != Some(name) => Some(name.as_str()),
        _ => None,
    })
}

fn cause(consul: &Consul, server: &Server, leader_too: bool, disabled: &str) -> String {
    if !disabled.is_empty() {
        format!("enable ACLs on {disabled}, which holds the others back")
    } else if let Some(name) = unreachable_primary(consul, server) {
        format!(
            "its primary_datacenter is \"{name}\", which it cannot reach: correct that setting, and restart it"
        )
    } else if let Some(primary) = consul.primary() {
        format!(
            "its primary_datacenter {primary} is unreachable, or still in legacy mode itself: restore that first"
        )
    } else if leader_too {
        "the leader waits for a server that has ACLs disabled, or for its primary_datacenter: \
         look for the tag acls=0 among the members"
            .to_owned()
    } else {
        "the leader has left that mode, so this server's primary_datacenter differs from the others': correct it, and restart it".to_owned()
    }
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    fn in_modes(probes: [Probe; 3]) -> Consul {
        let mut consul = healthy();
        consul
            .servers
            .iter_mut()
            .zip(probes)
            .for_each(|(server, probe)| server.probe = Reading::Found(probe));
        consul
    }

    #[test]
    fn legacy_mode_is_normal_only_just_after_a_start_or_an_election() {
        let lasting = in_modes([Probe::Accepted, Probe::Accepted, Probe::LegacyMode]);
        let line = |severity| [format!("{severity} acl/legacy-mode pod/consul-server-2 manual")];
        assert_eq!(findings(&lasting), line("error"));

        let (mut started, mut elected) = (lasting.clone(), lasting);
        pod(&mut started, 1).started = Some(ago(20));
        log(&mut elected.servers[0], 20, EventKind::LeaderElected);
        assert_eq!(findings(&started), line("info"));
        assert_eq!(findings(&elected), line("info"));

        log(&mut started.servers[2], 3, EventKind::NoPathTo("nowhere".into()));
        assert_eq!(findings(&started), line("error"), "its cause will not pass");
    }

    #[test]
    fn a_follower_that_joined_late_gets_longer_than_a_leader() {
        for (probes, expected) in [
            (
                [Probe::Accepted, Probe::Accepted, Probe::LegacyMode],
                "info acl/legacy-mode pod/consul-server-2 manual",
            ),
            ([Probe::LegacyMode; 3], "error acl/legacy-mode pod/consul-server-0 manual"),
        ] {
            let mut consul = in_modes(probes);
            pod(&mut consul, 2).started = Some(ago(100));
            assert_eq!(findings(&consul), [expected]);
        }
    }

    #[test]
    fn one_cause_gives_one_finding() {
        let disabled = in_modes([Probe::LegacyMode, Probe::AclsDisabled, Probe::LegacyMode]);
        assert_eq!(findings(&disabled), ["error acl/disabled-on-server pod/consul-server-1 manual"]);
        assert_eq!(
            findings(&in_modes([Probe::LegacyMode; 3])),
            ["error acl/legacy-mode pod/consul-server-0 manual"]
        );
    }

    #[test]
    fn acls_that_are_off_everywhere_are_no_fault() {
        let off = in_modes([Probe::AclsDisabled; 3]);
        assert_eq!((findings(&off), unchecked(&off)), (vec![], vec![]));
    }
}
