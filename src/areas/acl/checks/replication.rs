use crate::areas::acl::facts::Acls;
use crate::areas::acl::needs::LOGS;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::consul::timers::SETTLING;
use crate::model::text::span;
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> = Check::new(&[&BROKEN], &[Kind::StatefulSet], run).needs(&[LOGS]);

const BROKEN: Code = Code {
    name: "acl/replication-broken",
    meaning: "A secondary datacenter does not copy the primary's ACLs, so new and revoked tokens do not take effect here. \
              It is `info` for a minute after a start or an election.",
    symptom: "ACL replication error (will retry if still leader)",
    repair: "Manual: check the link to the primary, and the replication token. It comes from the servers' config, so it is \
             never assigned over.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    let Some(primary) = consul.primary() else { return Ok(()) };
    let Some(status) = consul.replication.known()? else { return Ok(()) };
    let set = consul.installation.stateful_set();
    let evidence = if !status.enabled {
        "replication is not enabled".to_owned()
    } else if status.last_error > status.last_success {
        format!("its last attempt failed, {} ago", span(elapsed(status.last_error, consul.read_at)))
    } else if !status.running {
        "replication is not running".to_owned()
    } else {
        out.pass(&set);
        return Ok(());
    };
    let remedy = Remedy::manual(format!(
        "check that {primary} is reachable and knows the replication token; the leader's log says which"
    ));
    let finding =
        BROKEN.at(Severity::Error, set, format!("This datacenter does not copy the ACLs of {primary}."));
    out.find(
        finding
            .evidence([evidence])
            .repair(remedy)
            .passing(consul.unsettled(SETTLING), "replication to start"),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;
    use crate::client::consul::Replication;

    /// With no bootstrap Secret and no server tokens, as is normal there.
    fn secondary(running: bool, error_ago: u64) -> Acls {
        let replication = Reading::Found(Replication {
            enabled: true,
            running,
            last_success: ago(200),
            last_error: ago(error_ago),
        });
        let mut consul = Acls {
            replication,
            bootstrap: Reading::Absent,
            tokens: Reading::Skipped,
            policy: Reading::Skipped,
            ..healthy()
        };
        consul.servers.iter_mut().for_each(|server| agent(server).primary_datacenter = Some("west".into()));
        consul
    }

    #[test]
    fn an_error_that_a_success_has_followed_is_over() {
        assert_eq!((findings(&secondary(true, 900)), unchecked(&secondary(true, 900))), (vec![], vec![]));
        for broken in [secondary(true, 5), secondary(false, 900)] {
            assert_eq!(findings(&broken), ["error acl/replication-broken statefulset/consul-server manual"]);
        }
    }
}
