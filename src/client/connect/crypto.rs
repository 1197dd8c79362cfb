//! The process's TLS provider.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, KeyProvider};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};

/// kube and reqwest would each pick a provider, or panic for want of one.
pub fn install() {
    let _ = CryptoProvider { key_provider: &Keys, ..ring() }.install_default();
}

#[allow(deprecated, reason = "ring is kube's provider; it lacks only post-quantum key exchange")]
fn ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// rustls parses our own certificate to compare it with its key, and then refuses one of X.509 version 1.
/// `openssl x509 -req` long made those, and kubectl takes them. With a key that does not tell its public
/// half, the comparison is left to the server's side of the handshake. Servers are verified as before.
#[derive(Debug)]
struct Keys;

#[derive(Debug)]
struct Key(Arc<dyn SigningKey>);

impl KeyProvider for Keys {
    fn load_private_key(&self, der: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(Key(ring().key_provider.load_private_key(der)?)))
    }
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}
