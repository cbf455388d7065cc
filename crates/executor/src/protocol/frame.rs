//! The framing: two big-endian `u32` lengths, a JSON header, then raw bytes.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Failure;

/// The most raw bytes in one frame. It bounds what a hostile peer can make the other allocate.
pub const MAX_PAYLOAD: usize = 64 << 20;
const MAX_HEADER: usize = 16 << 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Header {
    Request { id: u64, method: String, params: Value },
    Stream { id: u64, channel: Channel },
    Response { id: u64, result: Result<Value, Failure> },
    Cancel { id: u64 },
}

/// Which stream of an operation some bytes belong to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Stdout,
    Stderr,
}

pub(super) fn encode(header: &Header, payload: &[u8]) -> io::Result<Vec<u8>> {
    let header = serde_json::to_vec(header)?;
    check_sizes(header.len(), payload.len())?;
    let lengths = [(header.len() as u32).to_be_bytes(), (payload.len() as u32).to_be_bytes()];
    Ok([lengths.as_flattened(), &header, payload].concat())
}

pub(super) async fn read(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<(Header, Vec<u8>)> {
    let (header_size, payload_size) = (reader.read_u32().await? as usize, reader.read_u32().await? as usize);
    check_sizes(header_size, payload_size)?;
    let (mut header, mut payload) = (vec![0; header_size], vec![0; payload_size]);
    reader.read_exact(&mut header).await?;
    reader.read_exact(&mut payload).await?;
    Ok((serde_json::from_slice(&header)?, payload))
}

fn check_sizes(header: usize, payload: usize) -> io::Result<()> {
    if header > MAX_HEADER || payload > MAX_PAYLOAD {
        let message = format!("a message to or from the executor is over {} MiB", MAX_PAYLOAD >> 20);
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok(())
}
