//! A database keeps its first password on its volume. If the Secret gets another, its pods work only until they restart.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Contents, Layout, Reference, Sources, Via};
use crate::model::{Kind, ObjectRef, is_password_name};

/// A password with such a word in its name opens a file that is renewed with it, so no claim keeps the earlier one.
const OF_CERTIFICATES: [&str; 8] =
    ["keystore", "truststore", "jks", "pkcs", "tls", "ssl", "cert", "passphrase"];

pub(super) fn names_password(name: &str) -> bool {
    is_password_name(name) && !OF_CERTIFICATES.iter().any(|word| name.to_lowercase().contains(word))
}

impl Layout {
    /// A Secret that gives a pod with claims a password, and was written after the container that takes it had started.
    pub fn changed_password(
        &self,
        sources: &Sources,
        started: impl Fn(&str) -> Timestamp,
    ) -> Option<&ObjectRef> {
        let has_changed = |reference: &&Reference| {
            let Ok(Some(source)) = sources.get(&reference.source) else { return false };
            let is_password = match &reference.key {
                Some(key) => reference.gives_password(key),
                None => {
                    source.keys.iter().flat_map(|keys| keys.iter()).any(|key| reference.gives_password(key))
                }
            };
            is_password && source.written > Some(started(reference.container.as_deref().unwrap_or_default()))
        };
        self.secrets_beside_claims().find(has_changed).map(|reference| &reference.source)
    }

    /// The Secrets and keys that give a pod with claims another password after an apply.
    pub fn passwords_that_differ(
        &self,
        before: &Contents,
        after: &Contents,
    ) -> BTreeSet<(ObjectRef, String)> {
        let of = |reference: &Reference| {
            let [old, new] = [before, after].map(|all| all.get(&reference.source)?.found());
            let (old, new) = old.zip(new)?;
            let differ = old.texts.iter().filter(|(key, value)| {
                reference.gives_password(key)
                    && !value.is_empty()
                    && new.texts.get(*key).is_some_and(|other| other != *value)
            });
            Some(differ.map(|(key, _)| (reference.source.clone(), key.clone())).collect::<Vec<_>>())
        };
        self.secrets_beside_claims().filter_map(of).flatten().collect()
    }

    fn secrets_beside_claims(&self) -> impl Iterator<Item = &Reference> {
        self.references.iter().filter(|reference| {
            self.has_claims && reference.via != Via::Unmounted && reference.source.kind == Kind::Secret
        })
    }
}

impl Reference {
    fn gives_password(&self, key: &str) -> bool {
        self.key.as_ref().is_none_or(|own| own == key) && (self.is_password || names_password(key))
    }
}

/// Completes "No pod is restarted, since …".
pub fn password_objection(secret: &ObjectRef, pod: &str) -> String {
    format!(
        "{secret} gives {pod} a password and was written after it started, and its volume may keep the earlier one"
    )
}
