//! Limits the requests in flight to one server, and fails the queued ones at once if it stops answering.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Shared;
use crate::model::Problem;

/// A failure that takes less than this does not count as a stall.
const MIN_STALL: Duration = Duration::from_millis(200);

pub struct Queue {
    slots: Semaphore,
    /// The last outcome of each topic, such as a resource. An API server whose KMS is down still serves all but
    /// Secrets.
    topics: Shared<BTreeMap<String, LastOutcome>>,
}

enum LastOutcome {
    Answered(Instant),
    /// A request failed slowly, and no other was answered meanwhile.
    Stalled(Instant, Problem),
}

impl Queue {
    pub fn new(slots: usize) -> Self {
        Self { slots: Semaphore::new(slots), topics: Shared::default() }
    }

    pub fn add_slots(&self, slots: usize) {
        self.slots.add_permits(slots);
    }

    /// Requests that were queued when their topic stalled fail with the same problem, unsent. Later ones are sent.
    ///
    /// `stall` gives the problem if an error means that the server could not answer, and `None` for a refusal.
    pub async fn run<T, E: From<Problem>>(
        &self,
        topic: &str,
        request: impl Future<Output = Result<T, E>>,
        stall: impl FnOnce(&E) -> Option<Problem>,
    ) -> Result<T, E> {
        let queued = Instant::now();
        let _slot = self.slots.acquire().await;
        if let Some(LastOutcome::Stalled(at, problem)) = self.topics.lock().get(topic)
            && *at > queued
        {
            return Err(problem.clone().into());
        }
        let started = Instant::now();
        let outcome = request.await;

        let mut topics = self.topics.lock();
        let others_were_answered =
            matches!(topics.get(topic), Some(LastOutcome::Answered(at)) if *at > started);
        match outcome.as_ref().err().and_then(stall) {
            Some(_) if others_were_answered || started.elapsed() < MIN_STALL => None,
            Some(problem) => topics.insert(topic.to_owned(), LastOutcome::Stalled(Instant::now(), problem)),
            None => topics.insert(topic.to_owned(), LastOutcome::Answered(Instant::now())),
        };
        outcome
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    /// Each request takes the given seconds, and fails after ten. Returns which succeeded, and the total seconds.
    async fn outcomes(queue: &Queue, requests: &[(&str, u64)]) -> (Vec<bool>, u64) {
        let started = Instant::now();
        let runs = requests.iter().map(|(topic, seconds)| {
            let request = async move {
                tokio::time::sleep(Duration::from_secs(*seconds)).await;
                if *seconds < 10 { Ok(()) } else { Err(Problem::new("silent", "wait")) }
            };
            queue.run(topic, request, |problem| Some(problem.clone()))
        });
        (join_all(runs).await.iter().map(Result::is_ok).collect(), started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_topic_costs_one_timeout_and_nothing_of_another() {
        let queue = Queue::new(1);
        let requests = [("secrets", 10), ("secrets", 10), ("pods", 1), ("secrets", 10)];
        assert_eq!(outcomes(&queue, &requests).await, (vec![false, false, true, false], 11));
        assert_eq!(outcomes(&queue, &[("secrets", 1)]).await, (vec![true], 1));
    }

    #[tokio::test(start_paused = true)]
    async fn one_silent_request_among_answered_ones_costs_only_itself() {
        let requests = [10, 6, 6, 6].map(|seconds| ("secrets", seconds));
        assert_eq!(outcomes(&Queue::new(2), &requests).await.0, [false, true, true, true]);
    }
}
