//! The client agents and the pods that log in, each only if a selected check needs it.

use futures::future::try_join_all;

use super::{UsableAgent, clients, if_needed};
use crate::areas::acl::collect::logins::tokens::IssuedTokens;
use crate::areas::acl::collect::logins::{denials, orphans};
use crate::areas::acl::facts::Holders;
use crate::areas::acl::login_facts::{LoginTokens, Orphans};
use crate::areas::acl::needs::{CLIENTS, LOGIN_TOKENS, LOGINS};
use crate::audit::CollectContext;
use crate::client::consul::Agent;
use crate::consul::Session;
use crate::consul::acl::consumer::AclConsumer;
use crate::consul::acl::login::Reviewer;
use crate::consul::acl::{binding, reviewer};
use crate::consul::pods::Consumers;
use crate::model::{Problem, Reading};

pub async fn read(
    context: CollectContext<'_>,
    session: &Session<'_>,
    agent: UsableAgent<'_>,
    consumers: &Result<Consumers, Problem>,
) -> Holders {
    let pods = || consumers.as_ref().map(|consumers| consumers.pods.as_slice()).map_err(Problem::clone);
    let logins = async {
        tokio::join!(
            if_needed(context, LOGINS, async { read_reviewers(session, &agent, pods()?).await }),
            if_needed(context, LOGINS, async { Ok(denials::read(session, &agent, pods()?).await) })
        )
    };
    let tokens = async {
        let has_client_logins =
            pods().unwrap_or_default().iter().any(|pod| pod.client.is_some() && pod.login.is_some());
        let is_needed = session.installation.settings.chart_managed
            && (context.needs.has(LOGIN_TOKENS) || (context.needs.has(CLIENTS) && has_client_logins));
        let read = async { IssuedTokens::read(session, agent.clone()?).await };
        let issued = if is_needed { read.await.map(Some) } else { Ok(None) };
        let listed = issued.as_ref().ok().and_then(Option::as_ref);
        let clients = async {
            if has_client_logins && agent.is_ok() {
                issued.as_ref().map_err(Problem::clone)?;
            }
            clients::read(session, &agent, pods()?, listed, context.observe).await
        };
        let tokens = async {
            match issued.as_ref().map_err(Problem::clone)? {
                Some(issued) => read_tokens(session, agent.clone()?, issued, pods()?).await,
                None => {
                    Ok(LoginTokens { orphans: Reading::Found(Orphans::default()), ..LoginTokens::default() })
                }
            }
        };
        tokio::join!(if_needed(context, CLIENTS, clients), if_needed(context, LOGIN_TOKENS, tokens))
    };
    let ((reviewers, denied), (clients, tokens)) = tokio::join!(logins, tokens);
    let has_mesh = !reviewer::methods(pods().unwrap_or_default()).into_iter().all(binding::is_for_components);
    let unlisted =
        consumers.as_ref().ok().and_then(|consumers| consumers.unlisted.clone()).filter(|_| has_mesh);
    Holders { clients, reviewers, denied, tokens, unlisted }
}

async fn read_reviewers(
    session: &Session<'_>,
    agent: &UsableAgent<'_>,
    pods: &[AclConsumer],
) -> Result<Vec<Reviewer>, Problem> {
    let read = reviewer::methods(pods)
        .into_iter()
        .map(async |method| reviewer::read(session, agent.clone()?, method).await);
    Ok(try_join_all(read).await?.into_iter().flatten().collect())
}

async fn read_tokens(
    session: &Session<'_>,
    agent: &Agent,
    issued: &IssuedTokens,
    pods: &[AclConsumer],
) -> Result<LoginTokens, Problem> {
    let (lost, orphans) =
        tokio::join!(issued.lost_by(session, pods), orphans::read(session, agent, issued, pods));
    Ok(LoginTokens {
        expected: pods.iter().filter(|pod| pod.login.is_some()).count(),
        lost: lost?,
        orphans: Reading::of(orphans),
    })
}
