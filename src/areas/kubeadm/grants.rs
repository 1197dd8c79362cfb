//! The rights that kubeadm hands out: each a binding, perhaps a role, and the effect that they must have.

use k8s_openapi::api::authorization::v1::ResourceAttributes;
use k8s_openapi::api::rbac::v1 as rbac;
use k8s_openapi::api::rbac::v1::RoleBinding;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{SYSTEM, cluster_info, config, tokens};
use crate::client::kube::{Kube, KubeError};
use crate::model::{Kind, ObjectRef, join_token};

pub const TOKEN_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";
pub const ADMIN_GROUP: &str = "kubeadm:cluster-admins";
pub const KUBELET_CLIENT: &str = "kube-apiserver-kubelet-client";
pub const RBAC: &str = "rbac.authorization.k8s.io";
const CERTIFICATES: &str = "certificates.k8s.io";
const REQUESTS: &str = "certificatesigningrequests";

/// In the order in which kubeadm makes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "camelCase")]
pub enum GrantId {
    Admins,
    ReadConfig,
    ReadKubeletConfig,
    ReadCerts,
    GetNodes,
    FileRequests,
    ApproveJoins,
    ApproveRenewals,
    KubeletClient,
    ReadClusterInfo,
    Dns,
    Proxy,
    ReadProxyConfig,
}

#[derive(Clone, Debug)]
pub struct Grant {
    pub binding: ObjectRef,
    pub role: ObjectRef,
    /// Empty for a role that the API server owns.
    rules: Vec<rbac::PolicyRule>,
    holders: Vec<Grantee>,
    /// What each holder must be able to do.
    actions: Vec<ResourceAttributes>,
}

