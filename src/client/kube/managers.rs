//! Who last wrote a field, and when, as far as `managedFields` tells.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub struct Write {
    pub manager: String,
    /// The time of that manager's last write to any field.
    pub at: Timestamp,
}

/// `field` is a pointer such as `/f:spec/f:template`.
pub fn last_write(object: &ObjectMeta, field: &str) -> Option<Write> {
    let writes = object.managed_fields.iter().flatten().filter_map(|entry| {
        entry.fields_v1.as_ref()?.0.pointer(field)?;
        Some(Write { manager: entry.manager.clone().unwrap_or_default(), at: entry.time.as_ref()?.0 })
    });
    writes.max_by_key(|write| write.at)
}
