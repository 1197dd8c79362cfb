//! What a snapshot may hold of a certificate.

use serde::{Deserialize, Serialize};

use super::{Certificate, Validity};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub fingerprint: String,
    pub validity: Validity,
    pub dns_names: Vec<String>,
    pub subject: String,
    pub issuer: String,
}

impl Certificate<'_> {
    /// SHA-256 in hexadecimal, which is what `openssl x509 -fingerprint -sha256` prints.
    pub fn fingerprint(&self) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, self.0.as_raw());
        digest.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
    }

    pub fn summary(&self) -> Summary {
        Summary {
            fingerprint: self.fingerprint(),
            validity: self.validity(),
            dns_names: self.dns_names().into_iter().map(str::to_owned).collect(),
            subject: self.0.subject().to_string(),
            issuer: self.0.issuer().to_string(),
        }
    }
}
