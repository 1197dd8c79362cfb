//! The fields that cannot change in the kinds other than StatefulSets.

use std::collections::BTreeMap;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::hooks::{self, Hooks};
use super::immutable::{IMMUTABLE, WOULD_BE_REFUSED, amount, first_difference, pruned};
use crate::audit::{Finding, Findings, Remedy, Severity};
use crate::client::kube::Kube;
use crate::documents::Manifest;
use crate::inventory::volumes::Content;
use crate::model::{Kind, ObjectRef, serves};

const KINDS: [Kind; 8] = [
    Kind::ConfigMap,
    Kind::DaemonSet,
    Kind::Deployment,
    Kind::Job,
    Kind::PersistentVolumeClaim,
    Kind::Secret,
    Kind::Service,
    Kind::StatefulSet,
];

pub type Named<'a> = BTreeMap<ObjectRef, &'a Manifest>;

/// One object's two versions.
struct Pair<'a> {
    old: &'a Value,
    new: &'a Value,
    /// `old` has the API server's defaults, and what controllers have filled in.
    is_live: bool,
}

pub fn by_name<'a>(manifests: &'a [std::rc::Rc<Manifest>], namespace: &str) -> Named<'a> {
    let named = |manifest: &'a Manifest| {
        let kind = KINDS.into_iter().find(|kind| manifest.is(*kind))?;
        Some((
            kind.named(manifest.namespace.as_deref().unwrap_or(namespace), manifest.name.as_ref()?),
            manifest,
        ))
    };
    manifests.iter().filter_map(|manifest| named(manifest)).collect()
}

/// Whether Helm or Argo CD deletes the object before it applies it.
pub fn is_made_anew(object: &Value) -> bool {
    let options =
        object.pointer("/metadata/annotations/argocd.argoproj.io~1sync-options").and_then(Value::as_str);
    hooks::phases(object).is_some() || options.is_some_and(|options| options.contains("Force=true"))
}

pub fn against_base(
    earlier: &Named<'_>,
    named: &Named<'_>,
    [old_hooks, hooks]: [&Hooks; 2],
    out: &mut Findings,
) {
    for (name, new) in named.iter().filter(|(name, _)| name.kind != Kind::StatefulSet) {
        let may_be_fixed = |old: &&&Manifest| {
            !old.is_same_as(new) && (name.kind != Kind::ConfigMap || old.may_hold("\"immutable\":true"))
        };
        if let Some(old) = earlier
            .get(name)
            .filter(may_be_fixed)
            .filter(|_| !hooks.deletes_first(name) && !old_hooks.deletes_afterwards(name))
        {
            judge(name, new, &old.object(), false, out);
        }
    }
}

pub async fn against_cluster(kube: &Kube, named: &Named<'_>, hooks: &Hooks, out: &mut Findings) {
    let wanted =
        named.iter().filter(|(name, _)| name.kind != Kind::StatefulSet && !hooks.deletes_first(name));
    for (name, new, present) in
        join_all(wanted.map(async |(name, new)| (name, new, kube.get::<Value>(name).await))).await
    {
        match present {
            Ok(Some(present)) => judge(name, new, &present, true, out),
            Ok(None) => {}
            Err(error) => out.concerning(&[&IMMUTABLE], |_| Err(error.into())),
        }
    }
}

fn judge(name: &ObjectRef, manifest: &Manifest, old: &Value, is_live: bool, out: &mut Findings) {
    let new = &manifest.object();
    let will_be_gone = is_made_anew(new)
        || hooks::phases(old).is_some()
        || !at(old, "/spec/ttlSecondsAfterFinished").is_null();
    let fields = if will_be_gone { Vec::new() } else { Pair { old, new, is_live }.refused(name.kind) };
    out.concerning(&[&IMMUTABLE], |out| {
        let Some(first) = fields.first() else {
            out.pass(name);
            return Ok(());
        };
        let finding = if name.kind == Kind::Job && !is_live {
            IMMUTABLE.at(
                Severity::Warning,
                name.clone(),
                "This Job would be refused, unless the one before it has been deleted.",
            )
        } else {
            IMMUTABLE.at(Severity::Error, name.clone(), WOULD_BE_REFUSED)
        };
        let location = Some(manifest.locate(&first.rsplit('.').collect::<Vec<_>>()));
        let finding = finding.evidence(fields.iter().map(|field| format!("it changes {field}"))).repair(
            Remedy::manual(match name.kind {
                Kind::Job => "give it a new name in each version, a TTL, or make it a hook",
                Kind::PersistentVolumeClaim => {
                    "keep those fields as they are, or copy the data into a new claim"
                }
                _ => "keep those fields as they are, or replace the object",
            }),
        );
        out.find(Finding { location, ..finding });
        Ok(())
    });
}

fn at(object: &Value, pointer: &str) -> Value {
    object.pointer(pointer).map(pruned).unwrap_or_default()
}

