//! The credentials of an installation, and connections to its servers.

use futures::future::join_all;
use futures::stream::{FuturesUnordered, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use secrecy::{ExposeSecret, SecretString};

use super::{
    Installation, PodSummary, ServerPod, Source, TokenRole, WAIT_FOR_READY, leaders, read_token, vault,
};
use crate::client::consul::{Agent, ConsulError, Endpoint, Handshake, Tls};
use crate::client::kube::{Kube, PodPort};
use crate::client::{Cluster, Memo, Supplied};
use crate::inventory::certificates::Bundle;
use crate::model::text::span;
use crate::model::{Command, Kind, ObjectRef, Problem, ProblemKind, Reading};

/// How long the other servers get to answer after the first.
const SLOW_SERVER_GRACE: std::time::Duration = std::time::Duration::from_secs(1);
const PASS_TOKEN: &str = "pass a Consul token with --consul-token-file";

const VAULT_TOKEN_FILE: &str = "consul-token";
const VAULT_CA_FILE: &str = "consul-ca.pem";

pub struct Session<'a> {
    pub cluster: &'a Cluster,
    pub installation: &'a Installation,
    /// The installation's own token; `None` inside if its Secret holds none.
    pub stored: Reading<Option<SecretString>>,
    /// The user's token, which is used in place of the stored one.
    pub supplied: Option<&'a Supplied<SecretString>>,
    tls: Result<Tls, Problem>,
    /// `None` in a repair, which contacts a server anew each time.
    contacts: Option<&'a Contacts>,
}

/// The first contact of a round with each server, by pod.
pub type Contacts = Memo<ObjectRef, Attempt>;

/// One try to reach a server.
#[derive(Clone)]
pub struct Attempt {
    pub contact: Result<Contact, Problem>,
    /// Known from the handshake, even if the contact then failed. Absent if the server speaks plain HTTP.
    pub served: Reading<Served>,
}

impl From<Problem> for Attempt {
    fn from(problem: Problem) -> Self {
        Self { contact: Err(problem.clone()), served: Reading::Unreadable(problem) }
    }
}

/// What a TLS handshake showed.
#[derive(Clone)]
pub struct Served {
    /// The leaf, and then any intermediates.
    pub chain: Bundle,
    /// The chain failed verification, so the server cannot be sent any request.
    pub is_rejected: bool,
}

pub struct Authority {
    pub roots: Bundle,
    pub source: String,
    /// The installation's clients and components trust it.
    pub is_own: bool,
}

/// A server that has just answered.
#[derive(Clone)]
pub struct Contact {
    pub agent: Agent,
    /// The leader's address, if the server knows one.
    pub leader: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Port {
    Http(u16),
    Https(u16),
}

impl<'a> Session<'a> {
    /// What cannot be read fails only the requests that need it.
    pub async fn open(cluster: &'a Cluster, installation: &'a Installation) -> Self {
        let stored = async {
            match &installation.token {
                Source::Secret { name, key } => {
                    read_token(&cluster.kube, &installation.object(Kind::Secret, name), key).await
                }
                Source::Vault | Source::Unknown => Reading::Absent,
            }
        };
        let (stored, tls) = tokio::join!(stored, tls(cluster, installation));
        let supplied = Supplied::pick(&cluster.credentials.tokens, &cluster.context, &installation.namespace);
        let supplied = supplied.filter(|token| token.address.is_some() || !installation.is_out_of_scope);
        let restored =
            installation.token_secret().and_then(|name| cluster.restored_tokens.lock().get(&name).cloned());
        let supplied = supplied.filter(|_| !still_holds(&stored, restored.as_ref()));
        Self { cluster, installation, stored, supplied, tls, contacts: None }
    }

    pub(super) fn sharing(self, contacts: &'a Contacts) -> Self {
        Self { contacts: Some(contacts), ..self }
    }

    /// This run uses the installation's own token in place of the user's, for as long as its Secret holds it.
    pub fn prefer_stored(&self) {
        if let (Some(secret), Reading::Found(Some(token))) = (self.installation.token_secret(), &self.stored)
        {
            self.cluster.restored_tokens.lock().insert(secret, token.clone());
        }
    }

