//! Reads a large type from a JSON value.

/// It goes by way of text, as a reply does, so that the type's parser is compiled only once.
pub fn typed<T: serde::de::DeserializeOwned>(value: &serde_json::Value) -> serde_json::Result<T> {
    serde_json::from_slice(&serde_json::to_vec(value)?)
}
