use serde_json::json;

use crate::areas::consul::facts::RaftCluster;
use crate::areas::consul::repairs::ScaleBack;
use crate::areas::shared::{A_LEADER, QUORUM, SERVERS};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::consul::leaders::Agreement;
use crate::consul::{CONTAINER, Server};
use crate::model::text::count;
use crate::model::{Command, Problem, Reading};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&LOST], super::SUBJECTS, run).may_take_away(&[QUORUM]).observes(SERVERS);

pub const LOST: Code = Code {
    name: "consul/quorum-lost",
    meaning: "Raft has voters, and they elect no leader: too few are alive, as after a scale-down in one step, or they do not \
              reach each other. Consul takes no writes. It is `info` during an election. Counted from the loss of the leader, that is a minute if a \
              server has just stopped or started, 150 s while Raft has yet to learn a new address, and ten minutes while a \
              new installation waits for a node, a volume or an image.",
    symptom: "No cluster leader\nElection timeout reached, restarting election",
    repair: "Opt-in: scale the StatefulSet back, where the claims of the removed servers remain; by Helm, if `bootstrap_expect` \
             has become 1. Otherwise manual: the finding \
             prints the `peers.json` for the servers that are left, and its steps.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    if facts.agreement() == Agreement::Full {
        out.pass(&facts.set());
    }
    // `consul/split` lists what could not be seen, and `consul/server-not-voting` a cluster that has never formed.
    if !facts.has_no_leader() || facts.voters() == 0 {
        return Ok(());
    }
    let (alive, needed, scale_to) = (facts.alive(), facts.needed(), facts.replicas_for_quorum());
    let tally = format!("{}, {alive} alive, {needed} needed", count(facts.voters(), "voter"));
    let grace = facts.phase().grace();
    let message = if grace.is_running() {
        format!("Raft has no leader just now: {tally}.")
    } else if alive < needed {
        format!("Raft has lost its quorum: {tally}. Consul takes no writes.")
    } else {
        format!("Enough servers run, but they elect no leader: {tally}. Consul takes no writes.")
    };
    let finding = LOST
        .at(Severity::Error, facts.set(), message)
        .evidence(evidence(facts))
        .repair(remedy(facts, scale_to));
    let finding = finding.passing(grace, A_LEADER).takes_away(QUORUM, &facts.set());
    out.find(if facts.lacks_replicas() { finding } else { finding.effect_of(QUORUM, &facts.set()) });
    Ok(())
}

fn evidence(facts: &RaftCluster) -> Vec<String> {
    let replicas = (facts.servers.len() < facts.voters())
        .then(|| format!("the StatefulSet has {}", count(facts.servers.len(), "replica")));
    let emptied = facts.servers.iter().filter(|server| server.peers.found().is_some_and(Vec::is_empty));
    let emptied = emptied.map(|server| format!("{} has no Raft state, so its volume is new", server.name));
    let has_left = |server: &&Server| {
        server.has_state() && facts.peer_of(server).is_none() && facts.alive() < facts.needed()
    };
    let left = facts
        .servers
        .iter()
        .filter(has_left)
        .map(|server| format!("{} runs, and is not in Raft", server.name));
    let complaint = facts
        .servers
        .iter()
        .filter(|_| facts.alive() >= facts.needed())
        .find_map(|server| Some(format!("the log of {}: {}", server.name, server.last_error.as_ref()?)));
    replicas.into_iter().chain(emptied).chain(left).chain(complaint).collect()
}

