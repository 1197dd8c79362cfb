//! Finds a bootstrap token that the user gave to a chart before 0.42, which the servers' spec does not name.
//! Otherwise the absent generated Secret would be a false alarm.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Secret;
use kube::core::{Expression, Selector};

use super::{Installation, Source};
use crate::client::kube::{Filter, Kube};
use crate::model::{Kind, Problem};

const MAX_RELEASE_BYTES: u64 = 32 << 20;

/// From the init job if it is still there; else from Helm's record, if there is one.
/// Fails if neither says, and one of them could not be read.
pub async fn find(kube: &Kube, installation: &Installation) -> Result<Option<Source>, Problem> {
    let job = match kube.get::<Job>(&installation.init_job()).await {
        Ok(Some(job)) => return Ok(in_job(job)),
        job => job,
    };
    match latest_record(kube, installation).await? {
        Some(record) => Ok(record.data.as_ref().and_then(|data| in_release(&data.get("release")?.0))),
        None => Ok(job.map(|_| None)?),
    }
}

fn in_job(job: Job) -> Option<Source> {
    let volumes = job.spec?.template.spec?.volumes?;
    let secret = volumes.into_iter().find(|volume| volume.name == "bootstrap-token")?.secret?;
    Some(Source::Secret { name: secret.secret_name?, key: secret.items?.into_iter().next()?.key })
}

/// The latest record that is not superseded. If the init job has failed, none is `deployed`.
async fn latest_record(kube: &Kube, installation: &Installation) -> Result<Option<Secret>, Problem> {
    let Some(release) = &installation.release else { return Ok(None) };
    let labels = Selector::from_iter([
        Expression::Equal("owner".to_owned(), "helm".to_owned()),
        Expression::Equal("name".to_owned(), release.clone()),
        Expression::NotEqual("status".to_owned(), "superseded".to_owned()),
    ]);
    let records: Vec<Secret> =
        kube.list(Kind::Secret, Some(&installation.namespace), &Filter::labels(labels)).await?;
    let revision = |record: &Secret| record.metadata.labels.as_ref()?.get("version")?.parse::<u64>().ok();
    Ok(records.into_iter().max_by_key(revision))
}

/// Helm stores base64 of gzip of JSON.
fn in_release(record: &[u8]) -> Option<Source> {
    #[derive(serde::Deserialize)]
    struct Release {
        config: serde_json::Value,
    }
    let zipped = STANDARD.decode(record).ok()?;
    let json =
        std::io::BufReader::new(flate2::read::GzDecoder::new(zipped.as_slice()).take(MAX_RELEASE_BYTES));
    let values = serde_json::from_reader::<_, Release>(json).ok()?.config;
    let value =
        |key| Some(values.pointer(&format!("/global/acls/bootstrapToken/{key}"))?.as_str()?.to_owned());
    Some(Source::Secret { name: value("secretName")?, key: value("secretKey")? })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn source(values: &Value) -> Option<Source> {
        let json = json!({ "name": "consul", "config": values }).to_string();
        let mut zipped = Vec::new();
        flate2::read::GzEncoder::new(json.as_bytes(), flate2::Compression::fast())
            .read_to_end(&mut zipped)
            .unwrap();
        in_release(STANDARD.encode(zipped).as_bytes())
    }

    #[test]
    fn the_release_values_name_the_secret() {
        let values =
            json!({ "global": { "acls": { "bootstrapToken": { "secretName": "mine", "secretKey": "t" } } } });
        assert_eq!(source(&values), Some(Source::Secret { name: "mine".into(), key: "t".into() }));
        assert_eq!(source(&json!({ "global": {} })), None);
        assert_eq!(in_release(b"not a release"), None);
    }
}
