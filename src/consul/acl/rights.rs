//! The one evaluator: what a set of policies and identities allows, and by which rule. `tests/cluster/agreement.rs`
//! holds it against Consul's own answers.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use serde::Serialize;

use super::permission::{Level, Names, Permission, Resource};
use super::rules::{Rule, Rules};
use crate::client::consul::Policy;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Policy(String),
    ServiceIdentity(String),
    NodeIdentity(String),
    TemplatedPolicy(String),
    /// The binding rules of this auth method.
    BindingRules(String),
    /// The rules of a token from before Consul 1.4.
    LegacyRules,
    /// Enterprise gives these rules to every token of a namespace, below the token's own.
    NamespaceDefaults,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub origin: Origin,
    /// The role through which the token has it.
    pub role: Option<String>,
    pub rules: Rc<Rules>,
}

#[derive(Clone, Debug, Default)]
pub struct Rights {
    pub sources: Vec<Source>,
    /// Whether what no rule covers is allowed. `None` if that is not known.
    pub allows_by_default: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Allowed,
    Denied,
    Unknown,
}

/// A rule in force.
#[derive(Clone, Copy, Debug)]
pub struct Cited<'a> {
    pub rule: &'a Rule,
    pub source: &'a Source,
    /// This differs from the rule's own level where a service's rule stands in for one on its intentions.
    level: Level,
}

#[derive(Clone, Copy, Debug)]
pub enum Basis<'a> {
    Rule(Cited<'a>),
    DefaultPolicy,
    /// A source that cannot be evaluated.
    Doubt(&'a Source),
}

#[derive(Clone, Copy, Debug)]
pub struct Decision<'a> {
    pub verdict: Verdict,
    pub basis: Basis<'a>,
}

impl Source {
    pub fn new(origin: Origin, rules: Rules) -> Self {
        Self { origin, role: None, rules: Rc::new(rules) }
    }

    /// A policy for other datacenters has no rule here.
    pub fn of_policy(policy: &Policy, datacenter: &str) -> Self {
        let rules = if applies(policy.datacenters.as_deref(), datacenter) {
            Rules::parse(&policy.rules)
        } else {
            Rules::default()
        };
        Self::new(Origin::Policy(policy.name.clone()), rules)
    }

    pub fn of_service(name: &str) -> Self {
        let own = [name, &format!("{name}-sidecar-proxy")]
            .map(|name| Rule::exact(Resource::Service, name, Level::Write));
        let reads = [Resource::Service, Resource::Node].map(|resource| Rule::for_all(resource, Level::Read));
        Self::new(Origin::ServiceIdentity(name.to_owned()), Rules::of(own.into_iter().chain(reads)))
    }

    pub fn of_node(name: &str) -> Self {
        let rules =
            [Rule::exact(Resource::Node, name, Level::Write), Rule::for_all(Resource::Service, Level::Read)];
        Self::new(Origin::NodeIdentity(name.to_owned()), Rules::of(rules))
    }

    /// Only these three templates have had the same rules in every release.
    pub fn of_template(template: &str, name: &str) -> Self {
        let rules = match template {
            "builtin/service" => Self::of_service(name).rules,
            "builtin/node" => Self::of_node(name).rules,
            "builtin/dns" => Rc::new(Rules::of(
                [Resource::Node, Resource::Service, Resource::Query]
                    .map(|resource| Rule::for_all(resource, Level::Read)),
            )),
            _ => Rc::new(Rules::unknown()),
        };
        Self { origin: Origin::TemplatedPolicy(template.to_owned()), role: None, rules }
    }
}

pub fn applies(datacenters: Option<&[String]>, datacenter: &str) -> bool {
    datacenters.is_none_or(|names| names.is_empty() || names.iter().any(|name| name == datacenter))
}

