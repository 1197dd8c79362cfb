//! What a request asks of Consul's ACLs.

use std::fmt;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Serialize;
use strum::IntoEnumIterator;

use crate::client::consul::ANONYMOUS_ACCESSOR;
use crate::model::text::regex;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::EnumIter,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Resource {
    Acl,
    Agent,
    Event,
    Intention,
    Key,
    Keyring,
    Mesh,
    Node,
    Operator,
    Peering,
    Query,
    Service,
    Session,
}

/// Of two rules for the same names, the greater counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Read,
    List,
    Write,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Names {
    /// Empty for a resource that has no names.
    One(String),
    Any,
    All,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permission {
    pub resource: Resource,
    pub level: Level,
    pub names: Names,
}

/// What an error of Consul's says was refused.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub accessor: String,
    pub permission: Permission,
    /// The error names a namespace or a partition of Enterprise's, other than the default one.
    pub is_in_tenant: bool,
}

impl Resource {
    pub fn has_names(self) -> bool {
        !matches!(self, Self::Acl | Self::Keyring | Self::Mesh | Self::Operator | Self::Peering)
    }
}

impl Level {
    pub fn allows(self, wanted: Self) -> bool {
        self != Self::Deny && self >= wanted
    }
}

impl Permission {
    /// The permission on any name at all.
    pub fn new(resource: Resource, level: Level) -> Self {
        Self {
            resource,
            level,
            names: if resource.has_names() { Names::Any } else { Names::One(String::new()) },
        }
    }

    pub fn on(self, name: &str) -> Self {
        let names = match (self.resource, self.level, name) {
            (resource, ..) if !resource.has_names() => return self,
            (Resource::Intention, Level::Read, "*") => Names::Any,
            (Resource::Intention, _, "*") => Names::All,
            _ => Names::One(name.to_owned()),
        };
        Self { names, ..self }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let levels = Resource::iter()
            .flat_map(|resource| [Level::Read, Level::List, Level::Write].map(|level| (resource, level)));
        levels
            .filter(|(resource, level)| *level != Level::List || *resource == Resource::Key)
            .map(|(resource, level)| Self::new(resource, level))
    }

    /// Parses a right such as `key:write`.
    pub fn parse(text: &str) -> Option<Self> {
        Self::all().find(|one| one.right().eq_ignore_ascii_case(text))
    }

    pub fn right(&self) -> String {
        format!("{}:{}", self.resource, self.level)
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.right())?;
        match &self.names {
            _ if !self.resource.has_names() => Ok(()),
            Names::One(name) => write!(f, " on {}", serde_json::json!(name)),
            Names::Any => write!(f, " on any {}", self.resource),
            Names::All => write!(f, " on every {}", self.resource),
        }
    }
}

impl Serialize for Permission {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = match &self.names {
            Names::One(name) if self.resource.has_names() => Some(name),
            _ => None,
        };
        serde_json::json!({ "right": self.right(), "name": name }).serialize(serializer)
    }
}

/// Each log that passes the line on escapes its quotes once more.
static LACKS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?:AccessorID\s+'([^']*)'|anonymous\s+token)\s+lacks\s+permission\s+'([a-z]+:[a-z]+)'(?:\s+on\s+(\\*)"(.*))?"#,
    )
});
static TENANT: LazyLock<Regex> = LazyLock::new(|| regex(r#" in (?:partition|namespace) \\*"([^"\\]*)"#));
static BLOCKED: LazyLock<Regex> =
    LazyLock::new(|| regex("(Coordinate update|Node info update|Service registration) blocked by ACLs"));
static ACCESSOR: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"accessorID\\*"?[=:]\\*"?([0-9a-f-]{36}|anonymous|(?:[\s"]|$))"#));

impl Refusal {
    pub fn parse(text: &str) -> Option<Self> {
        Self::lacking(text).or_else(|| Self::blocked(text))
    }

