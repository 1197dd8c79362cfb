//! The API server's own record of what a user did.

use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use super::{User, wait_for};

#[derive(Debug)]
pub struct Request {
    pub verb: String,
    /// With its subresource, as in `pods/exec`.
    pub resource: String,
    pub name: String,
    pub is_dry: bool,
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
            is_dry,
        }
    }

    pub fn is_write(&self) -> bool {
        let is_read =
            matches!(self.verb.as_str(), "get" | "list" | "watch") || self.resource.ends_with("reviews");
        !is_read || matches!(self.resource.as_str(), "pods/exec" | "pods/attach")
    }
}

impl User<'_> {
    /// What `action` returns, and the requests that this user made meanwhile.
    pub fn recorded<T>(&self, action: impl FnOnce() -> T) -> (T, Vec<Request>) {
        static MARKERS: AtomicU32 = AtomicU32::new(0);
        let path = self.namespace.lab.folder.join("audit.log");
        let start = std::fs::metadata(&path).unwrap().len();
        let result = action();

        let marker = format!("marker-{}-{}", std::process::id(), MARKERS.fetch_add(1, Ordering::Relaxed));
        self.namespace.get(&format!("configmap/{marker}"));
        let lines = wait_for("the audit log's marker", || {
            let mut file = std::fs::File::open(&path).unwrap();
            file.seek(SeekFrom::Start(start)).unwrap();
            let lines: Vec<String> = BufReader::new(file).lines().map_while(Result::ok).collect();
            lines.iter().any(|line| line.contains(&marker)).then_some(lines)
        });
        let names: Vec<String> = self.aliases.borrow().iter().chain([&self.name]).cloned().collect();
        let lines = lines.iter().filter(|line| names.iter().any(|name| line.contains(name)));
        let events = lines.filter_map(|line| line.parse::<Value>().ok());
        let own = events.filter(|event| names.iter().any(|name| event["user"]["username"] == *name));
        let requests: Vec<Request> = own.map(|event| Request::from_event(&event)).collect();
        assert!(!requests.is_empty(), "the audit log has nothing by {}", self.name);
        (result, requests)
    }
}
