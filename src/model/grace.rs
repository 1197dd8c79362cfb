//! The one way to say that a state may pass by itself.

use std::time::Duration;

/// For how long a state has lasted, and for how long it may before it is a fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Grace {
    pub lasted: Duration,
    pub limit: Duration,
}

impl Grace {
    /// For a state that no wait can end.
    pub const NONE: Self = Self::new(Duration::ZERO, Duration::ZERO);

    pub const fn new(lasted: Duration, limit: Duration) -> Self {
        Self { lasted, limit }
    }

    pub fn is_running(self) -> bool {
        self.lasted < self.limit
    }

    /// This one while it runs, and otherwise the other.
    pub fn or(self, other: Self) -> Self {
        if self.is_running() { self } else { other }
    }

    pub fn only_if(self, applies: bool) -> Self {
        if applies { self } else { Self::NONE }
    }
}
