//! The policy that the init job gives to every server, and what a policy allows.

use crate::client::consul::Policy;
use crate::consul::config::syntax;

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

/// Whether the policy may let a token write any `resource` at all, such as a `node`. Rules that cannot be parsed are
/// assumed to.
pub fn may_write_some(policy: &Policy, datacenter: Option<&str>, resource: &str) -> bool {
    let datacenters = policy.datacenters.as_deref().unwrap_or_default();
    let applies =
        datacenters.is_empty() || datacenter.is_none_or(|own| datacenters.iter().any(|name| name == own));
    let writes = |rule: &syntax::Assignment| {
        matches!(rule.path.as_slice(), [.., kind, _, field] if kind.trim_end_matches("_prefix") == resource && field == "policy")
            && rule.value == "write"
    };
    applies && syntax::flatten(&policy.rules).map_or(true, |rules| rules.iter().any(writes))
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

    #[test]
    fn a_kind_of_resource_is_writable_at_any_depth_but_only_in_the_policy_datacenters() {
        let rules = r#"partition "a" { namespace_prefix "" { service "gateway" { policy = "write" } } node_prefix "" { policy = "read" } }"#;
        let policy = Policy { rules: rules.into(), datacenters: Some(vec!["dc1".into()]), ..stock() };
        let answers = [("dc1", "service"), ("dc1", "node"), ("dc2", "service")]
            .map(|(datacenter, kind)| may_write_some(&policy, Some(datacenter), kind));
        assert_eq!(answers, [true, false, false]);
    }
}
