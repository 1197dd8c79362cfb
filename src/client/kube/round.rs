//! One round of an audit, in which each object and each list is requested once. Logs are always read anew.

use std::sync::Arc;

use super::{Kube, KubeError};
use crate::client::Memo;

/// An object's body, or the bodies of a list's pages.
pub(super) type Bodies = Result<Arc<[Vec<u8>]>, KubeError>;

#[derive(Default)]
pub(super) struct Round {
    /// By path. A failure is kept too, so that all areas see the same cluster.
    replies: Memo<String, Bodies>,
}

impl Kube {
    pub(in crate::client) fn new_round(&self) -> Self {
        Self { transport: self.transport.new_round(), round: Some(Arc::default()), ..self.clone() }
    }

    pub fn is_in_round(&self) -> bool {
        self.round.is_some()
    }

    /// Outside a round, as in a repair, every read goes to the API server.
    pub(super) async fn once(&self, path: &str, request: impl Future<Output = Bodies>) -> Bodies {
        let request = Box::pin(request);
        match &self.round {
            Some(round) => round.replies.get(path.to_owned(), request).await,
            None => request.await,
        }
    }
}
