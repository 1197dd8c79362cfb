//! What a repair works through. It records each step, and leaves out waiting in a rehearsal.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::LocalBoxFuture;
use secrecy::SecretString;

use super::guard::Assumed;
use super::lease::Lease;
use super::ownership::Patched;
use super::{Detail, Repair, Step, Steps, poll};
use crate::client::{Cluster, Fleet};
use crate::model::{Change, Command, Grade, ObjectRef, Problem};

/// Proof that a repair worked. The engine awaits these together, after the last write.
pub struct Verification {
    pub subject: ObjectRef,
    pub proof: LocalBoxFuture<'static, Result<String>>,
}

/// Clones, and the runs that `on` gives, share their steps, their Lease and their proofs.
#[derive(Clone)]
pub struct Run {
    fleet: Fleet,
    cluster: Cluster,
    /// The repair's grade. A change that needs a higher one is refused.
    grade: Grade,
    pub(super) steps: Steps,
    /// Held while the repair must run alone.
    pub(super) lease: Rc<RefCell<Option<Rc<Lease>>>>,
    pub(super) assumed: Rc<Assumed>,
    /// The patched objects whose fields are given back only after the proof.
    pub(super) patched: Rc<RefCell<Vec<Patched>>>,
    verifications: Rc<RefCell<Vec<Verification>>>,
    advice: Rc<RefCell<Vec<Detail>>>,
    handed_over: Rc<Cell<bool>>,
    clean_up: Rc<RefCell<Option<Rc<dyn Repair>>>>,
}

impl Run {
    pub fn new(fleet: &Fleet, context: &str, grade: Grade, steps: Steps) -> Result<Self, Problem> {
        let (lease, assumed, patched, verifications, advice, handed_over, clean_up) = Default::default();
        Ok(Self {
            fleet: fleet.clone(),
            cluster: fleet.get(context)?.clone(),
            grade,
            steps,
            lease,
            assumed,
            patched,
            verifications,
            advice,
            handed_over,
            clean_up,
        })
    }

    /// A separate run in which nothing is written or recorded.
    pub(super) fn trial(&self) -> Result<Self, Problem> {
        Self::new(&self.fleet.rehearsal(), &self.cluster.context, self.grade, Steps::default())
    }

    /// The same repair, at work in another context.
    pub fn on(&self, context: &str) -> Result<Self, Problem> {
        Ok(Self { cluster: self.fleet.get(context)?.clone(), ..self.clone() })
    }

    /// The repair has done this side's half. Its finding stays until another team has done theirs.
    pub fn hand_over(&self) {
        self.handed_over.set(true);
    }

    pub fn is_handed_over(&self) -> bool {
        self.handed_over.get()
    }

    /// For a repair that passes through a dangerous state: what to do if it fails or is interrupted from here on.
    pub fn clean_up_if_stopped(&self, clean_up: Rc<dyn Repair>) {
        self.clean_up.replace(Some(clean_up));
    }

    /// What goes wrong here becomes advice, since the repair's own error is the one to report.
    pub async fn clean_up(&self) {
        // It stays registered until it has ended, so that an interrupt during it starts it again.
        let Some(clean_up) = self.clean_up.borrow().clone() else { return };
        if let Err(error) = clean_up.apply(self).await {
            self.advise(format!("{error:#}"));
        }
        self.clean_up.take();
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// A write to Consul, or an exec. The guard sees it first; so does the rehearsal, which then writes nothing.
    pub async fn write<T, E: Into<anyhow::Error>>(
        &self,
        change: Change,
        write: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        self.guarded(&change, self.clear(&change)).await?;
        self.send(change, write).await
    }

    /// Refuses a change above the repair's grade, and then one that `clearance` does not allow.
    pub(super) async fn guarded(
        &self,
        change: &Change,
        clearance: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let name = change.title();
        ensure!(
            change.least_grade() <= self.grade,
            "a {} repair may not {name}; run doctor again, and report a bug if it offers the same repair",
            self.grade
        );
        Box::pin(clearance).await.with_context(|| format!("will not {name}"))
    }

    /// Every write ends here, so that it is shown, and reported if it is cut short. It must have been `guarded`.
    pub(super) async fn send<T, E: Into<anyhow::Error>>(
        &self,
        change: Change,
        write: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let context =
            (self.fleet.clusters.len() > 1).then(|| format!(" of context {}", self.cluster.context));
        let step = Step::new(change.verb(), change.target() + &context.unwrap_or_default());
        let name = step.title();
        self.check_lease().await.with_context(|| format!("stopped before it could {name}"))?;
        let step = Step {
            diff: change.diff(),
            undo: change.undo().map(|command| self.cluster.with_context(command)),
            not_rehearsed: change
                .why_not_rehearsed()
                .filter(|_| self.cluster.is_rehearsal())
                .map(str::to_owned),
            ..step
        };
        let index = self.steps.begin_write(&self.cluster, step, change).await;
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
            poll(&*self.cluster.progress, what, limit, condition).await?;
        }
        self.steps.finish(index);
        Ok(())
    }

    /// For a write that is many requests: sends one for each item, with a pause between them. A rehearsal sends none.
    pub async fn paced<T>(
        &self,
        what: &str,
        items: &[T],
        pause: Duration,
        send: impl AsyncFn(usize, &T) -> Result<()>,
    ) -> Result<()> {
        if self.cluster.is_rehearsal() {
            return Ok(());
        }
        let _waiting = self.cluster.progress.waiting(what, 2 * pause * u32::try_from(items.len())?);
        for (index, item) in items.iter().enumerate() {
            send(index, item).await?;
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }

    /// A step that waits for a secret that an earlier step has requested. A dry run gets a placeholder.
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

    /// The version of an object that was read as `version`. A rehearsed write makes none, so that gives a placeholder.
    pub fn version_of(&self, object: &ObjectRef, version: &str) -> String {
        if self.cluster.is_rehearsal() && self.steps.changes().iter().any(|change| change.object() == object)
        {
            return format!("<the {}'s new version>", object.kind.name());
        }
        version.to_owned()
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
    pub fn advise(&self, text: impl Into<String>) {
        self.advice.borrow_mut().push(text.into().into());
    }

    /// Advice with a command for the user to run.
    pub fn advise_running(&self, text: &str, command: &Command) {
        self.advice.borrow_mut().push(Detail { text: text.to_owned(), command: Some(command.to_string()) });
    }

    pub fn take_advice(&self) -> Vec<Detail> {
        self.advice.take()
    }

    /// From here on, to undo any of its steps would do harm.
    pub fn forget_undo(&self) {
        self.steps.forget_undo();
    }

    /// Registers a verification for the engine to await. It returns what was seen, or fails.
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

    pub fn take_verifications(&self) -> Vec<Verification> {
        self.verifications.take()
    }
}
