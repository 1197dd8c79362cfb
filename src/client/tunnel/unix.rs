//! The tunnel's near end: a socket in a folder that only this user can open.

use std::io::Result;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

/// Socket paths hold about 100 bytes, of which the folder and the socket take 24.
const LONGEST_PARENT: usize = 72;

pub type Stream = UnixStream;

/// Dropping it removes the folder.
pub struct Address(TempDir);

pub struct Listener(UnixListener);

pub fn bind() -> Result<(Address, Listener)> {
    let parent = Some(std::env::temp_dir()).filter(|parent| parent.as_os_str().len() <= LONGEST_PARENT);
    let mut folder = tempfile::Builder::new();
    folder.prefix("aclctl-").permissions(PermissionsExt::from_mode(0o700));
    let address = Address(folder.tempdir_in(parent.as_deref().unwrap_or(Path::new("/tmp")))?);
    let listener = Listener(UnixListener::bind(address.path())?);
    Ok((address, listener))
}

impl Address {
    pub fn dialled_by(&self, client: reqwest::ClientBuilder) -> reqwest::ClientBuilder {
        client.unix_socket(self.path())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("socket")
    }
}

impl Listener {
    pub async fn accept(&mut self) -> Result<Stream> {
        Ok(self.0.accept().await?.0)
    }
}
