//! Bootstrap tokens. The API server validates nothing when one is written, so that is done here.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use ring::hmac;

use super::facts::{BootstrapToken, Stamp};
use super::{SYSTEM, cluster_info};
use crate::client::kube::{Filter, Kube, KubeError};
use crate::model::join_token::{REDACTED, SECRET_LENGTH};
use crate::model::{Kind, ObjectRef};

pub const PREFIX: &str = "bootstrap-token-";
pub const TYPE: &str = "bootstrap.kubernetes.io/token";
pub const CERTS: &str = "kubeadm-certs";

pub fn certs_object() -> ObjectRef {
    Kind::Secret.named(SYSTEM, CERTS)
}

pub async fn list(kube: &Kube) -> Result<Vec<Secret>, KubeError> {
    kube.list(Kind::Secret, Some(SYSTEM), &Filter::field("type", TYPE)).await
}

/// The signature is checked here, so that the token's secret stays out of the snapshot.
pub fn summarise(secret: &Secret, cluster_info: Option<&ConfigMap>) -> BootstrapToken {
    let field = |key: &str| {
        let value = secret.data.as_ref().and_then(|data| data.get(key));
        value.map(|value| String::from_utf8_lossy(&value.0).into_owned()).unwrap_or_default()
    };
    let name = secret.metadata.name.clone().unwrap_or_default();
    let (id, key, expiration) = (field("token-id"), field("token-secret"), field("expiration"));
    let usages = [field("usage-bootstrap-authentication"), field("usage-bootstrap-signing")];
    let groups: Vec<String> = field("auth-extra-groups").split_terminator(',').map(str::to_owned).collect();
    let expires = expiration.parse().ok();
    let [authenticates, signs] = usages.each_ref().map(|usage| usage == "true");

    let is_word =
        |text: &str, length| text.len() == length && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'));
    let is_group = |group: &String| {
        let rest = group.strip_prefix("system:bootstrappers:").unwrap_or_default();
        !rest.is_empty() && rest.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | ':' | '-'))
    };
    let is_almost_true = |usage: &String| usage != "true" && usage.trim().eq_ignore_ascii_case("true");
    let rules = [
        (is_word(&id, 6), "token-id is not 6 lower-case letters or digits"),
        (is_word(&key, 16), "token-secret is not 16 lower-case letters or digits"),
        (name.strip_prefix(PREFIX) == Some(&id), "the Secret is not named for its token-id"),
        (expiration.is_empty() || expires.is_some(), "expiration is not an RFC 3339 time"),
        (!usages.iter().any(is_almost_true), "a usage is not exactly \"true\""),
        (
            groups.iter().all(is_group),
            "an extra group has a space, or lacks the prefix system:bootstrappers:",
        ),
    ];
    let data = cluster_info.and_then(|map| map.data.as_ref());
    let content = data.and_then(|data| data.get(cluster_info::KEY));
    let stored = data.and_then(|data| data.get(&format!("jws-kubeconfig-{id}")));
    BootstrapToken {
        uid: secret.metadata.uid.clone().unwrap_or_default(),
        resource_version: secret.metadata.resource_version.clone().unwrap_or_default(),
        created: Stamp::of(&secret.metadata).created,
        authenticates,
        signs,
        groups: groups
            .iter()
            .filter(|group| is_group(group))
            .map(|group| without_secret(&key, group))
            .collect(),
        defects: rules.iter().filter(|(holds, _)| !holds).map(|(_, defect)| (*defect).to_owned()).collect(),
        has_signed: content.is_some_and(|content| stored == Some(&signature(&id, &key, content))),
        name: without_long_words(&without_secret(&key, &name)),
        expires,
    }
}

/// Redacts the token's secret in `text`. `token-secret` may hold the whole token; a value as short as an id is left
/// alone.
fn without_secret(token_secret: &str, text: &str) -> String {
    let secret = token_secret.trim().rsplit('.').next().filter(|secret| secret.len() >= SECRET_LENGTH / 2);
    secret.map_or_else(|| text.to_owned(), |secret| text.replace(secret, REDACTED))
}

