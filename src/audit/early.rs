//! What is decided already, while an audit watches for the rest.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::{Observe, Report, Request, Snapshot, collect, judge};
use crate::client::Fleet;
use crate::model::{Problem, Progress, Silent, Waiting};

/// Passes progress on, and signals a wait.
struct Relay {
    progress: Arc<dyn Progress>,
    waits: Notify,
}

impl Progress for Relay {
    fn waiting(&self, what: &str, limit: Duration) -> Box<dyn Waiting> {
        self.waits.notify_one();
        self.progress.waiting(what, limit)
    }

    fn say(&self, line: &str) {
        self.progress.say(line);
    }
}

impl Request {
    pub fn without_waiting(&self) -> Self {
        Self { observe: Observe { limit: Some(Duration::ZERO), ..self.observe }, ..self.clone() }
    }
}

/// Like [`collect`]. If it begins to wait, `show` gets the report of a second look that does not.
pub async fn collect_showing(
    fleet: &Fleet,
    request: &Request,
    show: &dyn Fn(&Report),
) -> Result<Snapshot, Problem> {
    let progress =
        fleet.clusters.first().map_or(Arc::new(Silent) as _, |cluster| Arc::clone(&cluster.progress));
    let relay = Arc::new(Relay { progress, waits: Notify::new() });
    let meanwhile = async {
        relay.waits.notified().await;
        if request.observe.limit != Some(Duration::ZERO)
            && let Ok(snapshot) =
                Box::pin(collect(&fleet.reporting_to(&(Arc::new(Silent) as _)), &request.without_waiting()))
                    .await
        {
            show(&judge(request.registry, &snapshot, &request.selection));
        }
        std::future::pending().await
    };
    let relayed = fleet.reporting_to(&(Arc::clone(&relay) as _));
    tokio::select! {
        biased;
        snapshot = Box::pin(collect(&relayed, request)) => snapshot,
        never = meanwhile => never,
    }
}
