//! Finds the injectors, and reads what they should have brought about.

mod admission;
pub mod catalog;
mod drift;
mod injectors;
mod members;
mod network;
pub mod pods;
mod proxies;
pub mod resources;

use futures::future::{OptionFuture, join_all};

use super::facts::{Facts, Part};
use super::{CUSTOM_RESOURCES, ENVOYS, PODS, ROUTES, WEBHOOKS};
use crate::audit::CollectContext;
use crate::client::consul::Agent;
use crate::client::kube::KubeError;
use crate::consul::{Installation, Round};
use crate::model::{Grace, Problem};
use injectors::Injectors;
use members::Members;

/// Where pods and resources are read.
#[derive(Clone, Copy)]
struct Extent<'a> {
    /// The namespace of `-n`.
    namespace: Option<&'a str>,
    /// An injector is in that namespace, so all of its mesh is wanted.
    is_wide: bool,
}

pub async fn collect(round: &Round, context: CollectContext<'_>) -> Facts {
    let (kube, namespace) = (&round.cluster.kube, round.namespace.as_deref());
    let (injectors, kinds) = tokio::join!(Box::pin(Injectors::find(round)), kube.custom_kinds());
    let mut facts = Facts { owner: injectors.owner(namespace), ..Facts::default() };
    if injectors.is_empty() && kinds.as_ref().is_ok_and(Vec::is_empty) {
        facts
            .admission
            .unread
            .extend(injectors.unlisted.filter(|problem| namespace.is_none() || !problem.is_forbidden()));
        return facts;
    }
    facts.is_abandoned = injectors.are_gone(round).await;
    let extent = Extent { namespace, is_wide: facts.owner.is_some() };
    let wants = |need| context.needs.has(need);
    let of_pods = async {
        let members = Members::read(round, extent, &injectors, wants(PODS) || wants(ROUTES)).await;
        tokio::join!(
            OptionFuture::from(wants(PODS).then(|| Box::pin(pods::read(kube, extent, &injectors, &members)))),
            OptionFuture::from(wants(ENVOYS).then(|| Box::pin(proxies::read(
                kube,
                extent,
                &injectors,
                &members,
                context.observe.prove
            )))),
            OptionFuture::from(
                wants(ROUTES).then(|| Box::pin(network::read(round, extent, &injectors, &members)))
            ),
        )
    };
    let (of_pods, resources, admission) = tokio::join!(
        OptionFuture::from([PODS, ENVOYS, ROUTES].into_iter().any(wants).then(|| Box::pin(of_pods))),
        OptionFuture::from(
            wants(CUSTOM_RESOURCES).then(|| Box::pin(resources::read(round, extent, &injectors, kinds)))
        ),
        OptionFuture::from(
            (wants(WEBHOOKS) && (namespace.is_none() || extent.is_wide))
                .then(|| Box::pin(admission::read(kube, extent, &injectors)))
        ),
    );
    let (pods, proxies, networks) = of_pods.unwrap_or_default();
    (facts.proxies, facts.networks) = (proxies.unwrap_or_default(), networks.unwrap_or_default());
    ((facts.workloads, facts.stale), facts.resources) =
        (pods.unwrap_or_default(), resources.unwrap_or_default());
    let is_in_use = !facts.workloads.items.is_empty() || !facts.resources.items.is_empty();
    facts.admission = match admission {
        Some(admission) => admission,
        // An application's namespace depends on the webhooks too.
        None if wants(WEBHOOKS) && is_in_use => Box::pin(admission::read(kube, extent, &injectors)).await,
        None => Part::default(),
    };
    if is_in_use
        || !facts.stale.items.is_empty()
        || !facts.proxies.items.is_empty()
        || !facts.networks.items.is_empty()
    {
        facts.installations = injectors.installations().cloned().collect();
        let phases =
            join_all(facts.installations.iter().map(async |one| round.servers(one).await.phase().grace()))
                .await;
        facts.settling = phases.into_iter().fold(injectors.starting(kube.clock().now()), Grace::or);
    }
    facts
}

/// Each installation with one of its servers. Fails if any installation has none that answers.
async fn agents<'a>(
    round: &Round,
    injectors: &'a Injectors,
) -> Result<Vec<(&'a Installation, Agent)>, Problem> {
    let connect = async |installation: &'a Installation| {
        let session = round.after_election(installation).await.session(installation).await;
        Ok((installation, session.reach_any().await?.1))
    };
    join_all(injectors.installations().map(connect)).await.into_iter().collect()
}

impl Extent<'_> {
    /// Reads in every namespace where that is wanted and allowed, and otherwise in its own.
    async fn read<T, Item>(
        self,
        part: &mut Part<Item>,
        read: impl AsyncFn(Option<&str>) -> Result<T, KubeError>,
    ) -> Option<T> {
        let mut outcome = read(self.namespace.filter(|_| !self.is_wide)).await;
        if let (Some(own), true, Err(error)) = (self.namespace, self.is_wide, &outcome)
            && error.is_forbidden()
        {
            part.notes.push(format!(
                "The mesh was judged only in namespace {own}: the others take `manifest rbac` without -n."
            ));
            outcome = read(Some(own)).await;
        }
        outcome.map_err(|error| part.unread.push(error.into())).ok()
    }

    /// Records a failed read. If RBAC has refused one outside the namespace of `-n`, that is only a note.
    fn record_failure<Item>(self, part: &mut Part<Item>, what: &str, problem: Problem) {
        let is_own = |own| problem.reason.ends_with(&format!(" in namespace {own}"));
        if problem.is_forbidden() && self.namespace.is_some_and(|own| !is_own(own)) {
            part.notes.push(format!("{what} could not be seen from this namespace ({}).", problem.reason));
        } else {
            part.unread.push(problem);
        }
    }
}