fn remedy(facts: &RaftCluster, scale_to: Option<usize>) -> Remedy {
    if let Some(replicas) = scale_to.filter(|_| facts.bootstrap_expect == Some(1)) {
        let summary = format!(
            "upgrade the release with server.replicas={replicas}, or roll it back; the removed servers' claims remain"
        );
        return Remedy::manual(summary)
            .steps(["Do not scale the StatefulSet alone: its config now has bootstrap_expect 1, with which each server elects itself."]);
    }
    if let Some(replicas) = scale_to {
        return Remedy::opt_in(format!("scale back to {replicas} servers, whose claims remain, and verify"), ScaleBack(facts.set()), "The removed servers start again, with their data.")
            .costing(format!("Set server.replicas to {replicas} in the chart too. To shrink later, remove one server at a time."));
    }
    if facts.alive() >= facts.needed() {
        let mut errors = facts.servers.iter().filter_map(|server| server.last_error.as_ref()?.known_error());
        if let Some(error) = errors.find(|error| !error.is_transient()) {
            return Remedy::manual(error.advice());
        }
        if facts.voters() == 1 {
            return Remedy::manual(
                "read its log: a lone server needs no other to lead, so look at its volume",
            );
        }
        return Remedy::manual(
            "let the servers reach each other on the ports 8300 and 8301: look at network policies, and at their certificates",
        );
    }
    if !facts.lacks_replicas() {
        return Remedy::manual("get the servers that are down running again");
    }
    let summary = match &facts.spare_claims {
        Reading::Unreadable(problem) => format!(
            "scale back if the removed servers' claims remain ({}); otherwise recover Raft",
            problem.reason
        ),
        _ => "recover Raft from the servers that are left; writes that they had not received are lost"
            .to_owned(),
    };
    recovery(facts, summary)
}

/// Consul reads `peers.json` at its start, and then deletes it.
fn recovery(facts: &RaftCluster, summary: String) -> Remedy {
    let (survivors, folder) = (
        facts.servers.iter().filter(|server| server.has_state()).collect::<Vec<_>>(),
        facts.installation.settings.data_dir(),
    );
    let entry = |server: &&Server| {
        let peer = facts.peer_of(server).filter(|peer| !peer.id.is_empty());
        let address = facts
            .pod_of(server)
            .and_then(|pod| pod.ip.as_ref()?.parse().ok())
            .map(|ip| std::net::SocketAddr::new(ip, 8300).to_string());
        json!({
            "id": peer.map_or_else(|| format!("NODE_ID_OF_{}", server.name), |peer| peer.id.clone()),
            "address": peer.map(|peer| peer.address.clone()).or(address),
            "non_voter": false,
        })
    };
    let peers = json!(survivors.iter().map(entry).collect::<Vec<_>>()).to_string();
    let exec = |server: &Server| {
        Command::kubectl(&["exec", "-i"]).object(&facts.name_of(server)).args(&["-c", CONTAINER, "--"])
    };
    let unknown =
        survivors.iter().filter(|server| facts.peer_of(server).is_none_or(|peer| peer.id.is_empty()));
    let find_ids: Vec<Command> =
        unknown.map(|server| exec(server).args(&["cat", &format!("{folder}/node-id")])).collect();
    let write = survivors.iter().map(|server| {
        exec(server).args(&["tee", &format!("{folder}/raft/peers.json")]).fed_with(peers.clone())
    });
    let restart = survivors
        .iter()
        .map(|server| Command::kubectl(&["delete"]).object(&facts.name_of(server)).args(&["--wait=false"]));
    Remedy::manual(summary)
        .steps(["Make sure that the other voters will never start again, and take a snapshot of each remaining volume."])
        .steps((!find_ids.is_empty()).then_some("Print each node's ID, and put it in the place of NODE_ID_OF_… in the file."))
        .steps(["Write this peers.json to each remaining server, and to any that runs elsewhere, after adding those to it.", "Restart them all at once. Then set server.replicas to the number that you want."])
        .commands(find_ids.into_iter().chain(write).chain(restart))
}

#[cfg(test)]
mod tests {
    use crate::areas::consul::fixture::*;

    const ERROR: &str = "error consul/quorum-lost statefulset/server manual";
    const INFO: &str = "info consul/quorum-lost statefulset/server manual";

