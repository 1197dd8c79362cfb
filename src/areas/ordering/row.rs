//! A set's line in the report's table.

use super::facts::{Pod, Set};
use crate::areas::ordering::table::WorkloadRow;

pub fn of_set(set: &Set) -> WorkloadRow {
    let count = |test: &dyn Fn(&Pod) -> bool| {
        set.pods.found().map(|pods| pods.iter().filter(|pod| test(pod)).count())
    };
    WorkloadRow {
        context: String::new(),
        subject: set.name.clone(),
        replicas: set.replicas,
        ready: count(&|pod| pod.is_ready),
        updated: count(&|pod| !set.is_old(pod)),
        config: None,
    }
}
