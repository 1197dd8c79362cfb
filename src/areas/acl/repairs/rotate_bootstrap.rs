//! `rotate bootstrap-token`.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{Pod, Secret};
use secrecy::SecretString;

use super::bootstrap_token::{keeping_old, last_copy, report_others};
use super::federation::{can_spare_a_server, restart_servers};
use super::revoke::{every_server, revoke};
use super::{FOLLOWER_LAG, ensure_token, verify};
use crate::client::Cluster;
use crate::client::consul::{Agent, MANAGEMENT_POLICY_ID};
use crate::client::kube::last_write;
use crate::consul::acl::directory::MANAGEMENT_POLICY;
use crate::consul::acl::holders::REPLACED;
use crate::consul::acl::naming;
use crate::consul::{CONTAINER, Copies, Credential, Installation, Session, Source, of_servers, token_in};
use crate::inventory::PodState;
use crate::model::{Kind, ObjectRef};
use crate::writes::{ByHand, Repair, Run};

const DESCRIPTION: &str = "Bootstrap Token (rotated by kubectl-aclctl)";

#[derive(Debug)]
pub struct RotateBootstrapToken(pub Installation);

/// The bootstrap Secret, as it is now.
struct Stored {
    name: ObjectRef,
    key: String,
    secret: Secret,
    token: SecretString,
}

impl Stored {
    async fn read(cluster: &Cluster, installation: &Installation) -> Result<Self> {
        let Source::Secret { name, key } = &installation.token else {
            bail!(ByHand(
                "no Secret holds this installation's bootstrap token. If Vault does, replace it there"
                    .to_owned()
            ))
        };
        let name = installation.object(Kind::Secret, name);
        let secret = cluster.kube.get::<Secret>(&name).await?.unwrap_or_default();
        let token =
            token_in(&secret, key).with_context(|| format!("{name} holds no token; run doctor first"))?;
        Ok(Self { name, key: key.clone(), secret, token })
    }

    /// The value that was replaced last.
    fn replaced(&self) -> Option<SecretString> {
        token_in(&self.secret, &format!("{}{REPLACED}{}", self.key, last_copy(&self.key, &self.secret)?))
    }
}

impl RotateBootstrapToken {
    pub async fn copies(&self, cluster: &Cluster) -> Result<Copies> {
        let stored = Stored::read(cluster, &self.0).await?;
        let replaced = stored.replaced().filter(|_| self.0.rotations.contains(&Credential::BootstrapToken));
        let mut copies = Copies::of(
            &cluster.kube,
            &self.0,
            &replaced.into_iter().chain([stored.token]).collect::<Vec<_>>(),
        )
        .await?;
        // The servers are restarted for their own Secret, and the init Job reads it anew.
        let is_handled = |user: &ObjectRef| [self.0.stateful_set(), self.0.init_job()].contains(user);
        copies.places.retain(|place| place.object != stored.name || !place.used_by.iter().all(is_handled));
        Ok(copies)
    }

