//! What the installation's token, and the user's, are good for. Only reads: the bootstrap endpoint is a write.

use secrecy::SecretString;

use crate::areas::acl::facts::Standing;
use crate::client::consul::{Agent, ConsulError, Grant};
use crate::client::{Problem, Reading};
use crate::installation::Session;

/// The standing of the stored token, and of the supplied one.
pub async fn read(
    session: &Session<'_>,
    agent: Result<&Agent, Problem>,
) -> (Reading<Standing>, Reading<Standing>) {
    let test = async |token: &SecretString| match &agent {
        Ok(agent) => Reading::of(assess(agent, token).await),
        Err(problem) => Reading::Unreadable(problem.clone()),
    };
    let stored = match &session.stored {
        Reading::Found(Some(token)) => test(token).await,
        other => other.clone().map(|_| Standing::Empty),
    };
    let supplied = match session.supplied {
        Some(supplied) => test(&supplied.value).await,
        None => Reading::Absent,
    };
    (stored, supplied)
}

pub async fn assess(agent: &Agent, token: &SecretString) -> Result<Standing, ConsulError> {
    let holder = agent.with_token(Some(token.clone()));
    let manages = match holder.own_token().await {
        Err(ConsulError::NotBootstrapped) => return Ok(Standing::NotBootstrapped),
        Err(ConsulError::UnknownToken) if !holder.knows_token().await? => return Ok(Standing::Unknown),
        // The leader knows it, so the refusal was an election's, or this server lags behind.
        Err(ConsulError::UnknownToken) => {
            return Err(
                Problem::new("the server and its leader disagree on the token", "run this again").into()
            );
        }
        answer => answer?.manages(&[]),
    };
    Ok(if manages {
        Standing::Manages
    } else if !holder.may(Grant::write("acl", "")).await? {
        Standing::Weak
    } else if holder.may(Grant::write("agent", "")).await? {
        Standing::Manages
    } else {
        Standing::LacksAgentWrite
    })
}