    /// The token in use, and where it came from.
    pub fn token(&self) -> Result<(&SecretString, String), Problem> {
        if let Some(supplied) = self.supplied {
            return Ok((&supplied.value, supplied.source.clone()));
        }
        let reason = match (&self.installation.token, &self.stored) {
            (Source::Secret { name, .. }, Reading::Found(Some(token))) => {
                return Ok((token, format!("secret/{name}")));
            }
            (_, Reading::Unreadable(problem)) => {
                return Err(Problem {
                    hint: format!("{}, or {PASS_TOKEN}", problem.hint),
                    ..problem.clone()
                });
            }
            (Source::Secret { name, .. }, _) => format!("there is no Consul token in secret/{name}"),
            (Source::Vault, _) => {
                let hint = format!("fetch it, and {PASS_TOKEN} {VAULT_TOKEN_FILE}");
                let problem = Problem::new("this installation keeps its Consul token in Vault", hint);
                return Err(problem.running(fetch_token(self.installation)).of_kind(self.token_problem()));
            }
            (Source::Unknown, _) => "this installation keeps no Consul token in a Secret".to_owned(),
        };
        Err(Problem::new(reason, PASS_TOKEN).of_kind(self.token_problem()))
    }

    fn token_problem(&self) -> ProblemKind {
        let secret = self.installation.token_secret().filter(|_| self.supplied.is_none());
        ProblemKind::ConsulToken(secret.map(Box::new))
    }

    /// Connects to one server's pod, never to the Service: agent endpoints are per process.
    pub async fn reach(&self, server: &ServerPod) -> Result<Contact, Problem> {
        self.attempt(server).await.contact
    }

    /// Like `reach`, with the certificate that the server presents. That takes no further request.
    pub async fn attempt(&self, server: &ServerPod) -> Attempt {
        let attempt = Box::pin(async { self.dial_server(server).await.unwrap_or_else(Attempt::from) });
        match self.contacts {
            Some(contacts) => contacts.get(self.installation.object(Kind::Pod, &server.name), attempt).await,
            None => attempt.await,
        }
    }

    async fn dial_server(&self, server: &ServerPod) -> Result<Attempt, Problem> {
        let pod = server.running()?;
        let attempt = self.dial_ports(&server.name, pod).await;
        let contact =
            attempt.contact.map_err(|problem| match pod.starting_for(self.cluster.kube.clock().now()) {
                Some(age) if !problem.is_lasting() => Problem::new(
                    format!("the server started {} ago: {}", span(age), problem.reason),
                    WAIT_FOR_READY,
                ),
                _ => problem,
            });
        Ok(Attempt { contact, ..attempt })
    }

    async fn dial_ports(&self, name: &str, pod: &PodSummary) -> Attempt {
        let (first, second) = ports(self.installation, pod);
        let first = self.dial(name, first).await.unwrap_or_else(Attempt::from);
        let Some(port) = second.filter(|_| first.contact.is_err()) else { return first };
        self.dial(name, port).await.ok().filter(|second| second.contact.is_ok()).unwrap_or(first)
    }

    /// The first server that has a leader to forward to, unless another follows a different one.
    /// A frozen server delays this by a moment, not by a timeout.
    pub async fn reach_any(&self) -> Result<(String, Agent), Problem> {
        let follow = async |(index, server)| {
            let Contact { leader, agent } = self.reach(server).await?;
            Ok::<_, Problem>(leader.map(|leader| (index, leader, agent)))
        };
        let mut tries: FuturesUnordered<_> =
            self.installation.servers.iter().enumerate().map(follow).collect();
        let mut problem = ConsulError::NoLeader.into();
        let quickest: (usize, _, _) = loop {
            match tries.next().await {
                Some(Ok(Some(follower))) => break follower,
                Some(Ok(None)) => {}
                Some(Err(unreachable)) => problem = unreachable,
                None => return Err(problem),
            }
        };
        let others = tries.filter_map(async |follower| follower.ok()?);
        let others: Vec<_> = others.take_until(tokio::time::sleep(SLOW_SERVER_GRACE)).collect().await;
        if others.iter().any(|(_, leader, _)| *leader != quickest.1) {
            return Err(leaders::several());
        }
        let (_, leader, agent) = others
            .into_iter()
            .fold(quickest, |one, other| std::cmp::min_by_key(one, other, |(index, ..)| *index));
        Ok((leader, agent))
    }

