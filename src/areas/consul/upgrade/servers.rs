//! What an upgrade can break of Consul's servers, from their StatefulSet and its config.

use std::collections::BTreeSet;
use std::rc::Rc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::client::kube::{Filter, Kube};
use crate::consul::config::{Config, Effective, Loading, gossip};
use crate::consul::{CONTAINER, consul_container, image_version, runs_servers};
use crate::documents::Manifest;
use crate::inventory::rollout::rolls_from;
use crate::inventory::volumes::{self, Contents, Layout, Via};
use crate::model::{Kind, Location, ObjectRef, Problem, Reading, serves};

/// The chart puts it on each object, with the release's name as the label `release`.
const CHART: &str = "consul-helm";

/// Each setting is `None` if it cannot be known from outside the pod.
pub struct RenderedServers {
    pub name: ObjectRef,
    release: Option<String>,
    pub replicas: usize,
    pub version: Option<(u32, u32, u32)>,
    pub keeps_data: bool,
    pub datacenter: Option<String>,
    pub gossip: Option<GossipMode>,
    pub tls: Option<TlsMode>,
    /// ACLs are on, and the config gives the agent no token.
    pub needs_persisted_token: bool,
    pub persists_tokens: Option<bool>,
    template: Value,
    /// The lowest ordinal that the controller replaces by itself. `None` under `OnDelete`.
    partition: Option<usize>,
    /// The StatefulSet's manifest, and then those of its ConfigMaps and Secrets.
    manifests: Vec<Rc<Manifest>>,
}

pub struct GossipMode {
    pub key: Option<NamedKey>,
    pub sends_plain_text: bool,
    accepts_plain_text: bool,
}

pub struct NamedKey {
    /// `None` if the manifests do not hold the key.
    pub fingerprint: Option<String>,
    pub origin: String,
}

impl GossipMode {
    /// How many of the three steps towards encryption it has taken.
    pub fn stage(&self) -> usize {
        [self.key.is_some(), !self.sends_plain_text, !self.accepts_plain_text]
            .into_iter()
            .map(usize::from)
            .sum()
    }

