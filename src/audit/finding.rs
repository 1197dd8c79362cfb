//! What a check reports.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use super::causes::{Cause, Relations};
use super::{Grade, Hold, Remedy, Site};
use crate::model::text::span;
use crate::model::{Grace, Location, ObjectRef};
use crate::writes::Repair;

/// One kind of fault, with its page of the manual.
#[derive(Debug)]
pub struct Code {
    /// `area/fault`. Scripts depend on it.
    pub name: &'static str,
    pub meaning: &'static str,
    /// The error text that people see and search for; empty if the fault is silent.
    pub symptom: &'static str,
    pub repair: &'static str,
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: &'static Code,
    pub severity: Severity,
    pub context: String,
    pub subject: ObjectRef,
    /// Other objects by which `--subject` may choose it.
    #[serde(skip)]
    pub also_about: Vec<ObjectRef>,
    /// The line of the user's manifests that introduces the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    pub message: String,
    pub evidence: Vec<String>,
    pub repair: Option<Remedy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passing: Option<Passing>,
    /// For a fault that takes several repairs, how many are done. Each stage needs its own consent.
    #[serde(skip)]
    pub stage: u8,
    #[serde(rename = "causedBy", skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<Cause>,
    #[serde(skip)]
    pub relations: Relations,
    /// The codes whose interrupted repair leaves this finding. Selecting or allowing one of them covers this finding
    /// too.
    #[serde(skip)]
    pub resumes: &'static [&'static Code],
    /// The innermost object that owns its subject.
    #[serde(skip)]
    pub owner: Option<ObjectRef>,
    /// An object, perhaps in another cluster, that a repair works on too.
    #[serde(skip)]
    pub counterpart: Option<Site>,
}

/// A finding's state may pass by itself.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Passing {
    /// Completes "Waiting for …".
    pub awaited: &'static str,
    pub lasted_seconds: u64,
    pub limit_seconds: u64,
}

impl Passing {
    fn hold(self) -> Hold {
        Hold { what: self.awaited, limit: Duration::from_secs(self.limit_seconds) }
    }
}

impl Code {
    pub fn area(&self) -> &'static str {
        self.name.split_once('/').map_or(self.name, |(area, _)| area)
    }

    /// The first sentence of its meaning.
    pub fn summary(&self) -> &'static str {
        self.meaning.split_inclusive(". ").next().unwrap_or_default().trim_end()
    }

    /// [`Findings`](super::Findings) fills in the context.
    pub fn at(&'static self, severity: Severity, subject: ObjectRef, message: impl Into<String>) -> Finding {
        Finding {
            code: self,
            severity,
            context: String::new(),
            subject,
            also_about: Vec::new(),
            location: None,
            message: message.into(),
            evidence: Vec::new(),
            repair: None,
            passing: None,
            stage: 0,
            caused_by: None,
            relations: Relations::default(),
            resumes: &[],
            owner: None,
            counterpart: None,
        }
    }
}

impl Finding {
    pub fn evidence(mut self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.evidence.extend(lines.into_iter().map(Into::into));
        self
    }

    pub fn repair(self, remedy: Remedy) -> Self {
        Self { repair: Some(remedy), ..self }
    }

    /// While the grace runs, the finding is `info`, and its remedy is to wait. `repair` does that itself if the
    /// remedy was automatic. A remedy that is given after this call stays on offer.
    pub fn passing(self, grace: Grace, awaited: &'static str) -> Self {
        if !grace.is_running() {
            return self;
        }
        let passing =
            Passing { awaited, lasted_seconds: grace.lasted.as_secs(), limit_seconds: grace.limit.as_secs() };
        let wait = Remedy::wait(format!(
            "wait for {awaited}: it has been {}, and may take {}",
            span(grace.lasted),
            span(grace.limit)
        ));
        let wait = match self.grade() {
            Some(Grade::Safe) => wait.after(passing.hold()),
            Some(Grade::OptIn) => wait.opt_in_after(passing.hold()),
            Some(Grade::Manual) | None => wait,
        };
        Self { severity: Severity::Info, passing: Some(passing), ..self.repair(wait) }
    }

    /// No other repair is planned while this one may still pass.
    pub fn delaying_repairs(self) -> Self {
        let Some(passing) = self.passing else { return self };
        Self { repair: self.repair.map(|remedy| remedy.after(passing.hold())), ..self }
    }

    pub fn resuming(self, resumes: &'static [&'static Code]) -> Self {
        Self { resumes, ..self }
    }

    pub fn grade(&self) -> Option<Grade> {
        self.repair.as_ref().map(Remedy::grade)
    }

    pub fn action(&self) -> Option<&Rc<dyn Repair>> {
        self.repair.as_ref()?.action()
    }

    /// The finding that must be repaired first, and what this one's remedy would then be.
    pub fn held_back(&self) -> Option<(&Cause, &Remedy)> {
        self.repair.as_ref()?.held_back()
    }

    /// Whether both name the same fault, as two audits of one cluster would.
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_same_fault(other) && self.stage == other.stage
    }

    /// Like [`Self::is_same`], but at any stage of the repair.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        self.code == other.code && self.context == other.context && self.subject == other.subject
    }
}
