//! Each webhook as the API server would call it: through its Service to each ready endpoint, under its `caBundle`.

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::core::Selector;

use super::Extent;
use super::injectors::{Injectors, Webhook};
use crate::areas::mesh::facts::{Admission, Part, WebhookFault};
use crate::client::clock::elapsed;
use crate::client::consul::Handshake;
use crate::client::kube::{Filter, Kube, PodPort};
use crate::consul::wait::Stuck;
use crate::inventory::certificates::{self, Bundle, Trust};
use crate::inventory::failure::Failure;
use crate::inventory::timers::{APPLY, CONTROLLER};
use crate::inventory::volumes::{self, KUBELET_DELAY, Layout};
use crate::inventory::workloads::pods_matching;
use crate::inventory::{PodState, Replica};
use crate::model::{Grace, Kind, ObjectRef, Problem};

const HTTPS: i32 = 443;

pub(super) async fn read(kube: &Kube, extent: Extent<'_>, injectors: &Injectors) -> Part<Admission> {
    let mut part = Part::default();
    if let Some(problem) = injectors.unlisted.clone() {
        extent.record_failure(&mut part, "Consul's webhooks", problem);
        return part;
    }
    let is_wanted = |one: &&Webhook| {
        extent.namespace.is_none() || !extent.is_wide || one.service.namespace.as_deref() == extent.namespace
    };
    let mut groups: Vec<Vec<&Webhook>> = Vec::new();
    for webhook in injectors.webhooks.iter().filter(is_wanted) {
        let key = |one: &Webhook| {
            (
                one.configuration.clone(),
                one.service.clone(),
                port(one),
                one.hook.client_config.ca_bundle.clone(),
            )
        };
        match groups.iter_mut().find(|group| group.first().is_some_and(|first| key(first) == key(webhook))) {
            Some(group) => group.push(webhook),
            None => groups.push(vec![webhook]),
        }
    }
    let read =
        groups.iter().filter_map(|group| Some((*group.first()?, group))).map(async |(first, group)| {
            let (fault, grace) = judge(kube, injectors, first).await?;
            let resources = |is_ignored: bool| {
                let hooks = group
                    .iter()
                    .filter(|one| (one.hook.failure_policy.as_deref() == Some("Ignore")) == is_ignored);
                let mut names: Vec<String> = hooks.flat_map(|one| one.hook.resources().cloned()).collect();
                names.sort_by_key(|name| (name != "pods", name.clone()));
                names.dedup();
                names
            };
            let (configuration, service) = (first.configuration.clone(), first.service.clone());
            Ok(Admission {
                configuration,
                service,
                refused: resources(false),
                bypassed: resources(true),
                fault,
                grace,
            })
        });
    for admission in join_all(read).await {
        match admission {
            Ok(admission) => part.items.push(admission),
            Err(problem) => extent.record_failure(&mut part, "Consul's webhooks", problem),
        }
    }
    for injector in &injectors.all {
        let name = &injector.workload.name;
        if !injectors.webhooks.iter().any(|one| injector.is_behind(&one.service) && one.hook.takes_pods()) {
            part.items.push(Admission {
                configuration: Kind::MutatingWebhookConfiguration.cluster_wide(&name.name),
                service: ObjectRef { kind: Kind::Service, ..name.clone() },
                refused: Vec::new(),
                bypassed: vec!["pods".to_owned()],
                fault: Some(WebhookFault::Unconfigured),
                grace: Grace::new(elapsed(injector.workload.changed(), kube.clock().now()), APPLY),
            });
        }
    }
    part
}

fn port(webhook: &Webhook) -> i32 {
    webhook.hook.client_config.service.as_ref().and_then(|service| service.port).unwrap_or(HTTPS)
}

