//! Reads a file that a person wrote, however their editor saved it.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::{Error, Result};

const LARGEST_FILE: u64 = 16 << 20;

/// Fails if there are over `most` bytes, a whole number of MiB. A device or a pipe may never end.
#[doc(hidden)]
pub fn read_at_most(source: impl Read, most: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        true => Err(std::io::Error::other(format!("it is over {} MiB", most >> 20))),
        false => Ok(bytes),
    }
}

/// The text with plain line ends, or `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = match File::open(path).and_then(|file| read_at_most(file, LARGEST_FILE)) {
        Ok(bytes) => bytes,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(Error::config(format!("{} cannot be read: {error}", path.display()))),
    };
    decode_text(&bytes).map(Some).map_err(|error| Error::config(format!("{} {error}", path.display())))
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, and gives it plain line ends.
#[doc(hidden)]
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    match encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]) {
        Some(text) if !text.contains('\0') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        _ => Err(Error::config("is not UTF-8 text: save it as UTF-8")),
    }
}
