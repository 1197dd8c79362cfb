//! The allow-list that every request to Kubernetes passes.

use http::{Method, Uri};
use serde::Deserialize;

use crate::client::Access;

/// POSTs that store nothing.
const REVIEWS: [&str; 3] = [
    "/apis/authorization.k8s.io/v1/subjectaccessreviews",
    "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    "/apis/authentication.k8s.io/v1/selfsubjectreviews",
];

pub fn allows(access: Access, method: &Method, uri: &Uri, body: &[u8]) -> bool {
    let is_review = method == Method::POST && REVIEWS.contains(&uri.path());
    let is_read = is_review || (method == Method::GET && is_plain(uri.path(), &["log", "portforward"]));
    match access {
        Access::Read => is_read,
        Access::Rehearse => is_read || (is_plain(uri.path(), &["eviction"]) && is_dry(method, uri, body)),
        Access::Write => true,
    }
}

/// Whether the path is a group's index, a collection, an object, its status, or one of `pod_parts`. Other
/// subresources, such as `exec`, `attach` and `proxy`, act even on a GET.
fn is_plain(path: &str, pod_parts: &[&str]) -> bool {
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    let (["api", _, resource @ ..] | ["apis", _, _, resource @ ..]) = segments.as_slice() else {
        return matches!(segments.as_slice(), ["apis", _]);
    };
    match resource {
        []
        | [_]
        | [_, _]
        | ["namespaces", _, _]
        | ["namespaces", _, _, _]
        | ["namespaces", _, _, _, "status"] => true,
        ["namespaces", _, "pods", _, part] => pod_parts.contains(part),
        _ => false,
    }
}

/// A DELETE with a body ignores `dryRun` in its query, so only the body counts there.
fn is_dry(method: &Method, uri: &Uri, body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct DeleteOptions {
        #[serde(rename = "dryRun")]
        dry_run: Vec<String>,
    }
    match *method {
        Method::DELETE => serde_json::from_slice(body).is_ok_and(|o: DeleteOptions| o.dry_run == ["All"]),
        Method::POST | Method::PATCH => {
            uri.query().is_some_and(|q| q.split('&').any(|pair| pair == "dryRun=All"))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POD: &str = "/api/v1/namespaces/consul/pods/server-0";

    /// Whether `doctor` and a dry run may send it.
    fn allowed(method: &Method, path: &str, body: &str) -> [bool; 2] {
        assert!(allows(Access::Write, method, &path.parse().unwrap(), body.as_bytes()));
        [Access::Read, Access::Rehearse]
            .map(|access| allows(access, method, &path.parse().unwrap(), body.as_bytes()))
    }

    #[test]
    fn reads_and_reviews_pass() {
        let (log, forward) = (format!("{POD}/log?container=consul"), format!("{POD}/portforward?ports=8501"));
        for path in [POD, &log, &forward, "/apis/apps/v1/statefulsets", "/api/v1/namespaces/consul"] {
            assert_eq!(allowed(&Method::GET, path, ""), [true, true], "{path}");
        }
        assert_eq!(allowed(&Method::POST, REVIEWS[0], "{}"), [true, true]);
    }

    #[test]
    fn a_request_that_acts_is_a_write_whatever_its_method() {
        for action in ["exec?dryRun=All", "attach", "proxy/log", "log/../exec"] {
            for method in [Method::GET, Method::POST] {
                assert_eq!(allowed(&method, &format!("{POD}/{action}"), ""), [false, false], "{action}");
            }
        }
        assert_eq!(allowed(&Method::GET, "/api/v1/nodes/a/proxy", ""), [false, false]);
    }

    #[test]
    fn a_dry_run_may_send_only_what_the_server_takes_as_dry() {
        for method in [Method::POST, Method::PATCH] {
            assert_eq!(allowed(&method, &format!("{POD}?a=b&dryRun=All"), "{}"), [false, true]);
            for query in ["", "?dryrun=All", "?fieldManager=dryRun=All"] {
                assert_eq!(allowed(&method, &format!("{POD}{query}"), "{}"), [false, false], "{query}");
            }
        }
    }

    #[test]
    fn an_eviction_is_a_write_that_can_be_rehearsed() {
        assert_eq!(allowed(&Method::POST, &format!("{POD}/eviction"), "{}"), [false, false]);
        assert_eq!(allowed(&Method::POST, &format!("{POD}/eviction?dryRun=All"), "{}"), [false, true]);
    }

    #[test]
    fn a_delete_is_dry_only_by_its_body() {
        assert_eq!(allowed(&Method::DELETE, &format!("{POD}?dryRun=All"), "{}"), [false, false]);
        assert_eq!(allowed(&Method::DELETE, POD, r#"{"dryRun": []}"#), [false, false]);
        assert_eq!(allowed(&Method::DELETE, POD, r#"{"dryRun": ["All"]}"#), [false, true]);
    }
}
