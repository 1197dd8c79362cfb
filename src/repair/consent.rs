//! Who agreed to what: by flag, or at the terminal.

use std::collections::BTreeSet;

use super::{Ledger, Purpose, RepairEntry, Status, Ui};
use crate::audit::{Code, Finding, Grade, Selection, Severity};
use crate::model::Problem;
use crate::model::text::{count, flag};
use crate::writes::Detail;

pub struct Consent<'a> {
    pub yes: bool,
    pub allow: &'a [&'static Code],
    pub selection: &'a Selection,
    pub ui: &'a dyn Ui,
}

impl Consent<'_> {
    /// An `info` finding is often a deliberate choice, so its opt-in repair comes up only when named.
    pub(super) fn offers(&self, finding: &Finding) -> bool {
        let named = self.allow.contains(&finding.code) || self.selection.names(finding.code);
        finding.repair.as_ref().is_some_and(|remedy| {
            let matters = finding.severity > Severity::Info || remedy.hold().is_some();
            remedy.action().is_some() && (matters || named || remedy.grade() == Grade::Safe)
        })
    }

    /// Whether `--allow` names this finding's opt-in repair, or a person would be asked about it.
    pub(super) fn is_obtainable(&self, finding: &Finding, ledger: &Ledger) -> bool {
        let matters = finding.severity > Severity::Info || self.selection.names(finding.code);
        self.allow_names(finding) || (matters && self.may_ask(ledger))
    }

    /// A dry run goes on as if with `--yes`.
    fn agrees_to_safe(&self, ledger: &Ledger) -> bool {
        self.yes || ledger.dry_run
    }

    pub(super) fn may_ask(&self, ledger: &Ledger) -> bool {
        !self.agrees_to_safe(ledger) && self.ui.can_ask()
    }

    /// Whether its repair will be asked about, or applied by `--yes`.
    pub(super) fn takes_up(&self, finding: &Finding, ledger: &Ledger) -> bool {
        self.may_ask(ledger) || (self.yes && finding.grade() == Some(Grade::Safe))
    }

    /// Whether `--allow` names its code, or one that it resumes: the command that started a repair also finishes it.
    fn allow_names(&self, finding: &Finding) -> bool {
        finding.resumes.iter().chain([&finding.code]).any(|code| self.allow.contains(code))
    }

    /// Whether `--allow` picks out this opt-in repair among `all`; an error if it fits several.
    pub(super) fn allows(
        &self,
        finding: &Finding,
        all: &[&Finding],
        ledger: &Ledger,
    ) -> Result<bool, Problem> {
        if ledger.purpose == Purpose::Undo {
            // The run has chosen the subjects.
            return Ok(ledger.dry_run || (self.yes && self.allow_names(finding)));
        }
        if !self.allow_names(finding) || (finding.grade() != Some(Grade::OptIn) && finding.resumes.is_empty())
        {
            return Ok(false);
        }
        let same_code =
            all.iter().filter(|other| other.code == finding.code && other.grade() == finding.grade());
        let subjects: BTreeSet<_> = same_code.map(|other| (&other.context, &other.subject)).collect();
        let one_namespace = subjects.iter().all(|(context, subject)| {
            **context == finding.context && subject.namespace == finding.subject.namespace
        });
        if subjects.len() <= 1 || (self.selection.subject.is_some() && one_namespace) {
            return Ok(true);
        }
        let has_twin = subjects
            .iter()
            .any(|(context, subject)| **context != finding.context && **subject == finding.subject);
        let context = if has_twin {
            format!(", with {} as the only context", flag("--context", &finding.context))
        } else {
            String::new()
        };
        Err(Problem::new(
            format!("--allow {} fits {}", finding.code.name, count(subjects.len(), "subject")),
            format!("choose one, as in --subject {}{context}", finding.subject.arguments()),
        ))
    }

    /// The part of the plan that a person has ticked. The rest goes in the ledger.
    async fn chosen(&self, plan: Vec<(RepairEntry, bool)>, ledger: &mut Ledger) -> Vec<(RepairEntry, bool)> {
        let offers: Vec<_> =
            plan.iter().map(|(entry, allowed)| (&entry.finding, *allowed || is_safe(entry))).collect();
        let ticked = self.ui.choose(&offers, ledger).await.unwrap_or_default();
        let mut chosen = Vec::new();
        for (place, (entry, allowed)) in plan.into_iter().enumerate() {
            if ticked.contains(&place) {
                chosen.push((entry, allowed));
            } else {
                ledger.record(RepairEntry { status: Status::Declined, ..entry });
            }
        }
        chosen
    }

    /// Gives back the entries that may be applied, and whether a person was asked. The rest go in the ledger.
    pub(super) async fn obtain(
        &self,
        plan: Vec<(RepairEntry, bool)>,
        ledger: &mut Ledger,
    ) -> (Vec<RepairEntry>, bool) {
        let (by_flag, may_ask) = (self.agrees_to_safe(ledger), self.may_ask(ledger));
        let is_asked = may_ask && plan.iter().any(|(_, allowed)| !allowed);
        let plan = if is_asked && ledger.purpose == Purpose::Repair {
            self.chosen(plan, ledger).await
        } else {
            plan
        };
        let safe: Vec<&Finding> = plan
            .iter()
            .filter(|(entry, allowed)| is_safe(entry) && !allowed)
            .map(|(entry, _)| &entry.finding)
            .collect();
        let safe_agreed = by_flag || (may_ask && !safe.is_empty() && confirm_safe(self.ui, &safe).await);

        let mut agreed = Vec::new();
        for (entry, allowed) in plan {
            let yes = match (is_safe(&entry), allowed) {
                (_, true) => true,
                (true, false) => safe_agreed,
                (false, false) => may_ask && type_name(self.ui, &entry.finding, ledger.purpose).await,
            };
            if yes {
                if ledger.dry_run {
                    // A dry run never applies it, so record it now.
                    ledger.record(entry.clone());
                }
                agreed.push(entry);
            } else if may_ask {
                ledger.record(RepairEntry { status: Status::Declined, ..entry });
            } else {
                // With `--allow`, the opt-in repairs that it does not name count as declined, not as unconfirmed.
                ledger.unconfirmed |=
                    !by_flag && (is_safe(&entry) || self.allow.is_empty() || ledger.purpose == Purpose::Undo);
                ledger.record(needs_consent(entry, ledger.purpose));
            }
        }
        (agreed, is_asked)
    }
}

