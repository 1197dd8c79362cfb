//! The rules of one policy.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use strum::IntoEnumIterator;

use super::permission::{Level, Resource};
use crate::consul::config::syntax::{self, Assignment};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub resource: Resource,
    pub name: String,
    pub is_prefix: bool,
    pub level: Level,
}

#[derive(Debug, Default)]
pub struct Rules {
    pub list: Vec<Rule>,
    /// The resources on which the text may bear in a way that is not understood here.
    pub doubts: BTreeSet<Resource>,
}

impl Rule {
    pub fn exact(resource: Resource, name: &str, level: Level) -> Self {
        Self { resource, name: name.to_owned(), is_prefix: false, level }
    }

    pub fn for_all(resource: Resource, level: Level) -> Self {
        Self { resource, name: String::new(), is_prefix: resource.has_names(), level }
    }

    pub fn covers(&self, name: &str) -> bool {
        if self.is_prefix { name.starts_with(&self.name) } else { name == self.name }
    }

    /// Rules for the same names, as one block of HCL.
    pub fn block(rules: &[Self]) -> String {
        let Some(Self { resource, name, is_prefix, level }) = rules.first() else { return String::new() };
        if !resource.has_names() {
            return format!("{resource} = \"{level}\"");
        }
        let field = |rule: &Self| {
            format!(
                "{} = \"{}\"",
                if rule.resource == Resource::Intention { "intentions" } else { "policy" },
                rule.level
            )
        };
        let kind = if *resource == Resource::Intention { &Resource::Service } else { resource };
        let fields: Vec<String> = rules.iter().map(field).collect();
        format!(
            "{kind}{} {} {{ {} }}",
            if *is_prefix { "_prefix" } else { "" },
            serde_json::json!(name),
            fields.join(" ")
        )
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Self::block(std::slice::from_ref(self)))
    }
}

impl Rules {
    pub fn of(list: impl IntoIterator<Item = Rule>) -> Self {
        Self { list: list.into_iter().collect(), doubts: BTreeSet::new() }
    }

    pub fn unknown() -> Self {
        Self { list: Vec::new(), doubts: Resource::iter().collect() }
    }

    pub fn parse(text: &str) -> Self {
        let Ok(entries) = syntax::flatten(text) else { return Self::unknown() };
        // Within one block the last value counts, whereas blocks for the same names are merged.
        let last: BTreeMap<_, _> = entries.iter().map(|entry| ((entry.block, &entry.path), entry)).collect();
        let mut rules = Self::default();
        for entry in last.into_values() {
            rules.add(entry);
        }
        rules
    }

    /// Consul ignores a key that it does not know.
    fn add(&mut self, Assignment { path, value, .. }: &Assignment) {
        let keys: Vec<String> = path.iter().map(|key| key.to_lowercase()).collect();
        let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
        let kind = |key: &str| {
            key.strip_suffix("_prefix")
                .unwrap_or(key)
                .parse()
                .ok()
                .filter(|kind| *kind != Resource::Intention)
        };
        let (resource, name) = match (keys.as_slice(), keys.first().and_then(|key| kind(key)), path.get(1)) {
            (["partition", partition, ..], ..) if *partition != "default" => return,
            (["partition" | "partition_prefix" | "namespace" | "namespace_prefix", inner @ ..], ..) => {
                // A namespace's own `policy` is the default for all that is in it.
                let named: Vec<Resource> = inner.iter().filter_map(|key| kind(key)).collect();
                return self.doubts.extend(
                    Resource::iter()
                        .filter(|one| named.contains(one) || (named.is_empty() && one.has_names())),
                );
            }
            (_, None, _) => return,
            ([key], Some(resource), _) if !resource.has_names() && !key.ends_with("_prefix") => {
                (resource, "")
            }
            ([_, _, "policy"], Some(resource), Some(name)) if resource.has_names() => {
                (resource, name.as_str())
            }
            ([_, _, "intentions"], Some(Resource::Service), Some(name)) => {
                (Resource::Intention, name.as_str())
            }
            (_, Some(resource), _) => return self.doubts.extend([resource]),
        };
        let is_prefix = keys.first().is_some_and(|key| key.ends_with("_prefix"));
        match value.parse() {
            Ok(level) => self.list.push(Rule { resource, name: name.to_owned(), is_prefix, level }),
            Err(_) if value.is_empty() => {}
            // Consul accepts `Write`, and then honours it in some places and not in others.
            Err(_) => self.doubts.extend([resource]),
        }
    }
}
