//! What the user asked about: `--only`, `--skip`, `-n`, `--subject` and `--ignore-file`.

use std::fmt;
use std::str::FromStr;

use super::{Area, Code, ignore, registry};
use crate::client::Route;
use crate::model::{Kind, ObjectRef};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub only: Vec<Filter>,
    pub skip: Vec<Filter>,
    pub namespace: Option<String>,
    pub subject: Option<SubjectFilter>,
    pub ignored: Vec<ignore::Rule>,
    /// For the commands that findings suggest.
    pub route: Route,
}

impl Selection {
    pub fn wants(&self, code: &Code) -> bool {
        let listed = |filters: &[Filter]| filters.iter().any(|filter| filter.matches(code));
        (self.only.is_empty() || listed(&self.only)) && !listed(&self.skip)
    }

    /// The flags that give this scope.
    pub fn flags(&self) -> Vec<String> {
        let namespace = self.namespace_flag().into_iter();
        let subject = self.subject.iter().map(|subject| format!("--subject={subject}"));
        let only = self.only.iter().map(|filter| format!("--only={filter}"));
        let skip = self.skip.iter().map(|filter| format!("--skip={filter}"));
        namespace.chain(subject).chain(only).chain(skip).collect()
    }

    pub(super) fn namespace_flag(&self) -> Option<String> {
        self.namespace.as_ref().map(|name| format!("--namespace={name}"))
    }

    pub fn wants_any(&self, codes: &[&Code]) -> bool {
        codes.iter().any(|code| self.wants(code))
    }

    pub fn wants_area(&self, area: Area) -> bool {
        self.wants_any(&area.codes())
    }

    /// Whether `--only` names this very code, not just its area.
    pub fn names(&self, code: &Code) -> bool {
        self.only.iter().any(|filter| matches!(filter, Filter::Code(named) if *named == code))
    }

    /// Whether `--only` names this area or one of its codes.
    pub fn names_area(&self, area: Area) -> bool {
        !self.only.is_empty() && self.wants_area(area)
    }

    /// Whether anything about this StatefulSet, its pods or its Secrets can be wanted.
    pub fn may_concern(&self, set: &ObjectRef) -> bool {
        let in_namespace = self.namespace.is_none() || self.namespace == set.namespace;
        in_namespace
            && self.subject.as_ref().is_none_or(|subject| match subject.kind {
                Kind::StatefulSet => subject.name == set.name,
                Kind::Pod => subject.name.rsplit_once('-').is_some_and(|(owner, _)| owner == set.name),
                kind => matches!(kind, Kind::Secret | Kind::Job) || kind.is_peering(),
            })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    Area(Area),
    Code(&'static Code),
}

impl Filter {
    fn matches(self, code: &Code) -> bool {
        match self {
            Self::Area(area) => area.holds(code),
            Self::Code(named) => named == code,
        }
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(area) = Area::ALL.into_iter().find(|area| area.name() == text) {
            return Ok(Self::Area(area));
        }
        registry::find(text).map(Self::Code).map_err(|_| {
            let areas = Area::ALL.map(Area::name).join(", ");
            format!("neither an area ({areas}) nor a code; `kubectl aclctl explain` lists the codes")
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Area(area) => area.name(),
            Self::Code(code) => code.name,
        })
    }
}

/// `KIND/NAME`, in whichever namespace is in scope.
#[derive(Clone, Debug)]
pub struct SubjectFilter {
    pub kind: Kind,
    pub name: String,
}

impl SubjectFilter {
    pub fn matches(&self, object: &ObjectRef) -> bool {
        self.kind == object.kind && self.name == object.name
    }
}

impl FromStr for SubjectFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text
            .split_once('/')
            .filter(|(_, name)| !name.is_empty())
            .ok_or("expected KIND/NAME, such as pod/consul-server-2")?;
        let kind = Kind::parse(kind).ok_or_else(|| format!("no finding is about a \"{kind}\""))?;
        Ok(Self { kind, name: crate::model::join_token::redact_in_names(name) })
    }
}

impl fmt::Display for SubjectFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.cluster_wide(&self.name).fmt(f)
    }
}
