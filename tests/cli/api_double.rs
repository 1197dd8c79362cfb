//! A test double of an API server, for the faults that a real one cannot be made to have on demand.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::home::Home;

pub enum Reply {
    /// As a cluster with nothing in it would answer.
    Nothing,
    Body(String),
    Status(u16),
    Silence,
    HangUp,
    Endless,
}

/// A way to fail, and what the report must say of it.
pub type Fault = (fn() -> Reply, &'static str);

/// The paths that were asked for, in order.
#[derive(Clone, Default)]
pub struct Requests(Arc<Mutex<Vec<String>>>);

impl Requests {
    pub fn count(&self, part: &str) -> usize {
        self.0.lock().unwrap().iter().filter(|path| path.contains(part)).count()
    }
}

pub fn page(items: &[Value], next: &str) -> Reply {
    Reply::Body(json!({ "metadata": { "continue": next }, "items": items }).to_string())
}

/// Starts one, and points the home's kubeconfig at it. `answer` gets the path, and all requests so far.
pub fn serve(home: &Home, answer: impl Fn(&str, &Requests) -> Reply + Send + Sync + 'static) -> Requests {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    home.kubeconfig(&format!("http://{}", listener.local_addr().unwrap()), &json!({}));
    let (requests, answer) = (Requests::default(), Arc::new(answer));
    let seen = requests.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (seen, answer) = (seen.clone(), Arc::clone(&answer));
            std::thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                for path in
                    lines.filter_map(|line| Some(line.strip_prefix("GET ")?.split(' ').next()?.to_owned()))
                {
                    seen.0.lock().unwrap().push(path.clone());
                    let _ = send(&stream, &path, answer(&path, &seen));
                }
            });
        }
    });
    requests
}

fn send(mut stream: &TcpStream, path: &str, reply: Reply) -> std::io::Result<()> {
    let (status, body) = match reply {
        Reply::Nothing if path.contains("?limit=") => return send(stream, path, page(&[], "")),
        Reply::Nothing => (404, String::new()),
        Reply::Body(body) => (200, body),
        Reply::Status(status) => (status, "unwell".to_owned()),
        Reply::Silence => return Ok(()),
        Reply::HangUp => return stream.shutdown(std::net::Shutdown::Both),
        Reply::Endless => {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            let spaces = vec![b' '; 1 << 20];
            loop {
                stream.write_all(&spaces)?;
            }
        }
    };
    let reply =
        format!("HTTP/1.1 {status} -\r\nRetry-After: 1\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(reply.as_bytes())
}
