//! A pod is replaced only by one that can start and log in.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::consul::loses_token;
use super::taken::Workload;
use crate::client::kube::{Filter, Kube};
use crate::consul::acl::{consumer, login};
use crate::consul::config::Startup;
use crate::consul::{Installation, Session, discover, runs_servers};
use crate::inventory::PodState;
use crate::inventory::rollout::REVISION_LABEL;
use crate::inventory::volumes::{self, Layout, Sources, password_objection};
use crate::model::Kind;
use crate::writes::{GiveUp, Run};

/// `old` is the pod that goes; `None` for a further replica.
pub async fn require_start(run: &Run, workload: &Workload, pods: &[Pod], old: Option<&Pod>) -> Result<()> {
    let kube = &run.cluster().kube;
    if let Some(objection) = changed_password(kube, old).await {
        bail!(GiveUp(objection));
    }
    if run.assumed.startable.borrow().contains(&workload.name) {
        return Ok(());
    }
    let held = old.filter(|pod| workload.holds_back(pod)).and_then(|pod| pod.spec.clone());
    let layout = Layout::of(workload.namespace(), held.as_ref().unwrap_or(&workload.template()), &[]);
    let sources = read_sources(kube, &layout).await;
    let servers = workload.stateful_set.as_ref().filter(|set| runs_servers(set));
    let obstacle = match (layout.first_missing(&sources)?, servers, old) {
        (Some(absence), ..) => Some(format!("could not start: {absence}")),
        (None, Some(set), _) => obstacle_of_server(run, workload, set, pods, old).await?,
        (None, None, Some(pod)) => obstacle_to_login(run, pod).await?,
        (None, None, None) => None,
    };
    if let Some(obstacle) = obstacle {
        bail!(GiveUp(format!("a new pod of {} {obstacle}", workload.name)));
    }
    if run.cluster().is_rehearsal() && workload.stateful_set.is_none() {
        run.assumed.startable.borrow_mut().insert(workload.name.clone());
    }
    Ok(())
}

async fn read_sources(kube: &Kube, layout: &Layout) -> Sources {
    Sources::of(layout.sources(), &volumes::fetch(kube, layout.sources()).await)
}

/// The objection to replacing a pod whose password has changed since it started. One that is down has nothing to lose.
async fn changed_password(kube: &Kube, old: Option<&Pod>) -> Option<String> {
    let pod = old.filter(|pod| pod.is_ready())?;
    let layout =
        Some(Layout::of(&pod.namespace()?, pod.spec.as_ref()?, &[])).filter(|layout| layout.has_claims)?;
    let sources = read_sources(kube, &layout).await;
    let started = |container: &str| pod.running_since(container).max(pod.created()).unwrap_or_default();
    Some(password_objection(layout.changed_password(&sources, started)?, &pod.name_any()))
}

async fn obstacle_of_server(
    run: &Run,
    workload: &Workload,
    set: &StatefulSet,
    pods: &[Pod],
    old: Option<&Pod>,
) -> Result<Option<String>> {
    let kube = &run.cluster().kube;
    let startup = Startup::read(kube, set).await;
    // A webhook's mounts show only in a pod.
    let latest = set.status.as_ref().and_then(|status| status.update_revision.as_ref());
    let sample =
        pods.iter().filter(|pod| pod.labels().get(REVISION_LABEL) == latest).max_by_key(|pod| pod.created());
    let stored =
        Workload::read(kube, &workload.name).await?.map(|stored| stored.template()).unwrap_or_default();
    let layout_of = |spec| Layout::of(workload.namespace(), spec, &[]);
    let added =
        sample.and_then(|pod| pod.spec.as_ref()).map(|spec| layout_of(spec).beyond(&layout_of(&stored)));
    let is_held = old.is_some_and(|pod| workload.holds_back(pod));
    if let Some(fault) = startup.fault(&added.unwrap_or_default())?.filter(|_| !is_held) {
        return Ok(Some(format!("could not start: {fault}")));
    }
    if startup.bootstrap_expect == Some(1) && workload.replicas() > 1 {
        return Ok(Some(
            "would elect itself, since bootstrap_expect is 1: raise server.replicas in the chart".to_owned(),
        ));
    }
    let Some(pod) = old.filter(|pod| pod.is_ready()) else { return Ok(None) };
    let name = Kind::Pod.named(workload.namespace(), &pod.name_any());
    Ok(loses_token(run, &name, &startup, true).await?.map(|why| format!("would have no agent token: {why}")))
}

async fn obstacle_to_login(run: &Run, pod: &Pod) -> Result<Option<String>> {
    if !consumer::may_need_consul(pod) {
        return Ok(None);
    }
    let kube = &run.cluster().kube;
    let installations = match discover(kube, None, |_| true).await {
        Err(error) if error.is_forbidden() => discover(kube, pod.namespace().as_deref(), |_| true).await,
        all => all,
    };
    for installation in installations? {
        let Some(consumer) = consumer::of_pod(&installation, pod) else { continue };
        if consumer.is_injected && !consumer.methods.is_empty() {
            require_injector(run, &installation).await?;
        }
        if !consumer.methods.is_empty() || !consumer.secrets.is_empty() {
            let session = Session::open(run.cluster(), &installation).await;
            if let Some(obstacle) = login::obstacle(&session, &consumer).await? {
                return Ok(Some(format!("could not log in: {obstacle}")));
            }
        }
    }
    Ok(None)
}

/// Without a Ready injector, a new pod of the mesh is refused, or starts with no sidecar.
async fn require_injector(run: &Run, installation: &Installation) -> Result<()> {
    let is_own = |pod: &Pod| installation.component_of(pod.metadata.labels.as_ref()).is_some();
    let (kube, filter) = (&run.cluster().kube, Filter::label("component", "connect-injector"));
    let injectors = kube.list_where(Kind::Pod, Some(&installation.namespace), &filter, is_own).await?;
    ensure!(
        injectors.is_empty() || injectors.iter().any(|pod| run.assumed.serves(pod)),
        "no connect injector is Ready, so a new pod would get no sidecar"
    );
    Ok(())
}
