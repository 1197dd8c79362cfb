//! The tunnel's near end: a named pipe. By default only its creator and administrators may write to one, and
//! tokio refuses remote clients.

use std::io::Result;

use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};

pub type Stream = NamedPipeServer;

pub struct Address(String);

pub struct Listener {
    name: String,
    /// Each instance serves one client, and a client that finds none free fails at once.
    waiting: Vec<NamedPipeServer>,
}

/// More than the connections that are ever opened to one server at once.
const INSTANCES: usize = 32;

pub fn bind() -> Result<(Address, Listener)> {
    let name = format!(r"\\.\pipe\aclctl-{}", uuid::Uuid::new_v4().simple());
    let instances =
        (0..INSTANCES).map(|index| ServerOptions::new().first_pipe_instance(index == 0).create(&name));
    let waiting = instances.collect::<Result<_>>()?;
    Ok((Address(name.clone()), Listener { name, waiting }))
}

impl Address {
    pub fn dialled_by(&self, client: reqwest::ClientBuilder) -> reqwest::ClientBuilder {
        client.windows_named_pipe(self.0.as_str())
    }
}

impl Listener {
    pub async fn accept(&mut self) -> Result<Stream> {
        let connects = self.waiting.iter().map(|instance| Box::pin(instance.connect()));
        let (connected, index, others) = futures::future::select_all(connects).await;
        drop(others);
        connected?;
        self.waiting.push(ServerOptions::new().create(&self.name)?);
        Ok(self.waiting.swap_remove(index))
    }
}
