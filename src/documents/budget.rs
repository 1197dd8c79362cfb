//! The limits on all the manifests of one run together.

use serde_json::Value;

use crate::model::Problem;

const MAX_MEBIBYTES: usize = 256;
const MAX_ALIASED_MEBIBYTES: usize = 32;
/// What a value counts for besides its text. It makes a flood of empty values count too.
const VALUE_BYTES: usize = 8;

#[derive(Default)]
pub struct SizeBudget {
    total: usize,
    aliased: usize,
}

impl SizeBudget {
    /// Checks a size that is known before anything is parsed.
    pub fn require_room_for(bytes: u64) -> Result<(), Problem> {
        Self { total: usize::try_from(bytes).unwrap_or(usize::MAX), aliased: 0 }.check("the manifests")
    }

    /// Counts one document, with its aliases expanded.
    pub(super) fn spend(&mut self, file: &str, text: &str, document: &Value) -> Result<(), Problem> {
        let (bytes, values) = measure(document);
        // With no alias, each value takes at least its own text and a separator.
        let is_expanded = bytes + values > text.len() + 1;
        let size = if is_expanded { bytes + values * VALUE_BYTES } else { text.len() };
        self.total += size;
        self.aliased += size.saturating_sub(text.len());
        self.check(&format!("with {file}, the manifests"))
    }

    fn check(&self, subject: &str) -> Result<(), Problem> {
        let excess = if self.aliased > MAX_ALIASED_MEBIBYTES << 20 {
            format!("have aliases that add over {MAX_ALIASED_MEBIBYTES} MiB")
        } else if self.total > MAX_MEBIBYTES << 20 {
            format!("are larger than {MAX_MEBIBYTES} MiB together")
        } else {
            return Ok(());
        };
        Err(Problem::new(format!("{subject} {excess}"), "check one application at a time"))
    }
}

/// The bytes of its keys and strings, and the number of its values.
fn measure(value: &Value) -> (usize, usize) {
    let sum = |(bytes, values): (usize, usize), (more_bytes, more_values)| {
        (bytes + more_bytes, values + more_values)
    };
    match value {
        Value::String(text) => (text.len(), 1),
        Value::Array(items) => items.iter().map(measure).fold((0, 1), sum),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| sum((key.len(), 0), measure(value))).fold((0, 1), sum)
        }
        _ => (0, 1),
    }
}
