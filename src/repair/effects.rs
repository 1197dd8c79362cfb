//! Consent at the terminal to a repair also covers the repairs that its finding holds back.

use crate::audit::{Finding, Grade, Report};
use crate::model::Change;

/// What a proposal lists besides its own repair.
#[derive(Clone, Default)]
pub struct Effects {
    pub findings: Vec<Finding>,
    /// The costs of their repairs, without duplicates.
    pub costs: Vec<String>,
}

impl Effects {
    pub(super) fn of(cause: &Finding, report: &Report) -> Self {
        let mut effects = Self::default();
        for finding in report.findings.iter().chain(&report.parts) {
            let Some((_, remedy)) = finding.held_back().filter(|(by, _)| by.is(cause)) else { continue };
            effects.findings.push(finding.clone());
            for cost in &remedy.costs {
                if !effects.costs.contains(cost) {
                    effects.costs.push(cost.clone());
                }
            }
        }
        effects
    }

    /// Whether this finding was listed, and its repair makes only safe changes, at no cost that was not listed.
    pub(super) fn cover(&self, finding: &Finding, changes: &[Change]) -> bool {
        let mut costs = finding.repair.iter().flat_map(|remedy| &remedy.costs);
        self.findings.iter().any(|effect| effect.is_same(finding))
            && changes.iter().all(|change| change.least_grade() == Grade::Safe)
            && costs.all(|cost| self.costs.contains(cost))
    }
}
