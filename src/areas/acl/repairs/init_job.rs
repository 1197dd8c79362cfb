//! Runs the chart's init job again, as Helm has applied it.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::batch::v1::Job;
use serde_json::{Value, json};

use crate::areas::acl::collect::init_job::{read_error, summarise};
use crate::areas::acl::collect::recorded_job;
use crate::areas::acl::facts::JobState;
use crate::consul::Installation;
use crate::documents::typed;
use crate::model::{Kind, ObjectRef, merged};
use crate::writes::{GiveUp, Repair, Run};

const JOB_TIMEOUT: Duration = Duration::from_secs(300);
/// After this long with one error, the copy is stuck too.
const MAX_RETRYING: Duration = Duration::from_secs(45);

/// A copy runs under another name, and the old job goes last. So its finding stays until all is done, and its log
/// stays if the copy fails.
#[derive(Debug)]
pub struct RerunInitJob(pub Installation);

#[async_trait::async_trait(?Send)]
impl Repair for RerunInitJob {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (installation, kube, old) = (&self.0, run.cluster().kube.clone(), self.0.init_job());
        let Some(stuck) =
            kube.get::<Job>(&old).await?.filter(|job| summarise(job).state != JobState::Succeeded)
        else {
            return Ok(());
        };
        let is_old = |read: &Value| read.pointer("/metadata/uid") == Some(&json!(stuck.metadata.uid));
        run_copy(run, installation, run.delete(&old, is_old)).await?;
        run.verify(old.clone(), "that the old job is gone", async move {
            match kube.get::<Job>(&old).await?.filter(|job| job.metadata.uid == stuck.metadata.uid) {
                Some(_) => bail!("{old} is still there; look at its finalizers"),
                None => Ok("a new run has succeeded, and the old job is gone".to_owned()),
            }
        });
        Ok(())
    }
}

/// Runs a copy of the job to its success, and then `afterwards`, while no other run does.
pub async fn run_copy(
    run: &Run,
    installation: &Installation,
    afterwards: impl Future<Output = Result<()>>,
) -> Result<()> {
    let kube = &run.cluster().kube;
    let copy = installation.object(Kind::Job, &format!("{}-acl-init-aclctl", installation.prefix()));
    let record =
        recorded_job::read(kube, installation).await?.context("Helm's record of the release is gone")?;
    let wanted = as_copy(
        &record.job.with_context(|| format!("Helm's revision {} has no ACL init job", record.revision))?,
    );
    let rerun = async {
        let has_ended =
            |read: &Value| typed::<Job>(read).is_ok_and(|job| summarise(&job).state != JobState::Running);
        run.delete(&copy, has_ended).await?;
        if kube.get::<Value>(&copy).await?.is_none() {
            run.ensure(&copy, &wanted).await?;
        }
        run.wait(
            &format!("that copy of revision {}'s job to succeed", record.revision),
            JOB_TIMEOUT,
            async || has_succeeded(run, installation, &copy).await,
        )
        .await?;
        run.delete(&copy, |_| true).await?;
        afterwards.await
    };
    Box::pin(run.exclusively(&installation.namespace, &format!("init-job-{}", installation.name), rerun))
        .await?;
    run.forget_undo();
    Ok(())
}

async fn has_succeeded(run: &Run, installation: &Installation, copy: &ObjectRef) -> Result<bool> {
    let kube = &run.cluster().kube;
    let job: Job = kube.get(copy).await?.ok_or_else(|| GiveUp(format!("{copy} was deleted")))?;
    let state = summarise(&job).state;
    if state == JobState::Succeeded {
        return Ok(true);
    }
    match read_error(kube, installation, &job).await? {
        Some(error) if state == JobState::Failed || error.repeated_for >= MAX_RETRYING => {
            bail!(GiveUp(format!("{copy} fails too: {error}")))
        }
        Some(error) => bail!(error.to_string()),
        None if state == JobState::Failed => bail!(GiveUp(format!("{copy} has failed; read its log"))),
        None => Ok(false),
    }
}

/// The copy gets one try, and removes itself if this run cannot.
fn as_copy(job: &Value) -> Value {
    let limits = json!({ "backoffLimit": 0, "activeDeadlineSeconds": JOB_TIMEOUT.as_secs(), "ttlSecondsAfterFinished": 3_600 });
    json!({ "apiVersion": "batch/v1", "kind": "Job", "spec": merged(job.get("spec").unwrap_or(&Value::Null), &limits) })
}
