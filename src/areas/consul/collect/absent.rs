//! What is in scope and has no servers that this tool can ask.

use futures::future::join_all;
use serde::de::IgnoredAny;

use super::{dependents, versions};
use crate::areas::consul::facts::{Absence, RaftCluster};
use crate::client::clock::elapsed;
use crate::client::kube::{Filter, Metadata};
use crate::consul::release::{self, Serverless};
use crate::consul::{Round, Servers};
use crate::model::{Kind, ObjectRef, Problem, Reading};

pub async fn releases(round: &Round, with_dependents: bool) -> Result<Vec<RaftCluster>, Problem> {
    let kube = &round.cluster.kube;
    let read =
        release::serverless(kube, round.namespace.as_deref()).await?.into_iter().map(async |release| {
            let Serverless { installation, is_external, made } = release;
            let mut cluster = RaftCluster { absence: Some(Absence::External), ..RaftCluster::default() };
            if with_dependents {
                cluster.dependents = Reading::of(Box::pin(dependents::read(round, &installation)).await);
            }
            if !is_external {
                let first_pod = kube
                    .get::<IgnoredAny>(&installation.object(Kind::Pod, &format!("{}-0", installation.name)))
                    .await;
                let release_age = elapsed(made, kube.clock().now());
                cluster.absence =
                    Some(Absence::Deleted { release_age, has_pods: matches!(first_pod, Ok(Some(_))) });
                cluster.versions = versions(round, &installation).await;
            }
            RaftCluster {
                shared: Servers { installation, read_at: kube.clock().now(), ..Servers::default() },
                ..cluster
            }
        });
    Ok(join_all(read).await)
}

/// Bitnami's chart is named `consul` too, and has none of the labels of HashiCorp's.
pub async fn unsupported(round: &Round) -> Vec<ObjectRef> {
    let named = Filter::label("app.kubernetes.io/name", "consul").metadata_only();
    let sets =
        round.cluster.kube.list::<Metadata>(Kind::StatefulSet, round.namespace.as_deref(), &named).await;
    let is_foreign =
        |set: &Metadata| set.metadata.labels.as_ref().is_some_and(|labels| !labels.contains_key("component"));
    sets.into_iter().flatten().filter(is_foreign).map(|set| Kind::StatefulSet.of(&set.metadata)).collect()
}
