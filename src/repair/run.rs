//! What a repair works through. It records each step, and leaves out waiting in a rehearsal.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::LocalBoxFuture;
use secrecy::SecretString;
use serde::Serialize;

use super::GiveUp;
use super::lease::Lease;
use crate::client::kube::ObjectRef;
use crate::client::{Cluster, Fleet, Problem};
use crate::term::Waiting;
use crate::term::text::span;

const FASTEST_POLL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(3);
/// Shorter waits pass without a word.
const NOTICEABLE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub verb: &'static str,
    pub target: String,
    /// Lines that start with `+` or `-`. A secret is a placeholder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    /// Why a rehearsal could not try this step in full.
    #[serde(rename = "notRehearsed", skip_serializing_if = "Option::is_none")]
    pub not_rehearsed: Option<String>,
    /// False for a step that failed or was cut short. Such a write may have landed all the same.
    pub done: bool,
    #[serde(skip)]
    pub writes: bool,
}

impl Step {
    pub fn new(verb: &'static str, target: impl Into<String>) -> Self {
        Self {
            verb,
            target: target.into(),
            diff: Vec::new(),
            undo: None,
            not_rehearsed: None,
            done: false,
            writes: false,
        }
    }

    pub fn diff(self, lines: impl IntoIterator<Item = String>) -> Self {
        Self { diff: lines.into_iter().collect(), ..self }
    }

    /// For a write that has no dry run.
    pub fn not_rehearsed(self, why: &str) -> Self {
        Self { not_rehearsed: Some(why.to_owned()), ..self }
    }

    pub fn undo(self, how: impl Into<String>) -> Self {
        Self { undo: Some(how.into()), ..self }
    }
}

/// The steps so far. The ledger shares them, so that they outlive a run that is interrupted.
#[derive(Clone, Default)]
pub struct Steps(Rc<RefCell<Vec<Step>>>);

impl Steps {
    pub fn list(&self) -> Vec<Step> {
        self.0.borrow().clone()
    }

    pub fn any_write(&self) -> bool {
        self.0.borrow().iter().any(|step| step.writes)
    }

    fn begin(&self, step: Step) -> usize {
        let mut steps = self.0.borrow_mut();
        steps.push(step);
        steps.len() - 1
    }

    fn finish(&self, index: usize) {
        if let Some(step) = self.0.borrow_mut().get_mut(index) {
            step.done = true;
        }
    }

    pub(super) fn add_done(&self, step: Step) {
        self.finish(self.begin(step));
    }

    pub(super) fn mark_last_not_rehearsed(&self, why: Option<String>) {
        if let Some(step) = self.0.borrow_mut().last_mut() {
            step.not_rehearsed = why;
        }
    }

    /// Takes back a write that certainly did not land, and will be tried anew.
    pub(super) fn retract_last(&self) {
        self.0.borrow_mut().pop();
    }

    /// For a write whose reply was lost, once a read has shown that it landed.
    pub(super) fn confirm_last(&self) {
        let last = self.0.borrow().len().saturating_sub(1);
        self.finish(last);
    }
}

/// Proof that a repair worked. The engine awaits these together, after the last write.
pub(super) struct Verification {
    pub subject: ObjectRef,
    pub proof: LocalBoxFuture<'static, Result<String>>,
}

/// Clones, and the runs that `on` gives, share their steps, their Lease and their proofs.
#[derive(Clone)]
pub struct Run {
    fleet: Fleet,
    cluster: Cluster,
    pub(super) steps: Steps,
    /// Held while the repair must run alone.
    pub(super) lease: Rc<RefCell<Option<Rc<Lease>>>>,
    verifications: Rc<RefCell<Vec<Verification>>>,
    advice: Rc<RefCell<Vec<String>>>,
    handed_over: Rc<Cell<bool>>,
}

impl Run {
    pub(super) fn new(fleet: &Fleet, context: &str, steps: Steps) -> Result<Self, Problem> {
        let (lease, verifications, advice, handed_over) = Default::default();
        Ok(Self {
            fleet: fleet.clone(),
            cluster: fleet.get(context)?.clone(),
            steps,
            lease,
            verifications,
            advice,
            handed_over,
        })
    }

    /// A separate run in which nothing is written or recorded.
    pub(super) fn trial(&self) -> Result<Self, Problem> {
        Self::new(&self.fleet.rehearsal(), &self.cluster.context, Steps::default())
    }

    /// The same repair, at work in another context.
    pub fn on(&self, context: &str) -> Result<Self, Problem> {
        Ok(Self { cluster: self.fleet.get(context)?.clone(), ..self.clone() })
    }

    /// The repair has done this side's half. Its finding stays until another team has done theirs.
    pub fn hand_over(&self) {
        self.handed_over.set(true);
    }