impl Rights {
    /// What these policies grant by themselves.
    pub fn of_policies<'a>(policies: impl IntoIterator<Item = &'a Policy>, datacenter: &str) -> Self {
        Self {
            sources: policies.into_iter().map(|policy| Source::of_policy(policy, datacenter)).collect(),
            allows_by_default: Some(false),
        }
    }

    pub fn allow(&self, permission: &Permission) -> bool {
        self.decide(permission).verdict == Verdict::Allowed
    }

    pub fn deny(&self, permission: &Permission) -> bool {
        self.decide(permission).verdict == Verdict::Denied
    }

    pub fn decide(&self, permission: &Permission) -> Decision<'_> {
        let Permission { resource, level, names } = permission;
        let stand_in = match resource {
            Resource::Mesh | Resource::Peering => Resource::Operator,
            Resource::Intention => Resource::Service,
            _ => *resource,
        };
        let doubt = |is_fallback| {
            let mut sources = self
                .sources
                .iter()
                .filter(|source| (source.origin == Origin::NamespaceDefaults) == is_fallback);
            let source = sources
                .find(|source| [resource, &stand_in].iter().any(|one| source.rules.doubts.contains(one)))?;
            Some(Decision { verdict: Verdict::Unknown, basis: Basis::Doubt(source) })
        };
        let mut merged = self.in_force(stand_in);
        if *resource == Resource::Intention {
            merged
                .values_mut()
                .filter(|cited| cited.level == Level::Write)
                .for_each(|cited| cited.level = Level::Read);
        }
        if stand_in != *resource {
            merged.extend(self.in_force(*resource));
        }
        let (rules, for_all) = (|| merged.values().copied(), merged.get(&("", true)).copied());
        let deciding = match names {
            Names::One(name) => rules()
                .filter(|cited| cited.rule.covers(name))
                .max_by_key(|cited| (!cited.rule.is_prefix, cited.rule.name.len())),
            Names::Any => rules().find(|cited| cited.level.allows(*level)).or(for_all),
            Names::All => rules().find(|cited| !cited.level.allows(*level)).or(for_all),
        };
        let verdict = |is_allowed| if is_allowed { Verdict::Allowed } else { Verdict::Denied };
        let by_rule = deciding.map(|cited| Decision {
            verdict: verdict(cited.level.allows(*level)),
            basis: Basis::Rule(cited),
        });
        // No default policy lets anyone see or change the ACLs.
        let by_default = if *resource == Resource::Acl { Some(false) } else { self.allows_by_default };
        let by_default =
            Decision { verdict: by_default.map_or(Verdict::Unknown, verdict), basis: Basis::DefaultPolicy };
        doubt(false).or(by_rule).or_else(|| doubt(true)).unwrap_or(by_default)
    }

    /// The one rule that counts for each name and each prefix.
    pub fn in_force(&self, resource: Resource) -> BTreeMap<(&str, bool), Cited<'_>> {
        let mut merged = BTreeMap::<_, Cited<'_>>::new();
        for source in &self.sources {
            for rule in source.rules.list.iter().filter(|rule| rule.resource == resource) {
                let cited = Cited { rule, source, level: rule.level };
                let kept = merged.entry((rule.name.as_str(), rule.is_prefix)).or_insert(cited);
                if cited.level > kept.level {
                    *kept = cited;
                }
            }
        }
        merged
    }

    /// The smallest block that would allow this and take nothing away. `None` if it would have to name something.
    pub fn smallest_addition(&self, permission: &Permission) -> Option<Vec<Rule>> {
        let Permission { resource, level, names } = permission;
        let name = match names {
            Names::One(name) => name,
            Names::All => "",
            Names::Any => return None,
        };
        let rule =
            |resource, level| Rule { is_prefix: *names == Names::All, ..Rule::exact(resource, name, level) };
        // A service's block also sets its intentions, and the other way round.
        let held = |resource| {
            let holds =
                |level: &Level| self.allow(&Permission { resource, level: *level, names: names.clone() });
            [Level::Write, Level::Read].into_iter().find(holds)
        };
        Some(match resource {
            Resource::Intention => vec![
                rule(Resource::Service, held(Resource::Service).unwrap_or(Level::Read)),
                rule(*resource, *level),
            ],
            Resource::Service if held(Resource::Intention) == Some(Level::Write) => {
                vec![rule(*resource, *level), rule(Resource::Intention, Level::Write)]
            }
            _ => vec![rule(*resource, *level)],
        })
    }

    /// The rule that would still refuse it after that addition.
    pub fn obstacle(&self, permission: &Permission, addition: &[Rule]) -> Option<String> {
        let mut widened = self.clone();
        widened.sources.push(Source::new(Origin::Policy(String::new()), Rules::of(addition.to_vec())));
        let decision = widened.decide(permission);
        (decision.verdict == Verdict::Denied).then(|| decision.basis.to_string())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Policy(name) => write!(f, "policy {name}"),
            Origin::ServiceIdentity(name) => write!(f, "service identity {name}"),
            Origin::NodeIdentity(name) => write!(f, "node identity {name}"),
            Origin::TemplatedPolicy(name) => write!(f, "templated policy {name}"),
            Origin::BindingRules(method) => write!(f, "a binding rule of {method}"),
            Origin::LegacyRules => f.write_str("the rules of a legacy token"),
            Origin::NamespaceDefaults => f.write_str("the defaults of Enterprise's namespace"),
        }?;
        self.role.iter().try_for_each(|role| write!(f, " of role {role}"))
    }
}

