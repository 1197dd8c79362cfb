//! One folder for each system, all of one shape: `facts`, `collect`, `checks`, `repairs`.
//! Areas use the core and the clients, never each other.

pub mod acl;
mod consul;
mod helm;
mod kubeadm;
mod mesh;
mod ordering;
pub mod peering;
mod shared;
#[cfg(test)]
mod timelines;

use crate::audit::Registry;

pub use consul::{ROTATION, ReplaceGossipKey};

/// The only list of areas. Causes come before their effects, since repairs run in this order.
pub const ALL: Registry = Registry {
    groundwork: &shared::Installations,
    areas: &[
        &consul::ConsulArea,
        &acl::AclArea,
        &mesh::MeshArea,
        &helm::HelmArea,
        &peering::PeeringArea,
        &ordering::OrderingArea,
        &kubeadm::KubeadmArea,
    ],
};

#[cfg(test)]
mod tests {
    use super::ALL;

    #[test]
    fn every_code_is_unique_named_for_its_area_and_explained() {
        for area in ALL.areas() {
            for code in area.codes() {
                let name = code.name;
                assert_eq!(code.area(), area.name());
                assert!(name.chars().all(|c| c.is_ascii_lowercase() || "/-".contains(c)), "{name}");
                assert_eq!(ALL.codes().filter(|other| *other == code).count(), 1, "{name}");
                assert!(code.meaning.ends_with('.') && code.repair.ends_with('.'), "{name}");
            }
        }
    }
}
