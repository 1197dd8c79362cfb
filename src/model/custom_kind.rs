//! The kinds of Consul's API group. A cluster may have some that are newer than this program.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// The kinds that stand for a config entry, as of chart 1.2.
const CONFIG_ENTRIES: [&str; 13] = [
    "ControlPlaneRequestLimit",
    "ExportedServices",
    "IngressGateway",
    "JWTProvider",
    "Mesh",
    "ProxyDefaults",
    "SamenessGroup",
    "ServiceDefaults",
    "ServiceIntentions",
    "ServiceResolver",
    "ServiceRouter",
    "ServiceSplitter",
    "TerminatingGateway",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CustomKind(pub(super) &'static str);

impl CustomKind {
    pub const GROUP: &str = "consul.hashicorp.com";
    pub const API_VERSION: &str = "consul.hashicorp.com/v1alpha1";
    /// Consul's controllers put it on each resource that they sync.
    pub const FINALIZER: &str = "finalizers.consul.hashicorp.com";
    /// Stands for all of them among a check's subjects.
    pub const ANY: Self = Self("");

    pub fn new(name: &str) -> Self {
        Self(interned(name))
    }

    /// One that is not known must be written with its group.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, group) = text.split_once('.').unwrap_or((text, ""));
        let is_it = |kind: &Self| [kind.0, kind.plural()].iter().any(|own| own.eq_ignore_ascii_case(name));
        CONFIG_ENTRIES
            .map(Self)
            .into_iter()
            .find(is_it)
            .or_else(|| (group == Self::GROUP).then(|| Self::new(name)))
    }

    pub fn is_known_entry(self) -> bool {
        CONFIG_ENTRIES.contains(&self.0)
    }

    /// Consul's name for it: `JWTProvider` is `jwt-provider`.
    pub fn entry_kind(self) -> String {
        let words = super::text::regex(r"([a-z])([A-Z])|([A-Z])([A-Z][a-z])");
        words.replace_all(self.0, "$1$3-$2$4").to_lowercase()
    }

    /// As the generator of the CRDs forms it.
    pub(super) fn plural(self) -> &'static str {
        let name = self.0.to_lowercase();
        interned(&match name.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
            Some(stem) => format!("{stem}ies"),
            None if name.ends_with("sh") || name.ends_with("ss") => name + "es",
            None if name.ends_with('s') => name,
            None => name + "s",
        })
    }
}

/// Each name is kept once for the whole run, so that a kind can be copied.
fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let name = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(name);
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_has_its_plural_and_consuls_name() {
        for (name, plural, entry) in [
            ("Mesh", "meshes", "mesh"),
            ("JWTProvider", "jwtproviders", "jwt-provider"),
            ("ServiceDefaults", "servicedefaults", "service-defaults"),
            ("IngressGateway", "ingressgateways", "ingress-gateway"),
            ("GatewayPolicy", "gatewaypolicies", "gateway-policy"),
        ] {
            assert_eq!(
                (CustomKind::new(name).plural(), &*CustomKind::new(name).entry_kind()),
                (plural, entry)
            );
        }
        assert_eq!(CustomKind::parse("meshes"), Some(CustomKind::new("Mesh")));
        assert_eq!(CustomKind::parse("gatewaypolicy"), None);
        assert!(CustomKind::parse("gatewaypolicy.consul.hashicorp.com").is_some());
    }
}
