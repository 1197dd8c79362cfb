//! The client for one Consul agent's HTTP API.

mod acl;
mod agent;
mod catalog;
mod config;
mod error;
mod grants;
mod guard;
mod handshake;
mod keyring;
mod login;
mod mesh;
mod overlay;
mod peering;
mod raft;
mod reply;
mod routes;
mod tls;
mod transport;

pub use acl::{ANONYMOUS_ACCESSOR, Grant, MANAGEMENT_POLICY_ID, Policy, Replication, Token, require_granted};
pub use agent::{AgentSelf, Monitor};
pub use config::{Field, ReportedConfig};
pub use error::{ConsulError, SPENT_PEERING_TOKEN, Silence};
pub use grants::{Grants, Link, NodeIdentity, ServiceIdentity, TemplatedPolicy};
pub use handshake::Handshake;
pub use keyring::{GossipPool, KeyChange};
pub use login::{AuthMethod, BindingRule, MethodConfig, Role};
pub use mesh::{Instance, Sidecar, Upstream};
use overlay::Overlay;
pub(super) use overlay::Overlays;
pub use peering::{CaRoots, Peering, ServiceInstance};
pub use raft::{Member, MemberStatus, RaftServer};
pub use routes::{Export, Intention, Place, Target, Via};
pub use tls::Tls;
pub use transport::{Agent, Endpoint, Links};
