//! An EMQX resource's line in the report's table.

use super::facts::{Acceptance, Emqx, Stage};
use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::table::{ConfigState, WorkloadRow};

pub fn of_emqx(emqx: &Emqx) -> WorkloadRow {
    let pods = emqx.require_fully_read().and_then(|()| emqx.pods()).ok();
    let count = |test: &dyn Fn(&Set, &SetPod) -> bool| {
        pods.as_ref().map(|pods| pods.iter().filter(|(set, pod)| test(set, pod)).count())
    };
    let config = match emqx.acceptance.found() {
        _ if emqx.journal.as_ref().is_some_and(|journal| journal.stage == Stage::SetAside) => {
            Some(ConfigState::SetAside)
        }
        Some(Acceptance::Accepted) => Some(ConfigState::Accepted),
        Some(Acceptance::Differs { .. }) => Some(ConfigState::NotAccepted),
        None => None,
    };
    WorkloadRow {
        context: String::new(),
        subject: emqx.name.clone(),
        replicas: emqx.replicas(),
        ready: count(&|_, pod| pod.is_ready),
        updated: count(&|set, _| emqx.is_update(set) && emqx.has_wanted_mounts(set)),
        config,
    }
}
