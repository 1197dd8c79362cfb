//! The two ConfigMaps of `upload-config`.

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::SYSTEM;
use super::facts::{ClusterConfig, Content, KubeletConfig, Stamp, Stored, Version};
use crate::model::{Kind, ObjectRef};

pub const KUBELET: &str = "kubelet-config";

pub fn cluster_object() -> ObjectRef {
    Kind::ConfigMap.named(SYSTEM, "kubeadm-config")
}

pub fn cluster(map: &ConfigMap) -> Stored<ClusterConfig> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Document {
        kind: String,
        api_version: Option<String>,
        kubernetes_version: Option<String>,
        control_plane_endpoint: Option<String>,
        networking: Option<Networking>,
        dns: Option<Addon>,
        proxy: Option<Addon>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Networking {
        service_subnet: Option<String>,
    }
    #[derive(Deserialize)]
    struct Addon {
        disabled: Option<bool>,
    }
    let is_disabled = |addon: Option<Addon>| addon.and_then(|addon| addon.disabled) == Some(true);
    stored(map, "ClusterConfiguration", |document: Document| {
        let subnets =
            document.networking.and_then(|networking| networking.service_subnet).unwrap_or_default();
        (document.kind == "ClusterConfiguration").then(|| ClusterConfig {
            api_version: Some(document.api_version.unwrap_or_default()),
            version: document.kubernetes_version.as_deref().and_then(version),
            endpoint: document.control_plane_endpoint.filter(|endpoint| !endpoint.is_empty()),
            service_subnets: subnets.split(',').map(|subnet| subnet.trim().to_owned()).collect(),
            dns_disabled: is_disabled(document.dns),
            proxy_disabled: is_disabled(document.proxy),
        })
    })
}

pub fn kubelet(map: &ConfigMap) -> Stored<KubeletConfig> {
    #[derive(Deserialize)]
    struct Document {
        kind: String,
        #[serde(rename = "apiVersion", default)]
        api_version: String,
        #[serde(rename = "clusterDNS")]
        cluster_dns: Option<Vec<String>>,
    }
    stored(map, "kubelet", |document: Document| {
        (document.kind == "KubeletConfiguration").then(|| KubeletConfig {
            cluster_dns: document.cluster_dns.unwrap_or_default(),
            api_version: Some(document.api_version),
        })
    })
}

pub fn stored<D: DeserializeOwned, T>(
    map: &ConfigMap,
    key: &str,
    choose: impl FnOnce(D) -> Option<T>,
) -> Stored<T> {
    let text = map.data.as_ref().and_then(|data| data.get(key)).filter(|text| !text.trim().is_empty());
    let content = text.map_or(Content::NoKey, |text| {
        serde_saphyr::from_str(text).ok().and_then(choose).map_or(Content::Unparsable, Content::Parsed)
    });
    Stored { stamp: Stamp::of(&map.metadata), content }
}

/// `v1.34.3`, with whatever a vendor has appended.
pub fn version(text: &str) -> Option<Version> {
    let mut numbers = text.strip_prefix('v').unwrap_or(text).split(['.', '-', '+', '_', '@']).map(str::parse);
    Some(Version(numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(text: &str) -> Content<ClusterConfig> {
        let data = Some([("ClusterConfiguration".to_owned(), text.to_owned())].into());
        cluster(&ConfigMap { data, ..ConfigMap::default() }).content
    }

    #[test]
    fn a_newer_vendor_config_is_read() {
        let text = "apiVersion: kubeadm.k8s.io/v9\r\nkind: ClusterConfiguration\r\nkubernetesVersion: v1.34.3-eks-1-34-13\r\n\
                    dns: {}\r\nproxy: {disabled: true}\r\nfuture: [1]\r\n";
        let Content::Parsed(config) = content(text) else { panic!("not parsed") };
        assert_eq!(
            (config.version, config.dns_disabled, config.proxy_disabled),
            (Some(Version(1, 34, 3)), false, true)
        );
    }

    #[test]
    fn an_empty_or_broken_document_is_told_apart() {
        assert!(matches!(content(" \n"), Content::NoKey));
        for text in ["kind: [", "just words", "kind: Pod"] {
            assert!(matches!(content(text), Content::Unparsable), "{text}");
        }
    }
}
