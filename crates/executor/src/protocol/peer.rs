//! One end of a connection.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};

use super::frame::{self, Channel, Header};
use super::{Failure, FailureKind, Operation};
use crate::lock;

/// Frames that may wait for a slow reader before their sender has to wait too.
const QUEUE: usize = 32;

/// Asks the other end, and answers it. Dropping the peer closes the connection.
pub struct Peer {
    outgoing: mpsc::Sender<Vec<u8>>,
    calls: Calls,
    next_id: AtomicU64,
    open: watch::Receiver<()>,
    task: AbortHandle,
}

/// A request from the other end.
pub struct Incoming {
    pub method: String,
    pub params: Value,
    pub payload: Vec<u8>,
    pub streamer: Streamer,
}

/// An operation's output as JSON, and its bytes.
pub type Response = Result<(Value, Vec<u8>), Failure>;

/// Sends an operation's bytes ahead of its response.
pub struct Streamer {
    id: u64,
    outgoing: mpsc::Sender<Vec<u8>>,
}

/// Calls that await a response. `None` once the connection has closed.
type Calls = Arc<Mutex<Option<HashMap<u64, mpsc::Sender<Arrival>>>>>;

enum Arrival {
    Chunk(Channel, Vec<u8>),
    Done(Response),
}

impl Peer {
    /// Starts talking. Each request from the other end runs `handler` in a task of its own.
    pub fn start<F: Future<Output = Response> + Send + 'static>(
        reader: impl AsyncRead + Unpin + Send + 'static,
        writer: impl AsyncWrite + Unpin + Send + 'static,
        handler: impl Fn(Incoming) -> F + Send + 'static,
    ) -> Self {
        let (outgoing, frames) = mpsc::channel(QUEUE);
        let calls: Calls = Arc::new(Mutex::new(Some(HashMap::new())));
        let (while_open, open) = watch::channel(());
        let task = tokio::spawn({
            let (outgoing, calls) = (outgoing.clone(), CloseOnDrop(calls.clone()));
            async move {
                let (_while_open, calls) = (while_open, calls);
                tokio::select! {
                    () = read_frames(reader, outgoing, &calls.0, handler) => {}
                    () = write_frames(writer, frames) => {}
                }
            }
        });
        Self { outgoing, calls, next_id: AtomicU64::new(1), open, task: task.abort_handle() }
    }

    /// Asks for one operation. Dropping the future cancels it at the other end.
    pub async fn call<O: Operation>(
        &self,
        operation: &O,
        payload: &[u8],
    ) -> Result<(O::Output, Vec<u8>), Failure> {
        self.stream(operation, payload, |_, _| {}).await
    }

    /// Like [`call`](Self::call), for an operation that sends bytes while it runs.
    pub async fn stream<O: Operation>(
        &self,
        operation: &O,
        payload: &[u8],
        mut on_chunk: impl FnMut(Channel, &[u8]),
    ) -> Result<(O::Output, Vec<u8>), Failure> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let params = serde_json::to_value(operation).map_err(Failure::other)?;
        let request = frame::encode(&Header::Request { id, method: O::METHOD.into(), params }, payload)?;
        let (sender, mut arrivals) = mpsc::channel(QUEUE);
        lock(&self.calls).as_mut().ok_or_else(disconnected)?.insert(id, sender);
        let _cancel = CancelOnDrop { peer: self, id };
        self.outgoing.send(request).await.map_err(|_| disconnected())?;
        loop {
            match arrivals.recv().await.ok_or_else(disconnected)? {
                Arrival::Chunk(channel, bytes) => on_chunk(channel, &bytes),
                Arrival::Done(response) => {
                    let (output, bytes) = response?;
                    return Ok((serde_json::from_value(output).map_err(Failure::other)?, bytes));
                }
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.calls).is_none()
    }

    /// Waits until the connection has closed.
    pub async fn closed(&self) {
        let _ = self.open.clone().changed().await;
    }

    /// Closes the connection, and fails the calls under way.
    pub fn close(&self) {
        self.task.abort();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.close();
    }
}

impl Streamer {
    /// Waits while the other end is behind.
    pub async fn send(&self, channel: Channel, bytes: &[u8]) -> Result<(), Failure> {
        let frame = frame::encode(&Header::Stream { id: self.id, channel }, bytes)?;
        self.outgoing.send(frame).await.map_err(|_| disconnected())
    }

    async fn respond(&self, response: Response) {
        let encode = |result, bytes: &[u8]| frame::encode(&Header::Response { id: self.id, result }, bytes);
        let frame = match response {
            Ok((output, bytes)) => encode(Ok(output), &bytes).or_else(|error| encode(Err(error.into()), &[])),
            Err(failure) => encode(Err(failure), &[]),
        };
        if let Ok(frame) = frame {
            let _ = self.outgoing.send(frame).await;
        }
    }
}

