//! The certificate that a server presents in its handshake.

use serde::{Deserialize, Serialize};

use crate::consul::session::Served;
use crate::consul::{Authority, Session};
use crate::inventory::certificates::{self, Certificate, Summary, Trust};
use crate::model::{Problem, Reading};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedCertificate {
    pub leaf: Summary,
    /// Of the CAs that it depends on, the one that expires first.
    pub authority: Option<Summary>,
    /// It failed this tool's verification, so the server cannot be sent any request.
    pub is_rejected: bool,
    /// The installation's own CA has certainly not signed it.
    #[serde(default)]
    pub has_wrong_issuer: bool,
    #[serde(default)]
    pub lacks_name: bool,
}

impl ServedCertificate {
    pub fn of(session: &Session<'_>, served: &Served, authority: Option<&Authority>) -> Reading<Self> {
        let presented = served.chain.certificates();
        let Some(leaf) = presented.first() else {
            return Reading::Unreadable(Problem::new(
                "the server presents no X.509 certificate",
                "look at its log",
            ));
        };
        let roots = authority.map(|authority| authority.roots.certificates()).unwrap_or_default();
        let is_untrusted =
            !roots.is_empty() && matches!(certificates::verify(&presented, &roots), Trust::Untrusted);
        let name = session.installation.settings.tls_name();
        let is_name_known = name != "localhost" && session.cluster.credentials.server_name.is_none();
        Reading::Found(Self {
            leaf: leaf.summary(),
            authority: first_to_expire(&presented, &roots).map(Certificate::summary),
            is_rejected: served.is_rejected,
            has_wrong_issuer: is_untrusted && authority.is_some_and(|authority| authority.is_own),
            lacks_name: is_name_known && !leaf.is_valid_for(&name),
        })
    }
}

/// The CA that expires first in the chain that lasts longest. A bundle may hold an old CA beside its successor.
fn first_to_expire<'a>(
    presented: &'a [Certificate<'a>],
    roots: &'a [Certificate<'a>],
) -> Option<&'a Certificate<'a>> {
    let end_with = |root: &'a Certificate<'a>| {
        let Trust::Chains(chains) = certificates::verify(presented, std::slice::from_ref(root)) else {
            return None;
        };
        Some((chains.iter().map(|chain| chain.validity.not_after).max()?, root))
    };
    let (end, root) =
        roots.iter().filter_map(end_with).max_by_key(|(end, root)| (*end, root.validity().not_after))?;
    Some(
        presented
            .iter()
            .skip(1)
            .find(|intermediate| intermediate.validity().not_after == end)
            .unwrap_or(root),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::certificates::Bundle;
    use crate::inventory::certificates::fixture::{CA, P256, Pair, SERVER, new_key};

    fn subject_of_first(presented: &[&Pair], roots: &[&Pair]) -> Option<String> {
        let bundle = |pairs: &[&Pair]| {
            Bundle::from_pem(&pairs.iter().map(|pair| pair.certificate.as_str()).collect::<String>())
        };
        let (presented, roots) = (bundle(presented), bundle(roots));
        first_to_expire(&presented.certificates(), &roots.certificates()).map(|one| one.summary().subject)
    }

    #[test]
    fn the_ca_that_counts_is_the_first_to_expire_among_those_that_the_certificate_needs() {
        let (root, retired) = (Pair::root(P256), Pair::new("retired", new_key(P256), None, &[CA], 1));
        assert_eq!(subject_of_first(&[&root.issue(&[SERVER])], &[&retired, &root]).unwrap(), "CN=root");
        assert_eq!(subject_of_first(&[&root.issue(&[SERVER])], &[&retired]), None);
        let brief = Pair::new("brief", new_key(P256), Some(&root), &[CA], 2);
        assert_eq!(subject_of_first(&[&brief.issue(&[SERVER]), &brief], &[&root]).unwrap(), "CN=brief");
    }
}
