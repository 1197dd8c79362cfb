//! The credentials that `rotate` replaces.

use std::collections::BTreeSet;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::Installation;
use crate::client::kube::Kube;
use crate::inventory::search::{Place, Search};
use crate::model::Problem;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Credential {
    BootstrapToken,
    ServerTokens,
    GossipKey,
}

/// Where else the old value is kept.
#[derive(Default)]
pub struct Copies {
    pub places: BTreeSet<Place>,
    /// What was not searched.
    pub gaps: Vec<String>,
}

impl Credential {
    /// On the servers' StatefulSet while a rotation is under way. Its value names what is to be revoked, and is no secret.
    pub fn annotation(self) -> String {
        format!("aclctl/rotating-{self}")
    }
}

impl Copies {
    pub async fn of(
        kube: &Kube,
        installation: &Installation,
        values: &[SecretString],
    ) -> Result<Self, Problem> {
        let texts: Vec<String> =
            values.iter().map(|value| regex_lite::escape(value.expose_secret().trim())).collect();
        // The error is dropped, since it would quote the pattern, which holds the secrets.
        let Some(pattern) = regex_lite::Regex::new(&texts.join("|")).ok().filter(|_| !texts.is_empty())
        else {
            return Ok(Self::default());
        };
        let search = Search::run(kube, &installation.namespace, BTreeSet::new(), &pattern).await?;
        Ok(Self { gaps: search.gaps(), places: search.found.into_values().flatten().collect() })
    }
}
