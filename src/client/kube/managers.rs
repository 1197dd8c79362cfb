//! Who last wrote a field, and when, as far as `managedFields` tells.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::FIELD_MANAGER;

/// When this tool last changed an object's data or spec. It keeps no entry in `managedFields` that would say so.
pub const WRITTEN_ANNOTATION: &str = "aclctl/written";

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
    let stamp = object.annotations.as_ref().and_then(|all| all.get(WRITTEN_ANNOTATION)?.parse().ok());
    let own = stamp.map(|at| Write { manager: FIELD_MANAGER.to_owned(), at });
    own.into_iter().chain(writes).max_by_key(|write| write.at)
}
