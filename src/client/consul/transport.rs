//! One request to a Consul agent: guarded, bounded in time, traced, over verified TLS.

use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use http::{HeaderValue, Method};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;

use super::error::failure;
use super::handshake::{Handshake, LastHandshake};
use super::reply::Reply;
use super::tls::{Tls, http_client};
use super::{ConsulError, Overlay, Silence, guard};
use crate::client::clock::Clock;
use crate::client::kube::{Kube, PodPort};
use crate::client::queue::Queue;
use crate::client::tunnel::Tunnel;
use crate::client::{Access, Memo, Shared, root_cause};
use crate::model::{Hidden, Problem};

const MAX_REPLY_BYTES: usize = 64 << 20;
/// Without HTTP/2, each request in flight takes a port-forward of its own.
const MAX_HTTP2_REQUESTS: usize = 8;
/// Any agent that runs answers this at once, from its own memory.
pub(super) const LEADER: &str = "/v1/status/leader";

#[derive(Clone)]
pub struct Endpoint {
    /// Agents of one installation share their ACL data.
    pub installation: String,
    pub target: PodPort,
    pub tls: Option<Tls>,
}

/// The agent in one pod. Clones share its connections.
#[derive(Clone)]
pub struct Agent {
    link: Arc<Connection>,
    pub(super) token: Option<SecretString>,
    pub(super) overlay: Shared<Overlay>,
    /// In a round of an audit, each question is asked once.
    replies: Option<Arc<Memo<Question, Result<Reply, ConsulError>>>>,
}

/// The path, the body, and a digest of the token.
type Question = (String, Option<String>, Option<Vec<u8>>);

/// The links that are in use, so that all who talk to one agent share a tunnel.
#[derive(Default)]
pub struct Links(Vec<Weak<Connection>>);

struct Connection {
    http: reqwest::Client,
    tunnel: Tunnel,
    handshake: LastHandshake,
    queue: Queue,
    http2_seen: Once,
    is_for_audit: bool,
    /// When the server last answered nothing at all for a whole timeout.
    silent_at: Shared<Option<Instant>>,
    endpoint: Endpoint,
    access: Access,
    timeout: Duration,
    clock: Clock,
}

pub(super) struct Call {
    pub method: Method,
    pub path: String,
    pub body: Option<serde_json::Value>,
    /// The right that Consul asks for, named when it is denied.
    pub needs: &'static str,
    /// An error status that still comes with a valid reply.
    pub answers_with: Option<u16>,
}

impl Call {
    /// A call with no body.
    pub fn new(method: Method, path: impl Into<String>, needs: &'static str) -> Self {
        Self { method, path: path.into(), body: None, needs, answers_with: None }
    }

    pub fn get(path: impl Into<String>, needs: &'static str) -> Self {
        Self::new(Method::GET, path, needs)
    }

    pub fn post(path: &str, needs: &'static str, body: serde_json::Value) -> Self {
        Self { method: Method::POST, ..Self::put(path, needs, body) }
    }

    pub fn put(path: impl Into<String>, needs: &'static str, body: serde_json::Value) -> Self {
        Self { body: Some(body), ..Self::new(Method::PUT, path, needs) }
    }
}

impl Agent {
    pub(in crate::client) fn new(
        kube: Kube,
        endpoint: Endpoint,
        overlay: Shared<Overlay>,
        Links(links): &mut Links,
    ) -> Result<Self, Problem> {
        let (access, timeout) = (kube.access(), kube.timeout().unwrap_or(Duration::MAX));
        let is_for_audit = kube.is_in_round();
        let replies = is_for_audit.then(Arc::default);
        links.retain(|link| link.strong_count() > 0);
        let has_same_target = |link: &Arc<Connection>| {
            let Endpoint { target, tls, .. } = &link.endpoint;
            (link.access, link.is_for_audit) == (access, is_for_audit)
                && *target == endpoint.target
                && tls.is_some() == endpoint.tls.is_some()
        };
        if let Some(link) = links.iter().filter_map(Weak::upgrade).find(has_same_target) {
            return Ok(Self { link, token: None, overlay, replies });
        }
        let tunnel = Tunnel::open(kube, endpoint.target.clone())?;
        let handshake = LastHandshake::default();
        let http = http_client(&tunnel, endpoint.tls.as_ref(), is_for_audit, &handshake)?;
        let link = Connection {
            http,
            tunnel,
            handshake,
            queue: Queue::new(1),
            http2_seen: Once::new(),
            is_for_audit,
            silent_at: Shared::default(),
            endpoint,
            access,
            timeout,
            clock: Clock::default(),
        };
        let link = Arc::new(link);
        links.push(Arc::downgrade(&link));
        Ok(Self { link, token: None, overlay, replies })
    }

