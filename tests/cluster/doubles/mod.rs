//! Test doubles for what cannot be installed here: Consul's peering API, consul-k8s's injector and controllers,
//! and EMQX's operator. They follow upstream's documented behaviour, and share no code with the product.

mod api;
mod brokers;
mod controllers;
pub mod emqx;
pub mod injector;
mod peering_api;

use std::process::{Child, Command, Stdio};

pub use brokers::{Brokers, Operator};
pub use controllers::Controllers;
pub use peering_api::{PeeringServer, World};

/// A helper process, ended when dropped.
pub struct Helper(Child);

impl Helper {
    fn spawn(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
