//! Lists, page by page. A failed page fails the list, since a partial one would look complete.

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::error::RequiredAccess;
use super::round::Bodies;
use super::{Filter, Kube, KubeError, decode};
use crate::client::encode;
use crate::model::{Kind, Problem};

const PAGE_SIZE: usize = 500;
/// Kubernetes is made for 150,000 pods.
const MAX_PAGES: usize = 1_000;
/// etcd's compaction ends a list that is under way.
const EXPIRED: u16 = 410;

const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Deserialize)]
struct Page<T> {
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct Cursor {
    metadata: kube::core::ListMeta,
}

impl Kube {
    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> Result<Vec<T>, KubeError> {
        self.list_where(kind, namespace, filter, |_| true).await
    }

    /// For a caller that shares a wide list with others, and holds only its own part of it in memory.
    pub async fn list_where<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        filter: &Filter,
        keep: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, KubeError> {
        let needed = RequiredAccess { verb: "list", resource: kind.plural(), namespace };
        let path = format!("{}?limit={PAGE_SIZE}{}", self.collection(kind, namespace), filter.query());
        let accept = if filter.is_metadata_only { METADATA_ONLY } else { "*/*" };
        let pages = self.once(&format!("{path} {accept}"), self.pages(&path, accept, needed)).await?;
        if !self.overlay.lock().touches(kind) {
            return items(&pages, needed, keep);
        }
        let mut all = items(&pages, needed, |_| true)?;
        self.overlay.lock().amend(kind, namespace, filter, &mut all);
        items(&[json!({ "items": all }).to_string().into_bytes()], needed, keep)
    }

    async fn pages(&self, first: &str, accept: &str, needed: RequiredAccess<'_>) -> Bodies {
        let (mut path, mut pages, mut may_restart) = (first.to_owned(), Vec::new(), true);
        for _ in 0..MAX_PAGES {
            let mut page =
                match self.transport.send_accepting(accept, Method::GET, &path, Vec::new(), needed).await {
                    Err(error) if error.code() == Some(EXPIRED) && may_restart => {
                        (path, pages, may_restart) = (first.to_owned(), Vec::new(), false);
                        continue;
                    }
                    body => body?,
                };
            let Cursor { metadata } = decode(&page, needed)?;
            page.shrink_to_fit();
            pages.push(page);
            match metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => path = format!("{first}&continue={}", encode(&token)),
                None => return Ok(pages.into()),
            }
        }
        Err(Problem::new(
            format!("cannot {needed}: it has over {MAX_PAGES} pages"),
            "narrow the scope with -n",
        )
        .into())
    }
}

fn items<T: DeserializeOwned>(
    pages: &[Vec<u8>],
    needed: RequiredAccess<'_>,
    keep: impl Fn(&T) -> bool,
) -> Result<Vec<T>, KubeError> {
    let mut kept = Vec::new();
    for page in pages {
        kept.extend(decode::<Page<T>>(page, needed)?.items.into_iter().flatten().filter(&keep));
    }
    Ok(kept)
}
