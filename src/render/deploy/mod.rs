//! `manifest`: what an audit needs to be given, and a schedule for it.

mod cronjob;
mod rbac;

pub use cronjob::{Schedule, cronjob};
pub use rbac::{power_of_repairs, role};

pub const NAME: &str = "aclctl";
/// The role for repairs has a name of its own, so that it does not replace the read-only one.
pub const REPAIR_NAME: &str = "aclctl-repair";

/// `doctor` needs no `peering` rule: without one it follows `operator`, and Consul before 1.13 rejects it.
pub fn consul_policy(repairs: bool) -> String {
    let (purpose, level, peering) = if repairs {
        ("repair. With acl = \"write\", a token can give itself any right", "write", "peering = \"write\"\n")
    } else {
        ("doctor. It shows the accessors of tokens, and not their secrets", "read", "")
    };
    format!(
        "# For kubectl aclctl {purpose}.\nacl = \"{level}\"\noperator = \"read\"\n# This shows the gossip keys. Without it, they are not compared.\nkeyring = \"read\"\n{peering}\
         agent_prefix \"\" {{ policy = \"{level}\" }}\nnode_prefix \"\" {{ policy = \"read\" }}\n\
         service_prefix \"\" {{ policy = \"read\" }}\n"
    )
}
