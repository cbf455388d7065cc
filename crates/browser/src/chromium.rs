//! A running Chromium, and the DevTools protocol: JSON messages on a pipe, each ended by a zero byte.

mod events;
mod launch;
mod page;
mod state;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ironhand_workspace::Program;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

pub(crate) use page::Page;
pub(crate) use state::{Load, State};

pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(15);
const MAX_MESSAGE: u64 = 64 << 20;
/// Events become trees, which take many times their size.
const MAX_EVENT: usize = 4 << 20;
const QUEUE: usize = 1024;

/// Why something could not be done.
#[derive(Debug)]
pub(crate) enum Fault {
    Ended,
    /// A dialog holds the page up until it is answered.
    Dialog,
    NoAnswer,
    /// In Chromium's words.
    Refused(String),
    /// In words for the model.
    Told(String),
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Told(message)
    }
}

/// Dropping it ends Chromium.
pub(crate) struct Chromium {
    link: Arc<Link>,
    program: Program,
    _pumps: JoinSet<()>,
}

type Answer = Result<Box<RawValue>, Fault>;

struct Link {
    outgoing: mpsc::Sender<Vec<u8>>,
    last_id: AtomicU64,
    calls: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    state: watch::Sender<State>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
    method: Option<String>,
    session_id: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

impl Chromium {
    fn connect(program: Program, stream: DuplexStream) -> Self {
        let ((reader, mut writer), (outgoing, mut queue)) = (tokio::io::split(stream), mpsc::channel(QUEUE));
        let (last_id, calls, state) = Default::default();
        let (link, mut pumps) = (Arc::new(Link { outgoing, last_id, calls, state }), JoinSet::new());
        pumps.spawn(async move {
            while let Some(message) = queue.recv().await
                && writer.write_all(&message).await.is_ok()
            {}
        });
        pumps.spawn(link.clone().listen(BufReader::with_capacity(64 << 10, reader)));
        Self { link, program, _pumps: pumps }
    }

    /// Asks the browser itself. [`Page::call`] asks a tab.
    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value, Fault> {
        self.ask(None, method, params, ANSWER_TIME).await
    }

    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
        limit: Duration,
    ) -> Result<T, Fault> {
        let (sender, answer) = oneshot::channel();
        self.link.send(session, method, params, Some(sender));
        let answer = tokio::select! {
            biased;
            answer = answer => answer.map_err(|_| Fault::NoAnswer)??,
            () = self.until(|state| state.has_ended) => return Err(Fault::Ended),
            () = tokio::time::sleep(limit) => return Err(Fault::NoAnswer),
        };
        serde_json::from_str(answer.get())
            .map_err(|_| Fault::Refused(format!("its answer to {method} cannot be read")))
    }

    pub(crate) fn state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.link.state.borrow())
    }

    pub(crate) fn change<T: Default>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut output = T::default();
        self.link.state.send_modify(|state| output = change(state));
        output
    }

    /// Also returns when Chromium ends.
    pub(crate) async fn until(&self, holds: impl Fn(&State) -> bool) {
        let _ = self.link.state.subscribe().wait_for(|state| state.has_ended || holds(state)).await;
    }
}

impl Link {
    fn send(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
        answer: Option<oneshot::Sender<Answer>>,
    ) {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut message = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        let mut calls = self.calls();
        calls.retain(|_, caller| !caller.is_closed());
        // The queue fills only if Chromium has stopped reading, and then no answer would come.
        if self.outgoing.try_send(format!("{message}\0").into_bytes()).is_ok() {
            calls.extend(answer.map(|answer| (id, answer)));
        }
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<u64, oneshot::Sender<Answer>>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn listen(self: Arc<Self>, mut reader: impl AsyncBufRead + Unpin) {
        loop {
            let mut bytes = Vec::new();
            let Ok(1..) = (&mut reader).take(MAX_MESSAGE).read_until(0, &mut bytes).await else { break };
            match bytes.pop() {
                Some(0) => self.receive(&bytes),
                // The rest of it follows, and is dropped because it does not parse.
                _ => self.refuse_oversized(&bytes),
            }
        }
        self.state.send_modify(|state| state.has_ended = true);
    }

    fn refuse_oversized(&self, bytes: &[u8]) {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(32)]);
        let id = start.strip_prefix("{\"id\":").and_then(|rest| rest.split(',').next()?.parse().ok());
        if let Some(caller) = id.and_then(|id| self.calls().remove(&id)) {
            let _ = caller.send(Err(Fault::Refused(format!("its answer is over {} MiB", MAX_MESSAGE >> 20))));
        }
    }

    fn receive(&self, bytes: &[u8]) {
        let text = without_lone_surrogates(&String::from_utf8_lossy(bytes));
        let Ok(message) = serde_json::from_str::<Message>(&text) else { return };
        if let Some(caller) = message.id.and_then(|id| self.calls().remove(&id)) {
            let refusal = || Fault::Refused(message.error.map(|error| error.message).unwrap_or_default());
            let _ = caller.send(message.result.ok_or_else(refusal));
        } else if let (Some(method), Some(params)) = (message.method, message.params)
            && params.get().len() <= MAX_EVENT
            && let Ok(params) = serde_json::from_str(params.get())
        {
            let session = message.session_id.unwrap_or_default();
            let send = |session: &str, method: &str, params| self.send(Some(session), method, params, None);
            self.state.send_modify(|state| events::apply(state, &session, &method, &params, &send));
        }
    }
}

/// A script that cuts a string can leave half of an emoji. JSON allows that, and Rust's strings do not.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut clean, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        clean += &rest[..at];
        rest = &rest[at..];
        let (kept, length) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&rest[..12], 12),
            (Some(0xd800..0xe000), _) => ("\u{fffd}", 6),
            _ if rest.starts_with("\\\\") => (&rest[..2], 2),
            _ => (&rest[..1], 1),
        };
        clean += kept;
        rest = &rest[length..];
    }
    clean + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_an_emoji_is_replaced() {
        let json = super::without_lone_surrogates(r#""\ud83d\ude00 \ud83d \\ud83d \ude00\n""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), "😀 \u{fffd} \\ud83d \u{fffd}\n");
    }
}
