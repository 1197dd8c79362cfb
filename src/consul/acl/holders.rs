//! Who holds a token: a server, a workload that has logged in, or a Secret or config that has its value.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::LazyLock;

use futures::future::join_all;
use regex_lite::Regex;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::consumer::is_own_method;
use super::naming;
use crate::client::consul::{Agent, ConsulError, Token};
use crate::client::kube::Kube;
use crate::consul::{Installation, Session};
use crate::inventory::search::{Place, Search};
use crate::model::text::{count, regex};
use crate::model::{Kind, ObjectRef, Problem};

static SECRET_ID: LazyLock<Regex> = LazyLock::new(|| regex("(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
/// A key with this in its name keeps a token that was replaced.
pub const REPLACED: &str = ".replaced-";

/// What a pod has said of itself when it logged in. Consul puts it in the token's description.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LoginMeta {
    pod: String,
    #[serde(rename = "pod-uid")]
    uid: Option<String>,
    pub component: Option<String>,
    pub gateway: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "as", rename_all = "camelCase")]
pub enum Holder {
    /// A server, going by the token's description: no API says which token an agent holds.
    Server(ObjectRef),
    Workload {
        #[serde(flatten)]
        workload: ObjectRef,
        pod: Option<String>,
    },
    /// The pod that logged in does not exist here.
    GonePod(ObjectRef),
    Stored(Place),
}

/// Where the values of some tokens are stored, and the pods that may hold them.
pub struct HolderIndex {
    pub search: Search,
    stored: BTreeMap<String, BTreeSet<Place>>,
    /// What could not be looked at.
    pub notes: Vec<String>,
}

impl LoginMeta {
    pub fn of(token: &Token) -> Self {
        token
            .description
            .split_once(": ")
            .and_then(|(_, meta)| serde_json::from_str(meta).ok())
            .unwrap_or_default()
    }

    /// The pod's namespace and name. A variable that was not expanded names no pod.
    pub fn pod(&self) -> Option<(&str, &str)> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
        };
        self.pod.split_once('/').filter(|(namespace, name)| is_name(namespace) && is_name(name))
    }

    /// The pod's UID. A variable that was not expanded is none.
    pub fn pod_uid(&self) -> Option<&str> {
        self.uid.as_deref().filter(|uid| uid.parse::<uuid::Uuid>().is_ok())
    }
}

impl HolderIndex {
    /// `kube` should not be a round's, which would keep every Secret in memory.
    pub async fn read(
        kube: &Kube,
        session: &Session<'_>,
        agent: &Agent,
        tokens: &[&Token],
    ) -> Result<Self, Problem> {
        let installation = session.installation;
        let made: Vec<&Token> = tokens.iter().copied().filter(|token| token.auth_method.is_empty()).collect();
        let search =
            Search::run(kube, &installation.namespace, own_secrets(installation, &made), &SECRET_ID).await?;
        let (mut stored, mut notes) = (BTreeMap::<String, BTreeSet<Place>>::new(), search.gaps());

        // Any other value may be a password, or another Consul's token, so it is not sent to these servers.
        let (own, foreign): (BTreeMap<_, _>, BTreeMap<_, _>) = search
            .found
            .iter()
            .partition(|(_, places)| places.iter().any(|place| is_own(installation, place)));
        let asked = own.into_iter().map(async |(value, places)| {
            (agent.with_token(Some(value.as_str().into())).own_token().await, places)
        });
        for (token, places) in join_all(asked).await {
            match token {
                Ok(token) => stored.entry(token.accessor).or_default().extend(places.iter().cloned()),
                Err(error) if error.is_refusal() => {}
                Err(error) => return Err(error.into()),
            }
        }
        let unplaced: BTreeSet<&str> =
            made.iter().filter(|_| !foreign.is_empty()).map(|token| token.accessor.as_str()).collect();
        match agent.token_secrets(&unplaced).await {
            Ok(secrets) => {
                for (accessor, secret) in secrets {
 if let Some(&places) = foreign.get(&secret.expose_secret().to_owned()) { stored.insert(accessor, places.clone()); }
 }
            }
            Err(ConsulError::Denied(_)) => notes.push(format!(
                "{} in the Secrets and config of other workloads could be a token. To compare them takes acl:write.",
                count(foreign.len(), "value")
            )),
            Err(error) => return Err(session.explain(error)),
        }
        Ok(Self { search, stored, notes })
    }

