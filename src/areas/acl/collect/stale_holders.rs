//! The pods that still hold a dead token, though their Secret has a good one.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use crate::client::kube::{Kube, LogPart};
use crate::consul::Installation;
use crate::consul::acl::consumer::{AclConsumer, Reader};
use crate::inventory::Replica;
use crate::model::Problem;

/// On a component's Secret: when a repair replaced the dead token in it.
pub const REPLACED_ANNOTATION: &str = "aclctl/token-replaced";
/// An agent retries at least once a minute.
const RECENT_LOG: LogPart = LogPart::Recent { window: Duration::from_secs(120), lines: 500 };
/// A few pods' logs are enough, even for a large DaemonSet.
const MAX_LOGS: usize = 3;

/// Whether a controller replaces the pod, and the pod is not a Consul server.
pub fn can_be_restarted(replica: &Replica, installation: &Installation) -> bool {
    replica.is_replaceable() && replica.workload != installation.stateful_set()
}

/// `issued` is when Consul made the token that the Secret holds now.
///
/// A pod that is older than that holds another token, which may be good: a rotation leaves the old one valid.
/// So it counts only if a repair has recorded that the old one was dead, or if such a pod logs a denial.
pub async fn stale(
    kube: &Kube,
    consumers: &[AclConsumer],
    secret: &Secret,
    issued: Option<Timestamp>,
) -> Result<Vec<Replica>, Problem> {
    let name = secret.metadata.name.as_deref().unwrap_or_default();
    let replaced =
        secret.metadata.annotations.as_ref().and_then(|all| all.get(REPLACED_ANNOTATION)?.parse().ok());
    let mut stale = read_before(consumers, name, replaced);
    if stale.is_empty() {
        stale = read_before(consumers, name, issued);
        let logs = stale
            .iter()
            .rev()
            .take(MAX_LOGS)
            .map(|(consumer, reader)| kube.log(&consumer.replica.pod, &reader.container, RECENT_LOG));
        let logs = join_all(logs).await;
        if !logs.iter().flatten().any(|log| log.lines().any(is_own_denial)) {
            // A pod that has just gone has no log.
            return logs
                .into_iter()
                .filter_map(Result::err)
                .find(|error| !error.is_not_found())
                .map_or(Ok(Vec::new()), |error| Err(error.into()));
        }
    }
    Ok(stale.into_iter().map(|(consumer, _)| consumer.replica.clone()).collect())
}

/// The pods that read the Secret before `time`, compared in whole seconds as Kubernetes stores them. The creation
/// time is checked too, since it is on the API server's clock and a node's clock may be wrong.
fn read_before<'a>(
    consumers: &'a [AclConsumer],
    secret: &str,
    time: Option<Timestamp>,
) -> Vec<(&'a AclConsumer, &'a Reader)> {
    let is_before = |event: Timestamp| time.is_some_and(|time| event.as_second() < time.as_second());
    let readers =
        consumers.iter().filter_map(|consumer| Some((consumer, consumer.secrets.get(secret)?.as_ref()?)));
    readers
        .filter(|(consumer, reader)| {
            !consumer.is_terminating && is_before(consumer.created) && is_before(reader.read_at)
        })
        .collect()
}

/// Whether the line says that the agent's own token was refused. Agents also log their callers' bad tokens.
fn is_own_denial(line: &str) -> bool {
    line.contains("ACL not found")
        && !["Request error", "RPC failed", "agent.dns", "agent.envoy", "agent.cache", "agent.proxycfg"]
            .iter()
            .any(|words| line.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ago;

    fn pod(name: &str, created: u64, read: Option<u64>) -> AclConsumer {
        let reader = read.map(|read| Reader { read_at: ago(read), container: "main".into() });
        AclConsumer {
            secrets: [("token".to_owned(), reader)].into(),
            created: ago(created),
            ..crate::areas::acl::fixture::consumer(name)
        }
    }

    #[test]
    fn only_a_pod_that_read_the_secret_earlier_holds_the_old_token() {
        let pods = [
            pod("old", 900, Some(890)),
            pod("restarted", 900, Some(10)),
            pod("waiting", 900, None),
            pod("slow clock", 20, Some(200)),
        ];
        let stale = read_before(&pods, "token", Some(ago(60)));
        assert_eq!(
            stale.iter().map(|(consumer, _)| consumer.replica.uid.as_str()).collect::<Vec<_>>(),
            ["old"]
        );
        assert!(read_before(&pods, "token", None).is_empty());
    }

    #[test]
    fn a_caller_with_a_bad_token_says_nothing_of_the_agent() {
        assert!(is_own_denial(r#"[ERROR] agent: Coordinate update error: error="ACL not found""#));
        assert!(!is_own_denial(
            r#"[ERROR] agent.http: Request error: method=GET url=/v1/kv/a error="ACL not found""#
        ));
    }
}
