//! Every area and every code. `--only`, `--allow`, `explain` and `docs/checks.md` all come from here.

use serde::Serialize;

use super::{Code, Findings};
use crate::areas::{acl, consul, kubeadm, ordering, peering};
use crate::model::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    Acl,
    Consul,
    Peering,
    Ordering,
    Kubeadm,
}

/// A pure function of an area's facts. An error marks its codes as not checked.
pub struct Check<Facts> {
    pub codes: &'static [&'static Code],
    pub run: fn(&Facts, &mut Findings<'_>) -> Result<(), Problem>,
}

impl<Facts> Check<Facts> {
    pub fn codes_of(checks: &[Self]) -> Vec<&'static Code> {
        checks.iter().flat_map(|check| check.codes).copied().collect()
    }
}

impl Area {
    pub const ALL: [Self; 5] = [Self::Acl, Self::Consul, Self::Peering, Self::Ordering, Self::Kubeadm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Acl => "acl",
            Self::Consul => "consul",
            Self::Peering => "peering",
            Self::Ordering => "ordering",
            Self::Kubeadm => "kubeadm",
        }
    }

    /// In the order of their checks, which is the order of their repairs.
    pub fn codes(self) -> Vec<&'static Code> {
        match self {
            Self::Acl => acl::codes(),
            Self::Consul => consul::codes(),
            Self::Peering => peering::codes(),
            Self::Ordering => ordering::codes(),
            Self::Kubeadm => kubeadm::codes(),
        }
    }

    pub fn holds(self, code: &Code) -> bool {
        code.name.split('/').next() == Some(self.name())
    }
}

pub fn codes() -> impl Iterator<Item = &'static Code> {
    Area::ALL.into_iter().flat_map(Area::codes)
}

pub fn find(name: &str) -> Result<&'static Code, String> {
    codes()
        .find(|code| code.name == name)
        .ok_or_else(|| "no such code; `kubectl aclctl explain` lists them".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_is_unique_named_for_its_area_and_explained() {
        for area in Area::ALL {
            for code in area.codes() {
                let name = code.name;
                assert!(area.holds(code), "{name}");
                assert!(name.chars().all(|c| c.is_ascii_lowercase() || "/-".contains(c)), "{name}");
                assert_eq!(codes().filter(|other| *other == code).count(), 1, "{name}");
                assert!(code.meaning.ends_with('.') && code.repair.ends_with('.'), "{name}");
            }
        }
    }
}
