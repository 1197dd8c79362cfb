//! The replication token in a primary's Secrets, or in a secondary's.

use k8s_openapi::api::core::v1::Secret;
use secrecy::{ExposeSecret, SecretString};

use crate::areas::acl::facts::{Acls, ReplicationToken, TokenPlace};
use crate::client::consul::Agent;
use crate::client::kube::last_write;
use crate::consul::federation::Datacenter;
use crate::consul::{Session, Source, TokenRole, fingerprint, read_token, token_in};
use crate::model::Kind;

/// Other checks report a Secret that cannot be read.
pub async fn read(session: &Session<'_>, agent: &Agent, consul: &Acls) -> Option<ReplicationToken> {
    let (installation, kube) = (session.installation, &session.cluster.kube);
    let place = |name: &str, key: &str| TokenPlace {
        secret: installation.object(Kind::Secret, name),
        key: key.to_owned(),
    };
    let (own, copy) = match &installation.token {
        Source::Secret { name, key } if installation.token_role == TokenRole::Replication => {
            (place(name, key), None)
        }
        _ => {
            let secret =
                consul.components.found()?.secrets.iter().find(|secret| secret.is_for_replication())?;
            (
                place(&secret.name, "token"),
                Some(place(&format!("{}-federation", installation.prefix()), "replicationToken")),
            )
        }
    };
    let secret = kube.get::<Secret>(&own.secret).await.ok()??;
    let token = token_in(&secret, &own.key)?;
    let works = async |token: SecretString| {
        agent.with_token(Some(token)).token_with_rights().await.ok().map(|token| token.is_some())
    };
    let stale_copy = async {
        let copy = copy?;
        let stored = read_token(kube, &copy.secret, &copy.key).await.found()?.clone()?;
        (stored.expose_secret() != token.expose_secret() && works(stored).await == Some(false))
            .then_some(copy)
    };
    Some(ReplicationToken {
        stale_copy: stale_copy.await,
        datacenter: Datacenter::read(installation, agent).await,
        fingerprint: fingerprint(token.expose_secret()),
        works: works(token).await?,
        written: last_write(&secret.metadata, &format!("/f:data/f:{}", own.key)).map(|write| write.at),
        place: own,
    })
}
