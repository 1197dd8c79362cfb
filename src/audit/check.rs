//! A check, with all that the core must know about it declared beside it.

use std::collections::BTreeSet;

use super::area::AnyArea;
use super::{Aim, Code, Findings, Prerequisite, Registry, Selection, Suspect};
use crate::model::{Kind, Problem};

/// A pure function of an area's facts. An error marks its codes as not checked.
pub struct Check<Facts> {
    pub info: CheckInfo,
    pub run: fn(&Facts, &mut Findings) -> Result<(), Problem>,
}

#[derive(Clone, Copy)]
pub struct CheckInfo {
    pub codes: &'static [&'static Code],
    /// The kinds by which `--subject` can choose its findings.
    pub subjects: &'static [Kind],
    pub(super) aim: Option<Aim>,
    needs: &'static [Need],
    needs_if_named: &'static [Need],
    takes_away: &'static [Prerequisite],
    suspects: &'static [Suspect],
}

/// A read that is made only if a selected check asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need(pub &'static str);

impl<Facts> Check<Facts> {
    pub const fn new(
        codes: &'static [&'static Code],
        subjects: &'static [Kind],
        run: fn(&Facts, &mut Findings) -> Result<(), Problem>,
    ) -> Self {
        Self {
            info: CheckInfo {
                codes,
                subjects,
                aim: None,
                needs: &[],
                needs_if_named: &[],
                takes_away: &[],
                suspects: &[],
            },
            run,
        }
    }

    /// Its results decide this outcome, for the innermost owner.
    pub const fn observes(mut self, aim: Aim) -> Self {
        self.info.aim = Some(aim);
        self
    }

    pub const fn needs(mut self, needs: &'static [Need]) -> Self {
        self.info.needs = needs;
        self
    }

    /// Declares reads that are worth their cost only if `--only` names one of its codes.
    pub const fn needs_if_named(mut self, needs: &'static [Need]) -> Self {
        self.info.needs_if_named = needs;
        self
    }

    /// What its findings may take away from the checks of other areas.
    pub const fn may_take_away(mut self, prerequisites: &'static [Prerequisite]) -> Self {
        self.info.takes_away = prerequisites;
        self
    }

    /// Possible causes whose checks need reads of their own. Those reads are made even if `--only` leaves the cause
    /// out.
    pub const fn may_follow(mut self, suspects: &'static [Suspect]) -> Self {
        self.info.suspects = suspects;
        self
    }

    pub fn infos(checks: &[Self]) -> Vec<CheckInfo> {
        checks.iter().map(|check| check.info).collect()
    }
}

impl CheckInfo {
    fn may_find(&self, suspect: &Suspect) -> bool {
        match suspect {
            Suspect::Finding(code) => self.codes.contains(code),
            Suspect::Loss(prerequisite) => self.takes_away.contains(prerequisite),
        }
    }
}

/// What an audit must read: for the selected checks, and for those that may find their causes.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    areas: BTreeSet<&'static str>,
    reads: BTreeSet<Need>,
}

impl Needs {
    pub fn of(registry: Registry, selection: &Selection) -> Self {
        let mut needs = Self::default();
        let mut suspects = Vec::new();
        for area in registry.areas() {
            for check in selection.checks_of(area) {
                needs.add(area, &check);
                if check.codes.iter().any(|code| selection.names(code)) {
                    needs.reads.extend(check.needs_if_named);
                }
                suspects.extend(check.suspects);
            }
        }
        for area in registry.areas() {
            for check in
                area.checks().iter().filter(|check| suspects.iter().any(|suspect| check.may_find(suspect)))
            {
                needs.add(area, check);
            }
        }
        needs
    }

    pub fn has(&self, need: Need) -> bool {
        self.reads.contains(&need)
    }

    pub fn has_area(&self, area: &dyn AnyArea) -> bool {
        self.areas.contains(area.name())
    }

    fn add(&mut self, area: &dyn AnyArea, check: &CheckInfo) {
        self.areas.insert(area.name());
        self.reads.extend(area.needs().iter().chain(check.needs));
    }
}