async fn read_frames<F: Future<Output = Response> + Send + 'static>(
    reader: impl AsyncRead + Unpin,
    outgoing: mpsc::Sender<Vec<u8>>,
    calls: &Calls,
    handler: impl Fn(Incoming) -> F,
) {
    let mut reader = BufReader::new(reader);
    let mut tasks = JoinSet::new();
    let mut running = HashMap::<u64, AbortHandle>::new();
    while let Ok((header, payload)) = frame::read(&mut reader).await {
        while tasks.try_join_next().is_some() {}
        running.retain(|_, task| !task.is_finished());
        let (caller, arrival) = match header {
            Header::Request { id, method, params } => {
                let streamer = || Streamer { id, outgoing: outgoing.clone() };
                let (work, streamer) =
                    (handler(Incoming { method, params, payload, streamer: streamer() }), streamer());
                running.insert(id, tasks.spawn(async move { streamer.respond(work.await).await }));
                continue;
            }
            Header::Cancel { id } => {
                running.remove(&id).inspect(|task| task.abort());
                continue;
            }
            Header::Stream { id, channel } => (
                lock(calls).as_ref().and_then(|calls| calls.get(&id).cloned()),
                Arrival::Chunk(channel, payload),
            ),
            Header::Response { id, result } => {
                let response = result.map(|output| (output, payload));
                (lock(calls).as_mut().and_then(|calls| calls.remove(&id)), Arrival::Done(response))
            }
        };
        if let Some(caller) = caller {
            let _ = caller.send(arrival).await;
        }
    }
}

async fn write_frames(mut writer: impl AsyncWrite + Unpin, mut frames: mpsc::Receiver<Vec<u8>>) {
    while let Some(frame) = frames.recv().await {
        if writer.write_all(&frame).await.is_err() || writer.flush().await.is_err() {
            return;
        }
    }
}

struct CloseOnDrop(Calls);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        lock(&self.0).take();
    }
}

struct CancelOnDrop<'a> {
    peer: &'a Peer,
    id: u64,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let unanswered = lock(&self.peer.calls).as_mut().and_then(|calls| calls.remove(&self.id)).is_some();
        if unanswered
            && let Ok(frame) = frame::encode(&Header::Cancel { id: self.id }, &[])
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let outgoing = self.peer.outgoing.clone();
            runtime.spawn(async move { outgoing.send(frame).await });
        }
    }
}

fn disconnected() -> Failure {
    Failure::new(FailureKind::Disconnected, "the sandbox's executor ended")
}

#[cfg(test)]
mod tests {
    use tokio::io::{duplex, split};

    use super::*;
    use crate::protocol::ShellClose;

    async fn refuse(_: Incoming) -> Response {
        Err(Failure::other("refused"))
    }

    fn close(shell: &str) -> ShellClose {
        ShellClose { shell: shell.into() }
    }

    #[tokio::test]
    async fn a_slow_call_holds_up_no_other_and_ends_when_dropped() {
        let (near, far) = duplex(64);
        let ((near_in, near_out), (far_in, far_out)) = (split(near), split(far));
        let (alive, mut ended) = mpsc::channel::<()>(1);
        let alive = Mutex::new(Some(alive));
        let far = Peer::start(far_in, far_out, move |request: Incoming| {
            let held = (request.params["shell"] == "slow").then(|| lock(&alive).take());
            async move {
                if let Some(_held) = held {
                    std::future::pending::<()>().await;
                }
                Ok((Value::Null, request.payload))
            }
        });
        let near = Peer::start(near_in, near_out, refuse);

        let (slow, quick) = (close("slow"), close("quick"));
        tokio::select! {
            biased;
            _ = near.call(&slow, &[]) => panic!("the slow call answered"),
            answer = near.call(&quick, &[7; 1000]) => assert_eq!(answer.unwrap().1, [7; 1000]),
        }
        assert_eq!(ended.recv().await, None);
        assert_eq!(far.call(&quick, &[]).await.unwrap_err().message, "refused");
    }

    #[tokio::test]
    async fn an_oversized_frame_closes_the_connection() {
        let (near, mut far) = duplex(1024);
        let (near_in, near_out) = split(near);
        let near = Peer::start(near_in, near_out, refuse);
        far.write_all(&[0xff; 8]).await.unwrap();
        assert_eq!(near.call(&close("a"), &[]).await.unwrap_err().kind, FailureKind::Disconnected);
        assert!(near.is_closed());
    }
}
