//! What a check reports.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use crate::model::{Location, ObjectRef};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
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
    /// The place in the user's manifests that brings it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    pub message: String,
    pub evidence: Vec<String>,
    pub repair: Option<Remedy>,
    /// Of a fault that takes several repairs, how many are done. Each stage needs consent of its own.
    #[serde(skip)]
    pub stage: u8,
}

impl Code {
    /// The sheet fills in the context.
    pub fn at(&'static self, severity: Severity, subject: ObjectRef, message: impl Into<String>) -> Finding {
        let (context, message) = (String::new(), message.into());
        Finding {
            code: self,
            severity,
            context,
            subject,
            also_about: Vec::new(),
            location: None,
            message,
            evidence: Vec::new(),
            repair: None,
            stage: 0,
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

    pub fn grade(&self) -> Option<Grade> {
        self.repair.as_ref().map(|remedy| remedy.grade)
    }

    /// Whether both name the same fault, as two audits of one cluster would.
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_same_fault(other) && self.stage == other.stage
    }

    /// The same, at any stage of its repair.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        self.code == other.code && self.context == other.context && self.subject == other.subject
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    /// Puts back what is missing, and interrupts nothing that works.
    Safe,
    /// Needs consent of its own.
    OptIn,
    /// The tool only says what to do.
    Manual,
}

/// What to do about a finding.
#[derive(Clone, Debug, Serialize)]
pub struct Remedy {
    pub grade: Grade,
    pub summary: String,
    /// What the user should know before agreeing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub costs: Vec<String>,
    /// What the user must do, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    /// For the user to run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    #[serde(skip)]
    pub action: Option<Rc<dyn Repair>>,
    #[serde(skip)]
    pub hold: Option<Hold>,
    /// What the hold delays is an opt-in repair, so it is worth a wait only if someone may agree to that.
    #[serde(skip)]
    pub holds_opt_in: bool,
    /// The tool can make this repair once it has repaired that object.
    #[serde(skip)]
    pub follows: Option<ObjectRef>,
    /// It finishes the repair of that code, so the same consent covers it.
    #[serde(skip)]
    pub resumes: Option<&'static Code>,
}

/// Something that may end by itself, and that `repair` waits for before it plans.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hold {
    /// Completes "Waiting for …".
    pub what: &'static str,
    pub limit: Duration,
}

impl Remedy {
    pub fn manual(summary: impl Into<String>) -> Self {
        let (costs, commands) = (Vec::new(), Vec::new());
        Self {
            grade: Grade::Manual,
            summary: summary.into(),
            costs,
            commands,
            action: None,
            hold: None,
            holds_opt_in: false,
            follows: None,
            resumes: None,
            steps: Vec::new(),
        }
    }

    pub fn safe(summary: impl Into<String>, action: impl Repair + 'static) -> Self {
        Self { grade: Grade::Safe, action: Some(Rc::new(action)), ..Self::manual(summary) }
    }

    /// Makes the repair opt-in, for this reason.
    pub fn opt_in(mut self, cost: impl Into<String>) -> Self {
        self.grade = Grade::OptIn;
        self.costs.push(cost.into());
        self
    }

    pub fn steps(mut self, steps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.steps.extend(steps.into_iter().map(Into::into));
        self
    }

    pub fn command(mut self, command: String) -> Self {
        self.commands.push(command);
        self
    }

    /// Once the hold ends, the fault may be gone or have a safe repair.
    pub fn after(self, hold: Hold) -> Self {
        Self { hold: Some(hold), holds_opt_in: false, ..self }
    }

    /// Once the hold ends, the fault may have an opt-in repair.
    pub fn opt_in_after(self, hold: Hold) -> Self {
        Self { hold: Some(hold), holds_opt_in: true, ..self }
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl std::fmt::Display for Grade {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
