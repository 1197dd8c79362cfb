//! Reads in two rounds: the workloads and their pods, then what those refer to.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{OptionFuture, join_all};
use kube::core::Selector;

use super::{INSTANCE, RawPod, RawSet, Workloads};
use crate::areas::ordering::emqx::read::{
    list_resources, of_role, read_events_and_lease, read_operator, read_replicants,
};
use crate::areas::ordering::emqx::resource::EmqxResource;
use crate::client::kube::{Filter, Kube};
use crate::inventory::volumes;
use crate::inventory::workloads::{list_stateful_set_pods, list_stateful_sets};
use crate::model::{Kind, ObjectRef, Problem, Reading};

impl Workloads {
    /// The first round, for one namespace or all.
    pub async fn list(kube: &Kube, namespace: Option<&str>, with_emqx: bool) -> Self {
        let (sets, pods, emqx_resources) = tokio::join!(
            list_stateful_sets(kube, namespace),
            list_stateful_set_pods(kube, namespace),
            OptionFuture::from(with_emqx.then(|| list_resources(kube, namespace)))
        );
        let (unknown_api, emqx_resources) = emqx_resources.unwrap_or_default();
        Self { emqx_resources, unknown_api, ..Self::of(kube, Reading::of(sets), Reading::of(pods)) }
    }

    /// Both rounds, for one StatefulSet or one EMQX resource.
    pub async fn around(kube: &Kube, name: &ObjectRef) -> Result<Self, Problem> {
        let namespace = name.namespace.as_deref();
        let gone = || Problem::new(format!("{name} is gone"), "run this again");
        let (sets, emqx_resources, labels) = if name.kind == Kind::EMQX {
            let resource: EmqxResource = kube.get(name).await?.ok_or_else(gone)?;
            let sets = kube.list(Kind::StatefulSet, namespace, &Filter::label(INSTANCE, &name.name)).await?;
            (sets, vec![resource], of_role(&name.name, "core"))
        } else {
            let set: RawSet = kube.get(name).await?.ok_or_else(gone)?;
            let labels = Filter::labels(Selector::try_from(set.selector.clone()).unwrap_or_default());
            (vec![set], Vec::new(), labels)
        };
        let pods = Reading::Found(kube.list(Kind::Pod, namespace, &labels).await?);
        let mut workloads = Self {
            emqx_resources: Reading::Found(emqx_resources),
            ..Self::of(kube, Reading::Found(sets), pods)
        };
        workloads.fill(kube, BTreeSet::new()).await;
        Ok(workloads)
    }

    /// The second round. `further` are ConfigMaps and Secrets that no workload uses yet.
    pub async fn fill(&mut self, kube: &Kube, mut further: BTreeSet<ObjectRef>) {
        let replicants =
            join_all(self.emqx_resources().map(|resource| read_replicants(kube, resource))).await;
        for (index, read) in replicants.into_iter().enumerate() {
            match (read, &mut self.sets, self.emqx_resources.items_mut().nth(index)) {
                (Ok((more, pods)), Reading::Found(sets), _) => {
                    sets.extend(more);
                    self.add_pods(pods);
                }
                (Err(error), _, Some(resource)) => resource.unread = Some(error.into()),
                _ => {}
            }
        }
        further.extend(self.sources());
        let may_be_pending = self.emqx_resources().any(EmqxResource::may_be_pending);
        let pending = self.emqx_resources.items_mut().filter(|resource| resource.may_be_pending());
        let (contents, operator, _) = tokio::join!(
            volumes::fetch(kube, &further),
            OptionFuture::from(may_be_pending.then(|| read_operator(kube))),
            join_all(pending.map(|resource| read_events_and_lease(kube, resource)))
        );
        (self.contents, self.operator, self.now) = (contents, operator.flatten(), kube.clock().now());
    }

    fn of(kube: &Kube, sets: Reading<Vec<RawSet>>, pods: Reading<Vec<RawPod>>) -> Self {
        let mut workloads = Self {
            now: kube.clock().now(),
            sets,
            pods: pods.as_ref().map(|_| BTreeMap::new()),
            ..Self::default()
        };
        if let Reading::Found(pods) = pods {
            workloads.add_pods(pods);
        }
        workloads
    }
}
