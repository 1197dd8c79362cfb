//! What the user has supplied for Consul, in place of what the installation keeps.

use secrecy::SecretString;

#[derive(Default)]
pub struct Credentials {
    pub tokens: Vec<Supplied<SecretString>>,
    /// PEM.
    pub cas: Vec<Supplied<Vec<u8>>>,
    /// A client certificate and its key, in one PEM text.
    pub identity: Option<SecretString>,
    pub server_name: Option<String>,
    /// The servers speak TLS, whatever their ports are named.
    pub force_tls: bool,
    pub skip_verify: bool,
    /// From the team that owns a peering's other end.
    pub peering_token: Option<SecretString>,
    /// The external addresses for a new peering token, in place of the last token's; empty for none.
    pub peering_external_addresses: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Supplied<T> {
    pub value: T,
    /// A flag with its file, or a variable's name.
    pub source: String,
    /// The context and the namespace that it is for; `None` if the user did not say.
    pub address: Option<(String, String)>,
}

impl<T> Supplied<T> {
    pub fn is_addressed_to(&self, context: &str, namespace: &str) -> bool {
        self.address
            .as_ref()
            .is_some_and(|address| (address.0.as_str(), address.1.as_str()) == (context, namespace))
    }

    /// The one addressed to this place; else the one with no address.
    pub fn pick<'a>(all: &'a [Self], context: &str, namespace: &str) -> Option<&'a Self> {
        let addressed = all.iter().find(|one| one.is_addressed_to(context, namespace));
        addressed.or_else(|| all.iter().find(|one| one.address.is_none()))
    }
}
