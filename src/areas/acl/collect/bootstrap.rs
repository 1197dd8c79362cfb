//! Tests the rights of the stored token and of the user's. It never calls the bootstrap endpoint, which is a write.

use secrecy::SecretString;

use super::UsableAgent;
use crate::areas::acl::facts::TokenRights;
use crate::client::consul::{Agent, ConsulError, Grant};
use crate::consul::Session;
use crate::model::{Problem, Reading};

/// The rights of the stored token, and of the supplied one.
pub async fn read(
    session: &Session<'_>,
    agent: UsableAgent<'_>,
) -> (Reading<TokenRights>, Reading<TokenRights>) {
    let test = async |token: &SecretString| match &agent {
        Ok(agent) => Reading::of(assess(agent, token).await),
        Err(problem) => Reading::Unreadable(problem.clone()),
    };
    let stored = match &session.stored {
        Reading::Found(Some(token)) => test(token).await,
        other => other.clone().map(|_| TokenRights::Empty),
    };
    let supplied = match session.supplied {
        Some(supplied) => test(&supplied.value).await,
        None => Reading::Absent,
    };
    (stored, supplied)
}

pub async fn assess(agent: &Agent, token: &SecretString) -> Result<TokenRights, ConsulError> {
    let holder = agent.with_token(Some(token.clone()));
    let manages = match holder.own_token().await {
        Err(ConsulError::NotBootstrapped) => return Ok(TokenRights::NotBootstrapped),
        Err(ConsulError::UnknownToken) if !holder.knows_token().await? => return Ok(TokenRights::Unknown),
        // The leader knows the token, so this server refused it during an election, or lags behind.
        Err(ConsulError::UnknownToken) => {
            return Err(
                Problem::new("the server and its leader disagree on the token", "run this again").into()
            );
        }
        answer => answer?.manages(&[]),
    };
    Ok(if manages {
        TokenRights::Manages
    } else if !holder.may(Grant::write("acl", "")).await? {
        TokenRights::Weak
    } else if holder.may(Grant::write("agent", "")).await? {
        TokenRights::Manages
    } else {
        TokenRights::LacksAgentWrite
    })
}
