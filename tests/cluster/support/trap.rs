//! A relay in front of the real API server that loses or holds the replies to chosen requests.
//!
//! It sees Consul's requests too, inside the port-forward. It answers nothing itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use super::{PATIENCE, User};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The write lands, and the connection closes.
    LoseReply,
    /// The write lands, and its reply waits for `release`.
    HoldReply,
}

pub struct Trap<'a> {
    user: &'a User<'a>,
    /// One for each context. They take care of TLS and credentials, so that the relay sees plain text.
    proxies: Vec<Child>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each fires once, on the first real request that starts so.
    armed: Vec<(String, Option<Fault>)>,
    sprung: usize,
    holding: bool,
}

impl<'a> Trap<'a> {
    pub fn new(user: &'a User<'a>) -> Self {
        let mut trap = Self { user, proxies: Vec::new(), shared: Arc::default() };
        let kubeconfig = json!({
            "current-context": "lab", "contexts": [{ "name": "lab", "context": { "cluster": "lab" } }],
            "clusters": [{ "name": "lab", "cluster": { "server": trap.listen(&[]) } }],
        });
        user.file("trapped", &kubeconfig.to_string());
        trap
    }

    /// In front of each of these contexts of the user's, which are named after their namespaces.
    pub fn across(user: &'a User<'a>, contexts: &[&str]) -> Self {
        let mut trap = Self { user, proxies: Vec::new(), shared: Arc::default() };
        let entries = |name: &&str| {
            let cluster = json!({ "name": name, "cluster": { "server": trap.listen(&["--context", name]) } });
            (cluster, json!({ "name": name, "context": { "cluster": name, "namespace": name } }))
        };
        let (clusters, contexts): (Vec<_>, Vec<_>) = contexts.iter().map(entries).unzip();
        user.file("trapped", &json!({ "clusters": clusters, "contexts": contexts }).to_string());
        trap
    }

    /// Starts a relay to the API server that kubectl reaches with these flags, and returns its URL.
    fn listen(&mut self, flags: &[&str]) -> String {
        let home = self.user.home.path();
        let mut proxy = Command::new("kubectl");
        proxy.args(["proxy", "--port=0", "--reject-paths=^$", "--kubeconfig"]).arg(home.join("kubeconfig"));
        let mut proxy =
            proxy.args(flags).env("HOME", home).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let banner = BufReader::new(proxy.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let upstream = banner.rsplit(' ').next().unwrap().to_owned();
        self.proxies.push(proxy);

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&self.shared));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&upstream) else { return };
                relay(client, server, &shared);
            }
        });
        url
    }

    pub fn arm(&self, request_start: &str, fault: Fault) {
        self.shared.state.lock().unwrap().armed.push((request_start.to_owned(), Some(fault)));
    }

    /// Lets one such request through before a fault that is armed later can meet it.
    pub fn let_pass(&self, request_start: &str) {
        self.shared.state.lock().unwrap().armed.push((request_start.to_owned(), None));
    }

    pub fn command(&self, line: &str) -> Command {
        self.user.command(&format!("{line} --kubeconfig trapped"))
    }

    pub fn sprung(&self) -> usize {
        self.shared.state.lock().unwrap().sprung
    }

    /// Starts the plugin, and returns once this write of its has landed and its reply is held.
    pub fn run_until(&self, line: &str, request_start: &str) -> Child {
        self.arm(request_start, Fault::HoldReply);
        let mut child = self
            .command(line)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let started = Instant::now();
        while started.elapsed() < PATIENCE && child.try_wait().unwrap().is_none() {
            let state = self.shared.state.lock().unwrap();
            let a_while =
                self.shared.changed.wait_timeout_while(state, Duration::from_secs(1), |state| !state.holding);
            if a_while.unwrap().0.holding {
                return child;
            }
        }
        let _ = child.kill();
        let output = child.wait_with_output().unwrap();
        let said = [output.stderr, output.stdout].concat();
        panic!("never saw {request_start} ({}):\n{}", output.status, String::from_utf8_lossy(&said));
    }

    /// `kill -9` just after this write has landed.
    pub fn kill_after(&self, line: &str, request_start: &str) {
        let mut child = self.run_until(line, request_start);
        child.kill().unwrap();
        child.wait().unwrap();
        self.release();
    }

    pub fn release(&self) {
        self.shared.state.lock().unwrap().holding = false;
        self.shared.changed.notify_all();
    }
}

impl Drop for Trap<'_> {
    fn drop(&mut self) {
        for proxy in &mut self.proxies {
            let _ = proxy.kill();
            let _ = proxy.wait();
        }
    }
}

fn relay(client: TcpStream, server: TcpStream, shared: &Arc<Shared>) {
    let due = Arc::new(Mutex::new(None));
    let (mut from_client, mut to_server) =
        (BufReader::new(client.try_clone().unwrap()), server.try_clone().unwrap());
    let (requests, set_due) = (Arc::clone(shared), Arc::clone(&due));
    std::thread::spawn(move || {
        let mut upgraded = false;
        while let Some((raw, text)) =
            if upgraded { frame(&mut from_client) } else { request(&mut from_client) }
        {
            upgraded |= text.to_lowercase().contains("upgrade: websocket");
            let is_dry = text.contains("dryRun=All") || text.contains("\"All\"");
            let armed = &mut requests.state.lock().unwrap().armed;
            if let Some(index) = armed.iter().position(|(start, _)| text.starts_with(start) && !is_dry) {
                *set_due.lock().unwrap() = armed.remove(index).1;
            }
            if to_server.write_all(&raw).is_err() {
                break;
            }
        }
        let _ = to_server.shutdown(Shutdown::Both);
    });
    let (mut from_server, mut to_client, shared) = (server, client, Arc::clone(shared));
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(size @ 1..) = from_server.read(&mut buffer) {
            let fault = due.lock().unwrap().take();
            if let Some(fault) = fault {
                let mut state = shared.state.lock().unwrap();
                (state.sprung, state.holding) = (state.sprung + 1, fault == Fault::HoldReply);
                shared.changed.notify_all();
                drop(shared.changed.wait_while(state, |state| state.holding));
            }
            if fault == Some(Fault::LoseReply) || to_client.write_all(&buffer[..size]).is_err() {
                break;
            }
        }
        let _ = to_client.shutdown(Shutdown::Both);
    });
}

/// One HTTP request, as sent and as text.
pub fn request(stream: &mut impl BufRead) -> Option<(Vec<u8>, String)> {
    let mut text = String::new();
    while !text.ends_with("\r\n\r\n") {
        stream.read_line(&mut text).ok().filter(|size| *size > 0)?;
    }
    let length =
        text.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    stream.take(length.unwrap_or(0)).read_to_string(&mut text).ok()?;
    Some((text.clone().into_bytes(), text))
}

/// One WebSocket frame, as sent and as the text after its channel byte.
fn frame(stream: &mut impl Read) -> Option<(Vec<u8>, String)> {
    let mut raw = Vec::new();
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        stream.read_exact(&mut bytes).ok()?;
        raw.extend(&bytes);
        Some(bytes)
    };
    let number = |bytes: Vec<u8>| bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte));
    let length = match take(2)?[1] & 0x7f {
        126 => number(take(2)?),
        127 => number(take(8)?),
        short => short.into(),
    };
    let mask = take(4)?;
    let plain: Vec<u8> =
        take(length)?.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).skip(1).collect();
    Some((raw, String::from_utf8_lossy(&plain).into_owned()))
}
