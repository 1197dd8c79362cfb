//! The doubles' way to the API server. Like a controller, they go on after a failure.

use serde_json::Value;

use crate::support::{Lab, Namespace};

pub struct Api {
    pub namespace: String,
    lab: Lab,
}

impl Api {
    pub fn new(namespace: &Namespace) -> Self {
        Self { namespace: namespace.name.clone(), lab: namespace.lab.clone() }
    }

    /// `path` starts with the kind's plural. `None` for any failure.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        let url = self.lab.existing(&self.namespace).url(path);
        let media = match method {
            "PATCH" if url.starts_with("/api/") => "strategic-merge-patch+json",
            "PATCH" => "merge-patch+json",
            _ => "json",
        };
        let reply = self.lab.request("operator", &format!("{method} {url}"), media, body);
        reply.filter(|(status, _)| *status < 300)?.1.parse().ok()
    }

    pub fn list(&self, path: &str) -> Option<Vec<Value>> {
        self.call("GET", path, &Value::Null)?["items"].as_array().cloned()
    }
}
