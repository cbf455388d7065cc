//! A byte stream between a host and a daemon that outlasts the connections which carry it.
//!
//! Each end keeps what it has sent until the other has used it. A new connection opens with a [`Greeting`] and an
//! [`Answer`], which say how much has arrived, and goes on from there. So nothing above this layer notices a drop.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream,
};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::lock;

/// The most that one end sends ahead of what the other has used.
const WINDOW: usize = 8 << 20;
const PIECE: usize = 128 << 10;
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A connection that is silent for this long is given up.
pub const SILENCE: Duration = Duration::from_secs(30);
const LONGEST_LINE: u64 = 4096;

/// What a host says first, as a line of JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Greeting {
    pub stream: String,
    /// How much of that stream has arrived. `None` begins it, in place of any other.
    pub received: Option<u64>,
    /// Rises with each host that takes the conversation over. One with a lower number is turned away.
    pub epoch: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Carrying {
        received: u64,
    },
    /// The daemon that had the stream is gone.
    Unknown,
    Superseded,
}

pub struct Tether {
    shared: Arc<Shared>,
    _pumps: JoinSet<()>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// What the other end has yet to use. It starts `acknowledged` bytes into the stream.
    outbox: VecDeque<u8>,
    acknowledged: u64,
    inbox: VecDeque<u8>,
    received: u64,
    used: u64,
    is_closed: bool,
}

impl Tether {
    /// Also returns the stream itself.
    pub fn new() -> (Self, DuplexStream) {
        let ((near, far), shared, mut pumps) =
            (tokio::io::duplex(PIECE), Arc::<Shared>::default(), JoinSet::new());
        let (from_near, to_near) = tokio::io::split(far);
        pumps.spawn(shared.clone().fill_outbox(from_near));
        pumps.spawn(shared.clone().empty_inbox(to_near));
        (Self { shared, _pumps: pumps }, near)
    }

    pub fn received(&self) -> u64 {
        lock(&self.shared.state).received
    }

    /// Waits until the stream's user has dropped it.
    pub async fn closed(&self) {
        self.shared.until(|state| state.is_closed).await;
    }

    /// Uses one connection until it fails. Safe to cancel.
    pub async fn carry(
        &self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
        received_there: u64,
    ) {
        tokio::select! {
            _ = self.shared.receive(reader) => {}
            _ = self.shared.send(writer, received_there) => {}
        }
    }
}

impl Shared {
    async fn until(&self, condition: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition(&lock(&self.state)) {
                return;
            }
            changed.await;
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut lock(&self.state));
        self.changed.notify_waiters();
        outcome
    }

    async fn fill_outbox(self: Arc<Self>, mut near: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; PIECE];
        while let Ok(size @ 1..) = near.read(&mut buffer).await {
            self.until(|state| state.is_closed || state.outbox.len() + size <= WINDOW).await;
            self.change(|state| state.outbox.extend(&buffer[..size]));
        }
        self.change(|state| state.is_closed = true);
    }

    async fn empty_inbox(self: Arc<Self>, mut near: impl AsyncWrite + Unpin) {
        loop {
            self.until(|state| !state.inbox.is_empty()).await;
            let bytes = Vec::from(std::mem::take(&mut lock(&self.state).inbox));
            if near.write_all(&bytes).await.is_err() {
                return self.change(|state| state.is_closed = true);
            }
            self.change(|state| state.used += bytes.len() as u64);
        }
    }

    /// A frame is how much has been used, a length, and that many bytes.
    async fn send(&self, mut writer: impl AsyncWrite + Unpin, mut sent: u64) -> io::Result<()> {
        let mut told = 0;
        loop {
            let has_news = |state: &State| {
                state.acknowledged + state.outbox.len() as u64 > sent
                    || state.used - told >= WINDOW as u64 / 4
            };
            let _ = timeout(HEARTBEAT, self.until(has_news)).await;
            let frame = {
                let state = lock(&self.state);
                let start =
                    sent.checked_sub(state.acknowledged).filter(|&it| it <= state.outbox.len() as u64);
                let start = start.ok_or(io::ErrorKind::InvalidData)? as usize;
                let (front, back) = state.outbox.as_slices();
                let rest = front
                    .get(start..)
                    .filter(|it| !it.is_empty())
                    .unwrap_or_else(|| &back[start - front.len()..]);
                let bytes = &rest[..rest.len().min(PIECE)];
                (told, sent) = (state.used, sent + bytes.len() as u64);
                [&told.to_be_bytes()[..], &(bytes.len() as u32).to_be_bytes(), bytes].concat()
            };
            writer.write_all(&frame).await?;
            writer.flush().await?;
        }
    }

    async fn receive(&self, mut reader: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut buffer = vec![0; PIECE];
        loop {
            let frame = async {
                let (used, size) = (reader.read_u64().await?, reader.read_u32().await? as usize);
                reader.read_exact(buffer.get_mut(..size).ok_or(io::ErrorKind::InvalidData)?).await?;
                io::Result::Ok((used, size))
            };
            let (used, size) = timeout(SILENCE, frame).await??;
            self.change(|state| {
                let freed = used.saturating_sub(state.acknowledged);
                if freed > state.outbox.len() as u64 || state.inbox.len() + size > WINDOW {
                    return Err(io::ErrorKind::InvalidData);
                }
                state.outbox.drain(..freed as usize);
                state.inbox.extend(&buffer[..size]);
                (state.acknowledged, state.received) =
                    (state.acknowledged + freed, state.received + size as u64);
                Ok(())
            })?;
        }
    }
}

