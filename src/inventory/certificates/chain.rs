//! Whether a certificate leads to a CA.
//!
//! Not webpki, which refuses chains that Go accepts, such as a CA that is its own leaf. Name constraints and path
//! lengths are not judged.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use x509_parser::prelude::{X509Error, X509Version};
use x509_parser::public_key::PublicKey;

use super::{Certificate, Validity};

/// Go's limit too. Certificates that sign each other could otherwise take for ever.
const MAX_SIGNATURE_CHECKS: usize = 100;
/// The sizes that ring verifies. It reports any other as a wrong signature.
const RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;

pub enum Trust {
    /// Never empty. A CA that was renewed or cross-signed gives several.
    Chains(Vec<Chain>),
    Untrusted,
    /// A signature is of a kind that cannot be verified here.
    Unsupported,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chain {
    /// When all of its certificates are valid.
    pub validity: Validity,
    pub root_not_before: Timestamp,
}

/// `presented` is the leaf and then any intermediates. Any of `roots` ends a chain, self-signed or not.
pub fn verify(presented: &[Certificate<'_>], roots: &[Certificate<'_>]) -> Trust {
    let Some((leaf, intermediates)) = presented.split_first() else { return Trust::Untrusted };
    let mut search = Search { roots, intermediates, chains: Vec::new(), checks: 0, is_incomplete: false };
    if roots.iter().any(|root| root.0.as_raw() == leaf.0.as_raw()) {
        search.found(leaf.validity(), leaf);
    } else {
        search.extend(leaf, leaf.validity(), &[]);
    }
    match search {
        Search { chains, .. } if !chains.is_empty() => Trust::Chains(chains),
        Search { is_incomplete: true, .. } => Trust::Unsupported,
        _ => Trust::Untrusted,
    }
}

struct Search<'a> {
    roots: &'a [Certificate<'a>],
    intermediates: &'a [Certificate<'a>],
    chains: Vec<Chain>,
    checks: usize,
    is_incomplete: bool,
}

impl Search<'_> {
    /// `used` are the indexes of the intermediates in the chain so far.
    fn extend(&mut self, child: &Certificate<'_>, validity: Validity, used: &[usize]) {
        for root in self.roots {
            if self.has_signed(root, child) {
                self.found(validity, root);
            }
        }
        for (index, parent) in self.intermediates.iter().enumerate() {
            if !used.contains(&index) && parent.0.is_ca() && self.has_signed(parent, child) {
                self.extend(parent, validity.intersection(parent.validity()), &[used, &[index]].concat());
            }
        }
    }

    fn found(&mut self, validity: Validity, root: &Certificate<'_>) {
        let own = root.validity();
        self.chains.push(Chain { validity: validity.intersection(own), root_not_before: own.not_before });
    }

    fn has_signed(
        &mut self,
        Certificate(parent): &Certificate<'_>,
        Certificate(child): &Certificate<'_>,
    ) -> bool {
        let may_sign = parent.is_ca() || parent.version() == X509Version::V1;
        if !may_sign || parent.subject().as_raw() != child.issuer().as_raw() {
            return false;
        }
        self.checks += 1;
        let key = parent.public_key();
        let is_odd_size =
            matches!(key.parsed(), Ok(PublicKey::RSA(rsa)) if !RSA_BITS.contains(&rsa.key_size()));
        if is_odd_size || self.checks > MAX_SIGNATURE_CHECKS {
            self.is_incomplete = true;
            return false;
        }
        let outcome = child.verify_signature(Some(key));
        self.is_incomplete |= outcome == Err(X509Error::SignatureUnsupportedAlgorithm);
        outcome.is_ok()
    }
}
