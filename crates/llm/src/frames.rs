//! AWS's binary event stream, from bytes that may be split anywhere.
//!
//! A frame is its length, the length of its headers, a checksum of those two, the headers, a payload and a
//! checksum of it all.

use serde_json::{Value, json};

use crate::error::Fault;

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

/// Takes the first frame off `bytes`, if it is whole, as an object whose one field is the event's type.
pub(crate) fn next(bytes: &mut &[u8]) -> Result<Option<Value>, Fault> {
    let Some(prelude) = bytes.get(..PRELUDE) else { return Ok(None) };
    let (total, headers) = checked(prelude)?.split_at(4);
    let Some(frame) = bytes.split_off(..number(total)) else { return Ok(None) };
    let content =
        checked(frame)?.get(PRELUDE..).and_then(|content| content.split_at_checked(number(headers)));
    let (headers, payload) = content.ok_or_else(corrupt)?;
    let headers = strings(headers).ok_or_else(corrupt)?;
    let header = |name: &str| headers.iter().find(|(found, _)| *found == name).map(|(_, value)| *value);

    let payload = serde_json::from_slice::<Value>(payload);
    if let (Some("event"), Some(kind)) = (header(":message-type"), header(":event-type")) {
        return Ok(Some(json!({ kind: payload.map_err(|_| corrupt())? })));
    }
    let (kind, payload) = (header(":exception-type").or(header(":error-code")), payload.unwrap_or_default());
    let message = payload["message"].as_str().or(header(":error-message")).or(kind);
    Err(Fault::reported(None, &json!({ "type": kind, "message": message }).to_string()))
}

/// The headers whose values are strings.
fn strings(mut bytes: &[u8]) -> Option<Vec<(&str, &str)>> {
    const STRING: u8 = 7;
    let mut found = Vec::new();
    while let Some(&length) = bytes.split_off_first() {
        let name = bytes.split_off(..usize::from(length))?;
        let kind = *bytes.split_off_first()?;
        let length = match kind {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | STRING => number(bytes.split_off(..2)?),
            9 => 16,
            _ => return None,
        };
        let value = bytes.split_off(..length)?;
        if kind == STRING {
            found.push((str::from_utf8(name).ok()?, str::from_utf8(value).ok()?));
        }
    }
    Some(found)
}

/// What comes before the checksum that ends `bytes`.
fn checked(bytes: &[u8]) -> Result<&[u8], Fault> {
    let (content, checksum) = bytes.split_last_chunk::<CHECKSUM>().ok_or_else(corrupt)?;
    if crc32(content) == u32::from_be_bytes(*checksum) { Ok(content) } else { Err(corrupt()) }
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = u32::MAX;
    for &byte in bytes {
        crc ^= u32::from(byte);
        for _ in 0..8 {
            crc = if crc & 1 == 1 { (crc >> 1) ^ 0xedb8_8320 } else { crc >> 1 };
        }
    }
    !crc
}

fn number(big_endian: &[u8]) -> usize {
    big_endian.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

fn corrupt() -> Fault {
    Fault::broken("it is not a valid AWS event stream")
}
