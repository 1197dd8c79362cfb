use std::time::Duration;

use crate::model::text::span;
use crate::model::{Hidden, Problem, ProblemKind, Quote, Speaker};

pub const SPENT_PEERING_TOKEN: &str = "invalid peering establishment secret";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Problem::from(self.clone()))]
pub enum ConsulError {
    AclsDisabled,
    LegacyMode,
    NoLeader,
    NotBootstrapped,
    /// A bootstrap needs a reset first, with this index.
    AlreadyBootstrapped(u64),
    /// Before Consul 1.15, also the answer for a token or policy that does not exist.
    UnknownToken,
    /// The token lacks this right.
    Denied(&'static str),
    NotFound,
    /// This Consul has no such kind of config entry.
    UnknownKind,
    PeeringDisabled,
    /// Some agent has no keyring.
    GossipNotEncrypted,
    /// It comes as a 403, and is no ACL fault.
    SpentPeeringToken,
    Silent(Silence),
    /// A failed connection, or an answer that no caller acts on.
    Other(Problem),
}

/// A request that got no answer within its timeout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Silence {
    /// The server answered nothing else either.
    Server(Duration),
    /// The server answered another request meanwhile. This holds the method and the path of the slow one.
    Request(String, Duration),
}

impl ConsulError {
    /// Whether it comes from Consul's ACL system.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Denied(_) | Self::LegacyMode | Self::NotBootstrapped | Self::UnknownToken)
    }

    /// Whether the server does not know the token in use. Before the bootstrap, it knows none.
    pub(super) fn is_unknown_token(&self) -> bool {
        matches!(self, Self::UnknownToken | Self::NotBootstrapped)
    }

    /// The problem, if the server answers nothing at all.
    pub(super) fn stall(&self) -> Option<Problem> {
        matches!(self, Self::Silent(Silence::Server(_))).then(|| self.clone().into())
    }

    /// The text decides: statuses differ between versions, and a forwarded call wraps the text.
    pub(super) fn classify(status: u16, body: &str, needed: &'static str, sent: &Hidden) -> Self {
        if body.contains("ACL support disabled") {
            Self::AclsDisabled
        } else if body.contains("currently in legacy mode") {
            Self::LegacyMode
        } else if body.contains("No cluster leader") {
            Self::NoLeader
        } else if body.contains("ACL system must be bootstrapped") {
            Self::NotBootstrapped
        } else if body.contains("peering must be enabled") || body.contains("peering is disabled") {
            Self::PeeringDisabled
        } else if body.contains("encryption not enabled") {
            Self::GossipNotEncrypted
        } else if body.contains(SPENT_PEERING_TOKEN) {
            Self::SpentPeeringToken
        } else if let Some(index) = reset_index(body) {
            Self::AlreadyBootstrapped(index)
        } else if body.contains("ACL not found") || body.contains("token does not exist") {
            Self::UnknownToken
        } else if body.contains("Permission denied") || body.contains("keyring denied by ACLs") {
            Self::Denied(needed)
        } else if body.contains("invalid config entry kind") {
            Self::UnknownKind
        } else if status == 404 {
            Self::NotFound
        } else {
            Self::Other(Problem::new(
                format!("Consul answered HTTP {status}: {}", Quote::new(Speaker::Reply, body, sent)),
                "look at the server's log",
            ))
        }
    }
}

fn reset_index(body: &str) -> Option<u64> {
    body.rsplit_once("reset index: ")?.1.split(')').next()?.parse().ok()
}

