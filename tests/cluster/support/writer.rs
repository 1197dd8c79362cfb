//! A client that writes to Consul all through a repair, by whichever server takes the write, as one behind a Service does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::agent_api::AgentApi;
use super::{Namespace, upstream};

/// Consul 1.7.3 cannot hand its leadership over, so the loss of its leader stops writes for one election.
const ELECTION: Duration = Duration::from_secs(25);

/// How to write to the Consul of a namespace.
#[derive(Clone)]
pub struct Writer {
    pub api: AgentApi,
    pub namespace: String,
    pub token: String,
}

impl Writer {
    fn addresses(&self) -> Vec<String> {
        let pods = self.api.lab.existing(&self.namespace).get("pods -l component=server").unwrap_or_default();
        let pods = pods["items"].as_array().into_iter().flatten();
        pods.filter_map(|pod| pod["status"]["podIP"].as_str().map(str::to_owned)).collect()
    }

    fn writes_to(&self, addresses: &[String]) -> bool {
        let write = |address: &String| self.api.send(address, &self.token, "PUT", "kv/contract", Vec::new());
        addresses.iter().any(|address| write(address).status == 200)
    }

    /// The longest time for which no server took a write. `None` if each was taken.
    fn longest_failure(&self, is_over: &AtomicBool) -> Option<Duration> {
        let (mut addresses, mut failing_since, mut longest) = (self.addresses(), None, None);
        while !is_over.load(Ordering::Relaxed)
            || failing_since.is_some_and(|since: Instant| since.elapsed() <= ELECTION)
        {
            let is_taken = self.writes_to(&addresses) || {
                addresses = self.addresses();
                self.writes_to(&addresses)
            };
            failing_since = failing_since.or_else(|| Some(Instant::now())).filter(|_| !is_taken);
            longest = longest.max(failing_since.map(|since| since.elapsed()));
            std::thread::park_timeout(Duration::from_secs(1));
        }
        longest
    }
}

impl Namespace {
    /// Does `work`, and asserts that a client which could write to Consul before it saw no failure.
    #[track_caller]
    pub fn while_a_client_writes<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Ending<'a>(&'a AtomicBool);
        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let writer = self.writer.lock().unwrap().clone();
        let Some(writer) = writer.filter(|writer| writer.writes_to(&writer.addresses())) else {
            return work();
        };
        let is_over = AtomicBool::new(false);
        let (outcome, failure) = std::thread::scope(|scope| {
            let client = scope.spawn(|| writer.longest_failure(&is_over));
            let ending = Ending(&is_over);
            let outcome = work();
            drop(ending);
            client.thread().unpark();
            (outcome, client.join().unwrap())
        });
        assert!(
            failure <= upstream().is_none().then_some(ELECTION),
            "a client's writes failed for {failure:?}"
        );
        outcome
    }
}
