//! Only for `doctor -f`: once the operator has recorded a config without pushing it, it looks like a pushed one.

use crate::areas::ordering::emqx::config::NO_SETTINGS;
use crate::areas::ordering::emqx::facts::Emqx;
use crate::areas::ordering::emqx::keys;
use crate::audit::{Code, Finding, Remedy, Severity};
use crate::model::Problem;
use crate::model::text::some_of;

pub const NOT_PUSHED: Code = Code {
    name: "ordering/config-not-pushed",
    meaning: "With `doctor -f`: the apply gives its first config to an EMQX resource that has had an empty one. Operator \
              2.3 records that config as applied, and never pushes it, so each broker takes it only when it restarts. It \
              is an error if it concerns authentication or authorization.",
    symptom: "",
    repair: "Manual: first apply a config that holds only a comment, and then the real one.",
};

/// `after` is the resource as the apply would leave it.
pub fn finding(after: &Emqx) -> Result<Option<Finding>, Problem> {
    let Some(pending) = after.pending_keys()?.filter(|_| after.is_never_pushed()) else { return Ok(None) };
    // New pods boot from the wanted config.
    if !after.pods()?.iter().any(|(set, _)| after.has_wanted_mounts(set)) {
        return Ok(None);
    }
    let severity =
        if pending.iter().any(|key| keys::guards_access(key)) { Severity::Error } else { Severity::Warning };
    let message = "The config was empty, so the operator would record this one and never push it. Unless the apply also \
                   replaces the pods, the brokers would run without it until they restart.";
    let remedy = Remedy::manual("apply it in this order").steps([
        format!("A config that holds only a comment, such as `{}`.", NO_SETTINGS.trim_end()),
        "This config, once the operator has copied that comment into its annotation.".to_owned(),
    ]);
    let evidence = (!pending.is_empty()).then(|| format!("it sets {}", some_of(pending)));
    Ok(Some(NOT_PUSHED.at(severity, after.name.clone(), message).evidence(evidence).repair(remedy)))
}
