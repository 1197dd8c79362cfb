//! The tokens that logins have made. Each one's description says which pod asked for it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::client::clock::{before, elapsed};
use crate::client::consul::{Agent, Token};
use crate::consul::Session;
use crate::consul::acl::consumer::{AclConsumer, Mark, Stage, is_own_method};
use crate::consul::acl::holders::LoginMeta;
use crate::consul::pods::read_afresh;
use crate::inventory::Replica;
use crate::model::Problem;

/// How long a container may take to log in after its start.
const LOGIN_TIME: Duration = Duration::from_secs(15);
/// Allows for clocks that differ.
const SKEW: Duration = Duration::from_secs(120);

pub struct LoginToken {
    pub accessor: String,
    pub method: String,
    pub pod_uid: Option<String>,
    pub component: Option<String>,
    /// On the API server's clock.
    pub created: Timestamp,
    pub index: u64,
    /// Made in this datacenter, and in the servers' own partition.
    pub is_local: bool,
    gateway: Option<String>,
    services: Vec<String>,
    grants_anything: bool,
}

/// The tokens of one installation's auth methods.
#[derive(Default)]
pub struct IssuedTokens {
    /// By the pod's namespace and name.
    pub named: BTreeMap<(String, String), Vec<LoginToken>>,
    pub unnamed: Vec<LoginToken>,
    pub read_at: Timestamp,
    /// Some sidecar has sent the UID of its pod. An older dataplane drops it, and then only the time tells its token.
    has_uids: bool,
}

impl IssuedTokens {
    pub async fn read(session: &Session<'_>, agent: &Agent) -> Result<Self, Problem> {
        let clock = session.cluster.kube.clock();
        let mut issued = Self { read_at: clock.now(), ..Self::default() };
        let add = |token: Token| {
            if is_own_method(session.installation, &token.auth_method) {
                let created =
                    token.create_time.map_or(issued.read_at, |time| clock.translate(time, agent.clock()));
                issued.add(token, created);
            }
        };
        agent.each_token(add).await.map_err(|error| session.explain(error))?;
        Ok(issued)
    }

