//! Brings a kubeconfig that kubectl takes into the stricter form that the kube crate's types need.
//!
//! To Go, a field that is absent, null or empty is the same, and no field is required until its entry is used.

use std::path::Path;

use serde_json::{Map, Value, json};

type Fields = Map<String, Value>;

/// `None` if it is some other document. Relative paths are resolved against `folder`.
pub fn kubeconfig(document: Value, folder: Option<&Path>) -> Option<Value> {
    let mut config = match document {
        Value::Null => Fields::new(),
        Value::Object(fields) => fields,
        _ => return None,
    };
    drop_unset(&mut config);
    if config.remove("kind").is_some_and(|kind| kind != "Config") {
        return None;
    }
    for unused in ["apiVersion", "preferences", "extensions"] {
        config.remove(unused);
    }
    for cluster in entries(&mut config, "clusters", "cluster") {
        resolve(cluster, "certificate-authority", folder);
        unwrap_base64(cluster, "certificate-authority-data");
        for extension in objects(cluster, "extensions") {
            require(extension, "name");
            extension.entry("extension").or_insert(Value::Null);
        }
    }
    for context in entries(&mut config, "contexts", "context") {
        require(context, "cluster");
        context.remove("extensions");
    }
    entries(&mut config, "users", "user").for_each(|entry| user(entry, folder));
    Some(config.into())
}

fn user(user: &mut Fields, folder: Option<&Path>) {
    user.remove("extensions");
    for file in ["client-certificate", "client-key", "tokenFile"] {
        resolve(user, file, folder);
    }
    for data in ["client-certificate-data", "client-key-data"] {
        unwrap_base64(user, data);
    }
    if let Some(Value::Object(provider)) = user.get_mut("auth-provider") {
        require(provider, "name");
    }
    let Some(Value::Object(exec)) = user.get_mut("exec") else { return };
    // A bare name is looked up in PATH.
    if exec.get("command").and_then(Value::as_str).is_some_and(|name| name.contains(std::path::is_separator))
    {
        resolve(exec, "command", folder);
    }
    if exec.get("interactiveMode").is_some_and(|mode| mode != "Never" && mode != "Always") {
        exec.remove("interactiveMode");
    }
    objects(exec, "env").for_each(|variable| require(variable, "value"));
}

/// Drops the fields that are null or empty, at any depth. An `extension` goes to a plugin as it is.
pub fn drop_unset(fields: &mut Fields) {
    fields.retain(|_, value| !value.is_null() && value != "");
    for (_, value) in fields.iter_mut().filter(|(name, _)| *name != "extension") {
        match value {
            Value::Object(fields) => drop_unset(fields),
            Value::Array(items) => {
                // An item keeps its place: it may be an argument.
                items.iter_mut().filter(|item| item.is_null()).for_each(|item| *item = json!(""));
                items.iter_mut().filter_map(Value::as_object_mut).for_each(drop_unset);
            }
            _ => {}
        }
    }
}

/// What each named entry of a list holds.
fn entries<'a>(config: &'a mut Fields, list: &str, part: &'a str) -> impl Iterator<Item = &'a mut Fields> {
    objects(config, list).filter_map(move |entry| {
        require(entry, "name");
        entry.get_mut(part)?.as_object_mut()
    })
}

/// The items of a list of objects, of which an empty one is an object with no fields.
fn objects<'a>(fields: &'a mut Fields, list: &str) -> impl Iterator<Item = &'a mut Fields> + use<'a> {
    fields.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter_map(|item| {
        if item == "" {
            *item = json!({});
        }
        item.as_object_mut()
    })
}

fn require(fields: &mut Fields, name: &str) {
    fields.entry(name).or_insert(json!(""));
}

fn resolve(fields: &mut Fields, name: &str, folder: Option<&Path>) {
    if let (Some(Value::String(path)), Some(folder)) = (fields.get_mut(name), folder) {
        *path = folder.join(&*path).display().to_string();
    }
}

/// Removes line breaks, which `base64` adds and Go ignores.
fn unwrap_base64(fields: &mut Fields, name: &str) {
    if let Some(Value::String(text)) = fields.get_mut(name) {
        text.retain(|c| !c.is_ascii_whitespace());
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_keeps_its_empty_arguments_variables_and_extension() {
        let extensions = json!([{ "name": "a", "extension": { "audience": "", "scope": null } }]);
        let config = |command: &str| {
            let exec =
                json!({ "command": command, "args": ["", "a"], "env": [{ "name": "A", "value": "" }] });
            json!({
                "clusters": [{ "name": "a", "cluster": { "extensions": extensions } }],
                "users": [{ "name": "a", "user": { "exec": exec } }],
            })
        };
        for (command, resolved) in [("aws", "aws"), ("bin/login", "/etc/bin/login"), ("/login", "/login")] {
            assert_eq!(kubeconfig(config(command), Some(Path::new("/etc"))), Some(config(resolved)));
        }
    }
}
