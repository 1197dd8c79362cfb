//! The area's checks. Each observes an outcome by its effect, and explains a failure where it can.

mod admission;
mod gateways;
mod hops;
mod instances;
mod pods;
mod proxies;
mod resources;
mod upstreams;

use super::facts::{Facts, Part};
use crate::areas::shared::{INJECTOR, QUORUM};
use crate::audit::{Check, Finding, Findings, Prerequisite, Remedy};
use crate::model::{Kind, ObjectRef};

pub const CHECKS: &[Check<Facts>] = &[
    admission::CHECK,
    pods::CHECK,
    instances::CHECK,
    resources::CHECK,
    gateways::CHECK,
    proxies::CHECK,
    upstreams::CHECK,
];

const WORKLOADS: &[Kind] =
    &[Kind::StatefulSet, Kind::Deployment, Kind::DaemonSet, Kind::Job, Kind::ReplicaSet, Kind::Pod];

/// The API server can call Consul's webhooks. It belongs to [`any_webhook`].
const WEBHOOK: Prerequisite = Prerequisite("webhooks that answer");

/// Stands for all of the cluster's webhooks, since any may be the one that a write must pass.
fn any_webhook() -> ObjectRef {
    Kind::MutatingWebhookConfiguration.cluster_wide("")
}

fn each<T>(
    part: &Part<T>,
    out: &mut Findings,
    subject: impl Fn(&T) -> &ObjectRef,
    judge: impl Fn(&T, &mut Findings),
) {
    report_unread(part, out);
    for item in &part.items {
        out.within(subject(item), |out| judge(item, out));
    }
}

fn report_unread<T>(part: &Part<T>, out: &mut Findings) {
    part.unread.iter().for_each(|problem| out.unchecked(None, problem.clone()));
    part.notes.iter().for_each(|note| out.note(note));
}

/// Nothing reaches Consul without its servers and the injector's controllers.
fn after_consul(facts: &Facts, finding: Finding) -> Finding {
    facts.owner.iter().fold(finding, |finding, set| finding.effect_of(QUORUM, set).effect_of(INJECTOR, set))
}

fn needing_controllers(facts: &Facts, remedy: Remedy) -> Remedy {
    facts
        .owner
        .iter()
        .fold(remedy, |remedy, set| remedy.needs(QUORUM, set).needs(INJECTOR, set))
        .needs(WEBHOOK, &any_webhook())
}
