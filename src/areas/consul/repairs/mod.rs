//! The area's repairs. Each names the servers' StatefulSet, and reads all else afresh.

mod certificate;
mod clients;
mod component;
mod dead_peers;
mod gossip_key;
mod new_gossip_key;
mod scale_back;

pub use certificate::ReloadCertificate;
pub use clients::RestartStrandedClients;
pub use component::RestartComponent;
pub use dead_peers::RemoveDeadPeers;
pub use gossip_key::AdoptGossipKey;
pub use new_gossip_key::ReplaceGossipKey;
pub use scale_back::ScaleBack;
