//! The Kubernetes client.

mod discovery;
mod error;
mod exec;
mod filter;
mod guard;
mod list;
mod managers;
mod overlay;
mod path;
mod review;
mod transport;
mod wire;
mod write;

use std::collections::BTreeMap;
use std::time::Duration;

pub use error::KubeError;
use error::Permission;
pub use filter::Filter;
use http::Method;
pub use managers::last_write;

use overlay::Overlay;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use transport::Transport;
pub use write::{FIELD_MANAGER, Written, as_new};

use super::clock::Clock;
use super::connect::Plugin;
use super::{Access, Shared, encode};
use crate::model::Problem;
use crate::model::{Kind, ObjectRef};

/// Which part of a container's log to read. Neither reads a busy log whole.
#[derive(Clone, Copy)]
pub enum LogPart {
    Start { bytes: usize },
    Recent { window: Duration, lines: usize },
}

/// Any object, for its metadata alone.
#[derive(Deserialize)]
pub struct Metadata {
    pub metadata: kube::core::ObjectMeta,
}

#[derive(Clone)]
pub struct Kube {
    transport: Transport,
    /// Empty outside a rehearsal.
    overlay: Shared<Overlay>,
    /// The custom kinds whose version was found by discovery.
    versions: Shared<BTreeMap<Kind, String>>,
}

impl Kube {
    pub(super) fn new(
        config: kube::Config,
        plugin: Option<Plugin>,
        timeout: Option<Duration>,
        access: Access,
    ) -> Result<Self, Problem> {
        Ok(Self {
            transport: Transport::new(config, plugin, timeout, access)?,
            overlay: Shared::default(),
            versions: Shared::default(),
        })
    }

    pub(super) fn rehearsal(&self) -> Self {
        Self { transport: self.transport.rehearsal(), overlay: self.overlay.fork(), ..self.clone() }
    }

    pub(super) fn access(&self) -> Access {
        self.transport.access
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        self.transport.timeout
    }

    /// Whether the API server has answered any request, and taken the credentials.
    pub fn was_reached(&self) -> bool {
        *self.transport.was_reached.lock()
    }

    /// The API server's clock.
    pub fn clock(&self) -> &Clock {
        &self.transport.clock
    }

    pub async fn get<T: DeserializeOwned>(&self, object: &ObjectRef) -> Result<Option<T>, KubeError> {
        let needed = Permission {
            verb: "get",
            resource: object.kind.plural(),
            namespace: object.namespace.as_deref(),
        };
        if let Some(entry) = self.overlay.lock().get(object) {
            return entry.object().map(|object| decode(object.to_string().as_bytes(), needed)).transpose();
        }
        match self.transport.send(Method::GET, &self.path(object), Vec::new(), needed).await {
            Ok(body) => decode(&body, needed).map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Each line starts with the node's timestamp.
    pub async fn log(&self, pod: &ObjectRef, container: &str, part: LogPart) -> Result<String, KubeError> {
        let part = match part {
            LogPart::Start { bytes } => format!("limitBytes={bytes}"),
            LogPart::Recent { window, lines } => {
                format!("sinceSeconds={}&tailLines={lines}", window.as_secs())
            }
        };
        let path = format!("{}/log?container={}&timestamps=true&{part}", self.path(pod), encode(container));
        let needed = Permission { verb: "get", resource: "pods/log", namespace: pod.namespace.as_deref() };
        let body = self.transport.send(Method::GET, &path, Vec::new(), needed).await?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// Starts their handshakes, which then overlap with the reads that come first.
    pub fn expect_port_forwards(&self, count: usize) {
        self.transport.expect_port_forwards(count);
    }

    pub(super) async fn port_forward(
        &self,
        namespace: &str,
        pod: &str,
        port: u16,
    ) -> Result<kube::api::Portforwarder, KubeError> {
        self.transport.port_forward(namespace, pod, port).await
    }
}

/// serde's own message would quote the offending value, which may be a Secret's.
fn decode<T: DeserializeOwned>(body: &[u8], needed: Permission<'_>) -> Result<T, KubeError> {
    serde_json::from_slice(body).map_err(|_| {
        let reason = format!("cannot {needed}: the reply is not what Kubernetes would send");
        Problem::new(reason, "check that the context points at an API server").into()
    })
}
