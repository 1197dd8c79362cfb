//! Servers whose ACL system is not up: disabled, or in the legacy mode of Consul 1.4 to 1.10.
//!
//! The leader leaves legacy mode once no server has ACLs disabled, and a follower once the leader has.

use crate::areas::acl::facts::{AclServer, Acls, Probe};
use crate::areas::acl::needs::LOGS;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::consul::log::EventKind;
use crate::consul::timers::{LEGACY_FOLLOWER, SETTLING};
use crate::model::{Kind, Problem, consul_command_in};

pub const CHECK: Check<Acls> =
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

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    let pod = |server| consul.pod_name(server);
    let in_mode = |probe| consul.servers.iter().filter(move |server| server.probe.found() == Some(&probe));
    let names = |probe| in_mode(probe).map(|server| server.name.as_str()).collect::<Vec<_>>().join(", ");
    let held = Some(names(Probe::LegacyMode))
        .filter(|names| !names.is_empty())
        .map(|names| format!("in legacy mode: {names}"));

    for server in in_mode(Probe::AclsDisabled) {
        let finding =
            DISABLED.at(Severity::Error, pod(server), "ACLs are off on this server, and on for the others.");
        out.find(
            finding
                .evidence(held.clone())
                .repair(Remedy::manual(
                    "restart it with ACLs enabled; finish the rollout if one is under way",
                ))
                .passing(consul.unsettled(SETTLING), "the rollout to reach it"),
        );
    }
    let leader =
        consul.servers.iter().find_map(|server| consul.installation.server_at(server.leader.found()?));
    let legacy_leader =
        in_mode(Probe::LegacyMode).find(|server| leader.is_some_and(|leader| leader.name == server.name));
    for server in in_mode(Probe::LegacyMode) {
        let limit = if leader.is_some() && legacy_leader.is_none() { LEGACY_FOLLOWER } else { SETTLING };
        let grace = consul.unsettled(limit).only_if(unreachable_primary(consul, server).is_none());
        let message = if grace.is_running() {
            "This server has not left legacy ACL mode yet, which is normal just after a start."
        } else {
            "This server is stuck in legacy ACL mode, and refuses every token call."
        };
        let members = legacy_leader.map(|_| consul_command_in(&pod(server), &["members", "-detailed"]));
        let cause = cause(consul, server, legacy_leader.is_some(), &names(Probe::AclsDisabled));
        let finding =
            LEGACY.at(Severity::Error, pod(server), message).repair(Remedy::manual(cause).commands(members));
        let finding = finding.passing(grace, "the servers to leave legacy ACL mode").delaying_repairs();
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
    if held.is_none() && !consul.some_server_says(Probe::AclsDisabled) {
        out.pass(&consul.set());
    }
    Ok(())
}

/// The unreachable datacenter that this server's log names, unless it is the installation's primary.
fn unreachable_primary<'a>(consul: &Acls, server: &'a AclServer) -> Option<&'a str> {
    server.log.found()?.events.iter().rev().find_map(|event| match &event.kind {
        EventKind::NoPathTo(name) if consul.primary() != Some(name) => Some(name.as_str()),
        _ => None,
    })
}

fn cause(consul: &Acls, server: &AclServer, leader_too: bool, disabled: &str) -> String {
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

    fn in_modes(probes: [Probe; 3]) -> Acls {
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