    async fn rotate(&self, run: &Run) -> Result<()> {
        let (cluster, set, mark) =
            (run.cluster(), self.0.stateful_set(), Credential::BootstrapToken.annotation());
        let (stored, session) =
            (Stored::read(cluster, &self.0).await?, Session::open(cluster, &self.0).await);
        let servers = every_server(&session).await?;
        let holder = servers.first().context("there is no server")?.with_token(Some(stored.token.clone()));
        let current = holder
            .token_with_rights()
            .await?
            .with_context(|| format!("Consul rejects the token in {}; run doctor first", stored.name))?;
        ensure!(
            current.manages(&holder.roles_with(MANAGEMENT_POLICY_ID).await?),
            "the token in {} is no management token; run doctor first",
            stored.name
        );

        let old = run.annotation(&set, &mark).await?.unwrap_or_else(|| current.accessor.clone());
        let is_resumed = old != current.accessor;
        let (old_secret, accessor, new) = if old == current.accessor {
            self.require_servers_do_without(cluster, &holder).await?;
            run.prove_own(
                &stored.name,
                &keeping_old(&stored.key, Some(&stored.secret), &uuid::Uuid::new_v4().to_string().into()),
            )
            .await?;
            run.annotate(&set, &mark, Some(&old)).await?;
            let accessor = ensure_token(
                run,
                &self.0,
                &holder,
                &format!("successor of {old}"),
                DESCRIPTION,
                MANAGEMENT_POLICY,
            )
            .await?;
            let new = holder.token_secret(&accessor).await?;
            holder.vouch_for(&new);
            let is_accepted = async || {
                futures::future::try_join_all(
                    servers.iter().map(async |agent| agent.with_token(Some(new.clone())).own_token().await),
                )
                .await
                .map(|_| true)
            };
            run.wait("every server to accept the new token", FOLLOWER_LAG, is_accepted).await?;
            run.amend(&stored.name, &keeping_old(&stored.key, Some(&stored.secret), &new)).await?;
            (stored.token.clone(), accessor, new)
        } else {
            let replaced = stored.replaced().with_context(|| format!("{} was changed during a rotation; revoke the token {old} yourself, and remove the annotation {mark} of {set}", stored.name))?;
            // The annotation alone must not get a token deleted.
            let known = holder.with_token(Some(replaced.clone())).token_with_rights().await?;
            ensure!(
                known.is_some_and(|token| token.accessor == old) || holder.token(&old).await?.is_none(),
                "the annotation {mark} of {set} does not name the token that was replaced"
            );
            (replaced, current.accessor, stored.token.clone())
        };
        drop((servers, holder));

        // A leader makes the token of its config again, if that is missing.
        if self.0.settings.management_token_from.is_some() {
            let secret: Secret = cluster.kube.get(&stored.name).await?.unwrap_or_default();
            let written =
                last_write(&secret.metadata, "/f:data").map(|write| write.at).filter(|_| is_resumed);
            restart_servers(run, &self.0, |pod: &Pod| {
                written.is_none_or(|written| pod.running_since(CONTAINER) <= Some(written))
            })
            .await?;
        }
        let installation = of_servers(&cluster.kube, &set).await?.context("the servers are gone")?;
        let session = Session::open(cluster, &installation).await;
        let agent = session.reach_any().await?.1.with_token(Some(new));
        revoke(run, &session, &agent, &[(old.clone(), old_secret)]).await?;
        run.annotate(&set, &mark, None).await?;
        run.advise(format!("the token {old} is revoked. It stays in {} under {}{REPLACED}N, since a backup from before needs it", stored.name, stored.key));
        report_others(run, &installation, &agent, &[accessor, old]).await;
        verify::secret_holds_token(run, &installation, &stored.name, &stored.key);
        Ok(())
    }

    /// Fails if the servers may themselves depend on the old token in a way that the rotation would not end.
    async fn require_servers_do_without(&self, cluster: &Cluster, agent: &Agent) -> Result<()> {
        let (set, settings, own) = (self.0.stateful_set(), &self.0.settings, self.0.token_secret());
        let copies = self.copies(cluster).await?.places;
        if let Some(place) = copies.iter().find(|place| {
            Some(&place.object) != own.as_ref() && (place.object == set || place.used_by.contains(&set))
        }) {
            bail!(ByHand(format!(
                "the servers' own config has this token, in {place}; take it out there, and restart them first"
            )));
        }
        if settings.management_token_from.is_some() && !can_spare_a_server(&self.0) {
            bail!(ByHand("the servers preset this token, and would make it again unless they are restarted, which takes at least three of them".to_owned()));
        }
        let tokens = agent.tokens().await?;
        let hosts: Vec<_> = tokens
            .iter()
            .filter(|token| token.has_policy(crate::consul::acl::policy::NAME))
            .map(|token| naming::made_for(&token.description))
            .collect();
        let lacking = self.0.servers.iter().find(|server| {
            settings.chart_managed
                && settings.agent_token_from.is_none()
                && naming::lacks_token(&self.0, &server.name, &hosts)
        });
        lacking.map_or(Ok(()), |server| {
            bail!(
                "Consul lists no token for {}, which may be using this one; run `rotate server-tokens` first",
                server.name
            )
        })
    }
}

#[async_trait::async_trait(?Send)]
impl Repair for RotateBootstrapToken {
    async fn apply(&self, run: &Run) -> Result<()> {
        run.forget_undo();
        run.exclusively(&self.0.namespace, &super::reset::lease_purpose(&self.0), Box::pin(self.rotate(run)))
            .await
    }
}