    /// Whether it can read what `other` sends, given that any two keys are the same.
    pub fn understands(&self, other: &Self) -> bool {
        if other.sends_plain_text { self.accepts_plain_text } else { self.key.is_some() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TlsMode {
    Off,
    Optional,
    Required,
}

/// Some manifests, and the namespace of those that name none.
pub struct Render<'a> {
    manifests: &'a [Rc<Manifest>],
    namespace: &'a str,
}

impl<'a> Render<'a> {
    pub fn new(manifests: &'a [Rc<Manifest>], namespace: &'a str) -> Self {
        Self { manifests, namespace }
    }

    fn namespace_of<'b>(&'b self, manifest: &'b Manifest) -> &'b str {
        manifest.namespace.as_deref().unwrap_or(self.namespace)
    }

    /// The servers that these manifests make. With a cluster, what the manifests leave out is taken from there.
    pub async fn servers(&self, kube: Option<&Kube>) -> Result<Vec<RenderedServers>, Problem> {
        let mut all = Vec::new();
        for manifest in self.sets() {
            let set: StatefulSet = manifest.typed(self.namespace)?;
            let Some(layout) = layout_of(&set) else { continue };
            let (mut contents, mut manifests) = (Contents::new(), vec![Rc::clone(manifest)]);
            for source in layout.sources().collect::<BTreeSet<_>>() {
                let is_it = |one: &&Rc<Manifest>| {
                    one.name.as_ref() == Some(&source.name)
                        && one.is(source.kind)
                        && Some(self.namespace_of(one)) == source.namespace.as_deref()
                };
                let Some(found) = self.manifests.iter().rfind(is_it) else { continue };
                let content = match source.kind {
                    Kind::Secret => found.typed::<Secret>(self.namespace)?.into(),
                    _ => found.typed::<ConfigMap>(self.namespace)?.into(),
                };
                contents.insert(source.clone(), Reading::Found(content));
                manifests.push(Rc::clone(found));
            }
            if let Some(kube) = kube {
                let live =
                    volumes::fetch(kube, layout.sources().filter(|source| !contents.contains_key(source)))
                        .await;
                contents.extend(live);
            }
            all.extend(RenderedServers::of(&set, &layout, &contents, manifests));
        }
        Ok(all)
    }

    fn sets(&self) -> impl Iterator<Item = &Rc<Manifest>> {
        self.manifests
            .iter()
            .filter(|manifest| manifest.is(Kind::StatefulSet) && manifest.may_hold(r#""component":"server""#))
    }

    /// The servers that run in the namespaces where these manifests have something of Consul.
    pub async fn live_servers(&self, kube: &Kube) -> Result<Vec<RenderedServers>, Problem> {
        let of_chart = self.manifests.iter().filter(|manifest| manifest.may_hold(CHART));
        let namespaces: BTreeSet<&str> =
            self.sets().chain(of_chart).map(|manifest| self.namespace_of(manifest)).collect();
        let mut all = Vec::new();
        for namespace in namespaces {
            let of_servers = Filter::label("component", "server");
            for set in kube.list(Kind::StatefulSet, Some(namespace), &of_servers).await? {
                let Some(layout) = layout_of(&set) else { continue };
                let contents = volumes::fetch(kube, layout.sources()).await;
                all.extend(RenderedServers::of(&set, &layout, &contents, Vec::new()));
            }
        }
        Ok(all)
    }

    pub fn has_of_release(&self, kind: Kind, servers: &RenderedServers) -> bool {
        let here = self
            .manifests
            .iter()
            .filter(|one| one.is(kind) && Some(self.namespace_of(one)) == servers.name.namespace.as_deref());
        here.filter(|one| one.may_hold(CHART)).any(|one| {
            one.object().pointer("/metadata/labels/release").and_then(|name| name.as_str())
                == servers.release.as_deref()
        })
    }
}

fn layout_of(set: &StatefulSet) -> Option<Layout> {
    let pod = set.spec.as_ref().filter(|_| runs_servers(set))?.template.spec.as_ref()?;
    Some(Layout::of(set.metadata.namespace.as_deref()?, pod, &volumes::claim_names(set)))
}

impl RenderedServers {
    fn of(
        set: &StatefulSet,
        layout: &Layout,
        contents: &Contents,
        manifests: Vec<Rc<Manifest>>,
    ) -> Option<Self> {
        let spec = set.spec.as_ref()?;
        let container = consul_container(spec.template.spec.as_ref()?)?;
        let config = Config::of(container, layout);
        let loading = Loading::of(&config, contents);
        let (tokens, effective) = (loading.tokens(), loading.effective);
        Some(Self {
            name: Kind::StatefulSet.of(&set.metadata),
            release: set.labels().get("release").cloned(),
            replicas: usize::try_from(spec.replicas.unwrap_or(1)).unwrap_or(0),
            version: container.image.as_deref().and_then(image_version),
            keeps_data: effective.keeps_data(CONTAINER, layout),
            datacenter: effective.value_or("datacenter", "dc1").map(str::to_lowercase),
            gossip: gossip_of(&effective, layout),
            tls: tls_of(&effective),
            needs_persisted_token: tokens.are_needed && !tokens.is_configured,
            persists_tokens: effective
                .value_or("acl.enable_token_persistence", "false")
                .map(|value| value == "true"),
            template: json!(spec.template),
            partition: rolls_from(spec),
            manifests,
        })
    }

    /// Whether the controller restarts one of these servers as soon as they take the place of `old`.
    pub fn restart_after(&self, old: &Self) -> bool {
        !serves(&old.template, &self.template) && self.partition.is_some_and(|lowest| lowest < self.replicas)
    }

    pub fn is_of_release_of(&self, other: &Self) -> bool {
        self.release.is_some()
            && (&self.release, &self.name.namespace) == (&other.release, &other.name.namespace)
    }

    /// The last line of its manifests that has one of these words, since a later config file wins; else its first line.
    pub fn locate(&self, words: &[&str]) -> Option<Location> {
        let found = words
            .iter()
            .find_map(|word| self.manifests.iter().rev().find_map(|manifest| manifest.find(&[word])));
        found.or_else(|| Some(self.manifests.first()?.locate(&[])))
    }

    pub fn locate_in_set(&self, word: &str) -> Option<Location> {
        Some(self.manifests.first()?.locate(&[word]))
    }
}

fn gossip_of(effective: &Effective<'_>, layout: &Layout) -> Option<GossipMode> {
    let Some(setting) = effective.get("encrypt").filter(|setting| effective.value(setting) != Some(""))
    else {
        let plain = GossipMode { key: None, sends_plain_text: true, accepts_plain_text: true };
        return (!effective.is_partial()).then_some(plain);
    };
    let origin = effective.source_of(setting).map(|source| {
        let variable = layout
            .references
            .iter()
            .find(|reference| reference.source == *source && reference.via == Via::Env);
        variable
            .and_then(|variable| variable.key.as_ref())
            .map_or(source.to_string(), |key| format!("the key {key} of {source}"))
    });
    let key = NamedKey {
        fingerprint: effective.value(setting).and_then(gossip::fingerprint),
        origin: origin.unwrap_or_else(|| "the pod".to_owned()),
    };
    let is_off = |key| effective.value_or(key, "true") == Some("false");
    Some(GossipMode {
        key: Some(key),
        sends_plain_text: is_off("encrypt_verify_outgoing"),
        accepts_plain_text: is_off("encrypt_verify_incoming"),
    })
}

fn tls_of(effective: &Effective<'_>) -> Option<TlsMode> {
    let rpc = |key: &str| {
        ["tls.internal_rpc.", "tls.defaults.", ""]
            .iter()
            .find_map(|prefix| effective.get(&format!("{prefix}{key}")))
    };
    let verifies = ["verify_incoming", "verify_incoming_rpc", "verify_outgoing", "verify_server_hostname"]
        .into_iter()
        .any(|key| rpc(key).is_some_and(|setting| setting.text == "true"));
    (!effective.is_partial()).then(|| match rpc("cert_file") {
        None => TlsMode::Off,
        Some(_) if verifies => TlsMode::Required,
        Some(_) => TlsMode::Optional,
    })
}
