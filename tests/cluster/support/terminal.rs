//! A program at a pseudo-terminal.

use std::io::{self, Read, Write};
use std::process::Command;
use std::time::Duration;

use expectrl::process::{NonBlocking, Process};
use expectrl::session::{OsProcess, OsStream, Session};

pub type Terminal = Session<OsProcess, Paced>;

/// expectrl reads in a loop with no pause, which would take a whole core for each test that waits.
pub struct Paced(OsStream);

pub fn spawn(command: Command) -> Terminal {
    let mut process = OsProcess::spawn_command(command).unwrap();
    let stream = Paced(process.open_stream().unwrap());
    let mut terminal = Session::new(process, stream).unwrap();
    terminal.set_expect_timeout(Some(super::PATIENCE));
    terminal
}

impl Read for Paced {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect_err(|_| std::thread::sleep(Duration::from_millis(20)))
    }
}

impl Write for Paced {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl NonBlocking for Paced {
    fn set_blocking(&mut self, on: bool) -> io::Result<()> {
        self.0.set_blocking(on)
    }
}
