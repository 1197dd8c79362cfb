//! Whom a question is about, as the user has named it.

use crate::model::{Kind, ObjectRef, Problem};

use super::Unanswered;

/// `ACCESSOR`, `NAME`, `NAMESPACE/NAME`, or either of those after `pod/` or `sa/`.
#[derive(Debug, PartialEq)]
pub struct Party {
    pub(super) kind: Option<Kind>,
    pub(super) namespace: Option<String>,
    pub(super) name: String,
}

impl Party {
    pub fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.split('/').collect();
        let (first, rest) = parts.split_first()?;
        let kind = Kind::parse(first)
            .filter(|kind| !rest.is_empty() && matches!(kind, Kind::Pod | Kind::ServiceAccount));
        let (namespace, name) = match if kind.is_some() { rest } else { &parts } {
            [name] => (None, name),
            [namespace, name] => (Some((*namespace).to_owned()), name),
            _ => return None,
        };
        (!name.is_empty() && !text.contains(char::is_whitespace)).then(|| Self {
            kind,
            namespace,
            name: (*name).to_owned(),
        })
    }

    pub fn accessor(accessor: String) -> Self {
        Self { kind: None, namespace: None, name: accessor }
    }

    pub(super) fn may_be_accessor(&self) -> bool {
        self.kind.is_none() && self.namespace.is_none()
    }

    /// The object that this names. Of several with its name, the one in the `preferred` namespace wins.
    pub(super) fn among<'a>(
        &self,
        objects: impl Iterator<Item = &'a ObjectRef>,
        preferred: &str,
    ) -> Result<Option<&'a ObjectRef>, Unanswered> {
        let fits = |object: &&ObjectRef| {
            object.name == self.name
                && self.kind.is_none_or(|kind| kind == object.kind)
                && (self.namespace.is_none() || self.namespace == object.namespace)
        };
        let fitting: Vec<&ObjectRef> = objects.filter(fits).collect();
        match (
            fitting.iter().find(|object| object.namespace.as_deref() == Some(preferred)),
            fitting.as_slice(),
        ) {
            (Some(object), _) | (None, [object]) => Ok(Some(object)),
            (None, []) => Ok(None),
            (None, [first, ..]) => Err(Unanswered::Usage(Problem::new(
                format!("{first} is in {} namespaces", fitting.len()),
                format!("name one, as in {}/{}", first.namespace.as_deref().unwrap_or_default(), first.name),
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_where_it_is_said_or_preferred_or_alone() {
        let all = [Kind::Pod.named("a", "web"), Kind::Pod.named("b", "web"), Kind::Pod.named("b", "db")];
        let find = |text, preferred| {
            Party::parse(text)
                .unwrap()
                .among(all.iter(), preferred)
                .ok()
                .map(|found| found.map(ObjectRef::in_full))
        };
        assert_eq!(find("pod/b/web", "a"), Some(Some("pod/web in b".into())));
        assert_eq!(find("web", "a"), Some(Some("pod/web in a".into())));
        assert_eq!(find("po/db", "a"), Some(Some("pod/db in b".into())));
        assert_eq!((find("sa/db", "b"), find("web", "c")), (Some(None), None));
        assert_eq!(["", "pod/", "a/b/c", "a b"].map(Party::parse), [None, None, None, None]);
    }
}
