//! The tunnel's near end: a socket in a folder that only this user can open.

use std::fs::{DirEntry, File};
use std::io::Result;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

/// Socket paths hold about 100 bytes, of which the folder and the socket take 24.
const MAX_PARENT_LENGTH: usize = 72;

const FOLDER_PREFIX: &str = "aclctl-";
const SOCKET: &str = "tunnel";

pub type Stream = UnixStream;

/// Dropping it removes the folder.
pub struct Address {
    folder: TempDir,
    /// The folder, locked from before its socket exists until the process ends, however it does.
    lock: File,
}

pub struct Listener(UnixListener);

pub fn bind() -> Result<(Address, Listener)> {
    static CLEAN_UP: Once = Once::new();
    let parent = Some(std::env::temp_dir()).filter(|parent| parent.as_os_str().len() <= MAX_PARENT_LENGTH);
    let parent = parent.as_deref().unwrap_or(Path::new("/tmp"));
    let folder = tempfile::Builder::new()
        .prefix(FOLDER_PREFIX)
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(parent)?;
    let address = Address { lock: File::open(&folder)?, folder };
    // If the file system has no locks, other runs cannot lock the folder either, and so do not remove it.
    let _ = address.lock.try_lock();
    let listener = Listener(UnixListener::bind(address.path())?);
    let user = address.lock.metadata()?.uid();
    CLEAN_UP.call_once(|| {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            let _ = remove_if_abandoned(&entry, user);
        }
    });
    Ok((address, listener))
}

/// Removes the folder of a run that was killed: this user's, with a socket in it, and not locked.
fn remove_if_abandoned(entry: &DirEntry, user: u32) -> Result<()> {
    if !entry.file_name().as_encoded_bytes().starts_with(FOLDER_PREFIX.as_bytes()) {
        return Ok(());
    }
    let (folder, socket) = (entry.metadata()?, entry.path().join(SOCKET));
    if folder.is_dir() && folder.uid() == user && socket.symlink_metadata()?.file_type().is_socket() {
        File::open(entry.path())?.try_lock()?;
        std::fs::remove_file(socket)?;
        std::fs::remove_dir(entry.path())?;
    }
    Ok(())
}

impl Address {
    pub fn dialled_by(&self, client: reqwest::ClientBuilder) -> reqwest::ClientBuilder {
        client.unix_socket(self.path())
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }
}

impl Listener {
    pub async fn accept(&mut self) -> Result<Stream> {
        Ok(self.0.accept().await?.0)
    }
}