async fn judge(
    kube: &Kube,
    injectors: &Injectors,
    webhook: &Webhook,
) -> Result<(Option<WebhookFault>, Grace), Problem> {
    let (name, namespace) = (&webhook.service, webhook.service.namespace.as_deref().unwrap_or_default());
    let of_service = Filter::label("kubernetes.io/service-name", &name.name);
    let (service, slices) = tokio::try_join!(
        kube.get::<Service>(name),
        kube.list::<EndpointSlice>(Kind::EndpointSlice, Some(namespace), &of_service)
    )?;
    let (now, spec) = (kube.clock().now(), service.and_then(|service| service.spec).unwrap_or_default());
    let is_new = Grace::new(elapsed(webhook.created, now), CONTROLLER);
    let Some(exposed) = spec.ports.iter().flatten().find(|one| one.port == port(webhook)) else {
        return Ok((Some(WebhookFault::NoService), is_new));
    };
    let targets = slices.iter().flat_map(|slice| {
        let own = slice.ports.iter().flatten().find(|one| {
            one.name.as_deref().unwrap_or_default() == exposed.name.as_deref().unwrap_or_default()
        });
        let ready = slice
            .endpoints
            .iter()
            .filter(|one| one.conditions.as_ref().and_then(|state| state.ready) != Some(false));
        ready.filter_map(move |one| {
            Some(PodPort {
                namespace: namespace.to_owned(),
                pod: one.target_ref.as_ref()?.name.clone()?,
                port: own?.port?.try_into().ok()?,
            })
        })
    });
    let (targets, host) = (targets.collect::<Vec<_>>(), format!("{}.{namespace}.svc", name.name));
    if targets.is_empty() {
        let selector = spec.selector.unwrap_or_default();
        let pods = if selector.is_empty() {
            Vec::new()
        } else {
            pods_matching(kube, namespace, Selector::from_iter(selector)).await?
        };
        return Ok((
            Some(WebhookFault::NoEndpoint),
            grace_of_pods(kube, injectors, name, &pods).await.or(is_new),
        ));
    }
    let bundle = webhook
        .hook
        .client_config
        .ca_bundle
        .as_ref()
        .map(|bytes| String::from_utf8_lossy(&bytes.0))
        .unwrap_or_default();
    let roots = Bundle::from_pem(&bundle);
    let greetings = join_all(targets.iter().map(|target| Handshake::with(kube, target, &host))).await;
    let mut refused = Vec::new();
    for (target, handshake) in targets.iter().zip(greetings) {
        refused.extend(objection(&Bundle(handshake?.chain), &roots, &host, now).map(|why| (target, why)));
    }
    let has_others = refused.len() < targets.len();
    let Some((target, why)) = refused.pop() else { return Ok((None, Grace::NONE)) };
    let stored = stored_certificate(kube, &Kind::Pod.named(namespace, &target.pod)).await;
    // The manager renews both at once, and the kubelet takes its time with the pod's copy.
    let is_on_its_way = stored.iter().filter(|(_, chain, _)| objection(chain, &roots, &host, now).is_none());
    let grace = is_on_its_way
        .map(|(.., written)| Grace::new(elapsed(*written, now), KUBELET_DELAY))
        .fold(is_new.only_if(bundle.is_empty()), Grace::or);
    let secret = stored.map(|(secret, ..)| secret);
    Ok((Some(WebhookFault::Certificate { pod: target.pod.clone(), why, secret, has_others }), grace))
}

/// Why the API server would refuse this chain.
fn objection(chain: &Bundle, roots: &Bundle, host: &str, now: Timestamp) -> Option<String> {
    let (presented, roots) = (chain.certificates(), roots.certificates());
    let Some(leaf) = presented.first() else { return Some("it is no X.509 certificate".to_owned()) };
    match certificates::verify(&presented, &roots) {
        _ if roots.is_empty() => Some("the caBundle is empty".to_owned()),
        Trust::Untrusted => Some("no CA in the caBundle has signed it".to_owned()),
        _ if !leaf.is_valid_for(host) => Some(format!("it is not for {host}")),
        Trust::Chains(chains) => chains
            .iter()
            .map(|chain| chain.validity.fault(now))
            .min()
            .flatten()
            .map(|fault| format!("it {fault}")),
        Trust::Unsupported => None,
    }
}

/// The pod's Secret for serving, its certificate, and when that was written.
async fn stored_certificate(kube: &Kube, pod: &ObjectRef) -> Option<(ObjectRef, Bundle, Timestamp)> {
    let layout = Layout::of(pod.namespace.as_deref()?, &kube.get::<Pod>(pod).await.ok()??.spec?, &[]);
    let contents = volumes::fetch(kube, layout.sources().filter(|source| source.kind == Kind::Secret)).await;
    contents.into_iter().find_map(|(secret, content)| {
        let content = content.found().filter(|content| content.texts.contains_key("tls.key"))?;
        Some((secret, Bundle::from_pem(content.texts.get("tls.crt")?), content.written?))
    })
}

/// The grace of the pod that is nearest to serving.
async fn grace_of_pods(kube: &Kube, injectors: &Injectors, service: &ObjectRef, pods: &[Pod]) -> Grace {
    let installation =
        injectors.all.iter().find(|one| one.is_behind(service)).and_then(|one| one.installation.as_ref());
    let Some(pod) =
        pods.iter().filter(|pod| !pod.has_ended()).max_by_key(|pod| (!pod.is_terminating(), pod.created()))
    else {
        return Grace::NONE;
    };
    if pod.is_ready() && !pod.is_terminating() {
        return Grace::new(
            pod.changed_at("Ready").map(|at| elapsed(at, kube.clock().now())).unwrap_or_default(),
            CONTROLLER,
        );
    }
    let failure = Failure::read_unready(kube, &Replica::of(pod).pod, pod).await;
    Stuck::of(kube, installation, pod, failure).await.grace()
}
