//! Takes back the changes of one repair, from the last to the first.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::{consul, kube};
use crate::client::Cluster;
use crate::model::text::count;
use crate::model::{Change, Grade, ObjectRef};
use crate::record::RecordedChange;
use crate::writes::{Repair, Run, poll};

/// How long a deleted object may take to go, or a log to show a line.
const SETTLING: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct TakeBack {
    pub subject: ObjectRef,
    pub reversals: Vec<Reversal>,
    pub is_done: Rc<Cell<bool>>,
}

#[derive(Clone, Debug)]
pub struct Reversal {
    /// The context of this run that leads to the cluster of the change.
    pub context: String,
    pub recorded: RecordedChange,
    /// How often earlier undos have sent its inverse.
    pub attempts: usize,
}

/// The error for what has changed since a repair.
pub fn changed(what: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!(
        "{what} since the repair, so nothing of that repair is undone; take it back by hand if you must"
    )
}

#[async_trait::async_trait(?Send)]
impl Repair for TakeBack {
    async fn apply(&self, run: &Run) -> Result<()> {
        // A management token is judged before the Secret that holds it goes.
        for reversal in self.reversals.iter().filter(|one| one.recorded.change.least_grade() > Grade::Safe) {
            if let Change::Consul { servers, operation } = &reversal.recorded.change {
                consul::require_other_manager(run.on(&reversal.context)?.cluster(), servers, operation)
                    .await?;
            }
        }
        let mut proofs = Vec::new();
        for reversal in &self.reversals {
            let run = run.on(&reversal.context)?;
            match &reversal.recorded.change {
                Change::Create { object, content } => kube::delete(&run, reversal, object, content).await?,
                Change::Patch { object, fields } => kube::restore(&run, reversal, object, fields).await?,
                Change::Revise { object, from, to, fields, .. } => {
                    kube::revise_back(&run, reversal, object, [from, to], fields).await?;
                }
                Change::Consul { servers, operation } => {
                    Box::pin(consul::take_back(&run, &self.subject, reversal, servers, operation)).await?;
                }
                other => bail!("cannot undo {}", other.title()),
            }
            proofs.push((run.cluster().clone(), reversal.clone()));
        }
        let is_done = Rc::clone(&self.is_done);
        run.verify(self.subject.clone(), "that each change is taken back", async move {
            // Of several patches of one object, the first decides what it must hold.
            for (index, (cluster, reversal)) in proofs.iter().enumerate() {
                let change = &reversal.recorded.change;
                let is_overlaid =
                    |(_, other): &(Cluster, Reversal)| other.recorded.change.object() == change.object();
                if !(matches!(change, Change::Patch { .. }) && proofs.iter().skip(index + 1).any(is_overlaid))
                {
                    let what = format!("the undo of {}", change.title());
                    poll(&*cluster.progress, &what, SETTLING, async || {
                        is_taken_back(cluster, reversal).await
                    })
                    .await?;
                }
            }
            is_done.set(true);
            Ok(format!("{} taken back, and read again", count(proofs.len(), "change")))
        });
        Ok(())
    }
}

async fn is_taken_back(cluster: &Cluster, reversal: &Reversal) -> Result<bool> {
    match &reversal.recorded.change {
        Change::Consul { servers, operation } => {
            Box::pin(consul::is_taken_back(cluster, reversal, servers, operation)).await
        }
        change => kube::is_taken_back(&cluster.kube, change).await,
    }
}
