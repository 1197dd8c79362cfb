use kube::core::{Expression, Selector, SelectorExt};
use serde_json::Value;

use crate::client::encode;

/// Which objects a list asks for.
#[derive(Default)]
pub struct Filter {
    labels: Selector,
    field: Option<(&'static str, String)>,
    pub(super) is_metadata_only: bool,
    may_lag: bool,
}

impl Filter {
    pub fn labels(labels: Selector) -> Self {
        Self { labels, ..Self::default() }
    }

    pub fn label(name: &str, value: &str) -> Self {
        Self::labels(Selector::from_iter([(name.to_owned(), value.to_owned())]))
    }

    pub fn has_label(name: &str) -> Self {
        Self::labels(Expression::Exists(name.to_owned()).into())
    }

    pub fn has_labels(names: &[&str]) -> Self {
        Self::labels(names.iter().map(|name| Expression::Exists((*name).to_owned())).collect())
    }

    pub fn running(self) -> Self {
        Self { field: Some(("status.phase", "Running".to_owned())), ..self }
    }

    pub fn field(path: &'static str, value: &str) -> Self {
        Self { field: Some((path, value.to_owned())), ..Self::default() }
    }

    pub fn on_node(self, node: &str) -> Self {
        Self { field: Some(("spec.nodeName", node.to_owned())), ..self }
    }

    /// The API server then sends no Secret's data.
    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// The API server then answers from its cache, which may lag by a moment. Otherwise it decodes, and decrypts,
    /// every object of the kind to match a label.
    pub fn may_lag(self, may_lag: bool) -> Self {
        Self { may_lag, ..self }
    }

    /// Starts with `&`, or is empty.
    pub(super) fn query(&self) -> String {
        let labels = (!self.labels.selects_all()).then(|| ("labelSelector", self.labels.to_string()));
        let field = self.field.as_ref().map(|(path, value)| ("fieldSelector", format!("{path}={value}")));
        let cached = self.may_lag.then(|| ("resourceVersion", "0".to_owned()));
        let pairs: Vec<String> = labels
            .iter()
            .chain(&field)
            .chain(&cached)
            .map(|(name, value)| format!("&{name}={}", encode(value)))
            .collect();
        pairs.concat()
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let labels =
            object.pointer("/metadata/labels").and_then(|labels| serde_json::from_value(labels.clone()).ok());
        let has = |(path, value): &(&str, String)| {
            object.pointer(&format!("/{}", path.replace('.', "/"))).is_some_and(|found| found == value)
        };
        self.labels.matches(&labels.unwrap_or_default()) && self.field.as_ref().is_none_or(has)
    }
}
