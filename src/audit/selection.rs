//! What the user asked about: `--only`, `--skip`, `-n`, `--subject` and `--ignore-file`.

use std::fmt;
use std::str::FromStr;

use super::area::AnyArea;
use super::{CheckInfo, Code, Finding, Reach, Registry, ignore};
use crate::client::Route;
use crate::model::{CustomKind, Kind, ObjectRef};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub only: Vec<Filter>,
    pub skip: Vec<Filter>,
    pub namespace: Option<String>,
    pub subject: Option<SubjectFilter>,
    pub ignored: Vec<ignore::Rule>,
    /// The connection flags of the commands that findings suggest.
    pub route: Route,
    /// The report lists the checks that passed.
    pub shows_passed: bool,
    /// The text has every finding and every table.
    pub is_wide: bool,
}

impl Selection {
    pub fn wants(&self, code: &Code) -> bool {
        self.wants_as(code, &[])
    }

    /// Also true if a code that the finding resumes is selected, so that the same command finishes an interrupted
    /// repair.
    pub(super) fn wants_finding(&self, finding: &Finding) -> bool {
        self.wants_as(finding.code, finding.resumes)
    }

    fn wants_as(&self, code: &Code, others: &[&Code]) -> bool {
        let lists = |filters: &[Filter], code| filters.iter().any(|filter| filter.matches(code));
        let is_named =
            self.only.is_empty() || others.iter().chain([&code]).any(|code| lists(&self.only, code));
        is_named && !lists(&self.skip, code)
    }

    /// Whether `-n` and `--subject` leave this object in.
    pub fn covers(&self, object: &ObjectRef) -> bool {
        self.scope().has_namespace_of(object) && self.scope().chooses(object)
    }

    pub(super) fn scope(&self) -> Scope {
        Scope {
            namespace: self.namespace.clone(),
            subject: self.subject.clone(),
            has_ignore_rules: !self.ignored.is_empty(),
        }
    }

    /// The same scope with every namespaced area in it. `None` if that adds no check.
    pub fn widened(&self, registry: Registry) -> Option<Self> {
        let subject = self.subject.clone().filter(|subject| subject.kind == Kind::StatefulSet);
        let is_narrow =
            !self.only.is_empty() || !self.skip.is_empty() || subject.is_some() != self.subject.is_some();
        let cluster_wide = registry.areas().filter(|area| area.reach() != Reach::Namespaced);
        let skip = cluster_wide.map(|area| Filter::Area(area.name())).collect();
        is_narrow.then(|| Self { only: Vec::new(), skip, subject, ..self.clone() })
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

    /// The area's checks that can find something that is wanted.
    pub(super) fn checks_of(&self, area: &dyn AnyArea) -> Vec<CheckInfo> {
        let in_namespace = match (area.reach(), &self.namespace) {
            (Reach::ClusterWide(own), Some(namespace)) => {
                self.names_area(area) || (self.subject.is_some() && own.contains(&namespace.as_str()))
            }
            _ => true,
        };
        let may_have_subject = |check: &CheckInfo| {
            self.subject
                .as_ref()
                .is_none_or(|subject| subject.kind.is_among(check.subjects) && area.may_have(subject))
        };
        area.checks()
            .into_iter()
            .filter(|check| in_namespace && self.wants_any(check.codes) && may_have_subject(check))
            .collect()
    }

    pub(super) fn includes(&self, area: &dyn AnyArea) -> bool {
        !self.checks_of(area).is_empty()
    }

    /// Whether `--only` names this very code, not just its area.
    pub fn names(&self, code: &Code) -> bool {
        self.only.iter().any(|filter| matches!(filter, Filter::Code(named) if *named == code))
    }

    /// Whether `--only` names this area or one of its codes.
    pub(super) fn names_area(&self, area: &dyn AnyArea) -> bool {
        !self.only.is_empty() && self.wants_any(&area.codes())
    }
}

/// The part of a selection that says which objects to look at. An area sees it, and its checks do not.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub subject: Option<SubjectFilter>,
    /// Whether there are ignore rules. They may name a subject's owner, which must then be read.
    pub has_ignore_rules: bool,
}

impl Scope {
    pub fn has_namespace_of(&self, object: &ObjectRef) -> bool {
        self.namespace.is_none() || self.namespace == object.namespace
    }

    /// Whether `--subject` is unset or names this object.
    pub fn chooses(&self, object: &ObjectRef) -> bool {
        self.subject.as_ref().is_none_or(|subject| subject.matches(object))
    }

    /// Whether the scope may include this StatefulSet. `--subject` excludes it only by naming another one, or
    /// another's pod.
    pub fn may_concern(&self, set: &ObjectRef) -> bool {
        self.has_namespace_of(set)
            && self.subject.as_ref().is_none_or(|subject| match subject.kind {
                Kind::StatefulSet => subject.name == set.name,
                Kind::Pod => subject.name.rsplit_once('-').is_some_and(|(owner, _)| owner == set.name),
                _ => true,
            })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    Area(&'static str),
    Code(&'static Code),
}

impl Filter {
    fn matches(self, code: &Code) -> bool {
        match self {
            Self::Area(area) => area == code.area(),
            Self::Code(named) => named == code,
        }
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Area(area) => area,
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
        self.kind.name().eq_ignore_ascii_case(object.kind.name()) && self.name == object.name
    }
}

impl FromStr for SubjectFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text
            .split_once('/')
            .filter(|(_, name)| !name.is_empty())
            .ok_or("expected KIND/NAME, such as pod/consul-server-2")?;
        let kind = Kind::parse(kind)
            .or_else(|| CustomKind::parse(kind).map(Kind::Custom))
            .ok_or_else(|| format!("no finding is about a \"{kind}\""))?;
        Ok(Self { kind, name: crate::model::join_token::redact_in_names(name) })
    }
}

impl fmt::Display for SubjectFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.cluster_wide(&self.name).fmt(f)
    }
}
