//! The Secrets that are not among the manifests, and that applying them makes all the same.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::documents::Manifest;
use crate::inventory::volumes::Content;

/// The Secret's name, and its keys if the object lists them all.
pub fn secret_made_by(manifest: &Manifest) -> Option<(String, Content)> {
    let name_at = match manifest.kind.as_str() {
        "Certificate" => "/spec/secretName",
        "ExternalSecret" => "/spec/target/name",
        "SealedSecret" => "/spec/template/metadata/name",
        "VaultDynamicSecret" | "VaultPKISecret" | "VaultStaticSecret" => "/spec/destination/name",
        _ => return None,
    };
    let object = manifest.object();
    let name = object
        .pointer(name_at)
        .and_then(Value::as_str)
        .filter(|name| !name.is_empty())
        .or(manifest.name.as_deref())?;
    let keys = match manifest.kind.as_str() {
        "ExternalSecret" => external_keys(&object),
        "SealedSecret" if !manifest.may_hold("sealedsecrets.bitnami.com/patch") => Some(
            keys_at(&object, "/spec/encryptedData").chain(keys_at(&object, "/spec/template/data")).collect(),
        ),
        _ => None,
    };
    Some((name.to_owned(), Content::assumed(keys.filter(|keys| !keys.is_empty()).map(Into::into))))
}

fn keys_at(object: &Value, pointer: &str) -> impl Iterator<Item = String> {
    object.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys().cloned())
}

fn external_keys(object: &Value) -> Option<BTreeSet<String>> {
    let items =
        |pointer| object.pointer(pointer).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    if !items("/spec/target/template/templateFrom").is_empty()
        || matches!(text("/spec/target/creationPolicy"), Some("Merge" | "None"))
    {
        return None;
    }
    let mut keys: BTreeSet<String> = keys_at(object, "/spec/target/template/data").collect();
    // By default a template's keys replace those that are fetched.
    if keys.is_empty() || text("/spec/target/template/mergePolicy") == Some("Merge") {
        keys.extend(
            items("/spec/data").iter().filter_map(|item| Some(item.get("secretKey")?.as_str()?.to_owned())),
        );
        return items("/spec/dataFrom").is_empty().then_some(keys);
    }
    Some(keys)
}
