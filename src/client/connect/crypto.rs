//! The process's TLS provider.

use std::sync::Arc;

use rustls::crypto::ring::kx_group;
use rustls::crypto::{CryptoProvider, KeyProvider};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};

/// Installs ring. Without a default, kube and reqwest would each pick a provider, or panic.
pub fn install() {
    // Each port-forward is a handshake, and ring's own first choice, P-384, takes both ends the longest.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    let _ = CryptoProvider { key_provider: &Keys, kx_groups, ..ring() }.install_default();
}

#[allow(deprecated, reason = "ring is kube's provider; it lacks only post-quantum key exchange")]
fn ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Loads private keys that do not expose their public key. Otherwise rustls parses the client certificate to compare
/// the two, and refuses X.509 version 1, which `openssl x509 -req` long made and kubectl accepts. The server still
/// checks the pair in the handshake, and servers are verified as usual.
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
