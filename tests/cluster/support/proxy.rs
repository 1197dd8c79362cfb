//! An HTTP proxy that takes every CONNECT to one address, whatever was asked for.

use std::io::{BufRead, BufReader, Write, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Proxy {
    pub address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn start(upstream: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
        let (upstream, heads) = (upstream.to_owned(), Arc::clone(&proxy.heads));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, heads) = (upstream.clone(), Arc::clone(&heads));
                std::thread::spawn(move || tunnel(&client, &upstream, &heads));
            }
        });
        proxy
    }

    /// The head of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}

fn tunnel(mut client: &TcpStream, upstream: &str, heads: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let (mut from_client, mut head) = (BufReader::new(client), String::new());
    while from_client.read_line(&mut head)? > "\r\n".len() {}
    if !head.starts_with("CONNECT ") {
        return client.write_all(b"HTTP/1.1 405 Method Not Allowed\r\n\r\n");
    }
    heads.lock().unwrap().push(head);
    let server = TcpStream::connect(upstream)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _ = copy(&mut from_client, &mut &server);
            server.shutdown(Shutdown::Both)
        });
        let _ = copy(&mut &server, &mut client);
        client.shutdown(Shutdown::Both)
    })
}