/// The name may hold the secret though `token-secret` does not.
fn without_long_words(name: &str) -> String {
    let long_words = name.split(['-', '.']).filter(|word| word.len() >= SECRET_LENGTH);
    long_words.fold(name.to_owned(), |name, word| name.replace(word, REDACTED))
}

/// A detached JWS, keyed with the token's secret half alone.
fn signature(id: &str, secret: &str, content: &str) -> String {
    let header = URL_SAFE_NO_PAD.encode(format!(r#"{{"alg":"HS256","kid":"{id}"}}"#));
    let signed = format!("{header}.{}", URL_SAFE_NO_PAD.encode(content));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), signed.as_bytes());
    format!("{header}..{}", URL_SAFE_NO_PAD.encode(tag))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;

    use super::*;

    const KEY: &str = "0123456789abcdef";

    fn token(changes: &[(&str, &str)], cluster_info: Option<&ConfigMap>) -> BootstrapToken {
        summarise(&secret("bootstrap-token-good00", changes), cluster_info)
    }

    fn secret(name: &str, changes: &[(&str, &str)]) -> Secret {
        let good = [
            ("token-id", "good00"),
            ("token-secret", KEY),
            ("expiration", "2030-01-01T00:00:00+02:00"),
            ("usage-bootstrap-authentication", "true"),
            ("auth-extra-groups", "system:bootstrappers:a,system:bootstrappers:b"),
        ];
        let data = good
            .iter()
            .chain(changes)
            .map(|(key, value)| ((*key).to_owned(), ByteString(value.as_bytes().to_vec())));
        let mut secret = Secret { data: Some(data.collect()), ..Secret::default() };
        secret.metadata.name = Some(name.into());
        secret
    }

    #[test]
    fn a_secret_in_a_name_or_a_group_is_not_kept() {
        let whole = format!("good00.{KEY}");
        for (name, token_secret, shown) in [
            (format!("bootstrap-token-{whole}"), KEY, "bootstrap-token-good00.REDACTED"),
            (format!("bootstrap-token-{whole}"), "", "bootstrap-token-good00.REDACTED"),
            (format!("bootstrap-token-good00{KEY}"), &whole, "bootstrap-token-good00REDACTED"),
            (format!("bootstrap-token-{KEY}"), "good00", "bootstrap-token-REDACTED"),
            (whole.clone(), KEY, "good00.REDACTED"),
            ("bootstrap-token-good00.tooshort".to_owned(), "tooshort", "bootstrap-token-good00.REDACTED"),
        ] {
            let token = summarise(&secret(&name, &[("token-secret", token_secret)]), None);
            assert!(token.name == shown && token.name_holds_secret(), "{token:?}");
        }
        let token = token(&[("auth-extra-groups", &format!("system:bootstrappers:{KEY}"))], None);
        assert!(token.groups == ["system:bootstrappers:REDACTED"] && !token.name_holds_secret());
    }

    #[test]
    fn the_controller_signature_is_recognised_for_its_content_only() {
        let jws = "eyJhbGciOiJIUzI1NiIsImtpZCI6Imdvb2QwMCJ9..VGPBxM40mt7jVZD2oRGeIOZvUfOPycpe58nSkpyEB_g";
        for (content, signed) in [("hello\n", true), ("edited\n", false)] {
            let data = [("kubeconfig", content), ("jws-kubeconfig-good00", jws)]
                .map(|(k, v)| (k.to_owned(), v.to_owned()));
            let map = ConfigMap { data: Some(data.into()), ..ConfigMap::default() };
            assert_eq!(token(&[], Some(&map)).has_signed, signed);
        }
    }

    #[test]
    fn each_defect_is_found_and_no_value_is_kept() {
        assert!(token(&[("usage-bootstrap-signing", "false"), ("expiration", "")], None).defects.is_empty());
        for change in [
            ("token-id", "other0"),
            ("token-secret", "0123456789abcdef\n"),
            ("expiration", "tomorrow"),
            ("usage-bootstrap-authentication", "True"),
            ("auth-extra-groups", "system:bootstrappers:a, system:bootstrappers:b"),
            ("auth-extra-groups", KEY),
        ] {
            let token = token(&[change], None);
            assert_eq!(token.defects.len(), 1, "{change:?}");
            assert!(!format!("{token:?}").contains(KEY));
        }
    }
}
