//! A healthy kubeadm cluster for the unit tests, and small ways to break it.

use strum::IntoEnumIterator;

use super::SYSTEM;
use super::config::KUBELET;
use super::grants::TOKEN_GROUP;
use crate::audit::Report;
use crate::model::Kind;

pub use super::facts::*;
pub use super::grants::GrantId;
pub use crate::audit::Selection;
pub use crate::model::Reading;
pub use crate::testing::{NONE, ago, found, lines, problem};

const HOUR: std::time::Duration = std::time::Duration::from_secs(3_600);

fn stamp() -> Stamp {
    Stamp { created: ago(3_600), by_repair: false }
}

fn stored<T>(document: T) -> Reading<Stored<T>> {
    Reading::Found(Stored { stamp: stamp(), content: Content::Parsed(document) })
}

fn workload(name: &str) -> Reading<AddonWorkload> {
    let needs =
        [Kind::ServiceAccount, Kind::ConfigMap].map(|kind| (kind.named(SYSTEM, name), Reading::Found(())));
    Reading::Found(AddonWorkload { service_account: name.into(), needs: needs.into() })
}

/// A whole init, an hour ago.
pub fn healthy() -> Kubeadm {
    let part = || Reading::Found(Part { stamp: stamp(), serves: true });
    let grant = |id: GrantId| GrantFacts {
        denied: Reading::Found(Vec::new()),
        role: id.grant(KUBELET).stock_role().map_or(Reading::Skipped, |_| part()),
        binding: part(),
        ..GrantFacts::default()
    };
    let api_server = ApiServer {
        endpoint: "10.0.0.1:6443".into(),
        version: None,
        node: "cp1".into(),
        node_is_labelled: Reading::Found(true),
        ready_pod: None,
    };
    let token = BootstrapToken {
        name: "bootstrap-token-abcdef".into(),
        created: ago(3_600),
        expires: Some(ago(0) + HOUR),
        authenticates: true,
        signs: true,
        has_signed: true,
        groups: vec![TOKEN_GROUP.into()],
        ..BootstrapToken::default()
    };
    let dns = Service {
        name: Kind::Service.named(SYSTEM, "kube-dns"),
        addresses: vec!["10.96.0.10".into()],
        serves_dns: true,
    };
    Kubeadm {
        read_at: ago(0),
        confirmed: true,
        api_servers: Reading::Found(vec![api_server]),
        config: stored(ClusterConfig {
            version: Some(Version(1, 34, 3)),
            endpoint: Some("api.example:6443".into()),
            service_subnets: vec!["10.96.0.0/12".into()],
            ..ClusterConfig::default()
        }),
        kubelet_config_name: KUBELET.into(),
        stale_sockets: Reading::Found(Vec::new()),
        kubelet_config: stored(KubeletConfig { cluster_dns: dns.addresses.clone(), api_version: None }),
        grants: GrantId::iter().map(|id| (id, grant(id))).collect(),
        kubelet_access: Reading::Skipped,
        cluster_info: stored(ClusterInfo {
            server: "https://api.example:6443".into(),
            cas: vec!["root".into()],
            changed: ago(3_600),
        }),
        root_cas: Reading::Found(vec!["root".into()]),
        tokens: Reading::Found(vec![token]),
        may_sign: Reading::Found(true),
        certs: Reading::Absent,
        pending_requests: Reading::Found(Vec::new()),
        dns: workload("coredns"),
        proxy: workload("kube-proxy"),
        services: Reading::Found(vec![dns]),
    }
}

pub fn config(kubeadm: &mut Kubeadm) -> &mut ClusterConfig {
    let Content::Parsed(config) = &mut found(&mut kubeadm.config).content else { panic!("no config") };
    config
}

pub fn grant(kubeadm: &mut Kubeadm, id: GrantId) -> &mut GrantFacts {
    kubeadm.grants.get_mut(&id).unwrap()
}

/// Deletes a grant's binding.
pub fn unbind(kubeadm: &mut Kubeadm, id: GrantId) {
    let facts = grant(kubeadm, id);
    (facts.binding, facts.denied) = (Reading::Absent, Reading::Found(vec!["its subjects".into()]));
}

/// Deletes its role too.
pub fn remove(kubeadm: &mut Kubeadm, id: GrantId) {
    unbind(kubeadm, id);
    let role = &mut grant(kubeadm, id).role;
    *role = role.clone().and_then(|_| Reading::Absent);
}

/// Uploads the certificates, with the token whose expiry deletes them.
pub fn upload_certs(kubeadm: &mut Kubeadm) {
    let timer =
        BootstrapToken { uid: "timer".into(), expires: Some(ago(0) + HOUR), ..BootstrapToken::default() };
    found(&mut kubeadm.tokens).push(timer);
    let owner_uids = vec!["timer".into()];
    kubeadm.certs =
        Reading::Found(UploadedCerts { resource_version: "1".into(), created: ago(3_600), owner_uids });
}

pub fn report(kubeadm: &Kubeadm, selection: &Selection) -> Report {
    let facts = Facts { cluster: Reading::Found(kubeadm.clone()), ..Facts::default() };
    crate::testing::judge(crate::testing::cluster(&super::KubeadmArea, "", facts), selection)
}

pub fn findings(kubeadm: &Kubeadm) -> Vec<String> {
    lines(&report(kubeadm, &Selection::default()))
}

pub fn unchecked(kubeadm: &Kubeadm) -> Vec<String> {
    crate::testing::unchecked_lines(&report(kubeadm, &Selection::default()))
}

pub(super) fn forget_unneeded(facts: &mut super::Facts, needs: &crate::audit::Needs) {
    use super::needs::{GRANTS, SECRETS, SERVICES, SOCKETS};
    use crate::testing::forget;
    let Reading::Found(kubeadm) = &mut facts.cluster else { return };
    forget(needs, SECRETS, &mut kubeadm.tokens);
    forget(needs, SECRETS, &mut kubeadm.certs);
    forget(needs, SERVICES, &mut kubeadm.services);
    forget(needs, SOCKETS, &mut kubeadm.stale_sockets);
    forget(needs, GRANTS, &mut kubeadm.grants);
    forget(needs, GRANTS, &mut kubeadm.kubelet_access);
    forget(needs, GRANTS, &mut kubeadm.pending_requests);
    forget(needs, GRANTS, &mut kubeadm.may_sign);
}
