//! Consul's ACL bootstrap reset, which gives a new management token. It loses no data, and old tokens stay valid.
//!
//! While the reset file is on the leader, anyone can bootstrap. So it removes itself, and in case its container ends
//! first, the StatefulSet is annotated for as long as the file may exist.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use secrecy::SecretString;

use crate::audit::Code;
use crate::client::consul::ConsulError;
use crate::client::kube::KubeError;
use crate::consul::{CONTAINER, Installation, RESET_ANNOTATION, Session};
use crate::model::{Change, ConsulOperation, Kind, ObjectRef};
use crate::writes::{Repair, Run};

/// Enough for the refusal that gives the index, a change of leader, and a lost reply.
const MAX_ATTEMPTS: u32 = 5;
/// How long an exec that was under way at an interrupt may take to end.
const EXEC_IN_FLIGHT: Duration = Duration::from_secs(3);

/// Writes `$1` to the file `$2`, once a process that outlives the exec is there to remove it 15 s later.
const WRITE_FOR_A_MOMENT: &str =
    r#"(trap '' HUP; sleep 15; rm -f -- "$2") </dev/null >/dev/null 2>&1 & printf %s "$1" > "$2""#;

pub fn reset_file(installation: &Installation) -> String {
    format!("{}/acl-bootstrap-reset", installation.settings.data_dir().trim_end_matches('/'))
}

/// One Lease guards every bootstrap of an installation and every change to its reset file.
pub fn lease_purpose(installation: &Installation) -> String {
    format!("{}-bootstrap", installation.prefix())
}

/// The accessor and the secret of a new management token. The caller stores it, and then calls [`unmark`].
pub async fn bootstrap(
    run: &Run,
    session: &Session<'_>,
    code: &Code,
    needs_reset: bool,
) -> Result<(String, SecretString)> {
    let (installation, kube) = (session.installation, &run.cluster().kube);
    session.require_agreement().await?;
    let (leader, _) = session.reach_leader().await?;
    if needs_reset {
        kube.require_exec(&installation.object(Kind::Pod, &leader.name)).await?;
    }
    let set = installation.stateful_set();
    let reset = Rc::new(Reset {
        installation: installation.clone(),
        was_marked: Cell::new(is_marked(run, installation).await?),
        writes: RefCell::default(),
    });
    run.clean_up_if_stopped(reset.clone());
    run.annotate(&set, RESET_ANNOTATION, Some(code.name)).await?;
    // It is one step, because only the first call shows whether Consul is fresh or needs the reset.
    let change = installation.change(ConsulOperation::Bootstrap { reset_file: reset_file(installation) });
    run.write(change, reset.bootstrap(run, session)).await
}

pub async fn unmark(run: &Run, installation: &Installation) -> Result<()> {
    run.annotate(&installation.stateful_set(), RESET_ANNOTATION, None).await
}

async fn is_marked(run: &Run, installation: &Installation) -> Result<bool> {
    Ok(run.annotation(&installation.stateful_set(), RESET_ANNOTATION).await?.is_some())
}

/// An exec that can still be awaited after an interrupt.
type Exec = Shared<LocalBoxFuture<'static, Result<(), KubeError>>>;

/// A reset under way. As a repair, it is the clean-up after one that has failed or was interrupted.
#[derive(Debug)]
struct Reset {
    installation: Installation,
    /// An earlier run may have left a file on any server.
    was_marked: Cell<bool>,
    writes: RefCell<Vec<(ObjectRef, Exec)>>,
}

