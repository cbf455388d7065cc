//! From the bytes of a response to a reply, whether the server streams or not.

#[cfg(test)]
mod tests;

use ironhand_events::Reply;
use serde_json::Value;

use crate::ErrorKind;
use crate::error::Fault;
use crate::format::{Decoder, Format, OnDelta, Progress};
use crate::sse;

/// Room for the longest replies that models write, at several hundred bytes of framing a token.
const BODY_LIMIT: usize = 128 << 20;
const EVENT_LIMIT: usize = 8 << 20;

pub(crate) struct Reader {
    decoder: Box<dyn Decoder>,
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
}

impl Reader {
    pub(crate) fn new(format: &dyn Format) -> Self {
        Self {
            decoder: format.decoder(),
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
        };
        if held > EVENT_LIMIT { Err(too_large()) } else { Ok(()) }
    }

    /// The reply, once no more bytes will come.
    pub(crate) fn finish(mut self, on_delta: OnDelta<'_>) -> Result<Reply, Fault> {
        match self.body {
            Body::Unknown => {}
            Body::Json(json) => {
                self.decoder.whole(&parse(&String::from_utf8_lossy(&json))?, on_delta)?;
                self.progress = Progress::Ended;
            }
            Body::Events(mut parser) => {
                if let Some(event) = parser.finish() {
                    match decode(&mut *self.decoder, &event, on_delta) {
                        Ok(progress) => self.progress = self.progress.max(progress),
                        // Half an event is the mark of a cut connection, which `progress` already judges.
                        Err(fault) if fault.kind == ErrorKind::BrokenStream => {}
                        Err(fault) => return Err(fault),
                    }
                }
            }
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
