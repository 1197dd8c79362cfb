//! X.509 certificates and their keys, judged as Go's TLS stack judges them, since that is what Consul uses.

mod chain;
#[cfg(test)]
pub mod fixture;
mod key;
mod summary;
#[cfg(test)]
mod tests;

pub use chain::{Chain, Trust, verify};

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::client::clock::elapsed;
use crate::model::text::span;

pub use key::{KeyMatch, match_key};
pub use summary::Summary;

const PEM_START: &str = "-----BEGIN ";

/// A view of one certificate's DER.
pub struct Certificate<'a>(X509Certificate<'a>);

/// The DER of each certificate in a PEM text.
#[derive(Clone, Default)]
pub struct Bundle(pub Vec<Vec<u8>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Validity {
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Validity {
    /// Why it is not valid at that time.
    pub fn fault(self, now: Timestamp) -> Option<String> {
        /// A certificate that was issued just now may seem to start a moment after the audit.
        const MAX_CLOCK_SKEW: Duration = Duration::from_secs(60);
        if self.not_after < now {
            Some(format!("expired {} ago, at {}", span(elapsed(self.not_after, now)), self.not_after))
        } else {
            (elapsed(now, self.not_before) > MAX_CLOCK_SKEW)
                .then(|| format!("is not valid before {}", self.not_before))
        }
    }

    fn intersection(self, other: Self) -> Self {
        Self {
            not_before: self.not_before.max(other.not_before),
            not_after: self.not_after.min(other.not_after),
        }
    }
}

/// An extended key usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Usage {
    ServerAuth,
    ClientAuth,
}

impl Bundle {
    pub fn from_pem(text: &str) -> Self {
        Self(
            pem_blocks(text)
                .filter(|block| block.tag() == "CERTIFICATE")
                .map(pem::Pem::into_contents)
                .collect(),
        )
    }

    /// The first, which a server presents as its own.
    pub fn leaf(&self) -> Option<Certificate<'_>> {
        Certificate::from_der(self.0.first()?)
    }

    /// Leaves out any certificate that does not parse.
    pub fn certificates(&self) -> Vec<Certificate<'_>> {
        self.0.iter().filter_map(|der| Certificate::from_der(der)).collect()
    }
}

impl<'a> Certificate<'a> {
    pub fn from_der(der: &'a [u8]) -> Option<Self> {
        X509Certificate::from_der(der).ok().map(|(_, parsed)| Self(parsed))
    }

    pub fn validity(&self) -> Validity {
        // A certificate that never ends is dated the last day of 9999, which is beyond the last `Timestamp`.
        let at = |seconds| Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
        let validity = self.0.validity();
        Validity {
            not_before: at(validity.not_before.timestamp()),
            not_after: at(validity.not_after.timestamp()),
        }
    }

    /// The subject alternative names that are DNS names.
    pub fn dns_names(&self) -> Vec<&'a str> {
        let extension = self.0.subject_alternative_name().ok().flatten();
        let names = extension.iter().flat_map(|extension| &extension.value.general_names);
        names
            .filter_map(|name| if let GeneralName::DNSName(name) = name { Some(*name) } else { None })
            .collect()
    }

    /// A wildcard stands for the first label alone. The common name does not count.
    pub fn is_valid_for(&self, host: &str) -> bool {
        let parent = host.split_once('.').map(|(_, parent)| parent);
        self.dns_names().iter().any(|name| match name.strip_prefix("*.") {
            Some(rest) => parent.is_some_and(|parent| parent.eq_ignore_ascii_case(rest)),
            None => name.eq_ignore_ascii_case(host),
        })
    }

    /// A certificate that lists no usage allows all.
    pub fn allows(&self, usage: Usage) -> bool {
        self.0.extended_key_usage().ok().flatten().is_none_or(|listed| match usage {
            _ if listed.value.any => true,
            Usage::ServerAuth => listed.value.server_auth,
            Usage::ClientAuth => listed.value.client_auth,
        })
    }
}

/// As in Go, a block must start its line, and a damaged one does not hide the next.
fn pem_blocks(text: &str) -> impl Iterator<Item = pem::Pem> {
    let starts = text.match_indices(PEM_START).filter_map(|(start, _)| text.split_at_checked(start));
    starts.filter(|(before, _)| before.is_empty() || before.ends_with('\n')).filter_map(|(_, rest)| {
        let next = rest.match_indices(PEM_START).nth(1).map_or(rest.len(), |(start, _)| start);
        pem::parse(rest.get(..next)?).ok()
    })
}
