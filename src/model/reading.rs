use serde::{Deserialize, Serialize};

use super::ObjectRef;

/// Why something could not be done, and the next step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}; {hint}")]
pub struct Problem {
    pub reason: String,
    pub hint: String,
    /// For the user to run, as a part of the next step.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub commands: Box<[String]>,
    #[serde(
        default,
        rename = "isForbidden",
        with = "is_forbidden",
        skip_serializing_if = "is_forbidden::is_not"
    )]
    pub kind: ProblemKind,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProblemKind {
    /// It may pass by itself.
    #[default]
    Other,
    /// Kubernetes' RBAC has refused the request.
    Forbidden,
    /// The API server does not take the user's credentials.
    Unauthenticated,
    /// No Consul token has the needed right. Holds the Secret in which a new token would fix that.
    ConsulToken(Option<Box<ObjectRef>>),
    /// The selection has matched no object.
    NothingMatched,
    /// This part of a config cannot be read. The reason also has a line, which any edit may move.
    Unparsed(Box<str>),
}

/// Of its kind, a snapshot stores only whether it is a refusal by RBAC.
mod is_forbidden {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::ProblemKind;

    pub fn is_not(kind: &ProblemKind) -> bool {
        *kind != ProblemKind::Forbidden
    }

    pub fn serialize<S: Serializer>(kind: &ProblemKind, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bool(*kind == ProblemKind::Forbidden)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ProblemKind, D::Error> {
        Ok(if bool::deserialize(deserializer)? { ProblemKind::Forbidden } else { ProblemKind::Other })
    }
}

impl Problem {
    pub fn new(reason: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { reason: reason.into(), hint: hint.into(), commands: Box::default(), kind: ProblemKind::Other }
    }

    pub fn running(self, commands: impl IntoIterator<Item = super::Command>) -> Self {
        Self { commands: commands.into_iter().map(|command| command.to_string()).collect(), ..self }
    }

    pub fn of_kind(self, kind: ProblemKind) -> Self {
        Self { kind, ..self }
    }

    /// Kubernetes' RBAC has refused `what`.
    pub fn forbidden(what: impl std::fmt::Display) -> Self {
        Self::new(format!("forbidden: {what}"), "ask for that permission, or use another user")
            .of_kind(ProblemKind::Forbidden)
    }

    pub fn no_credentials(why: impl std::fmt::Display) -> Self {
        Self::new(format!("cannot get credentials: {why}"), "check that `kubectl get pods` works")
            .of_kind(ProblemKind::Unauthenticated)
    }

    pub fn is_forbidden(&self) -> bool {
        self.kind == ProblemKind::Forbidden
    }

    /// Waiting cannot cure it.
    pub fn is_lasting(&self) -> bool {
        self.kind != ProblemKind::Other
    }
}

/// How one read ended. Absent and unreadable stay apart, because forbidden is not missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reading<T> {
    Found(T),
    Absent,
    Unreadable(Problem),
    /// No selected check needed it.
    #[default]
    Skipped,
}

impl<T> Reading<T> {
    pub fn found(&self) -> Option<&T> {
        match self {
            Self::Found(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_ref(&self) -> Reading<&T> {
        match self {
            Self::Found(value) => Reading::Found(value),
            Self::Absent => Reading::Absent,
            Self::Unreadable(problem) => Reading::Unreadable(problem.clone()),
            Self::Skipped => Reading::Skipped,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// The value or its certain absence; an error if neither is known.
    pub fn known(&self) -> Result<Option<&T>, Problem> {
        match self {
            Self::Found(value) => Ok(Some(value)),
            Self::Absent => Ok(None),
            Self::Unreadable(problem) => Err(problem.clone()),
            Self::Skipped => Err(Problem::new(
                "the snapshot does not hold what this check needs",
                "take a new snapshot, without --only or --skip",
            )),
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Reading<U> {
        self.and_then(|value| Reading::Found(convert(value)))
    }

    pub fn and_then<U>(self, convert: impl FnOnce(T) -> Reading<U>) -> Reading<U> {
        match self {
            Self::Found(value) => convert(value),
            Self::Absent => Reading::Absent,
            Self::Unreadable(problem) => Reading::Unreadable(problem),
            Self::Skipped => Reading::Skipped,
        }
    }

    /// For a read that has no way to be absent, such as a list.
    pub fn of(result: Result<T, impl Into<Problem>>) -> Self {
        result.map(Some).into()
    }
}

impl<T> Reading<Vec<T>> {
    /// Empty if the list is not known.
    pub fn items(&self) -> std::slice::Iter<'_, T> {
        self.found().map(|items| items.iter()).unwrap_or_default()
    }

    pub fn items_mut(&mut self) -> std::slice::IterMut<'_, T> {
        if let Self::Found(items) = self { items.iter_mut() } else { [].iter_mut() }
    }
}

impl<T, E: Into<Problem>> From<Result<Option<T>, E>> for Reading<T> {
    fn from(result: Result<Option<T>, E>) -> Self {
        match result {
            Ok(value) => value.map_or(Self::Absent, Self::Found),
            Err(error) => Self::Unreadable(error.into()),
        }
    }
}
