//! Everything that talks to a cluster: Kubernetes, and Consul and Envoy through it.

pub mod clock;
mod connect;
pub mod consul;
mod credentials;
pub mod envoy;
mod fleet;
pub mod kube;
mod memo;
mod queue;
mod repeat;
mod tunnel;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use secrecy::SecretString;

use crate::model::{Command, Hidden, ObjectRef, Problem, Progress, Quote, Speaker};

pub use connect::{Connection, Route};
pub use credentials::{Credentials, Supplied};
pub use fleet::Fleet;
pub use memo::Memo;
pub use repeat::repeat;

/// What the guards of both clients let through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reads, and writes that the server only pretends to make.
    Rehearse,
    Write,
}

/// One context of a kubeconfig.
#[derive(Clone)]
pub struct Cluster {
    pub context: String,
    route: Route,
    /// The context's namespace.
    pub namespace: String,
    pub kube: kube::Kube,
    pub credentials: Arc<Credentials>,
    pub progress: Arc<dyn Progress>,
    /// The Consul tokens that this run has stored and verified, by Secret.
    pub restored_tokens: Shared<BTreeMap<ObjectRef, SecretString>>,
    consul_overlays: Shared<consul::Overlays>,
    consul_links: Shared<consul::Links>,
}

impl Cluster {
    /// A handle whose writes change nothing, and whose reads see them. It starts from what this handle
    /// has rehearsed, and leaves this handle as it is.
    fn rehearsal(&self) -> Self {
        let consul_overlays = self.consul_overlays.fork();
        consul_overlays.lock().values_mut().for_each(|overlay| *overlay = overlay.fork());
        Self { kube: self.kube.rehearsal(), consul_overlays, ..self.clone() }
    }

    /// A handle for one round of an audit. It reads each object and list once, starting afresh.
    pub fn new_round(&self) -> Self {
        Self { kube: self.kube.new_round(), ..self.clone() }
    }

    /// A suggested command, tied to this cluster.
    pub fn with_context(&self, command: Command) -> Command {
        self.route.with_context(command, &self.context)
    }

    pub fn is_rehearsal(&self) -> bool {
        self.kube.access() == Access::Rehearse
    }

    /// A client for the Consul agent in one pod. Nothing is dialled before its first request.
    pub fn consul(&self, endpoint: consul::Endpoint) -> Result<consul::Agent, Problem> {
        let overlay = self.consul_overlays.lock().entry(endpoint.installation.clone()).or_default().clone();
        consul::Agent::new(self.kube.clone(), endpoint, overlay, &mut self.consul_links.lock())
    }
}

/// State that the clones of a client share.
#[derive(Default)]
pub struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fork(&self) -> Self
    where
        T: Clone,
    {
        Self(Arc::new(Mutex::new(self.lock().clone())))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// One segment of a URL's path, or one value of its query.
fn encode(text: &str) -> impl std::fmt::Display {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    utf8_percent_encode(text, RESERVED)
}

/// The innermost cause, which is the one that says what happened.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    quote_reply(&cause.to_string()).to_string()
}

/// For what the network, a kubelet or the API server says of a request that had no secret in its body.
fn quote_reply(text: &str) -> Quote {
    Quote::new(Speaker::Reply, text, &Hidden::nothing())
}
