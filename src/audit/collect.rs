//! Does all the reading for an audit, and only what the selected checks need.

use std::time::Duration;

use futures::future::OptionFuture;
use serde::de::IgnoredAny;

use super::snapshot::ClusterSnapshot;
use super::{Area, Selection, Snapshot};
use crate::areas::{acl, kubeadm};
use crate::client::kube::Kind;
use crate::client::{Cluster, Problem, Reading, Supplied};
use crate::installation::{self, Installation};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub selection: Selection,
    /// `-A` was given, so a narrower audit will not do.
    pub all_namespaces: bool,
    pub observe: Observe,
}

/// How long to watch what a first look leaves undecided.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observe {
    /// `None`: as long as the evidence needs.
    pub limit: Option<Duration>,
    /// Only an accepted write counts, not a quiet log.
    pub prove: bool,
}

/// What an area's collector works with.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub cluster: &'a Cluster,
    pub selection: &'a Selection,
    pub observe: Observe,
}

/// Fails only for bad usage. What goes wrong in the cluster is part of the snapshot.
pub async fn collect(cluster: &Cluster, request: &Request) -> Result<Snapshot, Problem> {
    let survey = Survey { cluster, selection: &request.selection, observe: request.observe };
    let mut snapshot = ClusterSnapshot { context: cluster.context.clone(), ..ClusterSnapshot::default() };
    let acl = async {
        if request.selection.wants_area(Area::Acl) {
            let installations = find_installations(cluster, request, &mut snapshot).await;
            snapshot.notes =
                check_credentials(cluster, installations.found().map(Vec::as_slice).unwrap_or_default())?;
            let namespace = request.selection.namespace.as_deref().or(snapshot.confined_to.as_deref());
            snapshot.acl = Some(acl::collect(survey, namespace, installations).await);
        }
        Ok::<_, Problem>(())
    };
    let kubeadm =
        OptionFuture::from(kubeadm::is_in_scope(&request.selection).then(|| kubeadm::collect(survey)));
    let (usage, kubeadm) = tokio::join!(acl, kubeadm);
    usage?;
    // An audit that fell back to one namespace leaves out what is cluster-wide, as `-n` does.
    let is_confined = snapshot.confined_to.is_some() && !request.selection.names_area(Area::Kubeadm);
    snapshot.kubeadm = kubeadm.filter(|facts| !is_confined || facts.caller_is_kubeadm_admin);
    Ok(Snapshot::new(vec![snapshot]))
}

/// One installation's token must never be sent to another's servers. Gives back what is worth a note.
fn check_credentials(cluster: &Cluster, installations: &[Installation]) -> Result<Vec<String>, Problem> {
    let mut notes = Vec::new();
    let tokens = &cluster.credentials.tokens;
    for token in tokens {
        let gets_it = |installation: &&Installation| {
            Supplied::pick(tokens, &cluster.context, &installation.namespace)
                .is_some_and(|picked| picked.address == token.address)
        };
        let names: Vec<String> =
            installations.iter().filter(gets_it).map(|one| one.stateful_set().in_full()).collect();
        match names.len() {
            0 if token.address.is_some() => {
                notes.push(format!("The token from {} is for no installation in this scope.", token.source));
            }
            0 | 1 => {}
            _ => {
                let reason = format!(
                    "the token from {} would go to several installations ({})",
                    token.source,
                    names.join(", ")
                );
                return Err(Problem::new(reason, "choose one with -n or --subject"));
            }
        }
    }
    if cluster.credentials.skip_verify {
        notes.push(
            "CONSUL_HTTP_SSL_VERIFY is false, so the servers' certificates were not verified.".to_owned(),
        );
    }
    Ok(notes)
}

async fn find_installations(
    cluster: &Cluster,
    request: &Request,
    snapshot: &mut ClusterSnapshot,
) -> Reading<Vec<Installation>> {
    let discover = |namespace| {
        installation::discover(&cluster.kube, namespace, |set| request.selection.may_concern(set))
    };
    let namespace = request.selection.namespace.as_deref();
    let found = match discover(namespace).await {
        Err(error) if error.is_forbidden() && namespace.is_none() && !request.all_namespaces => {
            snapshot.confined_to = Some(cluster.namespace.clone());
            discover(Some(&cluster.namespace)).await
        }
        found => found,
    };
    // A list in a misspelt namespace is empty too, and must not pass for healthy.
    if let (Some(namespace), Ok([])) = (namespace, found.as_deref())
        && let Ok(None) = cluster.kube.get::<IgnoredAny>(&Kind::Namespace.cluster_wide(namespace)).await
    {
        snapshot.problem = Some(Problem::new(format!("namespace {namespace} does not exist"), "check -n"));
    }
    Reading::of(found).map(|mut installations| {
        installations.retain(|installation| {
            request
                .selection
                .subject
                .as_ref()
                .is_none_or(|subject| installation.may_own(subject.kind, &subject.name))
        });
        installations
    })
}
