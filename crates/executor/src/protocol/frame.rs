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

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use serde_json::json;

    use super::*;

    #[test]
    fn fuzzed_frames_are_refused_or_read_as_they_would_be_written() {
        let headers = [
            Header::Request {
                id: 1,
                method: "exec".into(),
                params: json!({"command": "ls", "env": [["A", "é"]]}),
            },
            Header::Stream { id: 2, channel: Channel::Stderr },
            Header::Response { id: 3, result: Ok(json!({"exit_code": 0})) },
            Header::Cancel { id: 4 },
        ];
        let frames = headers.map(|header| encode(&header, b"some\nbytes").unwrap());
        let decoded = |mut bytes: &[u8]| {
            let (header, payload) = read(&mut bytes).now_or_never().unwrap().ok()?;
            Some(encode(&header, &payload).unwrap())
        };
        assert!(frames.iter().all(|frame| decoded(frame).as_ref() == Some(frame)));
        ironhand_testkit::fuzz(&frames, 3000, |bytes| {
            // With its lengths put right too, or hardly any would get as far as its header.
            let header = bytes.get(8..bytes.len().saturating_sub(10)).unwrap_or_default();
            let mended = [&(header.len() as u32).to_be_bytes(), &[0; 4], header].concat();
            for written in [bytes, &mended].into_iter().filter_map(decoded) {
                assert_eq!(decoded(&written), Some(written));
            }
        });
    }
}
