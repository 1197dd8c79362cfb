//! Port-forwards.

use kube::api::Portforwarder;

use super::{Kube, KubeError};

#[derive(Clone, PartialEq)]
pub struct PodPort {
    pub namespace: String,
    pub pod: String,
    pub port: u16,
}

/// Dropping a bare `Portforwarder` would leave its task running.
pub struct Forward(pub Portforwarder);

impl Drop for Forward {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Kube {
    pub(in crate::client) async fn port_forward(&self, target: &PodPort) -> Result<Forward, KubeError> {
        self.transport.port_forward(target).await
    }
}
