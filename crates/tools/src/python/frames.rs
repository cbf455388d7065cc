//! Tells the driver's messages from what cells print, in the one stream that carries both.
//!
//! A frame is a zero byte, the token, `+` if more follows or else `.`, a piece of JSON, and a zero byte.

use serde::Deserialize;
use serde_json::Value;

const LONGEST_FRAME: usize = 1_000;
const LARGEST_MESSAGE: usize = 64 << 20;

#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    Output(Vec<u8>),
    Message(Message),
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub(super) enum Message {
    Ready { ready: String, problem: Option<String> },
    Call { call: Call, number: String },
    Image { image: String },
    Done { done: bool },
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Call {
    pub name: String,
    pub arguments: Value,
}

pub(super) struct Frames {
    opening: Vec<u8>,
    /// Bytes that have arrived. Those before `start` are done with.
    buffer: Vec<u8>,
    start: usize,
    message: Vec<u8>,
}

impl Frames {
    pub(super) fn new(token: &str) -> Self {
        Self {
            opening: [b"\0", token.as_bytes()].concat(),
            buffer: Vec::new(),
            start: 0,
            message: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend_from_slice(bytes);
    }

    /// `None` until more has arrived.
    pub(super) fn next(&mut self) -> Option<Piece> {
        loop {
            let rest = &self.buffer[self.start..];
            let may_open =
                |at: usize| rest[at] == 0 && rest[at..].iter().zip(&self.opening).all(|(a, b)| a == b);
            let mut output = (0..rest.len()).find(|&at| may_open(at)).unwrap_or(rest.len());
            if output == 0 {
                let body = rest.get(self.opening.len()..)?;
                match body
                    .iter()
                    .position(|&byte| byte == 0)
                    .and_then(|end| Some((end, body[..end].split_first()?)))
                {
                    Some((end, (&mark, json))) => {
                        self.message.extend(json.iter().take(LARGEST_MESSAGE - self.message.len()));
                        self.start += self.opening.len() + end + 1;
                        if mark == b'.' {
                            return Some(parse(&std::mem::take(&mut self.message)));
                        }
                        continue;
                    }
                    None if body.len() < LONGEST_FRAME && !body.contains(&0) => return None,
                    None => output = self.opening.len(),
                }
            }
            self.start += output;
            return Some(Piece::Output(rest[..output].into()));
        }
    }
}

fn parse(json: &[u8]) -> Piece {
    let unreadable =
        |_| Piece::Output(b"[An image or a call was too large, or held text that is not Unicode.]\n".into());
    serde_json::from_slice(json).map_or_else(unreadable, Piece::Message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_and_output_come_apart_wherever_the_stream_is_cut() {
        let stream = b"a\0b\0TO\0TOKEN+{\"do\0c\0TOKEN.ne\":true}\0d";
        for cut in 0..stream.len() {
            let (mut frames, mut seen) = (Frames::new("TOKEN"), Vec::new());
            for part in [&stream[..cut], &stream[cut..]] {
                frames.push(part);
                while let Some(piece) = frames.next() {
                    match piece {
                        Piece::Output(bytes) => seen.extend(bytes),
                        Piece::Message(message) => seen.extend(format!("<{message:?}>").bytes()),
                    }
                }
            }
            assert_eq!(seen, b"a\0b\0TOc<Done { done: true }>d");
        }
    }
}
