//! Failed requests, in words that name the cause and the next step.

use kube::client::AuthError;
use kube::core::Status;

use crate::client::{Problem, root_cause};
use crate::term::text::excerpt;

/// What a request needs from RBAC.
#[derive(Clone, Copy)]
pub struct Permission<'a> {
    pub verb: &'a str,
    pub resource: &'a str,
    pub namespace: Option<&'a str>,
}

impl std::fmt::Display for Permission<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        match self.namespace {
            Some(namespace) => write!(f, " in namespace {namespace}"),
            None => write!(f, " cluster-wide"),
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}")]
pub struct KubeError {
    /// The API server's answer, if there was one.
    status: Option<Box<Status>>,
    problem: Problem,
}

impl KubeError {
    pub fn code(&self) -> Option<u16> {
        self.status.as_ref().map(|status| status.code)
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    pub(super) fn answered(status: Status, needed: Permission<'_>) -> Self {
        let problem = match status.code {
            401 => Problem::new(
                "the API server rejected your credentials",
                "log in again, or choose another --context",
            ),
            // Quotas and escalation prevention answer 403 too, and need their own words.
            403 if status.message.contains(" cannot ") => {
                Problem::new(format!("forbidden: {needed}"), "ask for that permission, or use another user")
            }
            code => Problem::new(
                format!("cannot {needed}: {} (HTTP {code})", excerpt(&status.message)),
                if code == 429 || code >= 500 {
                    "check the API server's health, then run this again"
                } else {
                    "remove that cause, then run this again"
                },
            ),
        };
        Self { status: Some(Box::new(status)), problem }
    }

    pub(super) fn from_kube(error: kube::Error, server: &str, needed: Permission<'_>) -> Self {
        match error {
            kube::Error::Api(status) => Self::answered(*status, needed),
            error => credentials_problem(&error)
                .unwrap_or_else(|| {
                    Problem::new(
                        format!("cannot reach the API server at {server}: {}", root_cause(&error)),
                        "check the network and the context, for example with `kubectl cluster-info`",
                    )
                })
                .into(),
        }
    }
}

/// kube's text for a failed credential plugin holds the plugin's output, which may be a token.
pub(super) fn credentials_problem(error: &(dyn std::error::Error + 'static)) -> Option<Problem> {
    let mut causes = std::iter::successors(Some(error), |error| error.source());
    let why = match causes.find_map(|cause| cause.downcast_ref::<AuthError>())? {
        AuthError::AuthExecStart(cause) => format!("the credential plugin did not start: {cause}"),
        AuthError::AuthExecRun { out, .. } => format!("the credential plugin failed ({})", out.status),
        AuthError::ReadTokenFile(cause, path) => format!("{}: {cause}", path.display()),
        _ => "the kubeconfig's user gave none that is usable".to_owned(),
    };
    Some(Problem::new(format!("cannot get credentials: {why}"), "check that `kubectl get pods` works"))
}

impl From<Problem> for KubeError {
    fn from(problem: Problem) -> Self {
        Self { status: None, problem }
    }
}

impl From<KubeError> for Problem {
    fn from(error: KubeError) -> Self {
        error.problem
    }
}
