//! Reads in rounds: whether kubeadm made the cluster, then its objects, then the reads that depend on those.

use futures::future::join_all;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::rbac::v1::RoleBinding;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;
use strum::IntoEnumIterator;

use super::facts::{
    AddonWorkload, Facts, GrantFacts, Kubeadm, KubeletAccess, Part, PendingRequest, Service, Stamp,
    UploadedCerts, Version,
};
use super::grants::{self, Grant, GrantId, KUBELET_CLIENT, TOKEN_GROUP};
use super::lack::{applies, is_granted, lack};
use super::needs::{GRANTS, SECRETS, SERVICES, SOCKETS};
use super::{SYSTEM, cluster_info, config, detect, phases, sockets, tokens};
use crate::audit::CollectContext;
use crate::client::kube::{Filter, Kube, KubeError, LogPart, Metadata};
use crate::model::join_token::redact;
use crate::model::{Kind, ObjectRef, Reading, serves};

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let kube = &context.cluster.kube;
    let mut cluster = detect::detect(kube).await;
    let mut caller_is_kubeadm_admin = false;
    match &mut cluster {
        Reading::Found(kubeadm) => read(context, kubeadm).await,
        Reading::Unreadable(problem) => {
            caller_is_kubeadm_admin = detect::caller_is_admin(kube, problem).await;
        }
        Reading::Absent | Reading::Skipped => {}
    }
    Facts { cluster, caller_is_kubeadm_admin }
}

async fn read(context: CollectContext<'_>, kubeadm: &mut Kubeadm) {
    let kube = &context.cluster.kube;
    if let (Reading::Absent, Some(Version(1, minor @ ..=23, _))) =
        (&kubeadm.kubelet_config, kubeadm.version())
    {
        kubeadm.kubelet_config_name = format!("{}-1.{minor}", config::KUBELET);
        let map = kube.get(&kubeadm.kubelet_config_object()).await;
        kubeadm.kubelet_config = Reading::from(map).map(|map| config::kubelet(&map));
    }

    let cluster_dns =
        kubeadm.kubelet_config.parsed().map(|config| config.cluster_dns.clone()).unwrap_or_default();
    let (info, certs, dns, proxy) =
        (cluster_info::object(), tokens::certs_object(), phases::dns_workload(), phases::proxy_workload());
    let (info, root_ca, secrets, certs, dns, proxy, services, sockets, ()) = tokio::join!(
        kube.get::<core::ConfigMap>(&info),
        cluster_info::root_ca(kube),
        only_if(context.needs.has(SECRETS), async { tokens::list(kube).await.map(Some) }),
        only_if(context.needs.has(SECRETS), kube.get::<Metadata>(&certs)),
        read_workload(kube, &dns),
        read_workload(kube, &proxy),
        only_if(context.needs.has(SERVICES), async { read_services(kube, &cluster_dns).await.map(Some) }),
        only_if(context.needs.has(SOCKETS), async { sockets::read(kube).await.map(Some) }),
        read_node_labels(kube, kubeadm)
    );
    kubeadm.stale_sockets = sockets;
    let info = Reading::from(info);
    kubeadm.read_at = kube.clock().now();
    kubeadm.root_cas = Reading::from(root_ca).map(|bundle| cluster_info::key_fingerprints(&bundle));
    kubeadm.tokens =
        secrets.map(|secrets| secrets.iter().map(|secret| tokens::summarise(secret, info.found())).collect());
    kubeadm.cluster_info = info.map(|map| cluster_info::summarise(&map));
    kubeadm.certs = certs.map(|secret| uploaded_certs(secret.metadata));
    (kubeadm.dns, kubeadm.proxy, kubeadm.services) = (dns, proxy, services);
    if context.needs.has(GRANTS) {
        let (may_sign, ()) = tokio::join!(grants::may_sign(kube), read_grants(kube, kubeadm));
        kubeadm.may_sign = Reading::of(may_sign);
    }
}

async fn only_if<T>(needed: bool, read: impl Future<Output = Result<Option<T>, KubeError>>) -> Reading<T> {
    if needed { read.await.into() } else { Reading::Skipped }
}

