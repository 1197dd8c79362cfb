//! Tokens in Secrets.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use secrecy::{ExposeSecret, SecretString};

use crate::client::kube::Kube;
use crate::model::{ObjectRef, Reading};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// The token under a key of a Secret. `None` inside if the key is missing or blank.
pub async fn read_token(kube: &Kube, secret: &ObjectRef, key: &str) -> Reading<Option<SecretString>> {
    Reading::from(kube.get::<Secret>(secret).await).map(|secret| token_in(&secret, key))
}

/// `kubectl create secret --from-file` leaves a newline, which Consul's clients drop too.
pub fn token_in(secret: &Secret, key: &str) -> Option<SecretString> {
    let text = String::from_utf8_lossy(&secret.data.as_ref()?.get(key)?.0).trim().to_owned();
    (!text.is_empty()).then(|| text.into())
}

/// What to write so that a Secret holds this token.
pub fn token_secret(key: &str, token: &SecretString) -> Secret {
    let data = [(key.to_owned(), ByteString(token.expose_secret().into()))];
    Secret { data: Some(data.into()), ..Secret::default() }
}

/// Tells two secrets apart, and gives neither away.
pub fn fingerprint(text: &str) -> String {
    URL_SAFE_NO_PAD
        .encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
        .chars()
        .take(16)
        .collect()
}