    pub(super) fn is_handed_over(&self) -> bool {
        self.handed_over.get()
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Every write goes through here, so that it is shown, and reported if it is cut short.
    pub async fn write<T, E: Into<anyhow::Error>>(
        &self,
        step: Step,
        write: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let context =
            (self.fleet.clusters.len() > 1).then(|| format!(" of context {}", self.cluster.context));
        let step = Step { target: step.target + &context.unwrap_or_default(), ..step };
        let name = format!("{} {}", step.verb, step.target);
        self.check_lease().await.with_context(|| format!("stopped before it could {name}"))?;
        let not_rehearsed = step.not_rehearsed.clone().filter(|_| self.cluster.is_rehearsal());
        let undo = step.undo.as_ref().map(|command| self.cluster.aimed(command));
        let index = self.steps.begin(Step { writes: true, undo, not_rehearsed, ..step });
        let written = write.await.map_err(Into::into).context(name)?;
        self.steps.finish(index);
        Ok(written)
    }

    /// A step that waits until `condition` holds.
    pub async fn wait<E: Into<anyhow::Error>>(
        &self,
        what: &str,
        limit: Duration,
        condition: impl AsyncFn() -> Result<bool, E>,
    ) -> Result<()> {
        let index = self.steps.begin(Step::new("wait", format!("for {what}")));
        if !self.cluster.is_rehearsal() {
            poll(what, limit, condition).await?;
        }
        self.steps.finish(index);
        Ok(())
    }

    /// A step that waits for a secret which an earlier step has called for. A rehearsal gets a placeholder.
    pub async fn wait_for_secret(
        &self,
        what: &str,
        limit: Duration,
        probe: impl AsyncFn() -> Result<Option<SecretString>>,
    ) -> Result<SecretString> {
        let found = RefCell::new(None);
        self.wait(what, limit, async || {
            probe().await.map(|secret| found.replace(secret)).map(|_| found.borrow().is_some())
        })
        .await?;
        Ok(found.take().unwrap_or_else(|| uuid::Uuid::new_v4().to_string().into()))
    }

    /// Fails if the repair holds a Lease no longer. A step that is several writes asks before each.
    pub async fn check_lease(&self) -> Result<()> {
        // A laptop that has slept must not wake up and write over the run that took its place.
        let lease = self.lease.borrow().clone();
        match lease {
            Some(lease) => lease.renew().await,
            None => Ok(()),
        }
    }

    /// Something that the user must know or do afterwards.
    pub fn advise(&self, line: impl Into<String>) {
        self.advice.borrow_mut().push(line.into());
    }

    pub(super) fn take_advice(&self) -> Vec<String> {
        self.advice.take()
    }

    /// From here on, undoing the earlier steps would do harm.
    pub fn forget_undo(&self) {
        self.steps.0.borrow_mut().iter_mut().for_each(|step| step.undo = None);
    }

    /// Leaves the engine a proof to await. It says what was seen, or fails.
    pub fn verify(
        &self,
        subject: ObjectRef,
        what: &str,
        proof: impl Future<Output = Result<String>> + 'static,
    ) {
        let index = self.steps.begin(Step::new("verify", what));
        let steps = self.steps.clone();
        if self.cluster.is_rehearsal() {
            steps.finish(index);
        }
        let proof = Box::pin(async move { proof.await.inspect(|_| steps.finish(index)) });
        self.verifications.borrow_mut().push(Verification { subject, proof });
    }

    /// The repair's proof covers this object too.
    pub fn also_cures(&self, subject: ObjectRef) {
        let proof = Box::pin(async { Ok(String::new()) });
        self.verifications.borrow_mut().push(Verification { subject, proof });
    }

    pub(super) fn into_verifications(self) -> Vec<Verification> {
        self.verifications.take()
    }
}

/// Returns once `condition` holds. An error counts as "not yet", and is reported if it is the last word.
pub async fn poll<E: Into<anyhow::Error>>(
    what: &str,
    limit: Duration,
    condition: impl AsyncFn() -> Result<bool, E>,
) -> Result<()> {
    let (started, mut waiting) = (tokio::time::Instant::now(), None);
    let late = format!("waited {} for {what}", span(limit));
    loop {
        match condition().await.map_err(Into::<anyhow::Error>::into) {
            Ok(true) => return Ok(()),
            Ok(false) if started.elapsed() > limit => return Err(anyhow!(late)),
            Err(error) if error.is::<GiveUp>() => return Err(error),
            Err(error) if started.elapsed() > limit => return Err(error.context(late)),
            _ => {}
        }
        if started.elapsed() > NOTICEABLE {
            waiting.get_or_insert_with(|| Waiting::start(&format!("Waiting for {what}"), limit));
        }
        tokio::time::sleep((started.elapsed() / 10).clamp(FASTEST_POLL, SLOWEST_POLL)).await;
    }
}
