//! Lists, page by page. A failed page fails the list, since a partial one would look complete.

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::Permission;
use super::{Filter, Kube, KubeError, decode};
use crate::client::encode;
use crate::model::{Kind, Problem};

const PAGE_SIZE: usize = 500;
/// Kubernetes is made for 150,000 pods.
const MAX_PAGES: usize = 1_000;
/// etcd's compaction ends a list that is under way.
const EXPIRED: u16 = 410;

#[derive(Deserialize)]
struct Page<T> {
    items: Option<Vec<T>>,
    metadata: kube::core::ListMeta,
}

impl Kube {
    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> Result<Vec<T>, KubeError> {
        let needed = Permission { verb: "list", resource: kind.plural(), namespace };
        let path = format!("{}?limit={PAGE_SIZE}{}", self.collection(kind, namespace), filter.query());
        if !self.overlay.lock().touches(kind) {
            return self.pages(&path, needed).await;
        }
        let mut items = self.pages(&path, needed).await?;
        self.overlay.lock().amend(kind, namespace, filter, &mut items);
        decode(Value::Array(items).to_string().as_bytes(), needed)
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        first: &str,
        needed: Permission<'_>,
    ) -> Result<Vec<T>, KubeError> {
        let (mut path, mut items, mut may_restart) = (first.to_owned(), Vec::new(), true);
        for _ in 0..MAX_PAGES {
            let page: Page<T> = match self.transport.send(Method::GET, &path, Vec::new(), needed).await {
                Err(error) if error.code() == Some(EXPIRED) && may_restart => {
                    (path, items, may_restart) = (first.to_owned(), Vec::new(), false);
                    continue;
                }
                body => decode(&body?, needed)?,
            };
            items.extend(page.items.into_iter().flatten());
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => path = format!("{first}&continue={}", encode(&token)),
                None => return Ok(items),
            }
        }
        Err(Problem::new(
            format!("cannot {needed}: it has over {MAX_PAGES} pages"),
            "narrow the scope with -n",
        )
        .into())
    }
}
