//! In text, a root cause leads, and its effects are one line under it.

use std::collections::BTreeMap;

use crate::audit::{Finding, Report, Selection, Severity};
use crate::model::text::count;

pub(super) struct Folding<'a> {
    /// Each effect with its root cause, and whether it is folded into that.
    effects: Vec<(&'a Finding, &'a Finding, bool)>,
}

impl<'a> Folding<'a> {
    /// An effect is not folded with `-o wide`, if `--only` names it, if it is more severe than its cause, or if its cause is only
    /// `info`.
    pub fn of(report: &'a Report, selection: &Selection) -> Self {
        let effect = |finding: &'a Finding| {
            let root = report.root_cause_of(finding)?;
            let is_folded = root.severity >= finding.severity.max(Severity::Warning)
                && !selection.names(finding.code)
                && !selection.is_wide;
            Some((finding, root, is_folded))
        };
        Self { effects: report.findings.iter().filter_map(effect).collect() }
    }

    pub fn hides(&self, finding: &Finding) -> bool {
        finding.caused_by.is_some() && self.folded().any(|(effect, _)| effect.is_same(finding))
    }

    /// The highest severity of the finding and its effects.
    pub fn max_severity(&self, finding: &Finding) -> Severity {
        let effects = self.effects.iter().filter(|(_, root, _)| root.is_same(finding));
        effects.map(|(effect, ..)| effect.severity).fold(finding.severity, Severity::max)
    }

    pub fn effects_line(&self, roots: &[&Finding]) -> Option<String> {
        let mut by_code = BTreeMap::<&str, usize>::new();
        for (effect, _) in self.folded().filter(|(_, cause)| roots.iter().any(|root| cause.is_same(root))) {
            *by_code.entry(effect.code.name).or_default() += 1;
        }
        let codes: Vec<String> = by_code
            .iter()
            .map(|(code, n)| if *n == 1 { (*code).to_owned() } else { format!("{code} ({n})") })
            .collect();
        (!codes.is_empty())
            .then(|| format!("{}: {}", count(by_code.values().sum(), "effect"), codes.join(", ")))
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.folded().filter(|(effect, _)| effect.severity == severity).count()
    }

    pub fn total(&self) -> usize {
        self.folded().count()
    }

    fn folded(&self) -> impl Iterator<Item = (&'a Finding, &'a Finding)> {
        self.effects.iter().filter(|(.., is_folded)| *is_folded).map(|(effect, root, _)| (*effect, *root))
    }
}