fn uploaded_certs(metadata: ObjectMeta) -> UploadedCerts {
    UploadedCerts {
        created: Stamp::of(&metadata).created,
        resource_version: metadata.resource_version.unwrap_or_default(),
        owner_uids: metadata.owner_references.into_iter().flatten().map(|owner| owner.uid).collect(),
    }
}

async fn read_node_labels(kube: &Kube, kubeadm: &mut Kubeadm) {
    let Reading::Found(servers) = &mut kubeadm.api_servers else { return };
    join_all(servers.iter_mut().filter(|server| !server.node.is_empty()).map(|server| async {
        let node = Reading::from(kube.get::<Metadata>(&Kind::Node.cluster_wide(&server.node)).await);
        server.node_is_labelled =
            node.map(|node| node.metadata.labels.unwrap_or_default().contains_key(phases::ROLE_LABEL));
    }))
    .await;
}

async fn read_workload(kube: &Kube, name: &ObjectRef) -> Reading<AddonWorkload> {
    /// A Deployment or a DaemonSet.
    #[derive(Deserialize)]
    struct Controller {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        template: core::PodTemplateSpec,
    }
    let controller = match kube.get::<Controller>(name).await {
        Ok(Some(controller)) => controller,
        other => return other.map(|_| None).into(),
    };
    let pod = controller.spec.template.spec.unwrap_or_default();
    let service_account = pod.service_account_name.unwrap_or_else(|| "default".to_owned());
    let maps = pod.volumes.into_iter().flatten().filter_map(|volume| volume.config_map);
    let maps =
        maps.filter(|map| map.optional != Some(true)).map(|map| Kind::ConfigMap.named(SYSTEM, &map.name));
    let needs = join_all([Kind::ServiceAccount.named(SYSTEM, &service_account)].into_iter().chain(maps).map(
        |need| async {
            let exists = Reading::from(kube.get::<Metadata>(&need).await).map(drop);
            (need, exists)
        },
    ));
    Reading::Found(AddonWorkload { needs: needs.await, service_account })
}

/// Lists `kube-system` first: the DNS Service is nearly always there, which avoids a cluster-wide list.
async fn read_services(kube: &Kube, cluster_dns: &[String]) -> Result<Vec<Service>, KubeError> {
    let holds_address =
        |service: &Service| service.addresses.iter().any(|address| cluster_dns.contains(address));
    let mut services = Vec::new();
    for namespace in [Some(SYSTEM), None] {
        let listed: Vec<core::Service> = kube.list(Kind::Service, namespace, &Filter::default()).await?;
        services =
            listed.into_iter().filter_map(service).filter(|s| s.serves_dns || holds_address(s)).collect();
        if cluster_dns.is_empty() || services.iter().any(holds_address) {
            break;
        }
    }
    Ok(services)
}

fn service(service: core::Service) -> Option<Service> {
    let spec = service.spec?;
    Some(Service {
        name: Kind::Service.named(&service.metadata.namespace?, &service.metadata.name?),
        addresses: spec.cluster_ips.unwrap_or_default(),
        serves_dns: spec.ports.iter().flatten().any(|port| port.port == 53),
    })
}

async fn read_grants(kube: &Kube, kubeadm: &mut Kubeadm) {
    let groups = custom_token_groups(kubeadm);
    let wanted = GrantId::iter().filter(|id| *id == GrantId::KubeletClient || applies(kubeadm, *id));
    let grants = join_all(wanted.map(|id| {
        let (grant, groups) = (kubeadm.grant(id), &groups);
        async move { (id, read_grant(kube, &grant, groups).await) }
    }));
    kubeadm.grants = grants.await.into_iter().collect();
    if !is_granted(kubeadm, GrantId::KubeletClient) {
        kubeadm.kubelet_access = read_kubelet_access(kube, kubeadm).await.into();
    }
    if [GrantId::ApproveJoins, GrantId::ApproveRenewals].into_iter().any(|id| {
        matches!(lack(kubeadm, id), Ok(Some(_)))
            || kubeadm.grants.get(&id).is_some_and(|facts| facts.misdirected.is_some() || facts.has_stand_in)
    }) {
        kubeadm.pending_requests = Reading::of(read_pending_requests(kube).await);
    }
}