fn is_safe(entry: &RepairEntry) -> bool {
    entry.finding.grade() == Some(Grade::Safe)
}

fn needs_consent(entry: RepairEntry, purpose: Purpose) -> RepairEntry {
    let flags = match entry.finding.grade() {
        Some(Grade::Safe) => "--yes".to_owned(),
        _ if purpose == Purpose::Rotate => "--yes".to_owned(),
        _ if purpose == Purpose::Undo => format!("--yes --allow {}", entry.finding.code.name),
        _ => format!("--allow {} --subject {}", entry.finding.code.name, entry.finding.subject.arguments()),
    };
    RepairEntry {
        status: Status::NeedsConsent,
        detail: vec![Detail { text: "to agree, add".to_owned(), command: Some(flags) }],
        ..entry
    }
}

async fn confirm_safe(ui: &dyn Ui, findings: &[&Finding]) -> bool {
    let contexts: BTreeSet<&str> = findings.iter().map(|finding| finding.context.as_str()).collect();
    // On a line of its own, like any text that may wrap.
    ui.say(&format!("This writes to context {}.", Vec::from_iter(contexts).join(" and context ")));
    ui.confirm(&format!("Apply {}?", count(findings.len(), "safe repair"))).await
}

async fn type_name(ui: &dyn Ui, finding: &Finding, purpose: Purpose) -> bool {
    let name = &finding.subject.name;
    let act = match purpose {
        Purpose::Repair => format!("apply the opt-in repair of {}", finding.code.name),
        Purpose::Undo => format!("undo the repair of {}", finding.code.name),
        Purpose::Rotate => "rotate it".to_owned(),
    };
    // On a line of its own: a prompt that wraps is redrawn badly.
    ui.say(&format!("To {act} in context {}, type {name}", finding.context));
    ui.ask("Name").await == *name
}
