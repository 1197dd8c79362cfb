//! Failed requests, in words that name the cause and the next step.

use k8s_openapi::ByteString;
use kube::client::AuthError;
use kube::core::Status;

use crate::client::quote_reply;
use crate::client::root_cause;
use crate::model::{ObjectRef, Problem, ProblemKind};

/// What a request needs from RBAC.
#[derive(Clone, Copy)]
pub struct RequiredAccess<'a> {
    pub verb: &'a str,
    pub resource: &'a str,
    pub namespace: Option<&'a str>,
}

impl RequiredAccess<'_> {
    /// The API server only passes these on, so their failure says nothing of its own health.
    fn reaches_kubelet(&self) -> bool {
        matches!(self.resource, "pods/log" | "pods/portforward" | "pods/exec")
    }
}

impl std::fmt::Display for RequiredAccess<'_> {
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

    pub fn is_lasting(&self) -> bool {
        self.problem.is_lasting()
    }

    /// Whether a kubelet has refused `user`, the API server's own client identity.
    pub fn is_kubelet_refusing(&self, user: &str) -> bool {
        let refusal = format!("Forbidden (user={user},");
        self.status.as_ref().is_some_and(|status| status.message.contains(&refusal))
    }

    /// An admission webhook that the write must pass did not answer.
    pub fn is_webhook_down(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.message.contains("failed calling webhook"))
    }

    /// The object has changed since it was read, or exists already.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// No answer, or the server's own failure: a write may have landed.
    pub fn is_inconclusive(&self) -> bool {
        self.code().is_none_or(|code| code >= 500)
    }

    /// An eviction that a disruption budget does not allow just now.
    pub fn is_over_budget(&self) -> bool {
        self.status.as_deref().is_some_and(is_over_budget)
    }

    /// The problem, if the server could not answer. `None` if it refused the request.
    pub(super) fn stall(&self) -> Option<Problem> {
        let is_throttled = self.code() == Some(429) && !self.is_over_budget();
        (self.is_inconclusive() || is_throttled).then(|| self.problem.clone())
    }

    pub(super) fn is_about(&self, name: &str) -> bool {
        self.status
            .as_ref()
            .and_then(|status| status.details.as_ref())
            .is_some_and(|details| details.name == name)
    }

    pub(super) fn already_exists(name: &ObjectRef) -> Self {
        let needed = RequiredAccess {
            verb: "create",
            resource: name.kind.plural(),
            namespace: name.namespace.as_deref(),
        };
        Self::answered(
            Status::failure(&format!("{name} already exists"), "AlreadyExists").with_code(409),
            needed,
        )
    }

    /// Drops the server's message if it quotes a secret value of `body`, as an admission policy may.
    pub(super) fn without_values_of(mut self, body: &serde_json::Value) -> Self {
        let encoded =
            body.get("data").and_then(|data| data.as_object()).into_iter().flat_map(|data| data.values());
        let values = encoded.filter_map(|value| value.as_str()).flat_map(|value| {
            let plain = serde_json::from_value::<ByteString>(value.into()).unwrap_or_default();
            [value.to_owned(), String::from_utf8_lossy(&plain.0).trim().to_owned()]
        });
        let values: Vec<String> = values.filter(|value| !value.is_empty()).collect();
        // A validation error may quote any part of a config, passwords included.
        let is_config = body.pointer("/spec/config").is_some();
        let is_safe_message = self.problem.is_forbidden() || self.is_conflict();
        if let Some(status) = self.status.as_mut().filter(|_| !is_safe_message)
            && (is_config || values.iter().any(|value| status.message.contains(value)))
        {
            status.message.clear();
            self.problem.reason = format!(
                "the API server refused the write, in words that may quote a secret (HTTP {})",
                status.code
            );
        }
        self
    }

    pub(super) fn answered(status: Status, needed: RequiredAccess<'_>) -> Self {
        let problem = match status.code {
            401 => Problem::new(
                "the API server rejected your credentials",
                "log in again, or choose another --context",
            )
            .of_kind(ProblemKind::Unauthenticated),
            // Quotas and escalation prevention answer 403 too. Those keep the server's own message.
            403 if status.message.contains(" cannot ") && status.message.contains(" resource \"") => {
                Problem::forbidden(needed)
            }
            code => Problem::new(
                format!("cannot {needed}: {} (HTTP {code})", quote_reply(&status.message)),
                if is_over_budget(&status) {
                    "see `kubectl get pdb`, and run this again once it allows a disruption; if it never does, use `kubectl rollout restart`"
                } else if needed.reaches_kubelet() && matches!(code, 400 | 404 | 500..) {
                    "if the pod is being replaced, run this again once it is Ready; otherwise look at its node"
                } else if matches!(code, 410 | 429 | 500..) {
                    "check the API server's health, then run this again"
                } else {
                    "remove that cause, then run this again"
                },
            ),
        };
        Self { status: Some(Box::new(status)), problem }
    }

    pub(super) fn from_kube(error: kube::Error, server: &str, needed: RequiredAccess<'_>) -> Self {
        match error {
            kube::Error::Api(status) => Self::answered(*status, needed),
            error => known_problem(&error)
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

pub(super) fn is_over_budget(status: &Status) -> bool {
    status.code == 429 && status.message.contains("disruption budget")
}

/// A `Problem` of ours that kube has wrapped, or a safe message for an authentication error: kube's own may hold the
/// token.
pub(super) fn known_problem(error: &(dyn std::error::Error + 'static)) -> Option<Problem> {
    let causes = || std::iter::successors(Some(error), |error| error.source());
    if let Some(problem) = causes().find_map(|cause| cause.downcast_ref::<Problem>()) {
        return Some(problem.clone());
    }
    let why = match causes().find_map(|cause| cause.downcast_ref::<AuthError>())? {
        AuthError::ReadTokenFile(cause, path) => format!("{}: {cause}", path.display()),
        _ => "the kubeconfig's user gave none that is usable".to_owned(),
    };
    Some(Problem::no_credentials(why))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(code: u16, message: &str) -> KubeError {
        let needed = RequiredAccess { verb: "create", resource: "secrets", namespace: Some("a") };
        KubeError::answered(Status::failure(message, "").with_code(code), needed)
    }

    #[test]
    fn only_a_missing_permission_is_told_as_one() {
        let rbac = refusal(403, r#"secrets is forbidden: User "u" cannot create resource "secrets""#);
        assert_eq!(rbac.problem.reason, "forbidden: create secrets in namespace a");
        assert!(refusal(403, "exceeded quota").problem.reason.contains("exceeded quota"));
    }

    #[test]
    fn a_refusal_that_quotes_the_secret_is_not_repeated() {
        let secret = serde_json::json!({ "data": { "token": "czNjcmV0" } });
        for quoted in ["czNjcmV0", "s3cret"] {
            let error = refusal(422, &format!("denied: {quoted}")).without_values_of(&secret);
            assert!(!format!("{error:?}").contains(quoted));
        }
        assert!(refusal(422, "denied: no label").without_values_of(&secret).to_string().contains("no label"));
        let config = serde_json::json!({ "spec": { "config": { "data": "password = s3cret" } } });
        assert!(!format!("{:?}", refusal(400, "bad token s3c").without_values_of(&config)).contains("s3c"));
    }

    #[test]
    fn a_pod_that_is_being_replaced_is_no_fault_of_the_api_server() {
        let hint = |resource, code| {
            let needed = RequiredAccess { verb: "get", resource, namespace: Some("a") };
            KubeError::answered(Status::failure("pod does not exist", "").with_code(code), needed)
                .problem
                .hint
        };
        for (resource, code) in [("pods/portforward", 500), ("pods/portforward", 404), ("pods/log", 400)] {
            assert!(hint(resource, code).starts_with("if the pod is being replaced"), "{resource} {code}");
        }
        assert!(hint("pods", 500).contains("the API server's health"));
    }
}