    fn lacking(text: &str) -> Option<Self> {
        let found = LACKS.captures(text)?;
        let part = |index| found.get(index).map(|part| part.as_str());
        let asked = Permission::parse(part(2)?)?;
        let permission = match part(3).zip(part(4)).and_then(|(escapes, rest)| quoted_name(escapes, rest)) {
            None => asked,
            Some(name) if name == format!("any {}", asked.resource) => asked,
            Some(name) if name == format!("all {}s", asked.resource) => {
                Permission { names: Names::All, ..asked }
            }
            Some(name) => asked.on(&name),
        };
        let is_in_tenant = TENANT
            .captures_iter(text)
            .any(|tenant| tenant.get(1).is_some_and(|name| name.as_str() != "default"));
        Some(Self { accessor: part(1).unwrap_or(ANONYMOUS_ACCESSOR).to_owned(), permission, is_in_tenant })
    }

    /// An agent's own warning, which does not say for which name.
    fn blocked(text: &str) -> Option<Self> {
        let is_service = BLOCKED.captures(text)?.get(1)?.as_str().starts_with("Service");
        let accessor =
            Some(ACCESSOR.captures(text)?.get(1)?.as_str()).filter(|accessor| accessor.contains('-'));
        Some(Self {
            accessor: accessor.unwrap_or(ANONYMOUS_ACCESSOR).to_owned(),
            permission: Permission::new(
                if is_service { Resource::Service } else { Resource::Node },
                Level::Write,
            ),
            is_in_tenant: false,
        })
    }
}

/// `rest` follows an opening quote that had these backslashes before it.
fn quoted_name(escapes: &str, rest: &str) -> Option<String> {
    let closing = format!("{escapes}\"");
    let (end, _) = rest
        .match_indices(&closing)
        .find(|(at, _)| rest.get(..*at).is_some_and(|name| !name.ends_with('\\')))?;
    let mut name = rest.get(..end)?.to_owned();
    for _ in 0..=(escapes.len() + 1).ilog2() {
        name = serde_json::from_str(&format!("\"{name}\"")).ok()?;
    }
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_read_however_a_log_has_wrapped_it() {
        let own = "6a1253d2-1785-24fd-91c2-f8e78c745511";
        let lacks = format!("Permission denied: token with AccessorID '{own}' lacks permission");
        let plain = format!(r#"{lacks} 'key:write' on "app/\"é\" x""#);
        let once = format!("[ERROR] agent.http: Request error: error={}", serde_json::json!(plain));
        for (line, accessor, permission) in [
            (&plain, own, r#"key:write on "app/\"é\" x""#),
            (&once, own, r#"key:write on "app/\"é\" x""#),
            (&serde_json::json!({ "log": once }).to_string(), own, r#"key:write on "app/\"é\" x""#),
            (&format!("403 ({lacks} 'operator:read')"), own, "operator:read"),
            (&format!(r#"{lacks} 'service:write' on "any service""#), own, "service:write on any service"),
            (&format!(r#"{lacks} 'node:read' on "all nodes""#), own, "node:read on every node"),
            (
                &r#"anonymous token lacks permission 'agent:read' on "a". The anonymous"#.into(),
                ANONYMOUS_ACCESSOR,
                r#"agent:read on "a""#,
            ),
            (&format!("Coordinate update blocked by ACLs: accessorID={own}"), own, "node:write on any node"),
            (
                &"Coordinate update blocked by ACLs: accessorID=".into(),
                ANONYMOUS_ACCESSOR,
                "node:write on any node",
            ),
        ] {
            let refusal = Refusal::parse(line).unwrap();
            assert_eq!(
                (&*refusal.accessor, &*refusal.permission.to_string(), refusal.is_in_tenant),
                (accessor, permission, false)
            );
        }
        assert!(
            Refusal::parse(&format!(r#"{plain} in partition "default" in namespace "team""#))
                .unwrap()
                .is_in_tenant
        );
        for line in ["", "Permission denied", "ACL not found", &format!("{lacks} 'node:list'")] {
            assert_eq!(Refusal::parse(line), None);
        }
    }
}
