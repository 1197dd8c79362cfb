//! What can be wrong with a login, and whether a new pod would get a token that works.

use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};

use super::consumer::AclConsumer;
use super::{binding, reviewer};
use crate::consul::{Session, token_in};
use crate::model::{Kind, ObjectRef, Problem, Reading};

/// A workload that gets its token by logging in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub workload: ObjectRef,
    pub method: String,
    /// What Consul lacks for it; absent if nothing.
    pub gap: Reading<LoginGap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LoginGap {
    Method,
    Rule,
    /// The mesh's method has no rule that gives a pod the identity of its own service.
    MeshRule,
    Role(String),
    /// Deleting a policy unlinks it from its roles.
    #[serde(rename_all = "camelCase")]
    EmptyRole {
        role: String,
        id: String,
    },
    /// None of its policies has this right here.
    WeakRole {
        role: String,
        right: String,
    },
}

/// The token with which an auth method has Kubernetes check a pod's account.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reviewer {
    pub method: String,
    pub state: ReviewerState,
    /// The method's `Host` is the API server of whichever cluster the servers run in.
    pub is_host_local: bool,
    /// The method has no CA in common with the chart's Secret.
    pub has_other_ca: bool,
    /// The chart's Secret holds a token and a CA.
    pub has_replacement: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReviewerState {
    /// The Secret that it was issued for holds it still.
    Working,
    /// This cluster issued it, and no longer takes it.
    Revoked,
    /// This cluster does not take it, and nothing shows that it ever did.
    Foreign,
    /// It is kept in no Secret, and has not expired.
    Unverifiable,
}

impl Reviewer {
    /// Whether this cluster refuses the token, so that every login fails.
    pub fn is_rejected(&self) -> bool {
        matches!(self.state, ReviewerState::Revoked | ReviewerState::Foreign)
    }
}

/// Completes "WORKLOAD: …".
pub fn describe(gap: &LoginGap, method: &str) -> String {
    match gap {
        LoginGap::Method => format!("the auth method {method} does not exist"),
        LoginGap::Rule => format!("{method} has no binding rule for it"),
        LoginGap::MeshRule => format!("{method} has no binding rule for the mesh's pods"),
        LoginGap::Role(role) => format!("the role {role} does not exist"),
        LoginGap::EmptyRole { role, .. } => format!("the role {role} has no policy, so it grants nothing"),
        LoginGap::WeakRole { role, right } => format!("no policy of the role {role} grants {right} here"),
    }
}

/// Why a new pod in the place of this one would have no token. One that runs with a dead token may still serve.
pub async fn obstacle(session: &Session<'_>, pod: &AclConsumer) -> Result<Option<String>, Problem> {
    let (_, agent) = session.reach_any().await?;
    for method in
        pod.methods.iter().filter(|method| pod.login.as_ref().is_none_or(|login| login.method == method.name))
    {
        let gap = binding::gap_of_account(session, &agent, method, pod)
            .await
            .map_err(|error| session.explain(error))?;
        if let Some(gap) = gap {
            return Ok(Some(describe(&gap, &method.name)));
        }
        let reviewer = reviewer::read(session, &agent, method).await?;
        if reviewer.is_some_and(|one| one.is_rejected()) {
            return Ok(Some(format!("this cluster does not take the reviewer token of {}", method.name)));
        }
    }
    for name in pod.secrets.keys() {
        let secret = session.installation.object(Kind::Secret, name);
        let Some(stored) = session.cluster.kube.get::<Secret>(&secret).await? else {
            return Ok(Some(format!("{secret} does not exist")));
        };
        let is_accepted = match token_in(&stored, "token") {
            Some(token) => agent.with_token(Some(token)).token_with_rights().await?.is_some(),
            // A Secret of the user's own may have its token under another key.
            None => stored.data.is_none_or(|data| !data.contains_key("token")),
        };
        if !is_accepted {
            return Ok(Some(format!("Consul does not accept the token in {secret}")));
        }
    }
    Ok(None)
}
