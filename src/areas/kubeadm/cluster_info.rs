//! `cluster-info`, from which a joining node learns the API server's address and CA.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Uri;
use http::uri::Authority;
use k8s_openapi::api::core::v1::ConfigMap;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;

use super::facts::{ClusterInfo, Stored};
use super::{PUBLIC, config};
use crate::client::kube::{Kube, KubeError};
use crate::model::{Kind, ObjectRef};

pub const KEY: &str = "kubeconfig";

pub fn object() -> ObjectRef {
    Kind::ConfigMap.named(PUBLIC, "cluster-info")
}

/// The Role that lets the controller `bootstrapsigner` write `cluster-info`.
pub fn signer_role() -> ObjectRef {
    Kind::Role.named(PUBLIC, "system:controller:bootstrap-signer")
}

/// The cluster's CA bundle, which the controller manager publishes in every namespace.
pub async fn root_ca(kube: &Kube) -> Result<Option<String>, KubeError> {
    let map = kube.get::<ConfigMap>(&Kind::ConfigMap.named(PUBLIC, "kube-root-ca.crt")).await?;
    Ok(map.and_then(|map| map.data?.remove("ca.crt")))
}

pub fn summarise(map: &ConfigMap) -> Stored<ClusterInfo> {
    let writes = map.metadata.managed_fields.iter().flatten().filter_map(|entry| entry.time.as_ref());
    let changed = writes.chain(&map.metadata.creation_timestamp).map(|time| time.0).max().unwrap_or_default();
    config::stored(map, KEY, |document: Document| {
        let (server, ca) = document.server_and_ca()?;
        Some(ClusterInfo { server: without_credentials(&server), cas: key_fingerprints(&ca), changed })
    })
}

/// A URL's user part and its query may hold a token.
fn without_credentials(server: &str) -> String {
    let server = server.split_once('?').map_or(server, |(url, _)| url);
    server.rsplit_once('@').map_or_else(|| server.to_owned(), |(_, host)| format!("https://{host}"))
}

/// The document with a new server, a new CA or both, and everything else as it was.
pub fn corrected(text: &str, server: Option<&str>, ca: Option<&str>) -> Option<String> {
    let old = serde_saphyr::from_str::<Document>(text).ok()?.clusters.into_iter().next()?.cluster;
    let swap = |text: String, old: &str, new: Option<String>| match new {
        Some(new) => (!old.is_empty() && text.contains(old)).then(|| text.replacen(old, &new, 1)),
        None => Some(text),
    };
    let text = swap(text.to_owned(), &old.server, server.map(str::to_owned))?;
    swap(text, &old.ca, ca.map(|ca| STANDARD.encode(ca)))
}

/// One nameless cluster, and no credentials.
pub fn render(server: &str, ca: &str) -> String {
    let (server, ca) = (serde_json::json!(server), STANDARD.encode(ca));
    format!(
        "apiVersion: v1\nkind: Config\nclusters:\n- name: \"\"\n  cluster:\n    server: {server}\n    \
         certificate-authority-data: {ca}\n"
    )
}

/// By key, as `kubeadm join` pins them: a CA that was only renewed is still the same CA.
pub fn key_fingerprints(bundle: &str) -> Vec<String> {
    let mut store = rustls::RootCertStore::empty();
    store.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    let digest = |key: &[u8]| STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, key));
    store.roots.iter().map(|root| digest(&root.subject_public_key_info)).collect()
}

/// An endpoint with no port takes the API server's own.
pub fn url(endpoint: &str, local_endpoint: Option<&str>) -> String {
    if let Ok(address) = endpoint.parse::<std::net::Ipv6Addr>() {
        return url(&format!("[{address}]"), local_endpoint);
    }
    let port_of = |endpoint: &str| endpoint.parse::<Authority>().ok()?.port_u16();
    match port_of(endpoint) {
        Some(_) => format!("https://{endpoint}"),
        None => format!("https://{endpoint}:{}", local_endpoint.and_then(port_of).unwrap_or(6443)),
    }
}

pub fn is_loopback(server: &str) -> bool {
    let uri = server.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

/// Whether `server` is certainly not `endpoint`. A name and an IP may be the same host, so such a pair gives false.
pub fn is_elsewhere(server: &str, endpoint: &str) -> bool {
    let (Ok(server), Ok(endpoint)) = (server.parse::<Uri>(), endpoint.parse::<Authority>()) else {
        return false;
    };
    let host = server.host().unwrap_or_default();
    let address = |host: &str| host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().ok();
    let same_host = match (address(host), address(endpoint.host())) {
        (Some(one), Some(other)) => one == other,
        (None, None) => {
            host.trim_end_matches('.').eq_ignore_ascii_case(endpoint.host().trim_end_matches('.'))
        }
        _ => return false,
    };
    !same_host || endpoint.port_u16().is_some_and(|port| port != server.port_u16().unwrap_or(443))
}

#[derive(Deserialize)]
struct Document {
    clusters: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    cluster: Cluster,
}

#[derive(Deserialize)]
struct Cluster {
    server: String,
    #[serde(rename = "certificate-authority-data", default)]
    ca: String,
}

impl Document {
    fn server_and_ca(self) -> Option<(String, String)> {
        let Cluster { server, ca } = self.clusters.into_iter().next()?.cluster;
        Some((server, String::from_utf8(STANDARD.decode(ca.trim()).ok()?).ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<(String, String)> {
        serde_saphyr::from_str::<Document>(text).unwrap().server_and_ca()
    }

    #[test]
    fn what_is_rendered_reads_back() {
        assert_eq!(
            read(&render("https://[::1]:6443 # x", "a\nb")),
            Some(("https://[::1]:6443 # x".into(), "a\nb".into()))
        );
    }

    #[test]
    fn a_token_in_the_address_is_not_kept() {
        for server in [
            "https://a:1",
            "https://abcdef.0123456789abcdef@a:1",
            "https://a:1?token=abcdef.0123456789abcdef",
        ] {
            assert_eq!(without_credentials(server), "https://a:1");
        }
    }

    #[test]
    fn a_correction_keeps_what_was_right() {
        let text = format!("{}    tls-server-name: kept\n", render("https://old:1", "two CAs"));
        let moved = corrected(&text, Some("https://new:1"), None).unwrap();
        assert_eq!(read(&moved), Some(("https://new:1".into(), "two CAs".into())));
        assert!(moved.contains("tls-server-name: kept"));
        assert_eq!(
            read(&corrected(&text, None, Some("new")).unwrap()),
            Some(("https://old:1".into(), "new".into()))
        );
    }

    #[test]
    fn an_endpoint_with_no_port_takes_the_port_of_the_api_server() {
        assert_eq!(url("api.example:443", Some("10.0.0.1:8443")), "https://api.example:443");
        assert_eq!(url("api.example", Some("10.0.0.1:8443")), "https://api.example:8443");
        assert_eq!(url("fd00::1", None), "https://[fd00::1]:6443");
    }

    #[test]
    fn only_a_certain_difference_is_one() {
        for (server, endpoint, differs) in [
            ("https://API.example:6443", "api.example", false),
            ("https://api.example", "api.example:443", false),
            ("https://10.0.0.1:6443", "api.example:443", false),
            ("https://old.example:6443", "api.example:6443", true),
            ("https://10.0.0.1:6443", "10.0.0.2", true),
            ("https://api.example:6443", "api.example:8443", true),
        ] {
            assert_eq!(is_elsewhere(server, endpoint), differs, "{server} {endpoint}");
        }
    }
}
