//! The claims of Consul's servers. They have their StatefulSet's selector as labels, and outlive it.

use jiff::Timestamp;
use kube::core::Selector;

use crate::client::kube::{Filter, Kube, KubeError, Metadata};
use crate::model::{Kind, ObjectRef};

pub struct Claim {
    pub name: ObjectRef,
    /// The name of its StatefulSet.
    pub set: String,
    pub ordinal: usize,
    pub release: Option<String>,
    pub created: Timestamp,
}

/// Lists the servers' claims, except those that are being deleted.
pub async fn list(kube: &Kube, namespace: Option<&str>) -> Result<Vec<Claim>, KubeError> {
    let labels = Selector::from_iter([("component", "server"), ("hasDNS", "true")]);
    let claims =
        kube.list(Kind::PersistentVolumeClaim, namespace, &Filter::labels(labels).metadata_only()).await?;
    Ok(claims.into_iter().filter_map(Claim::of).collect())
}

impl Claim {
    fn of(Metadata { metadata }: Metadata) -> Option<Self> {
        let (namespace, name) =
            (metadata.namespace?, metadata.name.filter(|_| metadata.deletion_timestamp.is_none())?);
        let (set, ordinal) = parse_name(&namespace, &name)?;
        Some(Self {
            set: set.to_owned(),
            ordinal,
            release: metadata.labels.and_then(|mut labels| labels.remove("release")),
            created: metadata.creation_timestamp?.0,
            name: Kind::PersistentVolumeClaim.named(&namespace, &name),
        })
    }

    pub fn is_of(&self, set: &ObjectRef) -> bool {
        self.name.namespace == set.namespace && self.set == set.name
    }
}

/// A claim is named `data-NAMESPACE-SET-ORDINAL`. Newer charts cut the namespace to 58 characters.
fn parse_name<'a>(namespace: &str, name: &'a str) -> Option<(&'a str, usize)> {
    let (rest, ordinal) = name.strip_prefix("data-")?.rsplit_once('-')?;
    let cut = namespace.get(..58).unwrap_or(namespace).trim_end_matches('-');
    let set = [namespace, cut].into_iter().find_map(|start| rest.strip_prefix(start)?.strip_prefix('-'))?;
    Some((set, ordinal.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::parse_name;

    #[test]
    fn a_claim_names_its_set_and_its_ordinal() {
        assert_eq!(parse_name("a-b", "data-a-b-mesh-server-12"), Some(("mesh-server", 12)));
        let long = "n".repeat(63);
        assert_eq!(parse_name(&long, &format!("data-{}-x-server-0", "n".repeat(58))), Some(("x-server", 0)));
        assert_eq!(parse_name("a", "backup-a-mesh-server-0"), None);
    }
}
