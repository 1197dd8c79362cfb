//! The mesh's pods and Consul's catalog, which several checks start from.

use std::rc::Rc;

use futures::future::OptionFuture;

use super::Extent;
use super::catalog::{self, Catalog};
use super::injectors::{Injector, Injectors};
use crate::areas::mesh::facts::Part;
use crate::consul::Round;
use crate::consul::pods::MeshPod;

#[derive(Default)]
pub(super) struct Members {
    /// `None` if the pods could not be listed.
    pub pods: Option<Rc<[MeshPod]>>,
    /// Where the pods were listed, unless that was everywhere.
    pub namespace: Option<String>,
    /// `None` if the pods cannot be compared with the catalogs.
    pub catalogs: Option<Vec<Catalog>>,
    of_pods: Part<()>,
    of_catalogs: Part<()>,
}

impl Members {
    pub async fn read(
        round: &Round,
        extent: Extent<'_>,
        injectors: &Injectors,
        wants_catalogs: bool,
    ) -> Self {
        let mut members = Self::default();
        let list = async |namespace: Option<&str>| {
            Ok((round.mesh_pods(namespace).await?, namespace.map(str::to_owned)))
        };
        let (listed, catalogs) = tokio::join!(
            extent.read(&mut members.of_pods, list),
            OptionFuture::from(wants_catalogs.then(|| catalog::read(round, injectors)))
        );
        let Some((pods, namespace)) = listed else { return members };
        (members.pods, members.namespace) = (Some(pods), namespace);
        let (Some(catalogs), has_pods) = (catalogs, !members.own(injectors).is_empty()) else {
            return members;
        };
        match (catalogs, injectors.unread.clone(), injectors.why_not_compared()) {
            (_, _, Some(_)) | (Err(_), ..) if !has_pods && !extent.is_wide => {}
            (_, Some(problem), _) | (Err(problem), ..) => {
                extent.record_failure(&mut members.of_catalogs, "Consul's catalog", problem);
            }
            (_, _, Some(why)) => {
                members.of_catalogs.notes.extend(
                    has_pods
                        .then(|| format!("The mesh's pods were not compared with Consul's catalog: {why}.")),
                );
            }
            (Ok(catalogs), ..) => members.catalogs = Some(catalogs),
        }
        members
    }

    /// The pods, less those that dial the servers of an injector that is out of sight.
    pub fn own(&self, injectors: &Injectors) -> Vec<&MeshPod> {
        let is_own = |pod: &&MeshPod| {
            let dials = |one: &Injector| {
                pod.dials.is_none() || pod.dials == one.workload.name.namespace || one.installation.is_none()
            };
            injectors.all.is_empty() || injectors.all.iter().any(dials)
        };
        self.pods.iter().flat_map(|pods| pods.iter()).filter(is_own).collect()
    }

    /// The start of a check's part: no subjects yet, and the failures and notes of these reads.
    pub fn part<T>(&self, needs_catalogs: bool) -> Part<T> {
        let parts = || [&self.of_pods].into_iter().chain(needs_catalogs.then_some(&self.of_catalogs));
        Part {
            items: Vec::new(),
            unread: parts().flat_map(|one| one.unread.clone()).collect(),
            notes: parts().flat_map(|one| one.notes.clone()).collect(),
        }
    }
}
