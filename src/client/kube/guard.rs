//! The allow-list that every request to Kubernetes passes.

use http::{Method, Uri};

use crate::client::Access;

pub fn allows(access: Access, method: &Method, uri: &Uri) -> bool {
    access == Access::Write || is_read(method, uri.path())
}

/// Not every GET is a read: `exec`, `attach` and `proxy` are GETs too.
fn is_read(method: &Method, path: &str) -> bool {
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    let (["api", _, resource @ ..] | ["apis", _, _, resource @ ..]) = segments.as_slice() else {
        return false;
    };
    let resource = match resource {
        ["namespaces", _, inner @ ..] if !inner.is_empty() => inner,
        _ => resource,
    };
    method == Method::GET && matches!(resource, [_] | [_, _] | ["pods", _, "log" | "portforward"])
}

#[cfg(test)]
mod tests {
    use super::*;

    const POD: &str = "/api/v1/namespaces/consul/pods/server-0";

    fn allowed(access: Access, method: &Method, path: &str) -> bool {
        allows(access, method, &path.parse().unwrap())
    }

    #[test]
    fn reads_pass() {
        let (log, forward) = (format!("{POD}/log?container=consul"), format!("{POD}/portforward?ports=8501"));
        for path in [POD, &log, &forward, "/apis/apps/v1/statefulsets", "/api/v1/namespaces/consul"] {
            assert!(allowed(Access::Read, &Method::GET, path), "{path}");
        }
    }

    #[test]
    fn a_get_that_acts_is_a_write() {
        for action in ["exec?command=id", "attach", "proxy/log", "log/../exec"] {
            assert!(!allowed(Access::Read, &Method::GET, &format!("{POD}/{action}")), "{action}");
        }
        assert!(!allowed(Access::Read, &Method::GET, "/api/v1/nodes/a/proxy"));
    }

    #[test]
    fn only_a_real_repair_writes() {
        for method in [Method::POST, Method::PUT, Method::PATCH, Method::DELETE] {
            assert!(!allowed(Access::Read, &method, POD));
            assert!(!allowed(Access::Rehearse, &method, POD));
            assert!(allowed(Access::Write, &method, POD));
        }
    }
}
