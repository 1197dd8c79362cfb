//! The area's costlier reads. Each is made only if a selected check declares it.

use crate::audit::Need;

pub const GRANTS: Need = Need("kubeadm's roles, bindings and access reviews");
pub const SECRETS: Need = Need("join tokens and uploaded certificates");
pub const SERVICES: Need = Need("the DNS Services");
pub const SOCKETS: Need = Need("the annotation and the runtime of each node");
