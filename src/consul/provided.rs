//! Finds a bootstrap token that the user gave to a chart before 0.42, which the servers' spec does not name.
//! Otherwise the absent generated Secret would be a false alarm.

use k8s_openapi::api::batch::v1::Job;

use super::{Installation, Source};
use crate::client::kube::Kube;
use crate::model::Problem;

/// Looks for the token's Secret in the init job if that is still there, and else in Helm's record, if there is one.
/// Fails if neither says, and one of them could not be read.
pub async fn find(kube: &Kube, installation: &Installation) -> Result<Option<Source>, Problem> {
    let job = match kube.get::<Job>(&installation.init_job()).await {
        Ok(Some(job)) => return Ok(in_job(job)),
        job => job,
    };
    match installation.latest_record(kube).await? {
        Some((_, record)) => Ok(in_values(&record.config)),
        None => Ok(job.map(|_| None)?),
    }
}

fn in_job(job: Job) -> Option<Source> {
    let volumes = job.spec?.template.spec?.volumes?;
    let secret = volumes.into_iter().find(|volume| volume.name == "bootstrap-token")?.secret?;
    Some(Source::Secret { name: secret.secret_name?, key: secret.items?.into_iter().next()?.key })
}

fn in_values(values: &serde_json::Value) -> Option<Source> {
    let value =
        |key| Some(values.pointer(&format!("/global/acls/bootstrapToken/{key}"))?.as_str()?.to_owned());
    Some(Source::Secret { name: value("secretName")?, key: value("secretKey")? })
}

#[cfg(test)]
mod tests {
    use crate::inventory::helm;
    use std::io::Read;

    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde_json::{Value, json};

    use super::*;

    fn source(values: &Value) -> Option<Source> {
        let json = json!({ "name": "consul", "config": values }).to_string();
        let mut zipped = Vec::new();
        flate2::read::GzEncoder::new(json.as_bytes(), flate2::Compression::fast())
            .read_to_end(&mut zipped)
            .unwrap();
        in_values(&helm::Record::decode(STANDARD.encode(zipped).as_bytes())?.config)
    }

    #[test]
    fn the_release_values_name_the_secret() {
        let values =
            json!({ "global": { "acls": { "bootstrapToken": { "secretName": "mine", "secretKey": "t" } } } });
        assert_eq!(source(&values), Some(Source::Secret { name: "mine".into(), key: "t".into() }));
        assert_eq!(source(&json!({ "global": {} })), None);
        assert!(helm::Record::decode(b"not a release").is_none());
    }
}
