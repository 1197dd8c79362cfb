//! Gives EMQX's pods their new mounts under the accepted config, and only then the wanted config.
//!
//! Each step follows from the journal and the resource, so any run can take over from any other.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::scale_down;
use crate::areas::ordering::emqx::checks::stall;
use crate::areas::ordering::emqx::facts::{Emqx, Stage};
use crate::areas::ordering::emqx::journal::{self, ANNOTATION, KEY, Record};
use crate::areas::ordering::emqx::resource::{EmqxResource, config_of};
use crate::areas::ordering::emqx::{config, faults, hocon};
use crate::areas::ordering::workloads::Workloads;
use crate::client::kube::Kube;
use crate::documents::typed;
use crate::inventory::volumes;
use crate::model::text::{count, some_of};
use crate::model::{Kind, ObjectRef, Reading, merged};
use crate::writes::{ByHand, GiveUp, NEW_POD, Repair, Run};

/// All annotations of an object may hold 256 KiB together.
const MAX_ANNOTATION_BYTES: usize = 240 << 10;
/// The operator reacts to a changed spec at once, but the brokers take a while to apply the config.
const ACCEPTANCE_TIMEOUT: Duration = Duration::from_secs(180);
const POD_SHUTDOWN: Duration = Duration::from_secs(60);
const EDITED: &str = "someone has edited the config meanwhile, and it is left as it is; `doctor` shows how to get the saved one";

#[derive(Debug)]
pub struct TwoPhases(pub ObjectRef);

pub(super) struct EmqxState {
    pub emqx: Emqx,
    resource: EmqxResource,
    accepted: Option<String>,
}

impl EmqxState {
    pub async fn read(kube: &Kube, name: &ObjectRef) -> Result<Self> {
        let workloads = Workloads::around(kube, name).await?;
        let resource = workloads.emqx_resources().next().context("the resource is gone")?;
        let accepted = resource.accepted(&workloads)?.map(str::to_owned);
        let emqx = resource.facts(&workloads);
        emqx.require_fully_read()?;
        Ok(Self { emqx, resource: resource.clone(), accepted })
    }

    fn stage(&self) -> Option<Stage> {
        self.emqx.journal.as_ref().map(|journal| journal.stage)
    }
}

#[async_trait::async_trait(?Send)]
impl Repair for TwoPhases {
    async fn apply(&self, run: &Run) -> Result<()> {
        let namespace = self.0.namespace.as_deref().unwrap_or_default();
        run.exclusively(namespace, &journal::lease_for(&self.0), self.proceed(run)).await
    }
}

impl TwoPhases {
    async fn proceed(&self, run: &Run) -> Result<()> {
        let kube = &run.cluster().kube;
        let mut state = EmqxState::read(kube, &self.0).await?;
        if state.stage().is_none() {
            if stall::blocking_files(&state.emqx)?.found.is_empty() {
                return Ok(());
            }
            self.set_aside(run, &state).await?;
            state = EmqxState::read(kube, &self.0).await?;
        }
        let record = Record::of(&state.resource)
            .ok_or_else(|| ByHand("its journal is gone, or cannot be read".to_owned()))?;
        let secret = state.emqx.journal.as_ref().and_then(|journal| journal.secret.clone());
        match state.stage() {
            Some(Stage::SetAside) => self.put_back(run, &state, &record, secret.as_ref()).await?,
            Some(Stage::Restored) if stall::blocking_files(&state.emqx)?.found.is_empty() => {}
            _ => bail!(EDITED),
        }
        run.wait("the brokers to accept the wanted config", ACCEPTANCE_TIMEOUT, async || {
            self.is_accepted(kube).await
        })
        .await?;
        if let Some(secret) = &secret {
            run.delete(secret, |_| true).await?;
        }
        run.edit(&self.0, |object| close(object, &record)).await?;
        run.forget_undo();

        let (kube, name) = (kube.clone(), self.0.clone());
        run.verify(name.clone(), "that every broker has the files, and the config is accepted", async move {
            let emqx = EmqxState::read(&kube, &name).await?.emqx;
            ensure!(emqx.pending_keys()?.is_none(), "the config is not accepted");
            ensure!(
                faults::ahead_of_brokers(&emqx, emqx.pods()?).objection().is_none(),
                "some broker lacks a file"
            );
            Ok(format!(
                "the wanted config is accepted, and its files are on {}",
                count(emqx.pods()?.len(), "broker")
            ))
        });
        Ok(())
    }