    pub fn with_token(&self, token: Option<SecretString>) -> Self {
        Self { token, ..self.clone() }
    }

    /// The same agent, for questions that are asked again because their answers may have changed.
    pub fn uncached(&self) -> Self {
        Self { replies: None, ..self.clone() }
    }

    /// The last full TLS handshake of this link, even if it failed. A certificate that the server has loaded since
    /// shows only on a new link, which is made once all clones of this agent are dropped.
    pub fn handshake(&self) -> Option<Handshake> {
        self.link.handshake.lock().clone()
    }

    /// The clock of the pod's node, which also stamps its log.
    pub fn clock(&self) -> &Clock {
        &self.link.clock
    }

    pub(super) fn is_rehearsal(&self) -> bool {
        self.link.access == Access::Rehearse
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: impl Into<String>,
        needs: &'static str,
    ) -> Result<T, ConsulError> {
        self.call(&Call::get(path, needs)).await?.json()
    }

    /// Consul sends null for some empty lists.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        path: impl Into<String>,
        needs: &'static str,
    ) -> Result<Vec<T>, ConsulError> {
        self.get::<Option<_>>(path, needs).await.map(Option::unwrap_or_default)
    }

    /// A write whose reply holds nothing of use. A rehearsal leaves it out.
    pub(super) async fn write(&self, call: &Call) -> Result<(), ConsulError> {
        if !self.is_rehearsal() {
            self.call(call).await?;
        }
        Ok(())
    }

    /// Whether several requests share one connection, so that one can be given up at no cost to the others.
    pub(super) fn is_multiplexed(&self) -> bool {
        self.link.http2_seen.is_completed()
    }

    /// An audit sends nothing more with a token once this server has refused it as unknown.
    pub(super) async fn call(&self, call: &Call) -> Result<Reply, ConsulError> {
        if self.replies.is_none() || self.token.is_none() {
            return self.call_once(call).await;
        }
        // Both go at once, so that a good token costs no round trip.
        unless_refused(self.require_known_token(), self.call_once(call)).await
    }

    /// Like `call`, without the check of the token. In a round of an audit, a repeated read gets the first reply.
    pub(super) async fn call_once(&self, call: &Call) -> Result<Reply, ConsulError> {
        let request = Box::pin(self.call_within(Duration::ZERO, call));
        match &self.replies {
            Some(replies) if guard::allows(Access::Read, &call.method, &call.path) => {
                let digest = |token: &SecretString| {
                    ring::digest::digest(&ring::digest::SHA256, token.expose_secret().as_bytes())
                        .as_ref()
                        .to_vec()
                };
                let body = call.body.as_ref().map(ToString::to_string);
                replies.get((call.path.clone(), body, self.token.as_ref().map(digest)), request).await
            }
            _ => request.await,
        }
    }

    /// Like `call`, with a timeout of at least `min_timeout`. For writes whose reply cannot be fetched again.
    pub(super) async fn call_within(&self, min_timeout: Duration, call: &Call) -> Result<Reply, ConsulError> {
        // Fail at once, or an audit of a frozen server would wait for every request.
        let is_silent = self.link.silent_at.lock().is_some_and(|at| at.elapsed() < self.link.timeout);
        if is_silent && self.link.access == Access::Read {
            return Err(ConsulError::Silent(Silence::Server(self.link.timeout)));
        }
        let request = self.bounded(self.link.timeout.max(min_timeout), call, async {
            let response = self.respond(call).await?;
            let header = |name| response.headers().get(name)?.to_str().ok();
            let index = header("X-Consul-Index").and_then(|index| index.parse().ok());
            let default_policy = header("X-Consul-Default-ACL-Policy").map(str::to_owned);
            let is_filtered = response.headers().contains_key("X-Consul-Results-Filtered-By-ACLs");
            Ok(Reply { index, is_filtered, default_policy, body: self.read(response).await?.into() })
        });
        let outcome = self.link.queue.run("", request, ConsulError::stall).await;
        if matches!(outcome, Err(ConsulError::Silent(Silence::Server(_)))) {
            *self.link.silent_at.lock() = Some(Instant::now());
        }
        outcome
    }

    /// Half-way to the timeout the server is asked something else, to tell a slow request from a frozen server.
    async fn bounded<T>(
        &self,
        timeout: Duration,
        call: &Call,
        work: impl Future<Output = Result<T, ConsulError>>,
    ) -> Result<T, ConsulError> {
        let mut silence = Silence::Server(timeout);
        let probe = Box::pin(async {
            tokio::time::sleep(timeout / 2).await;
            if self.with_token(None).respond(&Call::get(LEADER, "no right")).await.is_ok() {
                let path = call.path.split('?').next().unwrap_or_default();
                silence = Silence::Request(format!("{} {path}", call.method), timeout);
            }
            std::future::pending().await
        });
        let outcome = tokio::select! {
            outcome = tokio::time::timeout(timeout, work) => outcome,
            never = probe => never,
        };
        outcome.unwrap_or(Err(ConsulError::Silent(silence)))
    }

    /// For a reply that never ends: only its start is bounded.
    pub(super) async fn stream(&self, call: &Call) -> Result<reqwest::Response, ConsulError> {
        self.bounded(self.link.timeout, call, self.respond(call)).await
    }

    async fn respond(&self, call: &Call) -> Result<reqwest::Response, ConsulError> {
        if !guard::allows(self.link.access, &call.method, &call.path) {
            let reason = format!("refused to send {} {}: this run may not write", call.method, call.path);
            return Err(failure(reason, "please report this as a bug"));
        }
        let started = Instant::now();
        let mut response = self.request(call)?.send().await;
        // A port-forward may drop at any time, and the next request gets a new one.
        if response.is_err()
            && self.link.tunnel.failure().is_none()
            && guard::allows(Access::Read, &call.method, &call.path)
        {
            response = self.request(call)?.send().await;
        }
        log::debug!(
            "consul {} {} {} {} in {} ms",
            self.link.endpoint.target.pod,
            call.method,
            call.path,
            response.as_ref().map_or("failed".to_owned(), |reply| reply.status().to_string()),
            started.elapsed().as_millis()
        );
        let response = response.map_err(|error| self.unreachable(&error))?;
        self.link.clock.observe(response.headers());
        if response.version() == http::Version::HTTP_2 {
            self.link.http2_seen.call_once(|| self.link.queue.add_slots(MAX_HTTP2_REQUESTS - 1));
        }
        let status = response.status();
        if status.is_success() || call.answers_with == Some(status.as_u16()) {
            return Ok(response);
        }
        let (body, mut sent) = (self.read(response).await?, Hidden::nothing());
        // Tokens from before Consul 1.4 may be any string.
        self.token.iter().for_each(|token| sent.add_secret(token.expose_secret()));
        call.body.iter().for_each(|body| sent.add_document(body));
        Err(ConsulError::classify(status.as_u16(), &String::from_utf8_lossy(&body), call.needs, &sent))
    }

    fn request(&self, call: &Call) -> Result<reqwest::RequestBuilder, ConsulError> {
        let url = match &self.link.endpoint.tls {
            Some(tls) => format!("https://{}{}", tls.server_name, call.path),
            None => format!("http://localhost{}", call.path),
        };
        let mut request = self.link.http.request(call.method.clone(), url);
        if let Some(token) = self.token.as_ref().map(|token| self.overlay.lock().to_send(token)) {
            // No token that Consul knows has characters that a header cannot carry.
            let mut value =
                HeaderValue::from_str(token.expose_secret()).map_err(|_| ConsulError::UnknownToken)?;
            value.set_sensitive(true);
            request = request.header("X-Consul-Token", value);
        }
        Ok(match &call.body {
            Some(body) => {
                request.header(http::header::CONTENT_TYPE, "application/json").body(body.to_string())
            }
            None => request,
        })
    }

    async fn read(&self, mut response: reqwest::Response) -> Result<Vec<u8>, ConsulError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(&error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(failure("Consul's reply is larger than 64 MiB", "please report this as a bug"));
            }
        }
        Ok(body)
    }

    fn unreachable(&self, error: &reqwest::Error) -> ConsulError {
        let cause = root_cause(error);
        let wants_certificate =
            ["BadCertificate", "CertificateRequired", "UnknownCA"].iter().any(|alert| cause.contains(alert));
        match &self.link.endpoint.tls {
            Some(Tls { server_name, ca: Some((_, source)), .. })
                if cause.contains("invalid peer certificate") =>
            {
                failure(
                    format!(
                        "TLS: the server's certificate is not valid for {server_name} under the CA from {source} ({cause})"
                    ),
                    "pass the right CA with --consul-ca-file, or the right name in CONSUL_TLS_SERVER_NAME",
                )
            }
            Some(_) if wants_certificate => failure(
                "TLS: the server asks for a client certificate that its CA has signed",
                "set CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY",
            ),
            _ => self.link.tunnel.failure().map_or_else(
                || failure(format!("the connection to Consul failed: {cause}"), "look at the server's log"),
                ConsulError::Other,
            ),
        }
    }
}

/// Gives the request up as soon as the check fails. The check is never cancelled, since others share its reply.
pub(super) async fn unless_refused<T>(
    check: impl Future<Output = Result<(), ConsulError>>,
    request: impl Future<Output = Result<T, ConsulError>>,
) -> Result<T, ConsulError> {
    tokio::try_join!(biased; Box::pin(check), Box::pin(async { Ok(request.await) }))?.1
}
