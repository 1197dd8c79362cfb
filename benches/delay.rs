//! A relay on loopback that makes each round trip longer, as a VPN does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::{Duration, Instant};

pub const ROUND_TRIP: Duration = Duration::from_millis(50);

/// Gives the address to dial in place of `upstream`.
pub fn start(upstream: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&upstream).unwrap();
            // TCP's own handshake would have taken one round trip.
            carry(&client, &server, Instant::now() + ROUND_TRIP);
            carry(&server, &client, Instant::now());
        }
    });
    address
}

fn carry(from: &TcpStream, to: &TcpStream, open_at: Instant) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (send, receive) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(size @ 1..) = from.read(&mut buffer) {
            let _ = send.send((Instant::now().max(open_at) + ROUND_TRIP / 2, buffer[..size].to_vec()));
        }
    });
    std::thread::spawn(move || {
        for (due, bytes) in receive {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