/// Makes the API server call a kubelet, by requesting one byte of the API server pod's log.
async fn read_kubelet_access(kube: &Kube, kubeadm: &Kubeadm) -> Result<Option<KubeletAccess>, KubeError> {
    let Some(pod) = kubeadm.api_servers.items().find_map(|server| server.ready_pod.as_ref()) else {
        return Ok(None);
    };
    match kube.log(&Kind::Pod.named(SYSTEM, pod), "kube-apiserver", LogPart::Start { bytes: 1 }).await {
        Ok(_) => Ok(Some(KubeletAccess::Allowed)),
        Err(error) if error.is_kubelet_refusing(KUBELET_CLIENT) => Ok(Some(KubeletAccess::Refused)),
        Err(error) => Err(error),
    }
}

/// The groups of the live join tokens, if none is in kubeadm's group. A grant to those groups is then enough.
fn custom_token_groups(kubeadm: &Kubeadm) -> Vec<String> {
    let tokens = kubeadm.tokens.items();
    let groups: Vec<String> = tokens
        .filter(|token| token.authenticates && token.is_live(kubeadm.read_at))
        .flat_map(|token| token.groups.clone())
        .collect();
    if groups.iter().any(|group| group == TOKEN_GROUP) { Vec::new() } else { groups }
}

async fn read_grant(kube: &Kube, grant: &Grant, token_groups: &[String]) -> GrantFacts {
    let (stock_role, stand_in) = (grant.stock_role(), grant.binding.stand_in());
    let (denied, role, binding, stand_in) = tokio::join!(
        grant.review(kube, token_groups),
        only_if(stock_role.is_some(), kube.get::<Value>(&grant.role)),
        kube.get::<Value>(&grant.binding),
        kube.get::<Metadata>(&stand_in)
    );
    let part = |object: Value, stock: &Value| Part {
        stamp: Metadata::deserialize(&object).map(|object| Stamp::of(&object.metadata)).unwrap_or_default(),
        serves: serves(&object, stock),
    };
    let binding = Reading::from(binding);
    GrantFacts {
        risky_rules: role.found().map(|role| grant.risky_rules_in(role)).unwrap_or_default(),
        denied: Reading::of(denied),
        role: role.map(|role| part(role, &stock_role.unwrap_or_default())),
        misdirected: binding.found().and_then(|binding| misdirection(binding, &grant.role)),
        binding: binding.map(|binding| part(binding, &grant.stock_binding())),
        has_stand_in: stand_in.is_ok_and(|stand_in| stand_in.is_some()),
    }
}

fn misdirection(binding: &Value, role: &ObjectRef) -> Option<(String, Vec<String>)> {
    let RoleBinding { role_ref, subjects, .. } =
        grants::as_role_binding(binding).filter(|binding| !grants::points_at(binding, role))?;
    let subjects = subjects.iter().flatten().map(grants::describe).collect();
    Some((format!("{} {}", role_ref.kind, redact(&role_ref.name)), subjects))
}

async fn read_pending_requests(kube: &Kube) -> Result<Vec<PendingRequest>, KubeError> {
    let kubelets = Filter::field("spec.signerName", "kubernetes.io/kube-apiserver-client-kubelet");
    let requests: Vec<CertificateSigningRequest> =
        kube.list(Kind::CertificateSigningRequest, None, &kubelets).await?;
    let is_pending = |request: &CertificateSigningRequest| {
        request.status.as_ref().and_then(|status| status.conditions.as_ref()).is_none_or(Vec::is_empty)
    };
    let pending = requests.into_iter().filter(is_pending);
    Ok(pending
        .filter_map(|request| {
            Some(PendingRequest {
                name: redact(&request.metadata.name?),
                user: redact(&request.spec.username?),
            })
        })
        .collect())
}
