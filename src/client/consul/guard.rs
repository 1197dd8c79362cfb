//! The allow-list that every request to Consul passes.

use http::Method;

use crate::client::Access;

const READS: &[&str] = &[
    "/v1/acl/auth-method/",
    "/v1/acl/auth-methods",
    "/v1/acl/binding-rules",
    "/v1/acl/policies",
    "/v1/acl/policy/",
    "/v1/acl/replication",
    "/v1/acl/role/",
    "/v1/acl/roles",
    "/v1/acl/token/",
    "/v1/acl/tokens",
    "/v1/agent/members",
    "/v1/agent/monitor",
    "/v1/agent/self",
    "/v1/catalog/datacenters",
    "/v1/catalog/node/",
    "/v1/catalog/nodes",
    "/v1/catalog/services",
    "/v1/config/",
    "/v1/connect/ca/roots",
    "/v1/coordinate/node/",
    "/v1/coordinate/nodes",
    "/v1/discovery-chain/",
    "/v1/health/connect/",
    "/v1/health/service/",
    "/v1/internal/federation-states/mesh-gateways",
    "/v1/internal/ui/nodes",
    "/v1/operator/autopilot/health",
    "/v1/operator/keyring",
    "/v1/operator/raft/configuration",
    "/v1/peerings",
    "/v1/status/leader",
    "/v1/status/peers",
];

/// Consul has no dry run of its own, so a rehearsal may only read.
pub fn allows(access: Access, method: &Method, path: &str) -> bool {
    access == Access::Write
        || (method == Method::GET && READS.iter().any(|prefix| path.starts_with(prefix)))
        || (method == Method::POST && path == "/v1/internal/acl/authorize")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_repair_writes() {
        for (method, path) in [
            (Method::PUT, "/v1/acl/bootstrap"),
            (Method::GET, "/v1/acl/bootstrap"),
            (Method::PUT, "/v1/agent/reload"),
            (Method::PUT, "/v1/agent/token/agent"),
            (Method::DELETE, "/v1/acl/token/a"),
            (Method::POST, "/v1/acl/login"),
            (Method::POST, "/v1/operator/keyring"),
            (Method::POST, "/v1/peering/token"),
            (Method::POST, "/v1/peering/establish"),
        ] {
            assert!(!allows(Access::Read, &method, path), "{path}");
            assert!(!allows(Access::Rehearse, &method, path), "{path}");
            assert!(allows(Access::Write, &method, path), "{path}");
        }
    }

    #[test]
    fn asking_about_rights_is_a_read() {
        assert!(allows(Access::Read, &Method::POST, "/v1/internal/acl/authorize"));
        assert!(allows(Access::Read, &Method::GET, "/v1/acl/token/self?stale"));
    }
}