    #[test]
    fn a_scale_down_in_one_step_is_taken_back_where_enough_claims_remain() {
        let mut cluster = leaderless(1, 3);
        pod(&mut cluster, 0).started = Some(ago(5));
        for (claims, summary) in [(2, "scale back to 3"), (4, "scale back to 3"), (1, "scale back to 2")] {
            cluster.spare_claims = Reading::Found(claims);
            assert_eq!(findings(&cluster), ["error consul/quorum-lost statefulset/server opt-in"]);
            let finding = report(&cluster).findings.remove(0);
            assert!(finding.message.contains("3 voters, 1 alive, 2 needed"));
            assert!(finding.repair.unwrap().summary.starts_with(summary));
        }
    }

    #[test]
    fn servers_that_would_each_elect_themselves_are_scaled_back_only_by_helm() {
        let mut cluster = leaderless(1, 3);
        (cluster.spare_claims, cluster.bootstrap_expect) = (Reading::Found(2), Some(1));
        assert_eq!(findings(&cluster), [ERROR]);
        assert!(report(&cluster).findings.remove(0).repair.unwrap().summary.contains("server.replicas=3"));
    }

    #[test]
    fn with_no_claims_the_peers_json_has_the_ids_of_the_survivors() {
        let cluster = leaderless(1, 3);
        assert_eq!(findings(&cluster), [ERROR]);
        let command = report(&cluster).findings.remove(0).repair.unwrap().commands[0].to_string();
        assert!(
            command.contains(r#"[{"address":"10.0.0.0:8300","id":"id-0","non_voter":false}]"#),
            "{command}"
        );
        assert!(command.ends_with("tee /consul/data/raft/peers.json"));
    }

    #[test]
    fn an_election_is_no_lost_quorum_unless_it_lasts() {
        let mut cluster = leaderless(3, 3);
        assert_eq!(findings(&cluster), [INFO]);
        cluster.outlasted_election = true;
        assert_eq!(findings(&cluster), [ERROR]);
        pod(&mut cluster, 1).started = Some(ago(20));
        assert_eq!(findings(&cluster), [INFO]);
    }

    #[test]
    fn a_server_at_a_new_address_gets_longer_than_one_that_kept_its_own() {
        for (ip, uptime, expected) in
            [("10.0.0.9", 95, INFO), ("10.0.0.9", 160, ERROR), ("10.0.0.1", 95, ERROR)]
        {
            let mut cluster = leaderless(3, 3);
            cluster.outlasted_election = true;
            let replaced = pod(&mut cluster, 1);
            (replaced.ip, replaced.started) = (Some(ip.into()), Some(ago(uptime)));
            assert_eq!(findings(&cluster), [expected], "{ip} {uptime}");
        }
    }

    #[test]
    fn a_server_that_raft_knows_by_its_nodes_address_has_kept_it() {
        let mut cluster = leaderless(3, 3);
        cluster.outlasted_election = true;
        let replaced = pod(&mut cluster, 1);
        replaced.host_ip = replaced.ip.replace("10.244.0.9".into());
        replaced.started = Some(ago(95));
        assert_eq!(findings(&cluster), [ERROR]);
    }

    #[test]
    fn voters_on_other_machines_count_as_alive() {
        let mut cluster = leaderless(1, 3);
        cluster.gossip_servers = Reading::Found((0..3).map(|n| member(n, MemberStatus::Alive)).collect());
        assert_eq!(findings(&cluster), [INFO]);
        cluster.gossip_servers = Reading::Unreadable(problem("denied"));
        assert_eq!(findings(&cluster), [INFO]);
        pod(&mut cluster, 0).unready_since = Some(ago(90));
        assert_eq!(findings(&cluster), [ERROR]);
    }

    #[test]
    fn servers_with_new_volumes_do_not_count() {
        let mut cluster = leaderless(3, 3);
        (1..3).for_each(|n| cluster.servers[n].peers = Reading::Found(Vec::new()));
        assert!(report(&cluster).findings[0].message.contains("3 voters, 1 alive, 2 needed"));
        assert_eq!(findings(&cluster), [ERROR]);
    }
}