#[derive(Clone, Copy, Debug)]
enum Grantee {
    Group(&'static str),
    User(&'static str),
    ServiceAccount(&'static str),
}

const TOKENS: Grantee = Grantee::Group(TOKEN_GROUP);
const NODES: Grantee = Grantee::Group("system:nodes");
const ANONYMOUS: &str = "system:anonymous";

impl GrantId {
    pub fn grant(self, kubelet_config: &str) -> Grant {
        let approval = |binding, holder, kind: &str| {
            let role = format!("system:{CERTIFICATES}:{REQUESTS}:{kind}");
            Grant::cluster_wide(binding, &role, holder, [action("create", CERTIFICATES, REQUESTS, kind)])
        };
        match self {
            Self::Admins => Grant::cluster_wide(
                ADMIN_GROUP,
                "cluster-admin",
                Grantee::Group(ADMIN_GROUP),
                [action("*", "*", "*", "")],
            ),
            Self::ReadConfig => {
                Grant::to_read("kubeadm:nodes-kubeadm-config", &config::cluster_object(), &[TOKENS, NODES])
            }
            Self::ReadKubeletConfig => {
                let object = Kind::ConfigMap.named(SYSTEM, kubelet_config);
                Grant::to_read(&format!("kubeadm:{kubelet_config}"), &object, &[NODES, TOKENS])
            }
            Self::ReadCerts => Grant::to_read("kubeadm:kubeadm-certs", &tokens::certs_object(), &[TOKENS]),
            Self::GetNodes => Grant {
                rules: vec![rule(&["get"], "", &["nodes"])],
                ..Grant::cluster_wide(
                    "kubeadm:get-nodes",
                    "kubeadm:get-nodes",
                    TOKENS,
                    [action("get", "", "nodes", "")],
                )
            },
            Self::FileRequests => {
                let file = action("create", CERTIFICATES, REQUESTS, "");
                Grant::cluster_wide("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", TOKENS, [file])
            }
            Self::ApproveJoins => approval("kubeadm:node-autoapprove-bootstrap", TOKENS, "nodeclient"),
            Self::ApproveRenewals => {
                approval("kubeadm:node-autoapprove-certificate-rotation", NODES, "selfnodeclient")
            }
            Self::KubeletClient => Grant::cluster_wide(
                "kubeadm:apiserver-kubelet-client",
                "system:kubelet-api-admin",
                Grantee::User(KUBELET_CLIENT),
                [action("get", "", "nodes", "proxy")],
            ),
            Self::ReadClusterInfo => Grant::to_read(
                "kubeadm:bootstrap-signer-clusterinfo",
                &cluster_info::object(),
                &[Grantee::User(ANONYMOUS)],
            ),
            Self::Dns => Grant {
                rules: vec![
                    rule(&["list", "watch"], "", &["endpoints", "services", "pods", "namespaces"]),
                    rule(&["list", "watch"], "discovery.k8s.io", &["endpointslices"]),
                ],
                ..Grant::cluster_wide(
                    "system:coredns",
                    "system:coredns",
                    Grantee::ServiceAccount("coredns"),
                    service_watch_actions("namespaces"),
                )
            },
            Self::Proxy => {
                let holder = Grantee::ServiceAccount("kube-proxy");
                Grant::cluster_wide(
                    "kubeadm:node-proxier",
                    "system:node-proxier",
                    holder,
                    service_watch_actions("nodes"),
                )
            }
            Self::ReadProxyConfig => {
                Grant::to_read("kube-proxy", &Kind::ConfigMap.named(SYSTEM, "kube-proxy"), &[TOKENS])
            }
        }
    }
}

impl Grant {
    fn cluster_wide(
        binding: &str,
        role: &str,
        holder: Grantee,
        actions: impl IntoIterator<Item = ResourceAttributes>,
    ) -> Self {
        Self {
            binding: Kind::ClusterRoleBinding.cluster_wide(binding),
            role: Kind::ClusterRole.cluster_wide(role),
            rules: Vec::new(),
            holders: vec![holder],
            actions: actions.into_iter().collect(),
        }
    }

    /// A Role and a binding of one name, to get one object.
    fn to_read(name: &str, object: &ObjectRef, holders: &[Grantee]) -> Self {
        let (namespace, resource) = (object.namespace.clone(), object.kind.plural());
        let named = |kind| ObjectRef { kind, namespace: namespace.clone(), name: name.to_owned() };
        Self {
            binding: named(Kind::RoleBinding),
            role: named(Kind::Role),
            rules: vec![rbac::PolicyRule {
                resource_names: Some(vec![object.name.clone()]),
                ..rule(&["get"], "", &[resource])
            }],
            holders: holders.to_vec(),
            actions: vec![ResourceAttributes {
                name: Some(object.name.clone()),
                namespace,
                ..action("get", "", resource, "")
            }],
        }
    }

    /// kubeadm's role, unless the API server owns it.
    pub fn stock_role(&self) -> Option<Value> {
        let kind = self.role.kind;
        (!self.rules.is_empty())
            .then(|| json!({ "rules": self.rules, "apiVersion": kind.api_version(), "kind": kind.name() }))
    }

    /// What someone has added to the role that is more than a harmless read.
    pub fn risky_rules_in(&self, role: &Value) -> Vec<String> {
        let rules = role.get("rules").and_then(|rules| Vec::<rbac::PolicyRule>::deserialize(rules).ok());
        let is_risky = |rule: &rbac::PolicyRule| {
            rule.verbs.iter().any(|verb| !["get", "list", "watch"].contains(&verb.as_str()))
                || rule.resources.iter().flatten().any(|name| name == "secrets" || name.contains(['*', '/']))
        };
        let added = rules.into_iter().flatten().filter(|rule| !self.rules.contains(rule) && is_risky(rule));
        added
            .map(|rule| format!("{} {}", rule.verbs.join(","), rule.resources.unwrap_or_default().join(",")))
            .collect()
    }

    pub fn stock_binding(&self) -> Value {
        let role = json!({ "apiGroup": RBAC, "kind": self.role.kind.name(), "name": self.role.name });
        let subjects: Vec<rbac::Subject> = self.holders.iter().map(|holder| holder.subject()).collect();
        let kind = self.binding.kind;
        json!({ "roleRef": role, "subjects": subjects, "apiVersion": kind.api_version(), "kind": kind.name() })
    }

    /// The holders that cannot do all that they must. `token_groups` are further groups of the join tokens.
    pub async fn review(&self, kube: &Kube, token_groups: &[String]) -> Result<Vec<String>, KubeError> {
        let denied = futures::future::try_join_all(self.holders.iter().map(|holder| async move {
            let (user, groups) = holder.identity(token_groups);
            let answers = self.actions.iter().map(|action| kube.may(&user, &groups, action.clone()));
            let answers = futures::future::try_join_all(answers).await?;
            Ok::<_, KubeError>(answers.contains(&false).then(|| describe(&holder.subject())))
        }));
        Ok(denied.await?.into_iter().flatten().collect())
    }
}

impl Grantee {
    fn subject(self) -> rbac::Subject {
        let (kind, name, api_group, namespace) = match self {
            Self::Group(name) => ("Group", name, Some(RBAC), None),
            Self::User(name) => ("User", name, Some(RBAC), None),
            Self::ServiceAccount(name) => ("ServiceAccount", name, None, Some(SYSTEM)),
        };
        let (api_group, namespace) = (api_group.map(str::to_owned), namespace.map(str::to_owned));
        rbac::Subject { kind: kind.to_owned(), name: name.to_owned(), api_group, namespace }
    }

    /// The user and groups that a request of this holder's would carry.
    fn identity(self, token_groups: &[String]) -> (String, Vec<String>) {
        let anyone = "aclctl:review".to_owned();
        let (user, groups, further) = match self {
            Self::User(ANONYMOUS) => {
                return (ANONYMOUS.to_owned(), vec!["system:unauthenticated".to_owned()]);
            }
            Self::User(name) => (name.to_owned(), Vec::new(), &[][..]),
            Self::Group(TOKEN_GROUP) => (anyone, vec![TOKEN_GROUP, "system:bootstrappers"], token_groups),
            Self::Group(name) => (anyone, vec![name], &[][..]),
            Self::ServiceAccount(name) => (
                format!("system:serviceaccount:{SYSTEM}:{name}"),
                vec!["system:serviceaccounts", "system:serviceaccounts:kube-system"],
                &[][..],
            ),
        };
        let groups = groups.into_iter().chain(["system:authenticated"]).map(str::to_owned);
        (user, groups.chain(further.iter().cloned()).collect())
    }
}

/// Whether the controller `bootstrapsigner` may write `cluster-info`.
pub async fn may_sign(kube: &Kube) -> Result<bool, KubeError> {
    let (user, groups) = Grantee::ServiceAccount("bootstrap-signer").identity(&[]);
    let ObjectRef { namespace, name, .. } = cluster_info::object();
    let [verb, resource, name] = ["update", "configmaps", &name].map(|text| Some(text.to_owned()));
    let action = ResourceAttributes { verb, resource, namespace, name, ..ResourceAttributes::default() };
    kube.may(&user, &groups, action).await
}

pub fn describe(subject: &rbac::Subject) -> String {
    format!("{} {}", subject.kind, join_token::redact(&subject.name))
}

/// The add-ons cannot start until they can list and watch Services, endpoint slices and one more kind, `own`.
fn service_watch_actions(own: &str) -> impl Iterator<Item = ResourceAttributes> {
    let kinds = [("", "services"), ("discovery.k8s.io", "endpointslices"), ("", own)];
    kinds
        .into_iter()
        .flat_map(|(group, resource)| ["list", "watch"].map(|verb| action(verb, group, resource, "")))
}

fn action(verb: &str, group: &str, resource: &str, subresource: &str) -> ResourceAttributes {
    let [verb, group, resource, subresource] =
        [verb, group, resource, subresource].map(|text| Some(text.to_owned()));
    ResourceAttributes { verb, group, resource, subresource, ..ResourceAttributes::default() }
}

fn rule(verbs: &[&str], group: &str, resources: &[&str]) -> rbac::PolicyRule {
    let owned = |texts: &[&str]| texts.iter().map(|text| (*text).to_owned()).collect::<Vec<_>>();
    rbac::PolicyRule {
        verbs: owned(verbs),
        api_groups: Some(owned(&[group])),
        resources: Some(owned(resources)),
        ..rbac::PolicyRule::default()
    }
}

pub fn points_at(binding: &RoleBinding, role: &ObjectRef) -> bool {
    binding.role_ref.kind == role.kind.name() && binding.role_ref.name == role.name
}

/// Both kinds of binding have the same fields.
pub fn as_role_binding(binding: &Value) -> Option<RoleBinding> {
    let field = |name| binding.get(name).unwrap_or(&Value::Null);
    Some(RoleBinding {
        role_ref: Deserialize::deserialize(field("roleRef")).ok()?,
        subjects: Deserialize::deserialize(field("subjects")).ok()?,
        ..RoleBinding::default()
    })
}
