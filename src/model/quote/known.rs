//! Errors that can be named without quoting the line that has them.

const ERRORS: &[&str] = &[
    // The network
    "connection refused",
    "connection reset by peer",
    "no such host",
    "no route to host",
    "network is unreachable",
    "i/o timeout",
    "context deadline exceeded",
    "address already in use",
    // Files and memory
    "no such file or directory",
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "no space left on device",
    "too many open files",
    "out of memory",
    "exec format error",
    // TLS
    "certificate signed by unknown authority",
    "certificate has expired or is not yet valid",
    "tls: bad certificate",
    "private key does not match public key",
    "failed to find any PEM data",
    // Logins
    "authentication failed",
    "access denied",
    "login failed",
    // Consul
    "ACL not found",
    "ACL support disabled",
    "ACLs already bootstrapped",
    "No cluster leader",
    "leadership lost",
    "No known Consul servers",
    "No servers available",
    "No installed keys could decrypt the message",
    "encrypt has invalid key",
    "invalid config key",
    "Member part of wrong datacenter",
    "invalid peering establishment secret",
    // Helm
    "pre-install hooks failed",
    "post-install hooks failed",
    "pre-upgrade hooks failed",
    "post-upgrade hooks failed",
    "timed out waiting for the condition",
    "field is immutable",
    "updates to statefulset spec for fields other than",
    "conflict with",
    "exceeded quota",
];

pub fn errors_in(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    ERRORS
        .iter()
        .filter(|error| text.contains(&error.to_lowercase()))
        .map(|&error| error.to_owned())
        .collect()
}