    /// Fails unless a majority of the servers answer, and all that answer follow one leader.
    pub async fn require_agreement(&self) -> Result<(), Problem> {
        let views = join_all(
            self.installation
                .servers
                .iter()
                .map(async |server| Reading::from(self.reach(server).await.map(|contact| contact.leader))),
        );
        leaders::Agreement::of(&views.await).require_full()
    }

    /// The leader's pod, and a connection to it.
    pub async fn reach_leader(&self) -> Result<(&'a ServerPod, Agent), Problem> {
        let (address, _) = self.reach_any().await?;
        let leader = self.installation.server_at(&address).ok_or_else(|| {
            Problem::new(
                format!("the leader, {address}, is none of this StatefulSet's pods"),
                "run this where it runs",
            )
        })?;
        Ok((leader, self.reach(leader).await?.agent))
    }

    /// Adds the token's source to a refusal, or replaces it with the reason that there is no token.
    pub fn explain(&self, error: ConsulError) -> Problem {
        let fault = match error {
            ConsulError::UnknownToken => "is not known to Consul".to_owned(),
            ConsulError::Denied(right) => format!("lacks {right}"),
            error => return error.into(),
        };
        match self.token() {
            Ok((_, source)) => {
                let has_own = self.supplied.is_some() && matches!(self.stored, Reading::Found(Some(_)));
                let hint = if has_own {
                    "pass another, or none to use the installation's own"
                } else {
                    "pass another with --consul-token-file"
                };
                Problem::new(format!("the token from {source} {fault}"), hint).of_kind(self.token_problem())
            }
            Err(problem) => problem,
        }
    }

    async fn dial(&self, pod: &str, port: Port) -> Result<Attempt, Problem> {
        let (port, tls) = match port {
            Port::Http(port) if !self.cluster.credentials.force_tls => (port, None),
            Port::Http(port) | Port::Https(port) => (port, Some(self.tls.clone()?)),
        };
        let Installation { namespace, name, .. } = self.installation;
        let target = PodPort { namespace: namespace.clone(), pod: pod.to_owned(), port };
        let endpoint = Endpoint { installation: format!("{namespace}/{name}"), target, tls };
        let agent =
            self.cluster.consul(endpoint)?.with_token(self.token().ok().map(|(token, _)| token.clone()));
        let leader = agent.leader().await.map_err(Problem::from);
        let served: Reading<Served> = match (agent.handshake(), &leader) {
            (Some(Handshake { chain, is_rejected }), _) => {
                Reading::Found(Served { chain: Bundle(chain), is_rejected })
            }
            (None, Ok(_)) => Reading::Absent,
            (None, Err(problem)) => Reading::Unreadable(problem.clone()),
        };
        let leader = leader.map_err(|problem| match served.found() {
            Some(served) if served.is_rejected && self.is_servers_fault(served) => Problem {
                hint: "`kubectl aclctl doctor --only consul` says what is wrong with it".to_owned(),
                ..problem
            },
            _ => problem,
        });
        Ok(Attempt { contact: leader.map(|leader| Contact { agent, leader }), served })
    }

    /// Whether the certificate fails for another reason than the CA or the name that the user has given.
    fn is_servers_fault(&self, served: &Served) -> bool {
        let credentials = &self.cluster.credentials;
        let has_expired = served
            .chain
            .leaf()
            .is_some_and(|leaf| leaf.validity().not_after < self.cluster.kube.clock().now());
        let supplied = Supplied::pick(&credentials.cas, &self.cluster.context, &self.installation.namespace);
        has_expired || (supplied.is_none() && credentials.server_name.is_none())
    }

