//! The Kubernetes client.

mod discovery;
mod error;
mod exec;
mod filter;
mod forward;
mod guard;
mod list;
mod managers;
mod overlay;
mod path;
mod review;
mod round;
mod transport;
mod wire;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::clock::Clock;
use super::connect::Plugin;
use super::{Access, Shared, encode};
use crate::model::{Kind, ObjectRef, Problem};
use error::RequiredAccess;
use overlay::Overlay;
use transport::Transport;

pub use error::KubeError;
pub use filter::Filter;
pub use forward::PodPort;
pub use managers::{WRITTEN_ANNOTATION, last_write};

pub use write::{FIELD_MANAGER, Written, as_new};

/// Which part of a container's log to read. None reads a busy log whole.
#[derive(Clone, Copy)]
pub enum LogPart {
    Start {
        bytes: usize,
    },
    Recent {
        window: Duration,
        lines: usize,
    },
    /// The start of the same window.
    Since {
        window: Duration,
        bytes: usize,
    },
    End {
        lines: usize,
    },
    /// The same, of the run before the present one.
    PreviousEnd {
        lines: usize,
    },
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
    round: Option<Arc<round::Round>>,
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
            round: None,
        })
    }

    pub(super) fn rehearsal(&self) -> Self {
        Self { transport: self.transport.rehearsal(), overlay: self.overlay.fork(), ..self.clone() }
    }

    pub(super) fn access(&self) -> Access {
        self.transport.access
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.transport.timeout
    }

    /// Whether the API server has answered any request of this round, and taken the credentials.
    pub fn was_reached(&self) -> bool {
        *self.transport.was_reached.lock()
    }

    /// The API server's host and port.
    pub fn server(&self) -> &str {
        &self.transport.server
    }

    /// The API server's clock.
    pub fn clock(&self) -> &Clock {
        &self.transport.clock
    }

    pub async fn get<T: DeserializeOwned>(&self, object: &ObjectRef) -> Result<Option<T>, KubeError> {
        let needed = RequiredAccess {
            verb: "get",
            resource: object.kind.plural(),
            namespace: object.namespace.as_deref(),
        };
        if let Some(entry) = self.overlay.lock().get(object) {
            return entry.object().map(|object| decode(object.to_string().as_bytes(), needed)).transpose();
        }
        self.get_path(&self.path(object), needed).await
    }

    async fn get_path<T: DeserializeOwned>(
        &self,
        path: &str,
        needed: RequiredAccess<'_>,
    ) -> Result<Option<T>, KubeError> {
        let request =
            async { Ok([self.transport.send(Method::GET, path, Vec::new(), needed).await?].into()) };
        match self.once(path, request).await {
            Ok(bodies) => bodies.first().map(|body| decode(body, needed)).transpose(),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Each line starts with the node's timestamp.
    pub async fn log(&self, pod: &ObjectRef, container: &str, part: LogPart) -> Result<String, KubeError> {
        let part = match part {
            LogPart::Start { bytes } => format!("limitBytes={bytes}"),
            LogPart::Since { window, bytes } => {
                format!("sinceSeconds={}&limitBytes={bytes}", window.as_secs())
            }
            LogPart::End { lines } => format!("tailLines={lines}"),
            LogPart::PreviousEnd { lines } => format!("previous=true&tailLines={lines}"),
            LogPart::Recent { window, lines } => {
                format!("sinceSeconds={}&tailLines={lines}", window.as_secs())
            }
        };
        let path = format!("{}/log?container={}&timestamps=true&{part}", self.path(pod), encode(container));
        let needed =
            RequiredAccess { verb: "get", resource: "pods/log", namespace: pod.namespace.as_deref() };
        let body = self.transport.send(Method::GET, &path, Vec::new(), needed).await?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}

/// serde's own message would quote the offending value, which may be a Secret's.
fn decode<T: DeserializeOwned>(body: &[u8], needed: RequiredAccess<'_>) -> Result<T, KubeError> {
    serde_json::from_slice(body).map_err(|_| {
        let reason = format!("cannot {needed}: the reply is not what Kubernetes would send");
        Problem::new(reason, "check that the context points at an API server").into()
    })
}
