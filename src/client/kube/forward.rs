//! Port-forwards. Opening one takes three round trips, which an audit overlaps with its reads.

use std::time::{Duration, Instant};

use kube::api::Portforwarder;
use tokio::task::JoinHandle;

use super::{Kube, KubeError};
use crate::client::Shared;

/// A server closes a connection that sends nothing.
const MAX_SPARE_AGE: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq)]
pub struct PodPort {
    pub namespace: String,
    pub pod: String,
    pub port: u16,
}

/// Dropping a bare `Portforwarder` would leave its task running.
pub struct Forward(pub Portforwarder);

impl Drop for Forward {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// The forwards that were started ahead of their use, oldest first.
pub(super) type Spares = Shared<Vec<Spare>>;

pub(super) struct Spare {
    target: PodPort,
    started: Instant,
    opening: JoinHandle<Result<Forward, KubeError>>,
}

impl Kube {
    /// Starts a forward that this round will soon need.
    pub fn forward_ahead(&self, target: &PodPort) {
        let Some(round) = &self.round else { return };
        let (transport, to) = (self.transport.clone(), target.clone());
        let opening = tokio::spawn(async move { transport.port_forward(&to).await });
        round.spares.lock().push(Spare { target: target.clone(), started: Instant::now(), opening });
    }

    pub(in crate::client) fn count_spare_forwards(&self, target: &PodPort) -> usize {
        let Some(round) = &self.round else { return 0 };
        round.spares.lock().iter().filter(|spare| spare.is_usable_for(target)).count()
    }

    pub(in crate::client) async fn port_forward(&self, target: &PodPort) -> Result<Forward, KubeError> {
        if let Some(spare) = self.take_spare(target)
            && let Ok(outcome) = spare.opening.await
        {
            return outcome;
        }
        self.transport.port_forward(target).await
    }

    fn take_spare(&self, target: &PodPort) -> Option<Spare> {
        let mut spares = self.round.as_ref()?.spares.lock();
        let index = spares.iter().position(|spare| spare.is_usable_for(target))?;
        Some(spares.remove(index))
    }
}

impl Spare {
    fn is_usable_for(&self, target: &PodPort) -> bool {
        self.target == *target && self.started.elapsed() < MAX_SPARE_AGE
    }
}