    pub fn of(&self, installation: &Installation, token: &Token) -> Vec<Holder> {
        let server = naming::made_for(&token.description).and_then(|host| {
            installation.servers.iter().find(|server| naming::is_host_of(installation, server, host))
        });
        let server = server.map(|server| Holder::Server(installation.object(Kind::Pod, &server.name)));
        let stored = self.stored.get(&token.accessor).into_iter().flatten().cloned().map(Holder::Stored);
        server.into_iter().chain(self.of_login(installation, token)).chain(stored).collect()
    }

    fn of_login(&self, installation: &Installation, token: &Token) -> Option<Holder> {
        let meta = (!token.auth_method.is_empty()).then(|| LoginMeta::of(token))?;
        let Some((namespace, name)) = meta.pod() else {
            let gateway = meta
                .gateway
                .as_ref()
                .and_then(|name| name.split_once('/'))
                .map(|(namespace, name)| Kind::Deployment.named(namespace, name));
            let is_component = |labels| {
                meta.component.is_some() && installation.component_of(labels) == meta.component.as_deref()
            };
            let mut own = self
                .search
                .pods
                .iter()
                .filter(|(pod, _)| pod.namespace.as_ref() == Some(&installation.namespace));
            let component = || {
                own.find(|(_, pod)| is_component(Some(&pod.labels)))
                    .map(|(_, pod)| pod.replica.workload.clone())
            };
            let workload =
                gateway.or_else(component).filter(|_| is_own_method(installation, &token.auth_method))?;
            return Some(Holder::Workload { workload, pod: None });
        };
        let pod = Kind::Pod.named(namespace, name);
        let found = self
            .search
            .pods
            .get(&pod)
            .filter(|found| meta.pod_uid().is_none_or(|uid| uid == found.replica.uid));
        Some(match found {
            Some(found) => Holder::Workload { workload: found.replica.workload.clone(), pod: Some(pod.name) },
            None if self.search.covers(namespace) => Holder::GonePod(pod),
            None => Holder::Workload { pod: Some(pod.name.clone()), workload: pod },
        })
    }
}

/// The chart's Secrets for these tokens. They are searched even if no pod uses them.
fn own_secrets(installation: &Installation, tokens: &[&Token]) -> BTreeSet<ObjectRef> {
    let components = tokens.iter().filter_map(|token| token.description.strip_suffix("-token Token"));
    let names = components.map(|component| format!("{}-{component}-acl-token", installation.prefix()));
    names.map(|name| installation.object(Kind::Secret, &name)).chain(installation.token_secret()).collect()
}

fn is_own(installation: &Installation, place: &Place) -> bool {
    let set = installation.stateful_set();
    let is_charts = place.object.namespace == set.namespace
        && installation.own_part(&place.object.name).is_some_and(|part| part.ends_with("-acl-token"));
    is_charts
        || place.object == set
        || place.used_by.contains(&set)
        || installation.token_secret().as_ref() == Some(&place.object)
}

impl Holder {
    pub fn is_retired(&self) -> bool {
        matches!(self, Self::Stored(Place { key: Some(key), .. }) if key.contains(REPLACED))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(pod) => write!(f, "server {}", pod.name),
            Self::Workload { workload, .. } => f.write_str(&workload.in_full()),
            Self::GonePod(pod) => write!(f, "{}, which is gone", pod.in_full()),
            Self::Stored(place) => place.fmt(f),
        }
    }
}