impl fmt::Display for Basis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(Cited { rule, source, .. }) => write!(f, "{rule} in {source}"),
            Self::DefaultPolicy => f.write_str("the default policy"),
            Self::Doubt(source) => write!(f, "{source}, which this tool cannot evaluate"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rights(policies: &[&str]) -> Rights {
        let policies: Vec<_> = policies
            .iter()
            .map(|rules| Policy { name: "p".into(), rules: (*rules).into(), ..Policy::default() })
            .collect();
        Rights::of_policies(&policies, "dc1")
    }

    fn asking(text: &str) -> Permission {
        let (right, name) = text.split_once(' ').map_or((text, None), |(right, name)| (right, Some(name)));
        name.into_iter().fold(Permission::parse(right).unwrap(), Permission::on)
    }

    #[test]
    fn the_most_specific_rule_decides_and_what_is_not_understood_is_unknown() {
        use Verdict::{Allowed, Denied, Unknown};
        for (rules, asked, verdict) in [
            (
                r#"key_prefix "" { policy = "deny" } key_prefix "a" { policy = "list" }"#,
                "key:read ab",
                Allowed,
            ),
            (r#"key_prefix "a" { policy = "write" } key "a" { policy = "read" }"#, "key:write a", Denied),
            (r#"key "a" { policy = "deny" } key "a" { policy = "write" }"#, "key:read a", Denied),
            (r#"key "a" { policy = "deny" policy = "write" }"#, "key:read a", Allowed),
            (r#"{"Key": {"A": {"Policy": "write"}}}"#, "key:write A", Allowed),
            (r#"key "a" { policy = "write" }"#, "key:write", Allowed),
            (r#"service "a" { policy = "write" }"#, "intention:write a", Denied),
            (r#"operator = "write" mesh = "read""#, "mesh:write", Denied),
            (r#"operator = "write" mesh = "read""#, "peering:write", Allowed),
            (r#"operator = "Write""#, "mesh:read", Unknown),
            (r#"namespace "a" { key_prefix "" { policy = "write" } }"#, "key:read a", Unknown),
            (r#"namespace "a" { key_prefix "" { policy = "write" } }"#, "acl:read", Denied),
            (r#"partition "team" { node_prefix "" { policy = "write" } }"#, "node:write a", Denied),
            (r#"key "a" { policy = "write" sentinel { code = "x" } }"#, "key:write a", Unknown),
            ("key {", "acl:read", Unknown),
        ] {
            assert_eq!(rights(&[rules]).decide(&asking(asked)).verdict, verdict, "{rules}: {asked}");
        }
    }

    #[test]
    fn a_template_or_a_namespace_that_is_not_known_gives_no_guess() {
        let verdict = |source| {
            Rights { sources: vec![Source::of_node("a"), source], ..rights(&[]) }
                .decide(&asking("node:write a"))
                .verdict
        };
        assert_eq!(verdict(Source::of_template("builtin/dns", "")), Verdict::Allowed);
        assert_eq!(verdict(Source::of_template("builtin/new", "")), Verdict::Unknown);
        assert_eq!(verdict(Source::new(Origin::NamespaceDefaults, Rules::unknown())), Verdict::Allowed);
    }

    #[test]
    fn the_smallest_addition_takes_nothing_away_and_a_deny_outranks_it() {
        let held = rights(&[r#"service_prefix "" { policy = "write" } key "a" { policy = "deny" }"#]);
        let cure = |asked| {
            let addition = held.smallest_addition(&asking(asked)).unwrap();
            (Rule::block(&addition), held.obstacle(&asking(asked), &addition))
        };
        assert_eq!(
            cure("intention:write a"),
            (r#"service "a" { policy = "write" intentions = "write" }"#.into(), None)
        );
        assert_eq!(cure("key:read a").1.unwrap(), r#"key "a" { policy = "deny" } in policy p"#);
    }
}
