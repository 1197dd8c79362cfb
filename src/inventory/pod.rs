//! A pod's age and readiness, defined once for all areas.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodCondition};

pub trait PodState {
    fn condition(&self, name: &str) -> Option<&PodCondition>;
    fn created(&self) -> Option<Timestamp>;
    fn is_terminating(&self) -> bool;

    fn holds(&self, condition: &str) -> bool {
        self.condition(condition).is_some_and(|condition| condition.status == "True")
    }

    fn is_ready(&self) -> bool {
        self.holds("Ready")
    }
}

impl PodState for Pod {
    fn condition(&self, name: &str) -> Option<&PodCondition> {
        self.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == name)
    }

    fn created(&self) -> Option<Timestamp> {
        self.metadata.creation_timestamp.as_ref().map(|time| time.0)
    }

    fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}
