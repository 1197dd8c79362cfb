//! The HTTP client for one tunnel, which trusts the installation's CA and no other.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use secrecy::{ExposeSecret, SecretString};

use super::handshake::{LastHandshake, RecordingVerifier};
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
    handshake: &LastHandshake,
) -> Result<reqwest::Client, Problem> {
    let mut client = tunnel.client();
    client = if is_for_audit { client.http2_keep_alive_interval(PING) } else { client.http1_only() };
    client = match tls {
        Some(tls) => client.tls_backend_preconfigured(tls.config(is_for_audit, handshake)?),
        // Otherwise the system's CAs would be loaded, for nothing.
        None => client.tls_certs_only([]),
    };
    client.build().map_err(|error| unusable(&root_cause(&error)))
}

impl Tls {
    pub(super) fn config(
        &self,
        offers_http2: bool,
        handshake: &LastHandshake,
    ) -> Result<ClientConfig, Problem> {
        let provider = CryptoProvider::get_default().ok_or_else(|| unusable("TLS is not set up"))?;
        let trust = self.ca.as_ref().map(|(pem, source)| {
            verifier_of(pem, provider).ok_or_else(|| {
                Problem::new(
                    format!("{source} holds no usable CA certificate"),
                    "put Consul's CA there, in PEM form",
                )
            })
        });
        let schemes = provider.signature_verification_algorithms.supported_schemes();
        let verifier = RecordingVerifier { trust: trust.transpose()?, schemes, handshake: handshake.clone() };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| unusable(&root_cause(&error)))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some(pem) => {
                let (chain, key) = identity_of(pem.expose_secret().as_bytes())
                    .ok_or_else(|| unusable("it needs a certificate and a private key, in PEM form"))?;
                builder.with_client_auth_cert(chain, key).map_err(|error| unusable(&root_cause(&error)))?
            }
            None => builder.with_no_client_auth(),
        };
        let protocols = offers_http2.then_some("h2").into_iter().chain(["http/1.1"]);
        config.alpn_protocols = protocols.map(Vec::from).collect();
        Ok(config)
    }
}

fn verifier_of(pem: &[u8], provider: &Arc<CryptoProvider>) -> Option<Arc<WebPkiServerVerifier>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem) {
        roots.add(certificate.ok()?).ok()?;
    }
    WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().ok()
}

/// The parser's own errors are dropped, since they may quote a line of the key.
fn identity_of(pem: &[u8]) -> Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
    Some(chain).filter(|chain| !chain.is_empty()).zip(PrivateKeyDer::from_pem_slice(pem).ok())
}

fn unusable(cause: &str) -> Problem {
    let reason = format!("cannot use Consul's CA or the client certificate: {cause}");
    Problem::new(reason, "check the CA, CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY")
}
