//! The file of secrets: a header, a nonce, then all of them as JSON under XChaCha20-Poly1305.

use std::fs::{self, File};
use std::io::{self, ErrorKind::NotADirectory, ErrorKind::NotFound};
use std::path::Path;

use chacha20poly1305::aead::{Aead, Generate, KeyInit};
use chacha20poly1305::{Key, XChaCha20Poly1305, XNonce};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Secrets;
use crate::config::Folders;
use crate::{Error, ErrorKind, Result};

const HEADER: &[u8] = b"ironhand secrets 1\n";
const NONCE_BYTES: usize = 24;

/// It takes no lock: each file is replaced whole, and the key is there before anything that needs it.
pub(crate) fn read(folders: &Folders) -> Result<Secrets> {
    let (file, key_file) = (folders.secrets(), folders.secrets_key());
    let Some(sealed) = read_file(&file)? else { return Ok(Secrets::new()) };
    let key = read_file(&key_file)?;
    key.as_ref().and_then(|key| open(&sealed, key)).ok_or_else(|| {
        let why = if key.is_some() { "is not their key, or one of the two is damaged" } else { "is missing" };
        let message = format!(
            "the secrets in {} cannot be read, because {} {why}. Restore it, or delete both and store them again",
            file.display(),
            key_file.display()
        );
        Error::new(ErrorKind::Storage, message)
    })
}

pub(super) fn edit(folders: &Folders, change: impl FnOnce(&mut Secrets) -> Result<()>) -> Result<()> {
    let (file, key_file) = (folders.secrets(), folders.secrets_key());
    let _lock = ironhand_mcp::lock_beside(&file).map_err(|error| failed(&file, "written", error))?;
    let mut secrets = read(folders)?;
    change(&mut secrets)?;

    write(&file, &seal_with(&key(folders)?, &key_file, &secrets)?)
}

/// Encrypts something else with the secrets' key.
pub(crate) fn seal(folders: &Folders, value: &impl Serialize) -> Result<Vec<u8>> {
    let (file, key_file) = (folders.secrets(), folders.secrets_key());
    let key = match read_file(&key_file)? {
        Some(key) => key,
        None => {
            let _lock = ironhand_mcp::lock_beside(&file).map_err(|error| failed(&file, "written", error))?;
            read(folders).and_then(|_| key(folders))?
        }
    };
    seal_with(&key, &key_file, value)
}

pub(crate) fn unseal<T: DeserializeOwned>(folders: &Folders, sealed: &[u8]) -> Result<T> {
    let key_file = folders.secrets_key();
    let opened = read_file(&key_file)?.and_then(|key| open(sealed, &key));
    opened.ok_or_else(|| {
        failed(
            &key_file,
            "used",
            "it is not the key that this conversation's settings were stored with. Restore it",
        )
    })
}

/// It is made at the first need, for which the caller holds the lock.
fn key(folders: &Folders) -> Result<Vec<u8>> {
    let file = folders.secrets_key();
    if let Some(key) = read_file(&file)? {
        return Ok(key);
    }
    let key = Key::try_generate().map_err(Error::internal)?.to_vec();
    write(&file, &key).map(|()| key)
}

fn seal_with(key: &[u8], key_file: &Path, value: &impl Serialize) -> Result<Vec<u8>> {
    let cipher = XChaCha20Poly1305::new_from_slice(key)
        .map_err(|_| failed(key_file, "used", "it is not a key. Delete it, and a new one is made"))?;
    let nonce = XNonce::try_generate().map_err(Error::internal)?;
    let plain = serde_json::to_vec(value).map_err(Error::internal)?;
    Ok([HEADER, &nonce, &cipher.encrypt(&nonce, &*plain).map_err(Error::internal)?].concat())
}

fn open<T: DeserializeOwned>(sealed: &[u8], key: &[u8]) -> Option<T> {
    let (nonce, sealed) = sealed.strip_prefix(HEADER)?.split_first_chunk::<NONCE_BYTES>()?;
    let plain = XChaCha20Poly1305::new_from_slice(key).ok()?.decrypt(&XNonce::from(*nonce), sealed).ok()?;
    serde_json::from_slice(&plain).ok()
}

fn read_file(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(failed(path, "read", error)),
    }
}

/// The folder is flushed too, or a power cut could keep the secrets and lose their key.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let flush = |()| -> io::Result<()> { File::open(path.parent().unwrap_or(path))?.sync_all() };
    ironhand_mcp::write_private(path, bytes).and_then(flush).map_err(|error| failed(path, "written", error))
}

fn failed(path: &Path, verb: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Storage, format!("{} cannot be {verb}: {cause}", path.display()))
}
