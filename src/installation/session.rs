//! The credentials of an installation, and connections to its servers.

use k8s_openapi::api::core::v1::Secret;
use secrecy::SecretString;

use super::{Installation, Pod, ServerPod, Source};
use crate::client::consul::{Agent, ConsulError, Endpoint, PodPort, Tls};
use crate::client::kube::Kind;
use crate::client::{Cluster, Problem, Reading};

pub struct Session<'a> {
    pub cluster: &'a Cluster,
    pub installation: &'a Installation,
    token: Result<SecretString, Problem>,
    tls: Result<Tls, Problem>,
}

/// A server that has just answered.
pub struct Contact {
    pub agent: Agent,
    /// The leader's address, if the server knows one.
    pub leader: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Port {
    Http(u16),
    Https(u16),
}

impl<'a> Session<'a> {
    /// What cannot be read fails only the requests that need it.
    pub async fn open(cluster: &'a Cluster, installation: &'a Installation) -> Self {
        let (token, tls) = tokio::join!(token(cluster, installation), tls(cluster, installation));
        Self { cluster, installation, token, tls }
    }

    /// Connects to one server's pod, never to the Service: agent endpoints are per process.
    pub async fn reach(&self, server: &ServerPod) -> Result<Contact, Problem> {
        let (first, second) = ports(self.installation, server.running()?);
        match (self.dial(&server.name, first).await, second) {
            (Err(problem), Some(port)) => self.dial(&server.name, port).await.map_err(|_| problem),
            (result, _) => result,
        }
    }

    /// A refusal that comes from having no token is told as the reason for having none.
    pub fn explain(&self, error: ConsulError) -> Problem {
        match (&error, &self.token) {
            (ConsulError::Denied(_) | ConsulError::UnknownToken, Err(problem)) => problem.clone(),
            _ => error.into(),
        }
    }

    async fn dial(&self, pod: &str, port: Port) -> Result<Contact, Problem> {
        let (port, tls) = match port {
            Port::Http(port) => (port, None),
            Port::Https(port) => (port, Some(self.tls.clone()?)),
        };
        let Installation { namespace, name, .. } = self.installation;
        let target = PodPort { namespace: namespace.clone(), pod: pod.to_owned(), port };
        let endpoint = Endpoint { installation: format!("{namespace}/{name}"), target, tls };
        let agent = self.cluster.consul(endpoint)?.with_token(self.token.clone().ok());
        Ok(Contact { leader: agent.leader().await?, agent })
    }
}

/// The pod's named port, then the configured one if it differs. TLS never falls back to plain HTTP.
fn ports(installation: &Installation, pod: &Pod) -> (Port, Option<Port>) {
    let https = installation.settings.https_port.map(Port::Https);
    let configured = https.or(installation.settings.http_port.map(Port::Http));
    let (first, second) = match (pod.https_port, pod.http_port) {
        (Some(named), _) => (Port::Https(named), https),
        (None, Some(named)) => (Port::Http(named), configured),
        (None, None) => (configured.unwrap_or(Port::Http(8500)), None),
    };
    (first, second.filter(|second| *second != first))
}

async fn token(cluster: &Cluster, installation: &Installation) -> Result<SecretString, Problem> {
    const HINT: &str = "put a management token there";
    let Source::Secret { name, key } = &installation.bootstrap_token else {
        return Err(Problem::new(
            "the bootstrap token is kept in Vault",
            "it cannot be read from Kubernetes",
        ));
    };
    let value = secret_value(cluster, installation, name, key).await;
    let text = value.known()?.map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    text.filter(|text| !text.is_empty())
        .map(SecretString::from)
        .ok_or_else(|| Problem::new(format!("there is no Consul token in secret/{name}"), HINT))
}

async fn tls(cluster: &Cluster, installation: &Installation) -> Result<Tls, Problem> {
    const HINT: &str = "put the CA that signed the servers' certificate there";
    let Source::Secret { name, key } = &installation.ca else {
        return Err(Problem::new(
            "the servers use TLS, and their CA is in no Secret",
            "it cannot be verified",
        ));
    };
    let value = secret_value(cluster, installation, name, key).await;
    let ca =
        value.known()?.ok_or_else(|| Problem::new(format!("secret/{name} has no CA under {key}"), HINT))?;
    Ok(Tls {
        server_name: installation.settings.tls_name(),
        ca: ca.clone(),
        ca_source: format!("secret/{name}"),
    })
}

async fn secret_value(
    cluster: &Cluster,
    installation: &Installation,
    name: &str,
    key: &str,
) -> Reading<Vec<u8>> {
    let secret = cluster.kube.get::<Secret>(&installation.object(Kind::Secret, name)).await;
    secret.map(|secret| Some(secret?.data?.remove(key)?.0)).into()
}

#[cfg(test)]
mod tests {
    use super::Port::{Http, Https};
    use super::*;

    #[test]
    fn the_named_port_comes_first_and_tls_is_never_given_up() {
        let mut installation = Installation::default();
        let plain = Pod { http_port: Some(8500), ..Pod::default() };
        let both = Pod { https_port: Some(8501), ..plain.clone() };
        assert_eq!(ports(&installation, &both), (Https(8501), None));

        installation.settings.http_port = Some(9500);
        assert_eq!(ports(&installation, &plain), (Http(8500), Some(Http(9500))));
        assert_eq!(ports(&installation, &both), (Https(8501), None));

        installation.settings.https_port = Some(9501);
        assert_eq!(ports(&installation, &both), (Https(8501), Some(Https(9501))));
    }
}