    /// Phase 1: one patch brings in the accepted config and the journal together.
    async fn set_aside(&self, run: &Run, state: &EmqxState) -> Result<()> {
        if let Some(remedy) = stall::by_hand(&state.emqx) {
            bail!(ByHand(remedy.summary));
        }
        let accepted = state.accepted.as_deref().context("no accepted config is recorded")?;
        let interim = config::interim(accepted, state.emqx.operator_2_3.is_some());
        scale_down::scale_abandoned_sets(run, &state.emqx).await?;

        let (resource, mut record) =
            (&state.resource, Record::new(&state.resource, interim, run.cluster().kube.clock().now()));
        // Leave room for the operator's annotation, which takes the wanted config while the journal is still there.
        let taken: usize =
            resource.metadata.annotations.iter().flatten().map(|(key, value)| key.len() + value.len()).sum();
        if taken + json!(record).to_string().len() + resource.wanted().len() > MAX_ANNOTATION_BYTES {
            let secret = ObjectRef {
                kind: Kind::Secret,
                name: format!("{}-aclctl-journal", self.0.name),
                ..self.0.clone()
            };
            let data = json!({ KEY: ByteString(resource.wanted().into()) });
            run.ensure(&secret, &json!({ "apiVersion": "v1", "kind": "Secret", "data": data })).await?;
            (record.wanted, record.secret) = (None, Some(secret.name));
        }
        let phase = json!({
            "metadata": { "annotations": { ANNOTATION: json!(record).to_string() } },
            "spec": { "config": { "data": interim } },
        });
        run.edit(&self.0, |object| {
            let now = typed::<EmqxResource>(object).ok().context("the resource cannot be read")?;
            let is_unchanged = (now.metadata.generation, &now.metadata.uid)
                == (resource.metadata.generation, &resource.metadata.uid);
            // After a lost reply, the patch is there already.
            ensure!(
                is_unchanged || now.annotation(ANNOTATION) == Some(&json!(record).to_string()),
                "the resource has just changed; run this again"
            );
            if is_unchanged {
                *object = merged(object, &phase);
                set_config(object, interim);
            }
            Ok(())
        })
        .await?;
        run.forget_undo();
        Ok(())
    }

    /// Phase 2, once no old pod is left.
    async fn put_back(
        &self,
        run: &Run,
        state: &EmqxState,
        record: &Record,
        secret: Option<&ObjectRef>,
    ) -> Result<()> {
        let kube = &run.cluster().kube;
        let wanted = saved(kube, record, secret).await?;
        let pods = u32::try_from(state.emqx.replicas()).unwrap_or(u32::MAX);
        let limit = NEW_POD + state.emqx.hand_over + POD_SHUTDOWN.saturating_mul(pods);
        run.wait("every old broker to be replaced", limit, async || self.is_replaced(kube, &wanted).await)
            .await?;
        run.edit(&self.0, |object| {
            ensure!(record.stage(config_of(object)) != Stage::Edited, EDITED);
            set_config(object, &wanted);
            Ok(())
        })
        .await?;

        if let (Ok(before), Ok(after)) = (hocon::parse(state.resource.wanted()), hocon::parse(&wanted)) {
            let mut keys = config::differences(&before, &after);
            keys.retain(|key| needs_restart(key, state.emqx.operator_2_3.is_some()));
            if !keys.is_empty() {
                run.advise(format!("The brokers take {} only at their next restart.", some_of(keys)));
            }
        }
        Ok(())
    }

