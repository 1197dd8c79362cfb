//! The certificate that a reload would give the servers.

use k8s_openapi::api::apps::v1::StatefulSet;

use crate::areas::consul::facts::{StoredCertificate, TlsFiles};
use crate::consul::config::Startup;
use crate::consul::{Authority, shares_processes};

pub fn stored(startup: &Startup, set: &StatefulSet, authority: Option<&Authority>) -> TlsFiles {
    let (preflight, pod) =
        (&startup.preflight, set.spec.as_ref().and_then(|spec| spec.template.spec.as_ref()));
    let (https, rpc) = (preflight.https_certificate.as_ref(), preflight.certificate.as_ref());
    let is_api_separate = https.is_some_and(|https| {
        rpc.is_none_or(|rpc| {
            rpc.validity != https.leaf.validity || rpc.file.source.as_ref() != Some(&https.source)
        })
    });
    let stored = https.map(|https| {
        let chains = rpc.filter(|_| !is_api_separate).into_iter().flat_map(|rpc| &rpc.chains);
        let unread = preflight.unread.first().map(|problem| problem.reason.clone());
        StoredCertificate {
            source: https.source.clone(),
            leaf: https.leaf.clone(),
            lasts_until: chains
                .map(|chain| chain.validity.not_after)
                .max()
                .unwrap_or(https.leaf.validity.not_after),
            objection: preflight.errors.first().map(ToString::to_string).or(unread),
        }
    });
    TlsFiles {
        ca_source: authority.map(|authority| authority.source.clone()),
        is_api_separate,
        verifies_peers: preflight.verifies_peers,
        shares_processes: pod.is_some_and(shares_processes),
        loses_token: startup.tokens.is_lost_by_reload(),
        stored,
    }
}
