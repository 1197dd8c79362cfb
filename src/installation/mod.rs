//! Consul installations: finding them from their StatefulSets, and reaching their servers.

mod config;
mod discover;
mod session;
mod settings;
pub mod syntax;

pub use discover::{discover, read_pod};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use session::{Contact, Session};
pub use settings::Settings;

use crate::client::kube::{Kind, ObjectRef};
use crate::client::{Problem, Reading};

pub const CONTAINER: &str = "consul";

/// The servers of one Helm release, or of one rendering of the chart.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installation {
    pub namespace: String,
    /// The StatefulSet's name.
    pub name: String,
    /// The headless Service's name.
    pub service: String,
    pub settings: Settings,
    pub ca: Source,
    pub bootstrap_token: Source,
    /// From chart 1.0, the init job knows the servers by address, not by name.
    pub addressed_by_ip: bool,
    /// One for each replica, whether or not its pod exists.
    pub servers: Vec<ServerPod>,
}

/// Where the chart keeps a credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Secret {
        name: String,
        key: String,
    },
    Vault,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerPod {
    pub name: String,
    pub pod: Reading<Pod>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pod {
    pub uid: String,
    pub ip: Option<String>,
    pub created: Option<Timestamp>,
    /// When Consul's container started, if it is running.
    pub started: Option<Timestamp>,
    /// Why it is not running.
    pub trouble: Option<String>,
    pub ready: bool,
    pub http_port: Option<u16>,
    pub https_port: Option<u16>,
}

impl Installation {
    /// What the chart puts before the name of each of its objects.
    pub fn prefix(&self) -> &str {
        self.name.strip_suffix("-server").unwrap_or(&self.name)
    }

    pub fn object(&self, kind: Kind, name: &str) -> ObjectRef {
        kind.named(&self.namespace, name)
    }

    pub fn stateful_set(&self) -> ObjectRef {
        self.object(Kind::StatefulSet, &self.name)
    }
}

impl ServerPod {
    /// The pod, if Consul is running in it.
    pub fn running(&self) -> Result<&Pod, Problem> {
        match self.pod.known()? {
            None => Err(Problem::new("the pod does not exist", "look at the StatefulSet's events")),
            Some(Pod { trouble: Some(trouble), .. }) => Err(Problem::new(
                format!("the server is not running ({trouble})"),
                "look at the pod's events and log",
            )),
            Some(pod) => Ok(pod),
        }
    }
}
