use crate::areas::acl::facts::Acls;
use crate::areas::acl::repairs::DeregisterOldNode;
use crate::areas::shared::QUORUM;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::consul::timers::SETTLING;
use crate::model::{Grace, Kind, Problem};

pub const CHECK: Check<Acls> = Check::new(&[&CONFLICT], &[Kind::StatefulSet, Kind::Pod], run);

const CONFLICT: Code = Code {
    name: "acl/node-id-conflict",
    meaning: "The catalog has this server's name under another node ID, as after a lost volume. Its node cannot sync, \
              whatever token it holds. It is `info` for the server's first minute.",
    symptom: "Node name consul-server-2 is reserved by node",
    repair: "Opt-in: deregister the old node, unless an agent with its ID is alive. The leader then registers the new one.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    consul.require_an_agent()?;
    for server in &consul.servers {
        let pod = consul.pod_name(server);
        let Some(Some(agent)) = out.known(&pod, server.agent.known()) else { continue };
        let Some(Some(entry)) = out.known(&pod, server.catalog.known()) else { continue };
        if entry.node_id.is_empty() || entry.node_id == agent.node_id {
            out.pass(&pod);
            continue;
        }
        let started = consul.pod(server).and_then(|pod| pod.pod.found()?.started);
        let grace = started.map_or(Grace::NONE, |started| Grace::new(consul.age(started), SETTLING));
        let action = DeregisterOldNode { installation: consul.installation.clone(), pod: pod.clone() };
        let remedy = Remedy::opt_in(
            "deregister the old node, verify",
            action,
            "The services and checks of the old node leave the catalog.",
        )
        .needs(QUORUM, &consul.set());
        let message =
            "The catalog has this server's name under another node ID. That is no fault of its token.";
        let finding = CONFLICT.at(Severity::Warning, pod, message);
        out.find(
            finding
                .evidence([format!("it is {}, and the catalog has {}", agent.node_id, entry.node_id)])
                .repair(remedy)
                .passing(grace, "the leader to replace the old node"),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    #[test]
    fn another_id_in_the_catalog_is_no_token_fault() {
        let mut consul = healthy();
        found(&mut consul.servers[1].catalog).node_id = "earlier".into();
        assert_eq!(findings(&consul), ["warning acl/node-id-conflict pod/consul-server-1 opt-in"]);
    }

    #[test]
    fn a_server_that_cannot_be_read_hides_none_after_it() {
        let mut consul = healthy();
        consul.servers[0].catalog = Reading::Unreadable(problem("silent"));
        found(&mut consul.servers[1].catalog).node_id = "earlier".into();
        assert_eq!(findings(&consul), ["warning acl/node-id-conflict pod/consul-server-1 opt-in"]);
        assert_eq!(unchecked(&consul), ["pod/consul-server-0: silent"]);
    }

    #[test]
    fn a_server_that_does_not_answer_never_passes_in_silence() {
        let mut consul = healthy();
        cut_off(&mut consul.servers[0], "silent");
        for code in ["acl/node-id-conflict", "acl/default-token-manages"] {
            let only = Selection { only: vec![code.parse().unwrap()], ..Selection::default() };
            assert_eq!(
                crate::testing::unchecked_lines(&report(&consul, &only)),
                ["pod/consul-server-0: silent"]
            );
        }
    }
}
