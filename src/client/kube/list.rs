//! Lists, page by page. A failed page fails the list, since a partial one would look complete.

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::error::RequiredAccess;
use super::{Filter, Kube, KubeError, decode};
use crate::client::encode;
use crate::model::{Kind, Problem};

const PAGE_SIZE: usize = 500;
/// A parsed pod takes several times its text.
const SCAN_PAGE_SIZE: usize = 250;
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

        let keep_text = |mut page: Vec<u8>| {
            page.shrink_to_fit();
            Ok(page)
        };
        let request = async { Ok(self.pages(&path, filter, needed, keep_text).await?.into()) };
        let pages = self.once(&format!("{path} {}", filter.is_metadata_only), request).await?;
        if !self.overlay.lock().touches(kind) {
            return items(&pages, needed, keep);
        }
        let mut all = items(&pages, needed, |_| true)?;
        self.overlay.lock().amend(kind, namespace, filter, &mut all);
        items(&[json!({ "items": all }).to_string().into_bytes()], needed, keep)
    }

    /// For a list that may be too large to hold: it keeps only what `convert` makes of each item, and no round shares it.
    pub async fn scan<T: DeserializeOwned, Kept: IntoIterator>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        filter: &Filter,
        convert: impl Fn(T) -> Kept,
    ) -> Result<Vec<Kept::Item>, KubeError> {
        let needed = RequiredAccess { verb: "list", resource: kind.plural(), namespace };
        let path = format!("{}?limit={SCAN_PAGE_SIZE}{}", self.collection(kind, namespace), filter.query());
        let of_page =
            |page| Ok(items(&[page], needed, |_| true)?.into_iter().flat_map(&convert).collect::<Vec<_>>());
        Ok(self.pages(&path, filter, needed, of_page).await?.into_iter().flatten().collect())
    }

    async fn pages<T>(
        &self,
        first: &str,
        filter: &Filter,
        needed: RequiredAccess<'_>,
        convert: impl Fn(Vec<u8>) -> Result<T, KubeError>,
    ) -> Result<Vec<T>, KubeError> {
        let accept = if filter.is_metadata_only { METADATA_ONLY } else { "*/*" };
        let (mut path, mut pages, mut may_restart) = (first.to_owned(), Vec::new(), true);
        for _ in 0..MAX_PAGES {
            let page =
                match self.transport.send_accepting(accept, Method::GET, &path, Vec::new(), needed).await {
                    Err(error) if error.code() == Some(EXPIRED) && may_restart => {
                        (path, pages, may_restart) = (first.to_owned(), Vec::new(), false);
                        continue;
                    }
                    body => body?,
                };
            let Cursor { metadata } = decode(&page, needed)?;
            pages.push(convert(page)?);
            match metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => {
                    path = format!(
                        "{}&continue={}",
                        first.trim_end_matches("&resourceVersion=0"),
                        encode(&token)
                    );
                }
                None => return Ok(pages),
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
