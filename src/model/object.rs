//! Names of Kubernetes objects.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::CustomKind;
use super::text::quote;

macro_rules! kinds {
    ($($(#[$attribute:meta])* $kind:ident $api_version:literal $plural:literal $($short:literal)?,)*) => {
        /// Every kind of object that the tool reads, writes or reports on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(from = "String", into = "&str")]
        pub enum Kind { $($(#[$attribute])* $kind,)* Custom(CustomKind) }

        impl Kind {
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind),)* Self::Custom(kind) => kind.0 }
            }

            pub fn api_version(self) -> &'static str {
                match self { $(Self::$kind => $api_version,)* Self::Custom(_) => CustomKind::API_VERSION }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural,)* Self::Custom(kind) => kind.plural() }
            }

            /// Takes what kubectl takes: `StatefulSet`, `statefulsets`, `sts`, `statefulset.apps`.
            pub fn parse(text: &str) -> Option<Self> {
                let text = text.split('.').next()?;
                let is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(text));
                $(if is(&[stringify!($kind), $plural $(, $short)?]) { return Some(Self::$kind); })*
                None
            }
        }
    };
}

kinds! {
    CertificateSigningRequest "certificates.k8s.io/v1" "certificatesigningrequests" "csr",
    ClusterRole "rbac.authorization.k8s.io/v1" "clusterroles",
    ClusterRoleBinding "rbac.authorization.k8s.io/v1" "clusterrolebindings",
    ConfigMap "v1" "configmaps" "cm",
    ControllerRevision "apps/v1" "controllerrevisions",
    CronJob "batch/v1" "cronjobs" "cj",
    DaemonSet "apps/v1" "daemonsets" "ds",
    Deployment "apps/v1" "deployments" "deploy",
    #[expect(clippy::upper_case_acronyms, reason = "the name of the kind")]
    EMQX "apps.emqx.io/v2beta1" "emqxes",
    EndpointSlice "discovery.k8s.io/v1" "endpointslices",
    Event "v1" "events" "ev",
    HelmRelease "helm.toolkit.fluxcd.io/v2" "helmreleases" "hr",
    Job "batch/v1" "jobs",
    Lease "coordination.k8s.io/v1" "leases",
    MutatingWebhookConfiguration "admissionregistration.k8s.io/v1" "mutatingwebhookconfigurations",
    Namespace "v1" "namespaces" "ns",
    Node "v1" "nodes" "no",
    // Consul's record of a peering that has no resource. It is only ever a finding's subject.
    Peering "consul.hashicorp.com/v1alpha1" "peerings",
    PeeringAcceptor "consul.hashicorp.com/v1alpha1" "peeringacceptors" "peering-acceptor",
    PeeringDialer "consul.hashicorp.com/v1alpha1" "peeringdialers" "peering-dialer",
    PersistentVolumeClaim "v1" "persistentvolumeclaims" "pvc",
    Pod "v1" "pods" "po",
    PodDisruptionBudget "policy/v1" "poddisruptionbudgets" "pdb",
    ReplicaSet "apps/v1" "replicasets" "rs",
    Role "rbac.authorization.k8s.io/v1" "roles",
    RoleBinding "rbac.authorization.k8s.io/v1" "rolebindings",
    Secret "v1" "secrets",
    Service "v1" "services" "svc",
    ServiceAccount "v1" "serviceaccounts" "sa",
    StatefulSet "apps/v1" "statefulsets" "sts",
    ValidatingWebhookConfiguration "admissionregistration.k8s.io/v1" "validatingwebhookconfigurations",
}

impl From<String> for Kind {
    fn from(name: String) -> Self {
        Self::parse(&name).unwrap_or_else(|| Self::Custom(CustomKind::new(&name)))
    }
}

impl From<Kind> for &str {
    fn from(kind: Kind) -> Self {
        kind.name()
    }
}

impl Kind {
    pub fn is_among(self, kinds: &[Self]) -> bool {
        kinds.contains(&if matches!(self, Self::Custom(_)) { Self::Custom(CustomKind::ANY) } else { self })
    }

    /// The name of an object of this kind.
    pub fn of(self, metadata: &ObjectMeta) -> ObjectRef {
        let name = metadata.name.clone().unwrap_or_default();
        ObjectRef { kind: self, namespace: metadata.namespace.clone(), name }
    }

    /// `api_version` may be of another version of the group, or empty if it is not given.
    pub fn is_in_group_of(self, api_version: &str) -> bool {
        let group = |version: &str| version.rsplit_once('/').map(|(group, _)| group.to_owned());
        api_version.is_empty() || group(api_version) == group(self.api_version())
    }

    pub fn is_peering(self) -> bool {
        matches!(self, Self::Peering | Self::PeeringAcceptor | Self::PeeringDialer)
    }

    /// A pod, or a controller that keeps pods running.
    pub fn runs_pods(self) -> bool {
        matches!(self, Self::DaemonSet | Self::Deployment | Self::Pod | Self::ReplicaSet | Self::StatefulSet)
    }

    /// Its values, and copies of them in its annotations, are never shown.
    pub fn holds_secrets(self) -> bool {
        matches!(self, Self::Secret | Self::EMQX)
    }

    pub fn named(self, namespace: &str, name: &str) -> ObjectRef {
        ObjectRef { kind: self, namespace: Some(namespace.to_owned()), name: name.to_owned() }
    }

    pub fn cluster_wide(self, name: &str) -> ObjectRef {
        ObjectRef { kind: self, namespace: None, name: name.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectRef {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

/// One state of one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectVersion {
    pub uid: String,
    pub resource_version: String,
}

impl ObjectVersion {
    pub fn of(object: &serde_json::Value) -> Option<Self> {
        Self::deserialize(object.get("metadata")?).ok()
    }
}

impl ObjectRef {
    /// `pod/consul-server-2 in consul`.
    pub fn in_full(&self) -> String {
        self.namespace.as_ref().map_or_else(|| self.to_string(), |namespace| format!("{self} in {namespace}"))
    }

    /// The object that holds a copy while this one is replaced. If it exists, a replacement was cut short.
    pub fn stand_in(&self) -> Self {
        Self { name: format!("{}.aclctl-stand-in", self.name), ..self.clone() }
    }

    /// As arguments of a suggested kubectl command.
    pub fn arguments(&self) -> String {
        let namespace = self.namespace.as_ref().map(|name| format!(" -n {}", quote(name)));
        format!("{}{}", quote(&self.to_string()), namespace.unwrap_or_default())
    }
}

/// As kubectl writes it: `pod/consul-server-2`.
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.name().to_lowercase();
        match self.kind {
            Kind::Custom(own) if !own.is_known_entry() => {
                write!(f, "{kind}.{}/{}", CustomKind::GROUP, self.name)
            }
            _ => write!(f, "{kind}/{}", self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_spelt_as_for_kubectl() {
        for text in ["StatefulSet", "statefulsets", "sts", "statefulset.apps"] {
            assert_eq!(Kind::parse(text), Some(Kind::StatefulSet));
        }
        assert_eq!(Kind::parse("stateful"), None);
    }
}
