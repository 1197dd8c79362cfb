//! The policy that the init job gives to every server.

use crate::client::consul::Policy;
use crate::inventory::installation::syntax;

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

/// Whether the policy certainly keeps an agent from writing its node. Rules that cannot be parsed are assumed to
/// allow it.
pub fn denies(policy: &Policy, datacenter: &str, node: &str) -> bool {
    let datacenters = policy.datacenters.as_deref().unwrap_or_default();
    if !datacenters.is_empty() && !datacenters.iter().any(|name| name == datacenter) {
        return true;
    }
    let Ok(rules) = syntax::flatten(&policy.rules) else { return false };
    // An exact rule beats every prefix, a longer prefix beats a shorter one, and among equals deny wins.
    let deciding = rules.iter().filter_map(|rule| {
        let path: Vec<&str> = rule.path.iter().map(String::as_str).collect();
        let rank = match without_partition(&path) {
            ["node", name, "policy"] if *name == node => usize::MAX,
            ["node_prefix", prefix, "policy"] if node.starts_with(prefix) => prefix.len(),
            _ => return None,
        };
        Some((rank, rule.value == "deny", rule.value == "write"))
    });
    !deciding.max().is_some_and(|(_, _, writes)| writes)
}

/// Whether a rule can be added by appending a line.
pub fn is_hcl(policy: &Policy) -> bool {
    !policy.rules.trim_start().starts_with('{')
}

/// Servers exist only in Enterprise's default partition.
fn without_partition<'a>(path: &'a [&'a str]) -> &'a [&'a str] {
    match path {
        ["partition", "default", rest @ ..] => rest,
        ["partition_prefix", prefix, rest @ ..] if "default".starts_with(prefix) => rest,
        _ => path,
    }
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
