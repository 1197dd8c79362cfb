//! Lists the pods that need an installation's ACLs: those of its namespace, and its mesh's in every namespace.

use std::cell::RefCell;

use k8s_openapi::api::core::v1::Pod;
use tokio::sync::OnceCell;

use crate::client::kube::{Filter, Kube, KubeError};
use crate::consul::Installation;
use crate::consul::acl::consumer::{AclConsumer, of_pod};
use crate::inventory::workloads::{LeanPod, pods_without};
use crate::model::{Kind, Problem};

/// The injector puts it on every pod that it adds to the mesh.
pub const INJECTED_LABEL: &str = "consul.hashicorp.com/connect-inject-status";

/// Every pod of an installation's namespace, but for those of the mesh: they may be thousands.
pub async fn beside(kube: &Kube, installation: &Installation) -> Result<Vec<Pod>, KubeError> {
    pods_without(kube, &installation.namespace, INJECTED_LABEL).await
}

pub struct Consumers {
    pub pods: Vec<AclConsumer>,
    /// Why the mesh's pods in other namespaces are not among them.
    pub unlisted: Option<Problem>,
}

/// Each pod, with the index of its installation.
type Listed = RefCell<Vec<(usize, AclConsumer)>>;

/// One list of the mesh's pods serves all installations. Each can take its part once.
pub struct Census<'a> {
    kube: &'a Kube,
    installations: &'a [Installation],
    injected: OnceCell<Result<Listed, KubeError>>,
}

impl<'a> Census<'a> {
    pub fn new(kube: &'a Kube, installations: &'a [Installation]) -> Self {
        Self { kube, installations, injected: OnceCell::new() }
    }

    pub async fn take(&self, installation: &Installation) -> Result<Consumers, Problem> {
        let injected = async {
            if installation.settings.chart_managed {
                self.take_injected(installation).await
            } else {
                Ok((Vec::new(), None))
            }
        };
        let own = async {
            let pods = beside(self.kube, installation).await?;
            Ok::<_, KubeError>(pods.iter().filter_map(|pod| of_pod(installation, pod)).collect::<Vec<_>>())
        };
        let (own, injected) = tokio::join!(own, injected);
        let (mut pods, (injected, unlisted)) = (own?, injected?);
        pods.extend(injected);
        Ok(Consumers { pods, unlisted })
    }

    async fn take_injected(
        &self,
        installation: &Installation,
    ) -> Result<(Vec<AclConsumer>, Option<Problem>), KubeError> {
        let of_each = |LeanPod(pod)| {
            let installations = self.installations.iter().enumerate();
            installations.filter_map(|(index, one)| Some((index, of_pod(one, &pod)?))).collect::<Vec<_>>()
        };
        let (kube, filter) = (self.kube, Filter::has_label(INJECTED_LABEL));
        let everywhere = async || kube.scan(Kind::Pod, None, &filter, of_each).await.map(RefCell::new);
        match self.injected.get_or_init(everywhere).await {
            Ok(listed) => {
                let index = self
                    .installations
                    .iter()
                    .position(|one| one.stateful_set() == installation.stateful_set());
                Ok((
                    listed
                        .borrow_mut()
                        .extract_if(.., |(own, _)| Some(*own) == index)
                        .map(|(_, pod)| pod)
                        .collect(),
                    None,
                ))
            }
            Err(error) => {
                let here = kube.scan(Kind::Pod, Some(&installation.namespace), &filter, |LeanPod(pod)| {
                    of_pod(installation, &pod)
                });
                Ok((here.await?, Some(error.clone().into())))
            }
        }
    }
}

/// For a repair, or a second look.
pub async fn read_afresh(kube: &Kube, installation: &Installation) -> Result<Consumers, Problem> {
    Box::pin(Census::new(kube, std::slice::from_ref(installation)).take(installation)).await
}