    /// Whether every old pod is gone and every new one Ready. The conditions would mislead: `Ready` is stale just
    /// after phase 1, and `Available` comes too early. An error says what is awaited.
    async fn is_replaced(&self, kube: &Kube, wanted: &str) -> Result<bool> {
        let workloads = Workloads::around(kube, &self.0).await?;
        let resource = workloads.emqx_resources().next().context("the resource is gone")?;
        if Record::of(resource).map(|record| record.stage(resource.wanted())) != Some(Stage::SetAside) {
            bail!(GiveUp(EDITED.to_owned()));
        }
        let emqx = resource.with_config(wanted).facts(&workloads);
        emqx.require_fully_read()?;
        let pods = emqx.pods()?;
        if let Some((_, pod)) =
            pods.iter().find(|(set, pod)| emqx.is_update(set) && (!pod.is_ready || pod.is_terminating))
        {
            bail!("{} is {}; the accepted config and the journal stay in place", pod.name, pod.state());
        }
        if let Some(objection) = faults::ahead_of_brokers(&emqx, pods.iter().copied())
            .and(faults::files_of_emqx(&emqx))
            .objection()
        {
            bail!("{objection}; the accepted config and the journal stay in place");
        }
        let has_arrived = emqx.roles.iter().all(|role| role.current == role.update);
        if let Some((_, pod)) = pods.iter().find(|(set, _)| !emqx.is_update(set)) {
            bail!(
                "the operator has not retired {}; the accepted config and the journal stay in place",
                pod.name
            );
        }
        ensure!(
            !emqx.is_never_pushed(),
            "the operator has recorded an empty config, and would not push the next; set spec.config.data to a comment, and `doctor` then shows how to get the saved config"
        );
        Ok(emqx.is_ready && has_arrived && !pods.is_empty())
    }

    async fn is_accepted(&self, kube: &Kube) -> Result<bool> {
        let state = EmqxState::read(kube, &self.0).await?;
        let is_pending = state.emqx.pending_keys()?.is_some();
        match state.emqx.fresh_refusal() {
            _ if state.stage() != Some(Stage::Restored) => bail!(GiveUp(EDITED.to_owned())),
            Some(refusal) if is_pending => bail!("the operator reports {}", refusal.reason),
            _ => Ok(!is_pending),
        }
    }
}

/// Whether the brokers apply this key only at their next start. The operator just writes it to the ConfigMap.
fn needs_restart(key: &str, is_operator_2_3: bool) -> bool {
    match key.split('.').next() {
        Some("durable_sessions" | "durable_storage" | "node" | "rpc") => true,
        Some("cluster") => !(is_operator_2_3 && key.starts_with("cluster.links")),
        Some("dashboard") => !is_operator_2_3,
        _ => false,
    }
}

async fn saved(kube: &Kube, record: &Record, secret: Option<&ObjectRef>) -> Result<String> {
    let contents = volumes::fetch(kube, secret).await;
    let stored = contents.values().next().map(Reading::known).transpose()?.flatten();
    let wanted = record.wanted.as_ref().or_else(|| stored?.texts.get(KEY));
    let wanted = wanted.filter(|wanted| record.stage(wanted) == Stage::Restored);
    Ok(wanted
        .ok_or_else(|| ByHand("the saved config is gone or changed; apply your manifest again".to_owned()))?
        .clone())
}

fn set_config(object: &mut Value, text: &str) {
    if let Some(Value::Object(config)) = object.pointer_mut("/spec/config") {
        config.insert("data".to_owned(), text.into());
    }
}

/// Drops the journal.
fn close(object: &mut Value, record: &Record) -> Result<()> {
    ensure!(record.stage(config_of(object)) == Stage::Restored, EDITED);
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove(ANNOTATION);
    }
    Ok(())
}