impl From<Problem> for ConsulError {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl From<ConsulError> for Problem {
    fn from(error: ConsulError) -> Self {
        let (reason, hint) = match error {
            ConsulError::AclsDisabled => ("the server has ACLs disabled", "enable them on every server"),
            ConsulError::LegacyMode => {
                ("the server is in legacy ACL mode", "wait until it has left that mode")
            }
            ConsulError::NoLeader => (
                "Consul has no leader",
                "run this again, since an election takes seconds; if it lasts, see `kubectl aclctl explain acl/no-leader`",
            ),
            ConsulError::NotBootstrapped => {
                ("Consul's ACLs are not bootstrapped", "let the ACL init job run")
            }
            ConsulError::AlreadyBootstrapped(_) => {
                ("Consul did not take the ACL reset", "check its data folder, and run this again")
            }
            ConsulError::UnknownToken => ("Consul does not know the token in use", "use a valid one"),
            ConsulError::PeeringDisabled => ("Consul has peering turned off", "set global.peering.enabled"),
            ConsulError::GossipNotEncrypted => ("some agent does not encrypt its gossip", "give it a key"),
            ConsulError::SpentPeeringToken => {
                ("the peering token is spent, or a newer one has replaced it", "get a new one")
            }
            ConsulError::NotFound | ConsulError::UnknownKind => {
                ("Consul does not serve this request", "check its version")
            }
            ConsulError::Denied(needed) => {
                return Self::new(format!("the Consul token in use lacks {needed}"), "use one that has it")
                    .of_kind(ProblemKind::ConsulToken(None));
            }
            ConsulError::Silent(Silence::Request(request, time)) => {
                let reason = format!("the server is up, but {request} took over {}", span(time));
                return Self::new(reason, "look at its log and the leader's, or raise --request-timeout");
            }
            ConsulError::Silent(Silence::Server(time)) => {
                let hint = "check whether it is frozen or overloaded, or raise --request-timeout";
                return Self::new(format!("the server did not answer in {}", span(time)), hint);
            }
            ConsulError::Other(problem) => return problem,
        };
        Self::new(reason, hint)
    }
}

pub(super) fn failure(reason: impl Into<String>, hint: &str) -> ConsulError {
    ConsulError::Other(Problem::new(reason, hint))
}

#[cfg(test)]
mod tests {
    use super::ConsulError::{self, *};

    #[derive(serde::Deserialize)]
    struct Refusal {
        status: u16,
        body: String,
    }

    #[test]
    fn the_refusals_of_old_and_new_consul_mean_the_same() {
        for (version, text) in crate::testing::recorded("refusals.json") {
            let refusals: std::collections::BTreeMap<String, Refusal> = serde_json::from_str(&text).unwrap();
            for (case, Refusal { status, body }) in refusals {
                let error =
                    ConsulError::classify(status, &body, "acl:read", &crate::model::Hidden::nothing());
                let is_right = match case.as_str() {
                    "acls-disabled" => error == AclsDisabled,
                    "no-leader" => error == NoLeader,
                    "gossip-not-encrypted" => error == GossipNotEncrypted,
                    "second-bootstrap" | "wrong-reset-index" => matches!(error, AlreadyBootstrapped(11..)),
                    "denied" | "denied-anonymous" | "denied-keyring" => error == Denied("acl:read"),
                    "no-token"
                    | "unknown-token"
                    | "unknown-token-forwarded"
                    | "unknown-token-before-bootstrap" => error == UnknownToken,
                    // `Agent::find` takes either for an object that does not exist.
                    _ => case.starts_with("no-such-") && matches!(error, UnknownToken | NotFound),
                };
                assert!(is_right, "{version}, {case}: {error:?}");
            }
        }
    }

    #[test]
    fn an_acl_system_that_is_not_up_is_no_unknown_token() {
        let fresh = "ACL system must be bootstrapped before making any requests that require authorization: \
                     ACL not found";
        assert_eq!(ConsulError::classify(403, fresh, "", &crate::model::Hidden::nothing()), NotBootstrapped);
        assert_eq!(
            ConsulError::classify(
                500,
                "The ACL system is currently in legacy mode.",
                "",
                &crate::model::Hidden::nothing()
            ),
            LegacyMode
        );
    }

    #[test]
    fn an_echoed_secret_is_hidden() {
        let error = ConsulError::classify(
            500,
            "bad 3f1c9a52-7b1e-4c7d-9d55-0a6b2f9e8c11",
            "",
            &crate::model::Hidden::nothing(),
        );
        assert_eq!(error.to_string(), "Consul answered HTTP 500: bad <hidden>; look at the server's log");
    }
}
