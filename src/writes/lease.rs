//! A Lease, for the repairs that must not run twice at once.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::coordination::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Run, Step};
use crate::client::clock::elapsed;
use crate::client::kube::{Kube, KubeError};
use crate::client::{Cluster, repeat};
use crate::inventory::lease::{DURATION, name_for, spec_of};
use crate::model::{ObjectRef, merged};

const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(500);
/// How long to wait for a holder that is alive.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Lease {
    kube: Kube,
    name: ObjectRef,
    identity: String,
    /// Keeps the timed renewal and the one before a write from conflicting with each other.
    renewing: Mutex<()>,
}

impl Run {
    /// Does `work` while holding the Lease `aclctl-PURPOSE`. It must read afresh: another run may have done it.
    /// A run that holds another Lease keeps that one.
    pub async fn exclusively<T>(
        &self,
        namespace: &str,
        purpose: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if self.lease.borrow().is_some() {
            return work.await;
        }
        self.holding(self.take_lease(namespace, purpose).await?, Box::pin(work)).await
    }

    async fn take_lease(&self, namespace: &str, purpose: &str) -> Result<Rc<Lease>> {
        let lease = Rc::new(Lease {
            kube: self.cluster().kube.clone(),
            name: name_for(namespace, purpose),
            identity: format!("kubectl-aclctl-{}", uuid::Uuid::new_v4().simple()),
            renewing: Mutex::new(()),
        });
        let step = Step::new("hold", lease.name.in_full());
        lease.acquire(self.cluster()).await.with_context(|| step.title())?;
        self.steps.finish(self.steps.begin(step));
        Ok(lease)
    }

    async fn holding<T>(&self, lease: Rc<Lease>, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.lease.replace(Some(Rc::clone(&lease)));
        let work = async {
            let outcome = work.await;
            if outcome.is_err() {
                self.clean_up().await;
            }
            outcome
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = lease.keep_alive() => match never {},
        };
        self.lease.replace(None);
        // If the release fails, the Lease expires by itself.
        let _ = lease.hand_to("").await;
        outcome
    }
}

impl Lease {
    /// Fails unless this run still holds the Lease, and will for its full duration.
    pub async fn renew(&self) -> Result<()> {
        self.hand_to(&self.identity).await
    }

    async fn acquire(&self, cluster: &Cluster) -> Result<()> {
        let (started, mut waiting) = (Instant::now(), None);
        let mut last_seen = (None, started);
        let mut try_to_take = async || {
            let read: Option<Value> = self.kube.get(&self.name).await?;
            let spec = spec_of(read.as_ref());
            if last_seen.0 != spec.renew_time {
                last_seen = (spec.renew_time.clone(), Instant::now());
            }
            // The Lease's age is by its `renewTime`. In case that lies in the future, the time for which it has not
            // changed counts too.
            let age =
                spec.renew_time.map_or(Duration::MAX, |renewed| elapsed(renewed.0, self.kube.clock().now()));
            let is_taken =
                spec.holder_identity.is_some_and(|holder| !holder.is_empty() && holder != self.identity);
            if cluster.is_rehearsal() || !is_taken || age.max(last_seen.1.elapsed()) > DURATION {
                return match self.write(read.as_ref(), &self.identity).await {
                    Err(error) if error.is_conflict() => Ok(None),
                    written => written.map(Some),
                };
            }
            waiting.get_or_insert_with(|| {
                cluster.progress.waiting(&format!("Waiting for another run's {}", self.name), ACQUIRE_TIMEOUT)
            });
            Ok(None)
        };
        let taken =
            repeat(started + ACQUIRE_TIMEOUT, POLL_EVERY, async || try_to_take().await.transpose()).await;
        Ok(taken.context("another run is making this repair; try again when it is done")??)
    }

    async fn keep_alive(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            // A failure here is ignored: the renewal before the next write reports it.
            let _ = self.renew().await;
        }
    }

    async fn hand_to(&self, holder: &str) -> Result<()> {
        let _alone = self.renewing.lock().await;
        let read: Option<Value> = self.kube.get(&self.name).await?;
        if spec_of(read.as_ref()).holder_identity.as_ref() != Some(&self.identity) {
            bail!("another run has taken over {}", self.name);
        }
        Ok(self.write(read.as_ref(), holder).await?)
    }

    async fn write(&self, read: Option<&Value>, holder: &str) -> Result<(), KubeError> {
        let spec = api::LeaseSpec {
            holder_identity: Some(holder.to_owned()),
            lease_duration_seconds: DURATION.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(self.kube.clock().now())),
            ..api::LeaseSpec::default()
        };
        let wanted = json!(api::Lease { spec: Some(spec), ..api::Lease::default() });
        match read {
            Some(read) => self.kube.patch(&self.name, read, &merged(read, &wanted)).await.map(drop),
            None => self.kube.create(&self.name, &wanted).await.map(drop),
        }
    }
}
