//! As much of HTTP/1.1 as a provider needs.

use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde_json::Value;

use crate::Received;
use crate::answer::Delivery;

pub(crate) struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub headers: Vec<(String, String)>,
    pub chunks: Vec<Vec<u8>>,
    /// The chunks that end the reply, which a broken or stalled response never sends.
    pub closing: Vec<Vec<u8>>,
    pub delivery: Delivery,
}

/// Reads the next request. It is an error if the client has left.
pub(crate) fn read(reader: &mut impl BufRead, connection: usize) -> io::Result<Received> {
    let start = line(reader)?;
    let path = start.split(' ').nth(1).ok_or(io::ErrorKind::InvalidData)?.to_owned();
    let mut headers = Vec::new();
    while let Some((name, value)) = line(reader)?.split_once(':') {
        headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    let length = headers.iter().find(|(name, _)| name == "content-length");
    let length = length.map_or(Ok(0), |(_, value)| value.parse()).map_err(io::Error::other)?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok(Received { path, headers, body, arrived: Instant::now(), connection })
}

fn line(reader: &mut impl BufRead) -> io::Result<String> {
    reader.by_ref().lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}

impl Response {
    pub(crate) fn new(status: u16, content_type: &'static str, chunks: Vec<Vec<u8>>) -> Self {
        Self {
            status,
            content_type,
            headers: Vec::new(),
            chunks,
            closing: Vec::new(),
            delivery: Delivery::Whole,
        }
    }

    pub(crate) fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", vec![body.to_string().into()])
    }

    /// Sends it, and says whether the connection can take another request.
    pub(crate) fn send(&self, mut stream: &TcpStream) -> io::Result<bool> {
        let closing = match self.delivery {
            Delivery::Whole | Delivery::LeftOpen => self.closing.as_slice(),
            Delivery::Broken | Delivery::Stalled => &[],
            Delivery::HungUp => return Ok(false),
        };
        let mut head =
            format!("HTTP/1.1 {} Scripted\r\ncontent-type: {}\r\n", self.status, self.content_type);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        head.push_str("transfer-encoding: chunked\r\n\r\n");
        stream.write_all(head.as_bytes())?;
        for chunk in self.chunks.iter().chain(closing).filter(|chunk| !chunk.is_empty()) {
            stream.write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())?;
        }
        match self.delivery {
            Delivery::Whole => stream.write_all(b"0\r\n\r\n")?,
            Delivery::Stalled | Delivery::LeftOpen => while stream.read(&mut [0; 256])? > 0 {},
            Delivery::Broken | Delivery::HungUp => {}
        }
        Ok(self.delivery == Delivery::Whole)
    }
}
