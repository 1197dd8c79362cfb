//! One request to the API server: guarded, bounded in time, traced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use http::{Method, Request};
use http_body_util::{BodyExt, Limited};
use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use kube::client::Body;
use kube::core::Status;
use tokio::io::AsyncReadExt;

use super::error::{KubeError, RequiredAccess, is_over_budget, known_problem};
use super::forward::{Forward, PodPort};
use super::{guard, wire};
use crate::client::clock::Clock;
use crate::client::connect::Plugin;
use crate::client::queue::Queue;
use crate::client::{Access, Shared, root_cause};
use crate::model::{ObjectRef, Problem};

/// The tool runs during incidents, and must not add to the API server's load.
const MAX_IN_FLIGHT: usize = 32;
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_THROTTLED_ATTEMPTS: u32 = 4;
/// The API server's audit log shows it, and so tells this tool's requests from its user's others.
const USER_AGENT: &str = concat!("kubectl-aclctl/v", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub struct Transport {
    /// Used only to build `guarded`.
    unguarded: kube::Client,
    guarded: kube::Client,
    plugin: Option<Arc<Plugin>>,
    pub server: Arc<str>,
    queue: Arc<Queue>,
    /// A queue of their own, so that they do not wait behind many reads while Consul's timeout runs.
    port_forwards: Arc<Queue>,
    pub access: Access,
    pub timeout: Option<Duration>,
    pub clock: Clock,
    pub was_reached: Shared<bool>,
}

impl Transport {
    pub fn new(
        config: kube::Config,
        plugin: Option<Plugin>,
        timeout: Option<Duration>,
        access: Access,
    ) -> Result<Self, Problem> {
        let url = &config.cluster_url;
        // Without the URL's user part, which may be a password.
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("{}{port}", url.host().unwrap_or_default()).into();
        let unguarded = wire::client(config).map_err(|error| {
            known_problem(&*error).unwrap_or_else(|| {
                let reason =
                    format!("cannot use the context's certificates or proxy: {}", root_cause(&*error));
                Problem::new(reason, "correct the kubeconfig")
            })
        })?;
        let plugin = plugin.map(Arc::new);
        Ok(Self {
            guarded: guarded(unguarded.clone(), plugin.clone(), access),
            plugin,
            was_reached: Shared::default(),
            unguarded,
            server,
            queue: Arc::new(Queue::new(MAX_IN_FLIGHT)),
            port_forwards: Arc::new(Queue::new(MAX_IN_FLIGHT)),
            access,
            timeout,
            clock: Clock::default(),
        })
    }

    /// The same connections behind the guard for dry runs.
    pub fn rehearsal(&self) -> Self {
        let access = if self.access == Access::Read { Access::Read } else { Access::Rehearse };
        Self { guarded: guarded(self.unguarded.clone(), self.plugin.clone(), access), access, ..self.clone() }
    }

    /// The same connections, without what earlier replies have shown: the network may have changed since.
    pub fn new_round(&self) -> Self {
        self.clock.expire();
        Self { was_reached: Shared::default(), ..self.clone() }
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
        needed: RequiredAccess<'_>,
    ) -> Result<Vec<u8>, KubeError> {
        self.send_accepting("*/*", method, path, body, needed).await
    }

    pub async fn send_accepting(
        &self,
        accept: &str,
        method: Method,
        path: &str,
        body: Vec<u8>,
        needed: RequiredAccess<'_>,
    ) -> Result<Vec<u8>, KubeError> {
        let content_type =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        self.bounded(&self.queue, needed, async {
            let (started, mut attempt) = (Instant::now(), 1);
            loop {
                let request = Request::builder()
                    .method(method.clone())
                    .uri(path)
                    .header(http::header::CONTENT_TYPE, content_type)
                    .header(http::header::ACCEPT, accept)
                    .body(Body::from(body.clone()))
                    .map_err(kube::Error::HttpError)?;
                let (head, reply) = match self.guarded.send(request).await {
                    // All reads in flight share a connection, which a load balancer may close at any time.
                    Err(error)
                        if method == Method::GET && attempt == 1 && known_problem(&error).is_none() =>
                    {
                        attempt += 1;
                        continue;
                    }
                    response => response?.into_parts(),
                };
                self.observe(&head);
                let reply = Limited::new(reply, MAX_REPLY_BYTES).collect().await.map_err(unread)?;
                let reply = Vec::from(reply.to_bytes());
                if head.status.is_success() {
                    return Ok(reply);
                }
                let status = status_of(head.status.as_u16(), &reply);
                // A throttled request was not carried out, so even a write may be sent again.
                let pause = retry_after(&head.headers);
                let is_spent = attempt == MAX_THROTTLED_ATTEMPTS
                    || self.timeout.is_some_and(|limit| started.elapsed() + pause >= limit);
                if head.status != 429 || is_over_budget(&status) || is_spent {
                    return Err(kube::Error::Api(Box::new(status)));
                }
                tokio::time::sleep(pause).await;
                attempt += 1;
            }
        })
        .await
    }

    fn observe(&self, reply: &http::response::Parts) {
        self.clock.observe(&reply.headers);
        *self.was_reached.lock() |= matches!(reply.status.as_u16(), 200 | 403 | 404);
    }

    pub async fn port_forward(&self, target: &PodPort) -> Result<Forward, KubeError> {
        let PodPort { namespace, pod, port } = target;
        let needed = RequiredAccess {
            verb: "get and create",
            resource: "pods/portforward",
            namespace: Some(namespace),
        };
        let pods = kube::Api::<Pod>::namespaced(self.guarded.clone(), namespace);
        self.bounded(&self.port_forwards, needed, pods.portforward(pod, &[*port])).await.map(Forward)
    }

    /// What the command said, if it failed.
    pub async fn exec(
        &self,
        pod: &ObjectRef,
        container: &str,
        command: &[&str],
        needed: RequiredAccess<'_>,
    ) -> Result<Option<String>, KubeError> {
        let pods =
            kube::Api::<Pod>::namespaced(self.guarded.clone(), pod.namespace.as_deref().unwrap_or_default());
        let streams = AttachParams::default().container(container).stdout(false).stderr(true);
        self.bounded(&self.queue, needed, async {
            let mut process = pods.exec(&pod.name, command.iter().copied(), &streams).await?;
            let (status, mut stderr_bytes) = (process.take_status(), Vec::new());
            if let Some(stderr) = process.stderr() {
                let _ = stderr.take(4_096).read_to_end(&mut stderr_bytes).await;
            }
            let status = OptionFuture::from(status).await.flatten().unwrap_or_default();
            let failure =
                format!("{} {}", String::from_utf8_lossy(&stderr_bytes), status.message.unwrap_or_default());
            Ok((status.status.as_deref() != Some("Success")).then_some(failure))
        })
        .await
    }

    async fn bounded<T>(
        &self,
        queue: &Queue,
        needed: RequiredAccess<'_>,
        request: impl Future<Output = Result<T, kube::Error>>,
    ) -> Result<T, KubeError> {
        let timeout = self.timeout.unwrap_or(Duration::MAX);
        let request = async {
            match tokio::time::timeout(timeout, request).await {
                Ok(result) => result.map_err(|error| KubeError::from_kube(error, &self.server, needed)),
                Err(_) => Err(Problem::new(
                    format!(
                        "the API server at {} did not answer in {}",
                        self.server,
                        crate::model::text::span(timeout)
                    ),
                    "check its health and the network, or raise --request-timeout",
                )
                .into()),
            }
        };
        queue.run(needed.resource, request, KubeError::stall).await
    }
}

/// Wraps the client, so that what kube sends by itself, such as an upgrade, passes the guard too.
fn guarded(client: kube::Client, plugin: Option<Arc<Plugin>>, access: Access) -> kube::Client {
    let service = tower::service_fn(move |request: Request<Body>| {
        let (client, plugin) = (client.clone(), plugin.clone());
        async move {
            let (mut head, body) = request.into_parts();
            head.headers.insert(http::header::USER_AGENT, http::HeaderValue::from_static(USER_AGENT));
            let (method, uri, body) = (head.method.clone(), head.uri.clone(), body.collect_bytes().await?);
            if !guard::allows(access, &method, &uri, &body) {
                let message = format!("refused to send {method} {}: this run may not write", uri.path());
                return Err(kube::Error::Api(Status::failure(&message, "Guard").with_code(405).boxed()));
            }
            let started = Instant::now();
            let send = async |was_rejected| {
                let mut head = head.clone();
                if let Some(plugin) = &plugin {
                    let token = plugin
                        .header(was_rejected)
                        .await
                        .map_err(|problem| kube::Error::Service(problem.into()))?;
                    head.headers.extend(token.map(|token| (http::header::AUTHORIZATION, token)));
                }
                client.send(Request::from_parts(head, body.clone().into())).await
            };
            let response = match send(false).await {
                Ok(reply) if reply.status() == 401 && plugin.is_some() => send(true).await,
                response => response,
            };
            let outcome = response.as_ref().map_or("failed".to_owned(), |reply| reply.status().to_string());
            log::debug!("kube {method} {uri} {outcome} in {} ms", started.elapsed().as_millis());
            response
        }
    });
    kube::Client::new(service, "default")
}

fn unread(error: tower::BoxError) -> kube::Error {
    let too_large = Problem::new("the API server's reply is larger than 64 MiB", "narrow the scope with -n");
    kube::Error::Service(if error.is::<http_body_util::LengthLimitError>() {
        too_large.into()
    } else {
        error
    })
}

/// Throttling and proxies answer in plain text.
fn status_of(code: u16, body: &[u8]) -> Status {
    serde_json::from_slice::<Status>(body)
        .unwrap_or_else(|_| Status::failure(&String::from_utf8_lossy(body), ""))
        .with_code(code)
}

fn retry_after(headers: &http::HeaderMap) -> Duration {
    let seconds = headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1).min(3))
}
