//! The record that a two-phase repair keeps on the EMQX resource, so that any later run can finish it.
//!
//! This is a stored format. A field may be added with a default; any other change needs a new version.

use base64::Engine;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::facts::{Journal, Stage};
use super::resource::EmqxResource;
use crate::model::{Kind, ObjectRef};

pub const ANNOTATION: &str = "aclctl/journal";
/// The key under which a Secret holds the wanted config.
pub const KEY: &str = "config";
const VERSION: u32 = 1;

/// It has no `Debug`: the config holds passwords.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: u32,
    uid: String,
    started: Timestamp,
    /// The config to put back, verbatim.
    pub wanted: Option<String>,
    /// The Secret that holds it instead.
    pub secret: Option<String>,
    wanted_sha256: String,
    interim_sha256: String,
}

impl Record {
    pub fn new(resource: &EmqxResource, interim: &str, started: Timestamp) -> Self {
        Self {
            version: VERSION,
            uid: resource.metadata.uid.clone().unwrap_or_default(),
            started,
            wanted: Some(resource.wanted().to_owned()),
            secret: None,
            wanted_sha256: digest(resource.wanted()),
            interim_sha256: digest(interim),
        }
    }

    /// `None` also for a journal that is not this object's, or that this release cannot read.
    pub fn of(resource: &EmqxResource) -> Option<Self> {
        let record: Self = serde_json::from_str(resource.annotation(ANNOTATION)?).ok()?;
        (record.version == VERSION && Some(&record.uid) == resource.metadata.uid.as_ref()).then_some(record)
    }

    pub fn stage(&self, config: &str) -> Stage {
        match digest(config) {
            digest if digest == self.wanted_sha256 => Stage::Restored,
            digest if digest == self.interim_sha256 => Stage::SetAside,
            _ => Stage::Edited,
        }
    }
}

pub fn summarise(resource: &EmqxResource, manager: Option<String>) -> Option<Journal> {
    resource.annotation(ANNOTATION)?;
    let record = Record::of(resource);
    let secret = record.as_ref().and_then(|record| record.secret.clone());
    Some(Journal {
        stage: record.as_ref().map_or(Stage::Foreign, |record| record.stage(resource.wanted())),
        started: record.map(|record| record.started),
        secret: secret.map(|name| ObjectRef { kind: Kind::Secret, name, ..resource.name() }),
        manager,
        is_attended: resource.is_attended,
    })
}

pub fn lease_for(emqx: &ObjectRef) -> String {
    format!("emqx-{}", emqx.name)
}

fn digest(text: &str) -> String {
    base64::engine::general_purpose::STANDARD
        .encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}
