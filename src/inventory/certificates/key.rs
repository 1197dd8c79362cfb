//! Whether a private key belongs to a certificate.

use rustls::pki_types::PrivateKeyDer;
use x509_parser::der_parser::asn1_rs::Sequence;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};

use super::{Certificate, pem_blocks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyMatch {
    Matches,
    Differs,
    /// There is none, or it is encrypted or cut short.
    NoKey,
    /// ring cannot load it: P-521, say, or RSA outside 2048 to 4096 bits.
    Unsupported,
}

/// As in Go, the first key counts, and its content decides between PKCS #1, PKCS #8 and SEC 1, not its label.
pub fn match_key(certificate: &Certificate<'_>, key_pem: &str) -> KeyMatch {
    let block = pem_blocks(key_pem).find(|block| block.tag().ends_with("PRIVATE KEY"));
    let der = block.as_ref().map(pem::Pem::contents).filter(|der| Sequence::from_der(der).is_ok());
    let Some(key) = der.and_then(|der| PrivateKeyDer::try_from(der).ok()) else { return KeyMatch::NoKey };
    let Ok(key) = rustls::crypto::ring::sign::any_supported_type(&key) else { return KeyMatch::Unsupported };
    let public = key.public_key();
    match public.as_ref().and_then(|der| SubjectPublicKeyInfo::from_der(der).ok()) {
        Some((_, own)) if own.subject_public_key == certificate.0.public_key().subject_public_key => {
            KeyMatch::Matches
        }
        Some(_) => KeyMatch::Differs,
        None => KeyMatch::Unsupported,
    }
}
