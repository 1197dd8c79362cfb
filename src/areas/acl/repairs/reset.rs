//! Consul's own way back to a management token. It loses no data, and every old token stays valid.

use anyhow::{Context, Result};
use secrecy::SecretString;

use crate::client::consul::ConsulError;
use crate::client::kube::{Kind, ObjectRef};
use crate::installation::{CONTAINER, Session};
use crate::repair::{Run, Step};
use crate::term::text::quote;

const FILE: &str = "acl-bootstrap-reset";
/// Enough for the refusal that gives the index, a change of leader, and a lost reply.
const ATTEMPTS: u32 = 5;

/// The accessor and the secret of a new management token.
///
/// It is one step, because only the first call shows whether Consul is fresh or needs the reset.
pub async fn bootstrap(
    run: &Run,
    session: &Session<'_>,
    needs_reset: bool,
) -> Result<(String, SecretString)> {
    let (installation, kube) = (session.installation, &run.cluster().kube);
    session.require_agreement().await?;
    let (leader, _) = session.reach_leader().await?;
    if needs_reset {
        kube.require_exec(&installation.object(Kind::Pod, &leader.name)).await?;
    }
    let path = format!("{}/{FILE}", installation.settings.data_dir().trim_end_matches('/'));
    let step = Step::new("bootstrap", format!("the ACLs of {}", installation.stateful_set()))
        .diff([
            format!("+ {path} on the leader, by exec, if Consul is bootstrapped already"),
            "+ a management token <hidden>".to_owned(),
        ])
        .not_rehearsed("Consul has no dry run of it");
    let mut marked: Option<ObjectRef> = None;
    let outcome = run
        .write(step, async {
            let mut attempt = 0;
            loop {
                attempt += 1;
                let (leader, agent) = session.reach_leader().await?;
                let leader = installation.object(Kind::Pod, &leader.name);
                if let Some(former) = marked.take_if(|pod| *pod != leader) {
                    run.check_lease().await?;
                    // Only the leader's file counts, and a successful reset makes any other void.
                    let _ = kube.exec(&former, CONTAINER, &["rm", "-f", "--", &path]).await;
                }
                run.check_lease().await?;
                match agent.bootstrap().await {
                    Ok(token) => return Ok(token),
                    Err(ConsulError::AlreadyBootstrapped(index)) if attempt < ATTEMPTS => {
                        run.check_lease().await?;
                        let write = ["sh", "-c", r#"printf %s "$1" > "$2""#, "sh", &index.to_string(), &path];
                        kube.exec(marked.insert(leader), CONTAINER, &write)
                            .await
                            .context("write the reset index")?;
                    }
                    Err(ConsulError::Other(_) | ConsulError::Silent(_) | ConsulError::NoLeader)
                        if attempt < ATTEMPTS => {}
                    Err(error) => return Err(anyhow::Error::from(error)),
                }
            }
        })
        .await;
    // While the file is there, anyone who reaches Consul can bootstrap it.
    if let Some(pod) = marked.filter(|_| outcome.is_err())
        && kube.exec(&pod, CONTAINER, &["rm", "-f", "--", &path]).await.is_err()
    {
        let remove = format!("kubectl exec {} -- rm -f {}", pod.arguments(), quote(&path));
        run.advise_running("Consul may be open to a bootstrap until you run", run.cluster().aimed(&remove));
    }
    outcome
}