impl Pair<'_> {
    fn refused(&self, kind: Kind) -> Vec<String> {
        match kind {
            Kind::DaemonSet | Kind::Deployment => self.of_selector(),
            Kind::Job => self.of_job(),
            Kind::Service => self.of_service(),
            Kind::PersistentVolumeClaim => self.of_claim(),
            _ => self.of_data(kind),
        }
    }

    /// The field of the spec, down to its first difference. `default` stands for one that is left out.
    fn changed(&self, field: &str, default: &Value) -> Option<String> {
        let [old, new] = self.both(field).map(|value| if value.is_null() { default.clone() } else { value });
        (old != new).then(|| [vec![field.to_owned()], first_difference(&old, &new)].concat().join("."))
    }

    /// Like `changed`, for a field that the cluster fills in: it counts only if both versions give it.
    fn overruled(&self, field: &str) -> Option<String> {
        self.changed(field, &Value::Null).filter(|_| !self.both(field).iter().any(Value::is_null))
    }

    fn both(&self, field: &str) -> [Value; 2] {
        [self.old, self.new].map(|object| at(object, &format!("/spec/{field}")))
    }

    fn of_selector(&self) -> Vec<String> {
        // A manifest with no selector is a patch.
        let Ok(selector) = LabelSelector::deserialize(at(self.new, "/spec/selector")) else {
            return Vec::new();
        };
        // An empty label is still one, so these are not pruned.
        let labels = self
            .new
            .pointer("/spec/template/metadata/labels")
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        let labels =
            labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect();
        let is_orphaned = !at(self.new, "/spec/template").is_null()
            && Selector::try_from(selector).is_ok_and(|selector| !selector.matches(&labels));
        let orphaned =
            is_orphaned.then(|| "its template's labels, which no longer match its selector".to_owned());
        self.overruled("selector").into_iter().chain(orphaned).collect()
    }

    fn of_job(&self) -> Vec<String> {
        let [old, new] = self.both("template");
        let is_same = new.is_null() || if self.is_live { serves(&old, &new) } else { old == new };
        let is_indexed = self.both("completionMode").iter().all(|mode| mode == "Indexed");
        let completions = match self.both("parallelism") {
            _ if is_indexed => None,
            [Value::Null, Value::Null] => self.changed("completions", &json!(1)),
            _ => self.overruled("completions"),
        };
        let policies = ["podFailurePolicy", "successPolicy", "backoffLimitPerIndex", "managedBy"]
            .map(|field| self.changed(field, &Value::Null));
        let others =
            [completions, self.changed("completionMode", &json!("NonIndexed")), self.overruled("selector")];
        (!is_same)
            .then(|| "template".to_owned())
            .into_iter()
            .chain(others.into_iter().chain(policies).flatten())
            .collect()
    }

    fn of_service(&self) -> Vec<String> {
        let ([old_type, new_type], [old, new]) = (self.both("type"), self.both("clusterIP"));
        if old_type == "ExternalName" || new_type == "ExternalName" {
            return Vec::new();
        }
        // An address that is left out is kept, be it one that was allocated or `None`.
        let needs_address =
            old == "None" && new.is_null() && (new_type == "NodePort" || new_type == "LoadBalancer");
        let address = (needs_address || (old.is_null() && new == "None"))
            .then(|| "clusterIP".to_owned())
            .or_else(|| self.overruled("clusterIP"));
        let is_balanced = old_type == "LoadBalancer" && new_type == "LoadBalancer";
        let of_balancer =
            [self.changed("loadBalancerClass", &Value::Null), self.overruled("healthCheckNodePort")]
                .into_iter()
                .flatten()
                .filter(|_| is_balanced);
        let family =
            self.overruled("ipFamilies/0").filter(|_| old != "None").map(|_| "ipFamilies".to_owned());
        address.into_iter().chain(of_balancer).chain(family).collect()
    }

    fn of_claim(&self) -> Vec<String> {
        let [old, new] = self.both("resources/requests/storage").map(|size| amount(&size));
        let is_unbound = self.is_live && at(self.old, "/status/phase") != "Bound";
        let is_refused = old.zip(new).is_some_and(|(old, new)| new < old || (new > old && is_unbound));
        let fixed =
            [("accessModes", Value::Null), ("volumeMode", json!("Filesystem")), ("selector", Value::Null)];
        let fixed = fixed.into_iter().map(|(field, default)| self.changed(field, &default));
        let filled = ["storageClassName", "volumeName", "dataSource", "dataSourceRef"]
            .map(|field| self.overruled(field));
        fixed
            .chain(filled)
            .flatten()
            .chain(is_refused.then(|| "resources.requests.storage".to_owned()))
            .collect()
    }

    /// No evidence names a key or a value.
    fn of_data(&self, kind: Kind) -> Vec<String> {
        let [old, new] = [self.old, self.new];
        let texts = |object| match kind {
            Kind::Secret => Secret::deserialize(object).ok().map(|secret| Content::from(secret).texts),
            _ => ConfigMap::deserialize(object).ok().map(|map| Content::from(map).texts),
        };
        let kind_of =
            |object| Some(at(object, "/type")).filter(|given| !given.is_null()).unwrap_or(json!("Opaque"));
        let is_frozen = at(old, "/immutable") == true;
        let faults = [
            ("type", kind_of(old) != kind_of(new)),
            ("immutable", is_frozen && at(new, "/immutable") != true),
            ("its data, which is immutable", is_frozen && texts(old) != texts(new)),
        ];
        faults.into_iter().filter(|(_, is_refused)| *is_refused).map(|(field, _)| field.to_owned()).collect()
    }
}