    /// The CA in the installation's Secret, or else the one that the user has given.
    pub async fn authority(&self) -> Option<Authority> {
        let own = own_ca(&self.cluster.kube, self.installation).await.ok();
        let is_own = own.is_some();
        let (pem, source) = own.or_else(|| self.tls.as_ref().ok()?.ca.clone())?;
        Some(Authority { roots: Bundle::from_pem(&String::from_utf8_lossy(&pem)), source, is_own })
    }
}

fn fetch_token(installation: &Installation) -> Option<Command> {
    let is_secondary = installation.token_role == TokenRole::Replication;
    let file = if is_secondary { vault::REPLICATION_TOKEN } else { vault::BOOTSTRAP_TOKEN };
    installation.vault.fetch(file, VAULT_TOKEN_FILE)
}

fn still_holds(stored: &Reading<Option<SecretString>>, restored: Option<&SecretString>) -> bool {
    let both = stored.found().and_then(Option::as_ref).zip(restored);
    both.is_some_and(|(stored, restored)| stored.expose_secret() == restored.expose_secret())
}

/// The pod's named port, then the configured one if it differs. TLS never falls back to plain HTTP.
fn ports(installation: &Installation, pod: &PodSummary) -> (Port, Option<Port>) {
    let https = installation.settings.https_port.map(Port::Https);
    let configured = https.or(installation.settings.http_port.map(Port::Http));
    let (first, second) = match (pod.https_port, pod.http_port) {
        (Some(named), _) => (Port::Https(named), https),
        (None, Some(named)) => (Port::Http(named), configured),
        (None, None) => (configured.unwrap_or(Port::Http(8500)), None),
    };
    (first, second.filter(|second| *second != first))
}

async fn tls(cluster: &Cluster, installation: &Installation) -> Result<Tls, Problem> {
    let credentials = &cluster.credentials;
    let ca = match Supplied::pick(&credentials.cas, &cluster.context, &installation.namespace) {
        _ if credentials.skip_verify => None,
        Some(supplied) => Some((supplied.value.clone(), supplied.source.clone())),
        None => Some(own_ca(&cluster.kube, installation).await?),
    };
    let server_name = credentials.server_name.clone().unwrap_or_else(|| installation.settings.tls_name());
    Ok(Tls { server_name, ca, identity: credentials.identity.clone() })
}

async fn own_ca(kube: &Kube, installation: &Installation) -> Result<(Vec<u8>, String), Problem> {
    let without = |reason: String| Problem::new(reason, "pass their CA with --consul-ca-file");
    let (name, key) = match &installation.ca {
        Source::Secret { name, key } => (name, key),
        Source::Vault => {
            let token = fetch_token(installation);
            let flags = format!("--consul-ca-file {VAULT_CA_FILE}");
            let hint = match token {
                Some(_) => {
                    format!("fetch it and the token, and add {flags} --consul-token-file {VAULT_TOKEN_FILE}")
                }
                None => format!("fetch it, and add {flags}"),
            };
            let problem = Problem::new("the servers use TLS, and their CA is kept in Vault", hint);
            return Err(
                problem.running(installation.vault.fetch(vault::CA, VAULT_CA_FILE).into_iter().chain(token))
            );
        }
        Source::Unknown => {
            return Err(without("the servers use TLS, and their CA is in no known Secret".to_owned()));
        }
    };
    let secret = kube.get::<Secret>(&installation.object(Kind::Secret, name)).await.map_err(|error| {
        let problem = Problem::from(error);
        let hint = format!(
            "{}, or pass the CA with --consul-ca-file; reaching the servers also takes pods/portforward",
            problem.hint
        );
        Problem { hint, ..problem }
    })?;
    let ca = secret.and_then(|secret| secret.data?.remove(key));
    let ca =
        ca.ok_or_else(|| without(format!("the servers use TLS, and secret/{name} has no CA under {key}")))?;
    Ok((ca.0, format!("secret/{name}")))
}

#[cfg(test)]
mod tests {
    use super::Port::{Http, Https};
    use super::*;

    #[test]
    fn a_restored_token_counts_only_while_its_secret_holds_it() {
        let (restored, stored) = (SecretString::from("a"), |token: &str| Reading::Found(Some(token.into())));
        assert!(still_holds(&stored("a"), Some(&restored)));
        for since in [stored("b"), Reading::Found(None), Reading::Absent] {
            assert!(!still_holds(&since, Some(&restored)));
        }
        assert!(!still_holds(&Reading::Absent, None));
    }

    #[test]
    fn the_named_port_comes_first_and_tls_is_never_given_up() {
        let mut installation = Installation::default();
        let plain = PodSummary { http_port: Some(8500), ..PodSummary::default() };
        let both = PodSummary { https_port: Some(8501), ..plain.clone() };
        assert_eq!(ports(&installation, &both), (Https(8501), None));

        installation.settings.http_port = Some(9500);
        assert_eq!(ports(&installation, &plain), (Http(8500), Some(Http(9500))));
        assert_eq!(ports(&installation, &both), (Https(8501), None));

        installation.settings.https_port = Some(9501);
        assert_eq!(ports(&installation, &both), (Https(8501), Some(Https(9501))));
    }
}
