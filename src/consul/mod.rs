//! What is true of a Consul installation, with no findings in it. Every area takes its picture from here.

pub mod acl;
pub mod claims;
mod clients;
pub mod config;
mod credential;
mod discover;
pub mod federation;
#[cfg(test)]
pub mod fixture;
pub mod gateways;
mod installation;
pub mod keyring;
pub mod leaders;
pub mod log;
mod phase;
pub mod pods;
mod provided;
pub mod quorum;
pub mod release;
mod round;
mod secret;
mod servers;
mod session;
mod supplied;
pub mod timers;
mod vault;
pub mod wait;

pub use clients::ClientMembers;
pub use config::Settings;
pub use credential::{Copies, Credential};
pub use discover::{discover, of_servers, read_pod, runs_servers, server_sets, shares_processes};
pub use installation::{
    CONTAINER, Installation, PodSummary, RESET_ANNOTATION, ServerPod, Source, TokenRole, WAIT_FOR_READY,
    consul_container, host_of, image_version,
};
pub use phase::Phase;
pub use round::Round;
pub use secret::{fingerprint, read_token, token_in, token_secret};
#[cfg(test)]
pub use servers::Raft;
pub use servers::{ServedCertificate, Server, Servers};
pub use session::{Attempt, Authority, Contact, Session};
pub use supplied::check_supplied;
