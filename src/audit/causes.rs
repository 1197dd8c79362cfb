//! Causes as data. A finding says what it takes away and what may have caused it, and a repair says what it needs.
//! They are linked here, across areas and clusters, before the user's selection hides any.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Code, Finding, Severity};
use crate::model::ObjectRef;

/// Something that an object has when it works, and that findings and repairs elsewhere depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prerequisite(pub &'static str);

/// A possible cause.
#[derive(Clone, Copy, Debug)]
pub enum Suspect {
    Finding(&'static Code),
    /// Whichever finding takes this away.
    Loss(Prerequisite),
}

/// An object, in the cluster of the finding that names it unless a context is given.
#[derive(Clone, Debug)]
pub struct Site {
    pub context: Option<String>,
    pub object: ObjectRef,
}

/// The finding that causes another.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub code: &'static Code,
    pub context: String,
    pub subject: ObjectRef,
}

/// What a finding declares about other findings.
#[derive(Clone, Debug, Default)]
pub struct Relations {
    losses: Vec<Loss>,
    suspicions: Vec<Suspicion>,
}

#[derive(Clone, Debug)]
struct Loss {
    prerequisite: Prerequisite,
    of: ObjectRef,
    /// The summary shown for each repair that this loss holds back.
    advice: Option<String>,
}

#[derive(Clone, Debug)]
struct Suspicion {
    suspect: Suspect,
    site: Site,
    is_part: bool,
}

/// A finding's cause, as an index into all findings.
#[derive(Clone, Copy)]
pub(super) struct CauseLink {
    pub cause: usize,
    /// The finding only restates its cause, so it is listed only if the cause is not.
    pub is_part: bool,
}

impl Finding {
    pub fn takes_away(mut self, prerequisite: Prerequisite, of: &ObjectRef) -> Self {
        self.relations.losses.push(Loss { prerequisite, of: of.clone(), advice: None });
        self
    }

    /// `advice` replaces the summary of each repair that this holds back.
    pub fn takes_away_advising(mut self, prerequisite: Prerequisite, of: &ObjectRef, advice: String) -> Self {
        self.relations.losses.push(Loss { prerequisite, of: of.clone(), advice: Some(advice) });
        self
    }

    /// If the suspect is found at `site`, it is the cause, and this finding is listed as its effect. The first match
    /// wins.
    pub fn effect_of(self, suspect: impl Into<Suspect>, site: impl Into<Site>) -> Self {
        self.suspecting(Suspicion { suspect: suspect.into(), site: site.into(), is_part: false })
    }

    /// Like [`Self::effect_of`], for a finding that only restates its cause. It is listed only if the selection hides
    /// the cause.
    pub fn part_of(self, suspect: impl Into<Suspect>, site: impl Into<Site>) -> Self {
        self.suspecting(Suspicion { suspect: suspect.into(), site: site.into(), is_part: true })
    }

    fn suspecting(mut self, suspicion: Suspicion) -> Self {
        self.relations.suspicions.push(suspicion);
        self
    }
}

impl Cause {
    pub(super) fn of(finding: &Finding) -> Self {
        Self { code: finding.code, context: finding.context.clone(), subject: finding.subject.clone() }
    }

    pub fn is(&self, finding: &Finding) -> bool {
        self.code == finding.code && self.context == finding.context && self.subject == finding.subject
    }
}

impl From<&'static Code> for Suspect {
    fn from(code: &'static Code) -> Self {
        Self::Finding(code)
    }
}

impl From<Prerequisite> for Suspect {
    fn from(prerequisite: Prerequisite) -> Self {
        Self::Loss(prerequisite)
    }
}

impl From<&ObjectRef> for Site {
    fn from(object: &ObjectRef) -> Self {
        Self { context: None, object: object.clone() }
    }
}

/// Gives each finding's cause, and holds back each repair that needs what another finding takes away.
pub(super) fn link(findings: &mut [&mut Finding]) -> Vec<Option<CauseLink>> {
    let index = Index::of(findings);
    let mut links: Vec<Option<CauseLink>> = Vec::new();
    let mut held = Vec::new();
    for (place, finding) in findings.iter().enumerate() {
        let leads_back = |cause| {
            std::iter::successors(Some(cause), |at: &usize| Some((*links.get(*at)?)?.cause))
                .any(|at| at == place)
        };
        // What may still pass by itself has not caused what has outlasted its own grace.
        let can_explain = |cause: usize| {
            finding.severity == Severity::Info
                || findings.get(cause).is_some_and(|cause| cause.severity > Severity::Info)
        };
        let link = finding.relations.suspicions.iter().find_map(|Suspicion { suspect, site, is_part }| {
            let cause = index
                .find(*suspect, site, finding)
                .filter(|cause| !leads_back(*cause) && (*is_part || can_explain(*cause)))?;
            Some(CauseLink { cause, is_part: *is_part })
        });
        links.push(link);
        let mut needs = finding.repair.iter().flat_map(super::Remedy::prerequisites);
        held.push(needs.find_map(|(prerequisite, site)| {
            let cause = findings
                .get(index.find((*prerequisite).into(), site, finding).filter(|cause| *cause != place)?)?;
            let loss = cause.relations.losses.iter().find(|loss| loss.prerequisite == *prerequisite)?;
            let advice = loss
                .advice
                .clone()
                .unwrap_or_else(|| format!("repair {} of {} first", cause.code.name, cause.subject));
            Some((Cause::of(cause), advice))
        }));
    }
    for place in 0..findings.len() {
        pass_with_its_cause(findings, &links, place);
    }
    for (finding, held) in findings.iter_mut().zip(held) {
        if let Some((cause, advice)) = held {
            finding.repair = finding.repair.take().map(|remedy| remedy.hold_back(cause, advice));
        }
    }
    links
}

/// A finding that only restates another is no graver than that one.
fn pass_with_its_cause(findings: &mut [&mut Finding], links: &[Option<CauseLink>], place: usize) {
    let whole = |at: &usize| links.get(*at)?.filter(|link| link.is_part).map(|link| link.cause);
    let mut wholes = std::iter::successors(whole(&place), whole).filter_map(|at| findings.get(at));
    if let Some(passing) = wholes.find(|whole| whole.severity == Severity::Info).map(|whole| whole.passing)
        && let Some(part) = findings.get_mut(place)
    {
        (part.severity, part.passing) = (Severity::Info, passing);
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Code(&'static str),
    Loss(Prerequisite),
}

/// The first finding that fits each suspect, by context and object.
struct Index<'a>(BTreeMap<(Key, &'a str, &'a ObjectRef), usize>);

impl<'a> Index<'a> {
    fn of(findings: &'a [&mut Finding]) -> Self {
        let mut index = BTreeMap::new();
        for (place, finding) in findings.iter().enumerate() {
            let losses = finding.relations.losses.iter().map(|loss| (Key::Loss(loss.prerequisite), &loss.of));
            for (key, object) in losses.chain([(Key::Code(finding.code.name), &finding.subject)]) {
                index.entry((key, finding.context.as_str(), object)).or_insert(place);
            }
        }
        Self(index)
    }

    fn find(&self, suspect: Suspect, site: &Site, asker: &Finding) -> Option<usize> {
        let key = match suspect {
            Suspect::Finding(code) => Key::Code(code.name),
            Suspect::Loss(prerequisite) => Key::Loss(prerequisite),
        };
        self.0.get(&(key, site.context.as_deref().unwrap_or(&asker.context), &site.object)).copied()
    }
}

#[cfg(test)]
mod tests;
