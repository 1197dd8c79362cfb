//! The API server's own record of what a user did.

use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::sync::atomic::{AtomicU32, Ordering};

use jiff::Timestamp;
use serde_json::Value;

use super::{Namespace, User, wait_for};

#[derive(Debug)]
pub struct Request {
    pub verb: String,
    /// With its subresource, as in `pods/exec`.
    pub resource: String,
    pub name: String,
    /// The path and the query.
    pub uri: String,
    pub is_dry: bool,
    /// Empty if it is cluster-wide.
    pub namespace: String,
    pub user: String,
    /// The `username`, `uid` and `groups` that the user asked to act as, or null.
    pub impersonated: Value,
    /// Its `User-Agent`, up to the version.
    pub program: String,
    pub status: u64,
}

impl Request {
    fn from_event(event: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (object, body) = (&event["objectRef"], &event["requestObject"]);
        let resource = format!("{}/{}", text(&object["resource"]), text(&object["subresource"]));
        // A delete with a body ignores its query.
        let is_dry = if event["verb"] == "delete" && !body.is_null() {
            body["dryRun"][0] == "All"
        } else {
            text(&event["requestURI"]).split(['?', '&']).any(|pair| pair == "dryRun=All")
        };
        Self {
            verb: text(&event["verb"]),
            resource: resource.trim_end_matches('/').to_owned(),
            name: text(&object["name"]),
            uri: text(&event["requestURI"]),
            is_dry,
            namespace: text(&object["namespace"]),
            user: text(&event["user"]["username"]),
            impersonated: event["impersonatedUser"].clone(),
            program: text(&event["userAgent"]).split('/').next().unwrap().to_owned(),
            status: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        }
    }

    /// The searches for webhooks, and for the mesh's pods in every namespace, are optional. No Role can allow them.
    pub fn is_refused(&self) -> bool {
        self.status == 403
            && self.resource != "mutatingwebhookconfigurations"
            && !(self.uri.starts_with("/api/v1/pods?") && self.uri.contains("connect-inject-status"))
    }

    pub fn is_write(&self) -> bool {
        let is_read =
            matches!(self.verb.as_str(), "get" | "list" | "watch") || self.resource.ends_with("reviews");
        !is_read || matches!(self.resource.as_str(), "pods/exec" | "pods/attach")
    }
}

impl Namespace {
    /// What `action` returns, and anyone's requests meanwhile whose record holds one of these texts.
    pub fn recorded<T>(&self, texts: &[String], action: impl FnOnce() -> T) -> (T, Vec<Request>) {
        static MARKERS: AtomicU32 = AtomicU32::new(0);
        let path = self.lab.folder.join("audit.log");
        let (start, started_at) = (std::fs::metadata(&path).unwrap().len(), Timestamp::now());
        let result = action();

        let marker = format!("marker-{}-{}", std::process::id(), MARKERS.fetch_add(1, Ordering::Relaxed));
        self.get(&format!("configmap/{marker}"));
        let lines = wait_for("the audit log's marker", || {
            let mut file = std::fs::File::open(&path).unwrap();
            file.seek(SeekFrom::Start(start)).unwrap();
            let lines: Vec<String> = BufReader::new(file).lines().map_while(Result::ok).collect();
            lines.iter().any(|line| line.contains(&marker)).then_some(lines)
        });
        let lines = lines.iter().filter(|line| texts.iter().any(|text| line.contains(text)));
        // A log or a port-forward has a record for its start, and another for its end, which can outlast its client.
        let mut seen = std::collections::BTreeSet::new();
        let received_at =
            |event: &Value| event["requestReceivedTimestamp"].as_str()?.parse::<Timestamp>().ok();
        let events = lines.filter_map(|line| line.parse::<Value>().ok());
        let events = events.filter(|event| {
            received_at(event) >= Some(started_at) && seen.insert(event["auditID"].to_string())
        });
        (result, events.map(|event| Request::from_event(&event)).collect())
    }
}

impl User<'_> {
    /// What `action` returns, and the requests that this user made meanwhile, in at most two labs.
    pub fn recorded<T>(&self, action: impl FnOnce() -> T) -> (T, Vec<Request>) {
        let (names, namespaces): (Vec<String>, Vec<&Namespace>) = self.identities().into_iter().unzip();
        let here = || self.namespace.recorded(&names, action);
        let (result, mut requests) =
            match namespaces.iter().find(|other| other.lab.folder != self.namespace.lab.folder) {
                Some(other) => {
                    let ((result, here), there) = other.recorded(&names, here);
                    (result, here.into_iter().chain(there).collect())
                }
                None => here(),
            };
        requests.retain(|request| names.contains(&request.user));
        assert!(!requests.is_empty(), "the audit log has nothing by {}", self.name);
        (result, requests)
    }
}
