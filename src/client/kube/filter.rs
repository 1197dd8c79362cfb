use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use crate::client::encode;

/// Which objects a list asks for.
#[derive(Default)]
pub struct Filter {
    labels: Selector,
    field: Option<(&'static str, &'static str)>,
}

impl Filter {
    pub fn labels(labels: Selector) -> Self {
        Self { labels, field: None }
    }

    pub fn label(name: &'static str, value: &'static str) -> Self {
        Self::labels(Selector::from_iter([(name, value)]))
    }

    pub fn field(path: &'static str, value: &'static str) -> Self {
        Self { field: Some((path, value)), ..Self::default() }
    }

    /// Starts with `&`, or is empty.
    pub(super) fn query(&self) -> String {
        let labels = (!self.labels.selects_all()).then(|| ("labelSelector", self.labels.to_string()));
        let field = self.field.map(|(path, value)| ("fieldSelector", format!("{path}={value}")));
        let pairs: Vec<String> =
            labels.iter().chain(&field).map(|(name, value)| format!("&{name}={}", encode(value))).collect();
        pairs.concat()
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let labels =
            object.pointer("/metadata/labels").and_then(|labels| serde_json::from_value(labels.clone()).ok());
        let has = |(path, value): (&str, &str)| {
            object.pointer(&format!("/{}", path.replace('.', "/"))).is_some_and(|found| found == value)
        };
        self.labels.matches(&labels.unwrap_or_default()) && self.field.is_none_or(has)
    }
}
