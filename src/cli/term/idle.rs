//! Fills a silence: after a second with no output, no prompt and no other wait, it says what is awaited.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::progress::Spinner;
use crate::client::Fleet;
use crate::model::text::{some_of, span};

const SILENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

static OUTPUTS: AtomicUsize = AtomicUsize::new(0);
static OCCUPANTS: AtomicUsize = AtomicUsize::new(0);
/// The spinner that fills the present silence.
static FILLER: std::sync::Mutex<Option<Spinner>> = std::sync::Mutex::new(None);

/// Held by a prompt or a wait, which tells the user what is going on.
pub struct Occupied(());

impl Occupied {
    pub fn new() -> Self {
        OCCUPANTS.fetch_add(1, Relaxed);
        note_output();
        Self(())
    }
}

impl Drop for Occupied {
    fn drop(&mut self) {
        OCCUPANTS.fetch_sub(1, Relaxed);
        note_output();
    }
}

pub fn note_output() {
    OUTPUTS.fetch_add(1, Relaxed);
    filler().take();
}

fn filler() -> std::sync::MutexGuard<'static, Option<Spinner>> {
    FILLER.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Does work that talks to these clusters.
pub async fn with_progress<T>(fleet: &Fleet, work: impl Future<Output = T>) -> T {
    /// Takes the spinner away, also if the work is dropped.
    struct Cleared;
    impl Drop for Cleared {
        fn drop(&mut self) {
            note_output();
        }
    }

    let _cleared = Cleared;
    let watch = async {
        let mut last = (OUTPUTS.load(Relaxed), Instant::now());
        loop {
            tokio::time::sleep(TICK).await;
            if last.0 != OUTPUTS.load(Relaxed) || OCCUPANTS.load(Relaxed) > 0 {
                last = (OUTPUTS.load(Relaxed), Instant::now());
            } else if last.1.elapsed() >= SILENCE {
                filler().get_or_insert_with(|| spinner_for(fleet));
            }
        }
    };
    tokio::select! {
        biased;
        done = work => done,
        never = watch => never,
    }
}

fn spinner_for(fleet: &Fleet) -> Spinner {
    let what = format!(
        "Waiting for answers from context {}",
        some_of(fleet.clusters.iter().map(|cluster| &cluster.context))
    );
    let timeout = fleet.clusters.first().and_then(|cluster| cluster.kube.timeout());
    Spinner::start(
        &what,
        timeout.map_or("no time limit".to_owned(), |limit| format!("at most {} for each", span(limit))),
    )
}
