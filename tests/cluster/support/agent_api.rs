//! Consul's HTTP API, asked from inside the lab's network. Starting curl for each call would take much of a core.

use std::os::fd::AsFd;
use std::time::Duration;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::Lab;

/// How to talk to the agents of one installation.
#[derive(Clone)]
pub struct AgentApi {
    pub lab: Lab,
    pub tls: bool,
    pub port: u64,
    /// A client certificate and its key, in one PEM text.
    pub identity: Option<String>,
}

#[derive(Default)]
pub struct Reply {
    /// 0 if there was no answer.
    pub status: u16,
    /// `X-Consul-Index`.
    pub index: String,
    pub body: Vec<u8>,
}

impl AgentApi {
    pub fn send(&self, address: &str, token: &str, method: &str, path: &str, body: Vec<u8>) -> Reply {
        if address.is_empty() {
            return Reply::default();
        }
        let url = format!("http{}://{address}:{}/v1/{path}", if self.tls { "s" } else { "" }, self.port);
        let request =
            self.client().request(method.parse().unwrap(), url).header("X-Consul-Token", token).body(body);
        let exchange = async {
            let reply = request.send().await.ok()?;
            let index = reply.headers().get("X-Consul-Index").map_or("", |index| index.to_str().unwrap());
            let (status, index) = (reply.status().as_u16(), index.to_owned());
            Some(Reply { status, index, body: reply.bytes().await.ok()?.into() })
        };
        // A thread cannot come back from the lab's network, so each call has one of its own.
        let network = std::fs::File::open(format!("/proc/{}/ns/net", self.lab.first_process())).unwrap();
        let inside = move || {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(exchange)
        };
        std::thread::spawn(inside).join().unwrap().unwrap_or_default()
    }

    fn client(&self) -> reqwest::Client {
        #[allow(deprecated, reason = "it is the only provider in the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder()
            .no_proxy()
            .http1_only()
            .tls_danger_accept_invalid_certs(true)
            .connect_timeout(Duration::from_secs(2))
            .timeout(Duration::from_secs(20));
        let identity = self.identity.iter().map(|pem| reqwest::Identity::from_pem(pem.as_bytes()).unwrap());
        identity.fold(client, reqwest::ClientBuilder::identity).build().unwrap()
    }
}
