//! What several checks must know of a server's token, and the remedy that they share.

use super::{agent_policy, making_tokens};
use crate::areas::acl::bootstrap::lacks_management_token;
use crate::areas::acl::facts::{AclServer, Acls};
use crate::areas::acl::repairs::IssueServerToken;
use crate::areas::acl::verdict::{TokenStatus, Verdict};
use crate::audit::Remedy;
use crate::consul::acl::naming;
use crate::model::{Reading, consul_command_in};

/// Whether the policy is what keeps this server's token from working.
pub fn is_policy_at_fault(consul: &Acls, server: &AclServer, accessor: Option<&str>) -> bool {
    let mut tokens = consul.tokens.items();
    consul.policy_denies(server)
        && tokens.any(|token| token.has_agent_policy && Some(token.accessor.as_str()) == accessor)
}

pub fn has_token_made_for(consul: &Acls, server: &AclServer) -> bool {
    let usable = consul.agent_tokens().into_iter().flatten();
    let mut hosts = usable.filter_map(|token| token.made_for.as_deref());
    consul
        .pod(server)
        .is_some_and(|pod| hosts.any(|host| naming::is_host_of(&consul.installation, pod, host)))
}

/// Why the tool must not, or cannot, assign a token; and what to do instead.
pub fn obstacle(consul: &Acls, server: &AclServer) -> Option<Remedy> {
    const OVERRIDES: &str = "a token assigned through the API would override it for good";
    if let Some(primary) = consul.primary() {
        return Some(Remedy::manual(format!(
            "this is a secondary datacenter, whose servers take the replication token from their config: \
             renew it from {primary}, and restart them; {OVERRIDES}"
        )));
    }
    if let Some(origin) = &consul.installation.settings.agent_token_from {
        let pod = consul.pod_name(server);
        let remedy = Remedy::manual(format!(
            "correct the agent token in {origin}, and restart the server; {OVERRIDES}. If that has happened \
             already, first clear it with this command"
        ));
        return Some(remedy.command(consul_command_in(&pod, &["acl", "set-agent-token", "agent", ""])));
    }
    // Without a management token the agent is unreadable too. The bootstrap token's finding then holds this repair
    // back.
    if let Reading::Unreadable(problem) = &server.agent
        && !lacks_management_token(consul)
    {
        return Some(Remedy::manual(format!("a token cannot be assigned from here: {problem}")));
    }
    consul.policy_denies(server).then(|| Remedy::manual(format!("repair {} first", agent_policy::WEAK.name)))
}

pub fn issue_token(consul: &Acls, server: &AclServer, verdict: &Verdict) -> Remedy {
    let settings = &consul.installation.settings;
    let action = IssueServerToken::new(consul, server, verdict);
    let mut remedy = making_tokens(
        consul,
        Remedy::safe("reuse or create a token, assign it to the server, verify", action),
    );
    if !verdict.proven || verdict.status == TokenStatus::Working {
        remedy =
            remedy.costing("No denial was seen. The token that the server holds now cannot be read back.");
    }
    match &settings.unread {
        // A server with no token at all cannot have one in its config.
        Some(problem) if verdict.status != TokenStatus::Missing => remedy.costing(format!(
            "The token may come from config, which an assigned one overrides for good ({}).",
            problem.reason
        )),
        None if !settings.chart_managed => remedy
            .costing("The chart does not manage these ACLs, so something else may own this server's token."),
        _ => remedy,
    }
}
