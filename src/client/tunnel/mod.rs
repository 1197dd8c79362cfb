//! A port-forward to one pod, open only to this user. Any local user could connect to a TCP listener.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod local;

use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};

use super::Shared;
use super::kube::{Kube, PodPort};
use crate::model::Problem;

pub struct Tunnel {
    address: local::Address,
    listener: AbortHandle,
    failure: Shared<Option<Problem>>,
}

impl Tunnel {
    pub fn open(kube: Kube, target: PodPort) -> Result<Self, Problem> {
        let failed = |error: std::io::Error| {
            Problem::new(
                format!("cannot create a socket for the port-forward: {error}"),
                "point TMPDIR at a writable folder",
            )
        };
        let (address, socket) = local::bind().map_err(failed)?;
        let failure = Shared::default();
        let listener = tokio::spawn(serve(socket, kube, target, failure.clone())).abort_handle();
        Ok(Self { address, listener, failure })
    }

    /// A client that can reach nothing else. A redirect would carry a token's header to wherever it points.
    pub fn client(&self) -> reqwest::ClientBuilder {
        self.address
            .dialled_by(reqwest::Client::builder())
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
    }

    /// Why a connection was last closed from the far side. The socket's user sees only that it closed.
    pub fn failure(&self) -> Option<Problem> {
        self.failure.lock().clone()
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

/// One forward carries one connection, so each accepted connection gets its own.
async fn serve(mut socket: local::Listener, kube: Kube, target: PodPort, failure: Shared<Option<Problem>>) {
    let mut connections = JoinSet::new();
    while let Ok(mut local) = socket.accept().await {
        while connections.try_join_next().is_some() {}
        *failure.lock() = None;
        let (kube, target, failure) = (kube.clone(), target.clone(), failure.clone());
        connections.spawn(async move {
            // `local` stays open until the reason is stored.
            if let Err(problem) = forward(&mut local, &kube, &target).await {
                *failure.lock() = Some(problem);
            }
        });
    }
}

async fn forward(local: &mut local::Stream, kube: &Kube, target: &PodPort) -> Result<(), Problem> {
    let mut forward = kube.port_forward(target).await?;
    let (Some(remote), Some(error)) = (forward.0.take_stream(target.port), forward.0.take_error(target.port))
    else {
        return Ok(());
    };
    let (mut from_local, mut to_local) = tokio::io::split(local);
    let (mut from_pod, mut to_pod) = tokio::io::split(remote);
    let mut error = std::pin::pin!(async {
        match error.await {
            Some(message) => message,
            None => std::future::pending().await,
        }
    });
    // The upgrade succeeds even if nothing listens on the port; the error channel tells later.
    let message = tokio::select! {
        biased;
        _ = tokio::io::copy(&mut from_local, &mut to_pod) => None,
        _ = tokio::io::copy(&mut from_pod, &mut to_local) => {
            tokio::time::timeout(Duration::from_millis(50), &mut error).await.ok()
        }
        message = &mut error => Some(message),
    };
    message.map_or(Ok(()), |message| Err(refused(target.port, &message)))
}

fn refused(port: u16, message: &str) -> Problem {
    let reason = if message.to_lowercase().contains("connection refused") {
        format!("nothing listens on port {port} of the pod")
    } else {
        format!("the port-forward failed: {}", super::quote_reply(message))
    };
    Problem::new(reason, "look at the pod's log and events")
}
