//! Small parts of a mesh for the unit tests.

use std::time::Duration;

use super::facts::{Facts, Part};
use crate::audit::{Report, Selection};
use crate::model::Grace;
use crate::testing;

pub fn part<T>(item: T) -> Part<T> {
    Part { items: vec![item], ..Part::default() }
}

pub fn running() -> Grace {
    Grace::new(Duration::ZERO, Duration::from_secs(60))
}

pub fn over() -> Grace {
    Grace::NONE
}

pub fn report(facts: &Facts) -> Report {
    testing::judge(testing::cluster(&super::MeshArea, "", facts.clone()), &Selection::default())
}

/// Each finding as `severity code grade`, and each outcome.
pub fn verdict(report: &Report) -> String {
    let findings = report
        .findings
        .iter()
        .map(|one| format!("{} {} {}", one.severity, one.code.name, one.grade().unwrap()));
    findings.chain(testing::outcomes(report)).collect::<Vec<_>>().join(", ")
}

pub(super) fn forget_unneeded(facts: &mut super::Facts, needs: &crate::audit::Needs) {
    use crate::testing::forget;
    forget(needs, super::WEBHOOKS, &mut facts.admission);
    forget(needs, super::PODS, &mut facts.workloads);
    forget(needs, super::PODS, &mut facts.stale);
    forget(needs, super::ENVOYS, &mut facts.proxies);
    forget(needs, super::ROUTES, &mut facts.networks);
    forget(needs, super::CUSTOM_RESOURCES, &mut facts.resources);
}
