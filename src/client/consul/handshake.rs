//! The certificates that a server presents. They are noted before they are verified, so those that fail are known
//! too, and a failure still ends the connection before any request is sent.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

use crate::client::Shared;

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
