//! What a config makes a pod load. Only its keys, those paths and verdicts leave this folder, never its other values.

pub mod compare;
pub mod consul;
mod effective;
pub mod keys;
pub mod mentions;
mod tls;

use crate::inventory::volumes::{Place, normalised};

const MAX_PATH_LENGTH: usize = 255;

/// `None` for inline PEM and other text that is no path, and must not be printed as one.
pub fn place(path: &str, is_folder: bool) -> Option<Place> {
    let is_path = path.starts_with('/')
        && path.len() <= MAX_PATH_LENGTH
        && !path.contains(['\n', '$'])
        && !path.contains("-----BEGIN");
    is_path.then(|| Place { path: normalised(path), is_folder })
}
