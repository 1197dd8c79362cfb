//! The HTTP client for one tunnel, which trusts the installation's CA and no other.

use secrecy::{ExposeSecret, SecretString};

use crate::client::root_cause;
use crate::client::tunnel::Tunnel;
use crate::model::Problem;

const PING: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Clone)]
pub struct Tls {
    pub server_name: String,
    /// The CA as PEM, and where it came from. `None` only if the user has turned verification off.
    pub ca: Option<(Vec<u8>, String)>,
    /// A client certificate and its key, as PEM.
    pub identity: Option<SecretString>,
}

/// Only an audit uses HTTP/2. There a connection outlives a request that times out, so a dead one must be found by
/// a ping; and a missed ping would end a repair's write that has longer to wait.
pub(super) fn http_client(
    tunnel: &Tunnel,
    tls: Option<&Tls>,
    is_for_audit: bool,
) -> Result<reqwest::Client, Problem> {
    let roots = match tls.and_then(|tls| tls.ca.as_ref()) {
        Some((pem, source)) => reqwest::Certificate::from_pem_bundle(pem)
            .ok()
            .filter(|roots| !roots.is_empty())
            .ok_or_else(|| {
                Problem::new(
                    format!("{source} holds no usable CA certificate"),
                    "put Consul's CA there, in PEM form",
                )
            })?,
        None => Vec::new(),
    };
    let unusable = |error: reqwest::Error| {
        let reason = format!("cannot use Consul's CA or the client certificate: {}", root_cause(&error));
        Problem::new(reason, "check the CA, CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY")
    };
    let mut client = tunnel
        .dialled_by(reqwest::Client::builder())
        .no_proxy()
        // A redirect would carry the token's header to wherever it points.
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only(roots)
        .tls_danger_accept_invalid_certs(tls.is_some_and(|tls| tls.ca.is_none()));
    client = if is_for_audit { client.http2_keep_alive_interval(PING) } else { client.http1_only() };
    if let Some(pem) = tls.and_then(|tls| tls.identity.as_ref()) {
        client =
            client.identity(reqwest::Identity::from_pem(pem.expose_secret().as_bytes()).map_err(unusable)?);
    }
    client.build().map_err(unusable)
}
