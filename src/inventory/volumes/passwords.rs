//! A database keeps its first password on its volume. If the Secret gets another, its pods work only until they restart.

use jiff::Timestamp;

use super::{Layout, Reference, Sources, Via};
use crate::model::{Kind, ObjectRef, is_password_name};

/// Such a password opens a file that is renewed with it, and is in no volume.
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
            let is_password = reference.is_password
                || match &reference.key {
                    Some(key) => names_password(key),
                    None => source.keys.iter().flat_map(|keys| keys.iter()).any(|key| names_password(key)),
                };
            is_password && source.written > Some(started(reference.container.as_deref().unwrap_or_default()))
        };
        let used = self.references.iter().filter(|reference| reference.via != Via::Unmounted);
        let mut of_secrets =
            used.filter(|reference| self.has_claims && reference.source.kind == Kind::Secret);
        of_secrets.find(has_changed).map(|reference| &reference.source)
    }
}

/// Completes "No pod is restarted, since …".
pub fn password_objection(secret: &ObjectRef, pod: &str) -> String {
    format!(
        "{secret} gives {pod} a password and was written after it started, and its volume may keep the earlier one"
    )
}
