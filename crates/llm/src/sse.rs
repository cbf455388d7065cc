//! Server-sent events, from bytes that may be split anywhere.

use std::mem;

/// One whole event.
pub(crate) struct Event {
    pub data: String,
    pub is_error: bool,
}

#[derive(Default)]
pub(crate) struct Parser {
    line: Vec<u8>,
    data: String,
    is_error: bool,
    /// The last byte was a carriage return, so a line feed now belongs to the same line end.
    after_cr: bool,
}

impl Parser {
    /// Consumes `bytes` up to the end of the next event, or all of them if they complete none.
    pub(crate) fn next(&mut self, bytes: &mut &[u8]) -> Option<Event> {
        while let Some((&first, rest)) = bytes.split_first() {
            if mem::take(&mut self.after_cr) && first == b'\n' {
                *bytes = rest;
                continue;
            }
            let Some(end) = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')) else { break };
            self.line.extend_from_slice(&bytes[..end]);
            self.after_cr = bytes[end] == b'\r';
            *bytes = &bytes[end + 1..];
            if !self.line.is_empty() {
                self.take_line();
            } else if let Some(event) = self.take_event() {
                return Some(event);
            }
        }
        self.line.extend_from_slice(mem::take(bytes));
        None
    }

    /// The last event, from a server that ended without a blank line.
    pub(crate) fn finish(&mut self) -> Option<Event> {
        self.take_line();
        self.take_event()
    }

    /// The bytes held for an event that is not yet whole.
    pub(crate) fn held(&self) -> usize {
        self.line.len() + self.data.len()
    }

    fn take_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        let (field, value) = line.trim_start_matches('\u{feff}').split_once(':').unwrap_or_default();
        let value = value.strip_prefix(' ').unwrap_or(value);
        // `error` is not a standard field, but older llama.cpp servers use it in place of `data`.
        self.is_error |= field == "error" || (field, value) == ("event", "error");
        if matches!(field, "data" | "error") {
            self.data.push_str(value);
            self.data.push('\n');
        }
        self.line.clear();
    }

    fn take_event(&mut self) -> Option<Event> {
        let (mut data, is_error) = (mem::take(&mut self.data), mem::take(&mut self.is_error));
        data.truncate(data.trim_end().len());
        (!data.is_empty()).then_some(Event { data, is_error })
    }
}
