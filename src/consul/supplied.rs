//! One installation's token must never be sent to another's servers.

use super::Installation;
use crate::client::{Cluster, Fleet, Supplied};
use crate::model::Problem;

/// Fails if a supplied token would go to more than one of these installations. Returns notes for the report.
pub fn check_supplied(
    fleet: &Fleet,
    installations: &[(&Cluster, &Installation)],
) -> Result<Vec<String>, Problem> {
    let mut notes = Vec::new();
    let Some(credentials) = fleet.clusters.first().map(|cluster| &cluster.credentials) else {
        return Ok(notes);
    };
    for token in &credentials.tokens {
        let recipients = installations.iter().filter(|(cluster, installation)| {
            let picked = Supplied::pick(&credentials.tokens, &cluster.context, &installation.namespace);
            picked.is_some_and(|picked| picked.address == token.address)
        });
        let names: Vec<String> = recipients
            .map(|(cluster, one)| format!("{}/{}/{}", cluster.context, one.namespace, one.prefix()))
            .collect();
        match names.len() {
            0 if token.address.is_some() => {
                notes.push(format!("The token from {} is for no installation in this scope.", token.source));
            }
            0 | 1 => {}
            _ => {
                let reason = format!(
                    "the token from {} would go to several installations ({})",
                    token.source,
                    names.join(", ")
                );
                return Err(Problem::new(
                    reason,
                    "choose one with -n or --subject, or pass it as CONTEXT/NAMESPACE=FILE",
                ));
            }
        }
    }
    if credentials.skip_verify {
        notes.push(
            "CONSUL_HTTP_SSL_VERIFY is false, so the servers' certificates were not verified.".to_owned(),
        );
    }
    Ok(notes)
}