impl Reset {
    async fn bootstrap(&self, run: &Run, session: &Session<'_>) -> Result<(String, SecretString)> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let (leader, agent) = session.reach_leader().await?;
            run.check_lease().await?;
            match agent.bootstrap().await {
                Ok(token) => {
                    // The index has changed, so every reset file is void.
                    self.was_marked.set(false);
                    self.writes.take();
                    return Ok(token);
                }
                Err(ConsulError::AlreadyBootstrapped(index)) if attempt < MAX_ATTEMPTS => {
                    run.check_lease().await?;
                    let leader = self.installation.object(Kind::Pod, &leader.name);
                    self.write_index(run, leader, index).await.context("write the reset index")?;
                }
                Err(ConsulError::Other(_) | ConsulError::Silent(_) | ConsulError::NoLeader)
                    if attempt < MAX_ATTEMPTS => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn write_index(&self, run: &Run, pod: ObjectRef, index: u64) -> Exec {
        let (kube, target, path) = (run.cluster().kube.clone(), pod.clone(), reset_file(&self.installation));
        let write = async move {
            let command = ["sh", "-c", WRITE_FOR_A_MOMENT, "sh", &index.to_string(), &path];
            kube.exec(&target, CONTAINER, &command).await
        };
        let write = write.boxed_local().shared();
        self.writes.borrow_mut().push((pod, write.clone()));
        write
    }
}

#[async_trait(?Send)]
impl Repair for Reset {
    async fn apply(&self, run: &Run) -> Result<()> {
        let mut is_certain = !self.was_marked.get();
        let writes = self.writes.borrow().clone();
        for (pod, write) in writes {
            match tokio::time::timeout(EXEC_IN_FLIGHT, write).await {
                Ok(Err(refusal)) if refusal.is_lasting() => continue,
                Ok(Ok(())) => {}
                // The exec may still write the file after it is removed here.
                _ => is_certain = false,
            }
            remove_file(run, &self.installation, &pod).await.context(STILL_OPEN)?;
        }
        ensure!(is_certain, STILL_OPEN);
        unmark(run, &self.installation).await
    }
}

const STILL_OPEN: &str = "Consul may be open to a bootstrap by anyone until you repair acl/reset-unfinished";

async fn remove_file(run: &Run, installation: &Installation, pod: &ObjectRef) -> Result<()> {
    let (kube, path) = (&run.cluster().kube, reset_file(installation));
    let change = Change::RemoveFile { pod: pod.clone(), path: path.clone() };
    run.write(change, kube.exec_or_review(pod, CONTAINER, &["rm", "-f", "--", &path])).await
}

/// Removes the reset file that a killed reset may have left.
#[derive(Debug)]
pub struct RemoveResetFile(pub Installation);

#[async_trait(?Send)]
impl Repair for RemoveResetFile {
    async fn apply(&self, run: &Run) -> Result<()> {
        run.exclusively(&self.0.namespace, &lease_purpose(&self.0), self.remove(run)).await
    }
}

impl RemoveResetFile {
    async fn remove(&self, run: &Run) -> Result<()> {
        let (installation, kube) = (&self.0, run.cluster().kube.clone());
        if !is_marked(run, installation).await? {
            return Ok(());
        }
        ensure!(
            !installation.servers.is_empty(),
            "no server runs, and the file may be on any one's volume; scale them up first"
        );
        let (mut cleared, mut stopped) = (Vec::new(), Vec::new());
        for server in &installation.servers {
            let pod = installation.object(Kind::Pod, &server.name);
            if crate::consul::read_pod(&kube, &pod).await.running().is_ok() {
                remove_file(run, installation, &pod).await?;
                cleared.push(pod);
            } else {
                stopped.push(pod.name);
            }
        }
        // Only the leader reads the file, so Consul is safe for now once the running servers are cleared.
        if !stopped.is_empty() {
            run.advise(format!(
                "the file may be on the volume of {}; run this again once that runs",
                stopped.join(", ")
            ));
            ensure!(!cleared.is_empty(), "no server is running");
            return Ok(());
        }
        unmark(run, installation).await?;
        let path = reset_file(installation);
        let list = run.cluster().with_context(installation.consul_command(&["acl", "token", "list"]));
        run.advise_running(
            "someone may have made a management token meanwhile; look for one that you do not know",
            &list,
        );
        run.verify(installation.stateful_set(), "that no server has the file", async move {
            for pod in &cleared {
                kube.exec(pod, CONTAINER, &["sh", "-c", r#"test ! -e "$1""#, "sh", &path]).await?;
            }
            Ok(format!("no server has {path}"))
        });
        Ok(())
    }
}
