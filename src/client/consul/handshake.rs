//! The certificates that a server presents. They are noted before they are verified, so those that fail are known
//! too, and a failure still ends the connection before any request is sent.

use std::sync::Arc;
use std::time::Duration;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use super::Tls;
use crate::client::kube::{Kube, PodPort};
use crate::client::{Shared, root_cause};
use crate::model::Problem;

#[derive(Clone)]
pub struct Handshake {
    /// As DER, the leaf first.
    pub chain: Vec<Vec<u8>>,
    /// The chain failed verification, so no request was sent.
    pub is_rejected: bool,
}

pub(super) type LastHandshake = Shared<Option<Handshake>>;

pub(super) struct RecordingVerifier {
    /// `None` only if the user has turned verification off.
    pub trust: Option<Arc<WebPkiServerVerifier>>,
    pub schemes: Vec<SignatureScheme>,
    pub handshake: LastHandshake,
}

impl std::fmt::Debug for RecordingVerifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RecordingVerifier").finish_non_exhaustive()
    }
}

impl ServerCertVerifier for RecordingVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verdict = match &self.trust {
            Some(trust) => trust.verify_server_cert(leaf, intermediates, name, ocsp, now),
            None => Ok(ServerCertVerified::assertion()),
        };
        let chain = [leaf].into_iter().chain(intermediates).map(|der| der.to_vec()).collect();
        *self.handshake.lock() = Some(Handshake { chain, is_rejected: verdict.is_err() });
        verdict
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match &self.trust {
            Some(trust) => trust.verify_tls12_signature(message, leaf, signature),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match &self.trust {
            Some(trust) => trust.verify_tls13_signature(message, leaf, signature),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}

impl Handshake {
    /// Shakes hands with any program that speaks TLS, and sends no request. It accepts any certificate, since a refusal
    /// would put an error in that program's log.
    pub async fn with(kube: &Kube, target: &PodPort, name: &str) -> Result<Self, Problem> {
        let failed = |why: &dyn std::fmt::Display| {
            Problem::new(
                format!("no TLS handshake with port {} of {}: {why}", target.port, target.pod),
                "look at its log",
            )
        };
        let (last, name) = (
            LastHandshake::default(),
            ServerName::try_from(name.to_owned()).map_err(|error| failed(&error))?,
        );
        let config = Tls { server_name: String::new(), ca: None, identity: None }.config(false, &last)?;
        let mut forward = kube.port_forward(target).await?;
        let stream =
            forward.0.take_stream(target.port).ok_or_else(|| failed(&"the port-forward has closed"))?;
        let greet = async {
            let mut tls = TlsConnector::from(Arc::new(config)).connect(name, stream).await?;
            // The server closes in turn once it has read the end of the handshake.
            tls.get_mut().1.send_close_notify();
            tls.flush().await?;
            tls.read(&mut [0]).await
        };
        let outcome = tokio::time::timeout(kube.timeout().unwrap_or(Duration::MAX), greet).await;
        let why =
            outcome.ok().and_then(Result::err).map_or("no answer".to_owned(), |error| root_cause(&error));
        last.lock().take().ok_or_else(|| failed(&why))
    }
}
