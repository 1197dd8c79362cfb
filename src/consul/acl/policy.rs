//! The policy that the init job gives to every server.

use super::permission::{Level, Permission, Resource};
use super::rights::Rights;
use crate::client::consul::Policy;

pub const NAME: &str = "agent-token";

/// The policy as the init job creates it. The job fails on one of this name with another description.
pub fn stock() -> Policy {
    Policy {
        name: NAME.to_owned(),
        description: "Agent Token Policy".to_owned(),
        rules: "node_prefix \"\" { policy = \"write\" }\nservice_prefix \"\" { policy = \"read\" }\n"
            .to_owned(),
        ..Policy::default()
    }
}

/// Whether the policy certainly keeps an agent from writing its node.
pub fn denies(policy: &Policy, datacenter: &str, node: &str) -> bool {
    Rights::of_policies([policy], datacenter).deny(&Permission::new(Resource::Node, Level::Write).on(node))
}

/// Whether a rule can be added by appending a line.
pub fn is_hcl(policy: &Policy) -> bool {
    !policy.rules.trim_start().starts_with('{')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denied_by(rules: &str) -> bool {
        denies(&Policy { rules: rules.to_owned(), ..stock() }, "dc1", "consul-server-0")
    }

    #[test]
    fn any_rule_that_lets_the_node_write_will_do() {
        for rules in [
            &stock().rules,
            r#"node_prefix "" { policy = "read" } node_prefix "consul-" { policy = "write" }"#,
            r#"node_prefix "consul-server-0" { policy = "deny" } node "consul-server-0" { policy = "write" }"#,
            r#"partition "default" { node_prefix "" { policy = "write" } namespace_prefix "" {} }"#,
            r#"{"node_prefix": {"": {"policy": "write"}}}"#,
        ] {
            assert!(!denied_by(rules), "{rules}");
        }
    }

    #[test]
    fn the_most_specific_rule_can_deny() {
        for rules in [
            "",
            r#"node_prefix "" { policy = "read" }"#,
            r#"node_prefix "" { policy = "write" } node "consul-server-0" { policy = "read" }"#,
            r#"partition "team" { node_prefix "" { policy = "write" } }"#,
        ] {
            assert!(denied_by(rules), "{rules}");
        }
    }

    #[test]
    fn a_policy_for_other_datacenters_denies() {
        let policy = Policy { datacenters: Some(vec!["dc2".to_owned()]), ..stock() };
        assert!(denies(&policy, "dc1", "a"));
        assert!(!denies(&policy, "dc2", "a"));
    }
}
