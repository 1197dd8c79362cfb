//! The pods that are not Ready because they cannot log in. One log is read for each workload that has such a pod.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::areas::acl::collect::UsableAgent;
use crate::areas::acl::login_facts::DeniedLogin;
use crate::client::clock::elapsed;
use crate::client::kube::LogPart;
use crate::consul::Session;
use crate::consul::acl::binding::gap_of_account;
use crate::consul::acl::consumer::{AclConsumer, LoginAttempt};
use crate::consul::wait::Wait;
use crate::inventory::secrets;
use crate::model::text::last_error;
use crate::model::{Problem, Quote, Reading, Speaker};

const MAX_LOGS: usize = 100;
const LOG: LogPart = LogPart::End { lines: 100 };
const FAILURES: [&str; 5] =
    ["login failed", "unable to login", "unable to log in", "error logging in", "retries for consul login"];
const SUCCESSES: [&str; 2] = ["login succeeded", "login complete"];

#[derive(Debug, PartialEq)]
enum LastLogin<'a> {
    Failed(&'a str),
    Succeeded,
}

pub async fn read(
    session: &Session<'_>,
    agent: &UsableAgent<'_>,
    consumers: &[AclConsumer],
) -> Vec<DeniedLogin> {
    let mut groups = BTreeMap::<_, Vec<&AclConsumer>>::new();
    for consumer in consumers.iter().filter(|consumer| consumer.attempt.is_some()) {
        groups.entry((&consumer.replica.workload, &consumer.service_account)).or_default().push(consumer);
    }
    let read = groups.into_values().enumerate().map(async |(index, pods)| {
        let oldest = *pods.iter().min_by_key(|pod| pod.created)?;
        let LoginAttempt { method, container, unready_since, runs } = oldest.attempt.as_ref()?;
        let kube = &session.cluster.kube;
        let log = async {
            if index >= MAX_LOGS {
                return Err(Problem::new(
                    format!("over {MAX_LOGS} workloads of the mesh are not ready"),
                    "repair those first",
                ));
            }
            Ok(kube.log(&oldest.replica.pod, container, LOG).await?)
        };
        let gap = async {
            gap_of_account(session, agent.clone()?, method, oldest)
                .await
                .map_err(|error| session.explain(error))
        };
        let (log, gap) = tokio::join!(log, gap);
        let gap = Reading::from(gap);
        let line = match log.as_deref().map(|log| (last_login(log), log)) {
            Err(problem) => Reading::Unreadable(Problem::clone(problem)),
            Ok((Some(LastLogin::Failed(line)), _)) => Reading::Found(line.to_owned()),
            Ok((None, log)) if gap.found().is_some() => {
                last_error(log).map_or(Reading::Absent, Reading::Found)
            }
            Ok(_) => return None,
        };
        let hidden = secrets::of_pod_named(kube, &oldest.replica.pod).await;
        let quote = line.map(|line| Quote::new(Speaker::Log, &line, &hidden));
        Some(DeniedLogin {
            pods: pods.iter().map(|pod| pod.replica.clone()).collect(),
            method: method.name.clone(),
            account: oldest.service_account.clone(),
            lasted_for: elapsed(*unready_since, kube.clock().now()),
            wait: Some(Wait::read(kube, session.installation, *runs).await),
            gap,
            quote,
        })
    });
    join_all(read).await.into_iter().flatten().collect()
}

fn last_login(log: &str) -> Option<LastLogin<'_>> {
    log.lines().rev().find_map(|line| {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| line.to_lowercase().contains(phrase));
        if says(&FAILURES) {
            Some(LastLogin::Failed(line))
        } else {
            says(&SUCCESSES).then_some(LastLogin::Succeeded)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_login_counts() {
        const FAILED: &str = r#"[ERROR] consul-server-connection-manager: ACL auth method login failed: error="Permission denied""#;
        const SUCCEEDED: &str = "[INFO]  consul-server-connection-manager: ACL auth method login succeeded";
        assert_eq!(
            last_login(&format!("{SUCCEEDED}\n{FAILED}\n[ERROR] connection error")),
            Some(LastLogin::Failed(FAILED))
        );
        assert_eq!(
            last_login(&format!("{FAILED}\n{SUCCEEDED}\n[INFO]  Unable to find registered services")),
            Some(LastLogin::Succeeded)
        );
        assert_eq!(last_login("[INFO]  trying to connect to a Consul server"), None);
    }
}