    fn add(&mut self, token: Token, created: Timestamp) {
        let meta = LoginMeta::of(&token);
        let pod = meta.pod().map(|(namespace, name)| (namespace.to_owned(), name.to_owned()));
        let token = LoginToken {
            grants_anything: token.grants_anything(),
            is_local: token.local && matches!(token.partition.as_str(), "" | "default"),
            services: token
                .grants
                .service_identities
                .into_iter()
                .flatten()
                .map(|identity| identity.name)
                .collect(),
            accessor: token.accessor,
            method: token.auth_method,
            pod_uid: meta.pod_uid().map(str::to_owned),
            component: meta.component,
            gateway: meta.gateway,
            created,
            index: token.create_index,
        };
        self.has_uids |= token.pod_uid.is_some();
        match pod {
            Some(pod) => self.named.entry(pod).or_default().push(token),
            None => self.unnamed.push(token),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &LoginToken> {
        self.named.values().flatten().chain(&self.unnamed)
    }

    /// Whether the pod should hold a token, and that is gone, or grants nothing since its role or policy was deleted.
    pub fn has_none_for(&self, consumer: &AclConsumer) -> bool {
        let Some(login) = consumer.login.as_ref().filter(|_| !consumer.is_terminating) else { return false };
        let Replica { pod, uid, .. } = &consumer.replica;
        if let Mark::Gateway(name) = &login.mark {
            // The pods of one gateway have tokens that look alike, so only the loss of all shows.
            return !self.unnamed.iter().any(|token| {
                token.gateway.as_ref() == Some(name) && token.created >= before(consumer.created, SKEW)
            });
        }
        let named = self.named.get(&(pod.namespace.clone().unwrap_or_default(), pod.name.clone()));
        // A StatefulSet's pod has the name of the one before it.
        let is_own = |token: &&LoginToken| {
            token.method == login.method
                && token.pod_uid.as_ref().is_none_or(|own| own == uid)
                && token.created >= before(consumer.created, SKEW)
        };
        // With a transparent proxy the init container cannot log out.
        let is_of_init = |token: &&LoginToken| {
            login.mark == Mark::PodUid
                && token.pod_uid.is_none()
                && (self.has_uids || token.created < login.since)
        };
        // Some versions of the sidecar do not send the pod's name.
        let may_be_own = |token: &LoginToken| {
            token.method == login.method
                && if consumer.is_injected {
                    token.services.contains(&consumer.service_account)
                } else {
                    token.component.is_none() || token.component == consumer.component
                }
        };
        let own = named.into_iter().flatten().filter(is_own).filter(|token| !is_of_init(token));
        match own.map(|token| token.grants_anything).max() {
            Some(grants_anything) => !grants_anything,
            None => !self.unnamed.iter().any(may_be_own),
        }
    }

    /// Whether the pod works, with a token that does not.
    fn is_lost_by(&self, consumer: &AclConsumer) -> bool {
        let has_logged_in =
            consumer.login.as_ref().is_some_and(|login| elapsed(login.since, self.read_at) >= LOGIN_TIME);
        consumer.stage == Stage::Ready
            && consumer.client.is_none()
            && has_logged_in
            && self.has_none_for(consumer)
    }

    /// A pod logs out as it stops, perhaps after it was listed. So those with no token are listed once more.
    pub async fn lost_by(
        &self,
        session: &Session<'_>,
        consumers: &[AclConsumer],
    ) -> Result<Vec<Replica>, Problem> {
        let suspects: BTreeMap<&String, _> = consumers
            .iter()
            .filter(|one| self.is_lost_by(one))
            .map(|one| (&one.replica.uid, &one.login))
            .collect();
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let mut again = read_afresh(&session.cluster.new_round(), session.installation).await?.pods;
        again.retain(|one| suspects.get(&one.replica.uid) == Some(&&one.login) && self.is_lost_by(one));
        Ok(again.into_iter().map(|one| one.replica).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::areas::acl::fixture::consumer;
    use crate::consul::acl::consumer::HeldLogin;
    use crate::testing::ago;

    /// Tokens of the service `web`, each with what its pod has sent, and its age in seconds.
    fn issued(tokens: &[(Value, u64)]) -> IssuedTokens {
        let mut issued = IssuedTokens { read_at: ago(0), ..IssuedTokens::default() };
        for (index, (meta, age)) in tokens.iter().enumerate() {
            let token = json!({
                "AccessorID": index.to_string(), "AuthMethod": "mesh", "Local": true,
                "Description": format!("token created via login: {meta}"), "ServiceIdentities": [{ "ServiceName": "web" }],
            });
            issued.add(serde_json::from_value(token).unwrap(), ago(*age));
        }
        issued
    }

    fn web(logged_in: u64) -> AclConsumer {
        let login = Some(HeldLogin { method: "mesh".into(), since: ago(logged_in), mark: Mark::None });
        AclConsumer {
            login,
            is_injected: true,
            service_account: "web".into(),
            created: ago(600),
            ..consumer("web-0")
        }
    }

    #[test]
    fn a_token_is_lost_only_if_none_could_be_the_pod() {
        let other_uid = json!({ "pod": "apps/web-0", "pod-uid": uuid::Uuid::nil() });
        for (meta, age, is_lost) in [
            (json!({ "pod": "apps/web-0" }), 590, false),
            (json!({ "pod": "apps/web-0" }), 9_000, true),
            (json!({ "pod": "other/web-0" }), 590, true),
            (other_uid, 590, true),
            (json!({}), 590, false),
            (json!({ "pod": "$(POD_NAMESPACE)/$(POD_NAME)" }), 590, false),
        ] {
            assert_eq!(issued(&[(meta.clone(), age)]).is_lost_by(&web(590)), is_lost, "{meta} {age}");
        }
    }

    #[test]
    fn a_pod_that_starts_or_stops_has_lost_nothing() {
        let none = issued(&[]);
        assert!(none.is_lost_by(&web(15)));
        for pod in [
            web(14),
            AclConsumer { is_terminating: true, ..web(590) },
            AclConsumer { stage: Stage::Unready, ..web(590) },
        ] {
            assert!(!none.is_lost_by(&pod));
        }
    }

    #[test]
    fn the_token_that_an_init_container_has_left_is_not_the_proxys() {
        let marked = |mark| {
            let mut pod = AclConsumer {
                login: Some(HeldLogin { method: "mesh".into(), since: ago(590), mark }),
                ..web(590)
            };
            pod.replica.uid = uuid::Uuid::max().to_string();
            pod
        };
        let of_init = (json!({ "pod": "apps/web-0" }), 595);
        for (mark, own) in [
            (Mark::PodUid, json!({ "pod": "apps/web-0", "pod-uid": uuid::Uuid::max() })),
            (Mark::Gateway("apps/web".into()), json!({ "gateway": "apps/web" })),
        ] {
            assert!(!issued(&[of_init.clone(), (own, 589)]).is_lost_by(&marked(mark.clone())));
            assert!(issued(std::slice::from_ref(&of_init)).is_lost_by(&marked(mark)));
        }
    }
}
