//! From the bytes of a response to a reply, whether the server streams or not.

#[cfg(test)]
mod tests;

use ironhand_events::Reply;
use serde_json::Value;

use crate::error::Fault;
use crate::format::{Decoder, Format, Framing, OnDelta, Progress};
use crate::{ErrorKind, frames, sse};

/// Room for the longest replies that models write, at several hundred bytes of framing a token.
const BODY_LIMIT: usize = 128 << 20;
const EVENT_LIMIT: usize = 8 << 20;

pub(crate) struct Reader {
    decoder: Box<dyn Decoder>,
    framing: Framing,
    body: Body,
    progress: Progress,
    /// How many more bytes the response may have.
    allowance: usize,
}

/// Told apart by the first byte, because servers mislabel their content.
enum Body {
    Unknown,
    Events(sse::Parser),
    Json(Vec<u8>),
    /// What is not yet a whole line.
    Lines(Vec<u8>),
    /// What is not yet a whole frame.
    Frames(Vec<u8>),
}

impl Reader {
    pub(crate) fn new(format: &dyn Format) -> Self {
        Self {
            decoder: format.decoder(),
            framing: format.framing(),
            body: Body::Unknown,
            progress: Progress::Open,
            allowance: BODY_LIMIT,
        }
    }

    pub(crate) fn progress(&self) -> Progress {
        self.progress
    }

    pub(crate) fn push(&mut self, mut bytes: &[u8], on_delta: OnDelta<'_>) -> Result<(), Fault> {
        self.allowance = self.allowance.checked_sub(bytes.len()).ok_or_else(too_large)?;
        if let Body::Unknown = self.body {
            bytes = bytes.trim_ascii_start();
            self.body = match bytes.first() {
                None => Body::Unknown,
                Some(b'{') if self.framing == Framing::Lines => Body::Lines(Vec::new()),
                Some(0) if self.framing == Framing::Frames => Body::Frames(Vec::new()),
                Some(b'{') => Body::Json(Vec::new()),
                Some(b'<') => return Err(Fault::new(ErrorKind::NotFound, "it answered with a web page")),
                Some(_) => Body::Events(sse::Parser::default()),
            };
        }
        let held = match &mut self.body {
            Body::Unknown => 0,
            Body::Json(json) => {
                json.extend_from_slice(bytes);
                json.len()
            }
            Body::Events(parser) => {
                while self.progress != Progress::Ended
                    && let Some(event) = parser.next(&mut bytes)
                {
                    self.progress = self.progress.max(decode(&mut *self.decoder, &event, on_delta)?);
                }
                parser.held()
            }
            Body::Lines(held) => {
                for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                    held.extend_from_slice(piece);
                    if piece.ends_with(b"\n") && self.progress != Progress::Ended {
                        let line = std::mem::take(held);
                        self.progress = self.progress.max(decode_line(&mut *self.decoder, &line, on_delta)?);
                    }
                }
                held.len()
            }
            Body::Frames(held) => {
                held.extend_from_slice(bytes);
                let mut rest = held.as_slice();
                while self.progress != Progress::Ended
                    && let Some(event) = frames::next(&mut rest)?
                {
                    self.progress = self.progress.max(self.decoder.event(&event, on_delta)?);
                }
                held.drain(..held.len() - rest.len());
                held.len()
            }
        };
        if held > EVENT_LIMIT { Err(too_large()) } else { Ok(()) }
    }

    /// The reply, once no more bytes will come.
    pub(crate) fn finish(mut self, on_delta: OnDelta<'_>) -> Result<Reply, Fault> {
        let last = match self.body {
            Body::Json(json) => {
                self.decoder.whole(&parse(&String::from_utf8_lossy(&json))?, on_delta)?;
                Some(Ok(Progress::Ended))
            }
            Body::Events(mut parser) => {
                parser.finish().map(|event| decode(&mut *self.decoder, &event, on_delta))
            }
            Body::Lines(line) if self.progress != Progress::Ended => {
                Some(decode_line(&mut *self.decoder, &line, on_delta))
            }
            Body::Unknown | Body::Lines(_) | Body::Frames(_) => None,
        };
        match last {
            Some(Ok(progress)) => self.progress = self.progress.max(progress),
            // Half an event is the mark of a cut connection, which `progress` already judges.
            Some(Err(fault)) if fault.kind != ErrorKind::BrokenStream => return Err(fault),
            Some(Err(_)) | None => {}
        }
        match self.progress {
            Progress::Open => Err(Fault::broken("the stream ended before the reply did")),
            Progress::Whole | Progress::Ended => Ok(self.decoder.reply()),
        }
    }
}

fn decode(decoder: &mut dyn Decoder, event: &sse::Event, on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
    match event.data.as_str() {
        data if event.is_error => Err(Fault::reported(None, data)),
        "[DONE]" => decoder.done(),
        data => decoder.event(&parse(data)?, on_delta),
    }
}

fn decode_line(decoder: &mut dyn Decoder, line: &[u8], on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
    match String::from_utf8_lossy(line).trim() {
        "" => Ok(Progress::Open),
        line => decoder.event(&parse(line)?, on_delta),
    }
}

/// Parses a body or an event, either of which may be an error in spite of the status 200.
fn parse(text: &str) -> Result<Value, Fault> {
    let json: Value = serde_json::from_str(text)
        .map_err(|error| Fault::broken(format!("it is not valid JSON: {error}")))?;
    let has_error =
        json["error"].is_object() || json["error"].as_str().is_some_and(|error| !error.is_empty());
    if has_error || json["object"] == "error" { Err(Fault::reported(None, text)) } else { Ok(json) }
}

fn too_large() -> Fault {
    Fault::broken("it is far larger than any real reply")
}
