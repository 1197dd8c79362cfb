//! What a rehearsal has "written" to Consul, for its later steps to read.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};

use super::{Policy, Token};
use crate::client::Shared;

/// The overlays of a cluster's installations, by name.
pub type Overlays = BTreeMap<String, Shared<Overlay>>;

#[derive(Clone, Default)]
pub struct Overlay {
    tokens: BTreeMap<String, (Token, SecretString)>,
    policies: BTreeMap<String, Policy>,
    deleted_peerings: Vec<String>,
    deleted_tokens: Vec<String>,
    /// A token that was only rehearsed, and the real one of the same rights that is sent in its place.
    stand_in: Option<(SecretString, SecretString)>,
}

impl Overlay {
    pub(super) fn add_token(&mut self, token: Token) {
        let secret = uuid::Uuid::new_v4().to_string().into();
        self.tokens.insert(token.accessor.clone(), (token, secret));
    }

    pub(super) fn token(&self, accessor: &str) -> Option<(Token, SecretString)> {
        self.tokens.get(accessor).cloned()
    }

    pub(super) fn token_with(&self, secret: &SecretString) -> Option<Token> {
        let mut made = self.tokens.values();
        made.find(|(_, own)| own.expose_secret() == secret.expose_secret()).map(|(token, _)| token.clone())
    }

    pub(super) fn let_stand_in(&mut self, rehearsed: SecretString, real: SecretString) {
        self.stand_in = Some((rehearsed, real));
    }

    pub(super) fn to_send(&self, token: &SecretString) -> SecretString {
        let stand_in = self
            .stand_in
            .as_ref()
            .filter(|(rehearsed, _)| rehearsed.expose_secret() == token.expose_secret());
        stand_in.map_or(token, |(_, real)| real).clone()
    }

    pub(super) fn tokens(&self) -> Vec<Token> {
        self.tokens.values().map(|(token, _)| token.clone()).collect()
    }

    pub(super) fn delete_token(&mut self, accessor: &str) {
        self.deleted_tokens.push(accessor.to_owned());
    }

    pub(super) fn has_deleted_token(&self, accessor: &str) -> bool {
        self.deleted_tokens.iter().any(|deleted| deleted == accessor)
    }

    pub(super) fn delete_peering(&mut self, name: &str) {
        self.deleted_peerings.push(name.to_owned());
    }

    pub(super) fn has_deleted_peering(&self, name: &str) -> bool {
        self.deleted_peerings.iter().any(|deleted| deleted == name)
    }

    pub(super) fn put_policy(&mut self, policy: Policy) {
        self.policies.insert(policy.name.clone(), policy);
    }

    pub(super) fn policy(&self, name: &str) -> Option<Policy> {
        self.policies.get(name).cloned()
    }
}