pub async fn write_line(writer: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    writer.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await?;
    writer.flush().await
}

pub async fn read_line<T: DeserializeOwned>(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<T> {
    let mut line = Vec::new();
    match timeout(SILENCE, reader.take(LONGEST_LINE).read_until(b'\n', &mut line)).await?? {
        0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the other end hung up")),
        _ => Ok(serde_json::from_slice(&line)?),
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{duplex, split};

    use super::*;

    #[tokio::test]
    async fn every_byte_arrives_once_over_connections_that_are_cut_anywhere() {
        let bytes: Vec<u8> = (0..WINDOW as u32 * 3 / 8).flat_map(u32::to_be_bytes).collect();
        let ((host, near), (daemon, far)) = (Tether::new(), Tether::new());
        let ((mut echoed, mut input), (mut far_in, mut far_out)) = (split(near), split(far));
        let (mut back, mut cuts) = (vec![0; bytes.len()], 0);
        let talk = async { tokio::try_join!(input.write_all(&bytes), echoed.read_exact(&mut back)).unwrap() };
        let connect_again_and_again = async {
            for allowance in (1..).map(|round: u64| round.pow(3) * 7919 % 900_000) {
                let (one, other) = duplex(50_000);
                let ((host_in, host_out), (daemon_in, daemon_out)) = (split(one), split(other));
                let (at_host, at_daemon) = (host.received(), daemon.received());
                tokio::select! {
                    () = host.carry(host_in.take(allowance), host_out, at_daemon) => cuts += 1,
                    () = daemon.carry(daemon_in.take(allowance + 5), daemon_out, at_host) => cuts += 1,
                }
            }
        };
        tokio::select! {
            _ = talk => {}
            _ = tokio::io::copy(&mut far_in, &mut far_out) => panic!("the stream ended"),
            () = connect_again_and_again => {}
        }
        assert!(back == bytes && cuts > 20, "{cuts} cuts");
    }

    #[tokio::test]
    async fn an_end_that_claims_more_than_was_sent_loses_its_connection() {
        let ((tether, _stream), (one, mut other)) = (Tether::new(), duplex(64));
        other.write_all(&[&9u64.to_be_bytes()[..], &1u32.to_be_bytes(), b"x"].concat()).await.unwrap();
        let (reader, writer) = split(one);
        tether.carry(reader, writer, 0).await;
        assert_eq!(tether.received(), 0);
    }
}
