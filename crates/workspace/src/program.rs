//! A long-lived program in the sandbox, to talk to through its input and output.

use std::sync::Arc;

use ironhand_executor::protocol::{
    Failure, Peer, ProcessEnd, ProcessInterrupt, ProcessKill, ProcessRead, ProcessResize, ProcessStart,
    ProcessWrite, WindowSize,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

const BUFFER: usize = 256 << 10;

/// Dropping it kills the program, with all that it started.
pub struct Program {
    id: u64,
    peer: Arc<Peer>,
    end: watch::Receiver<Option<ProcessEnd>>,
    _pumps: JoinSet<()>,
}

impl Program {
    /// Also returns the stream that writes to its input and reads its output, to the end of the program.
    pub(crate) async fn start(
        peer: Arc<Peer>,
        request: &ProcessStart,
    ) -> Result<(Self, DuplexStream), Failure> {
        let (id, _) = peer.call(request, &[]).await?;
        let ((near, far), (ended, end), mut pumps) =
            (tokio::io::duplex(BUFFER), watch::channel(None), JoinSet::new());
        let (mut input, mut output) = tokio::io::split(far);
        pumps.spawn({
            let peer = peer.clone();
            async move {
                let mut buffer = vec![0; BUFFER];
                while let Ok(size @ 1..) = input.read(&mut buffer).await {
                    // A program that no longer reads shows that by ending.
                    let _ = peer.call(&ProcessWrite(id), &buffer[..size]).await;
                }
            }
        });
        pumps.spawn({
            let peer = peer.clone();
            async move {
                let end = loop {
                    match peer.call(&ProcessRead(id), &[]).await {
                        Ok((None, bytes)) => _ = output.write_all(&bytes).await,
                        Ok((Some(end), _)) => break end,
                        Err(failure) => break ProcessEnd { exit_code: -1, stderr: failure.message },
                    }
                };
                ended.send_replace(Some(end));
                let _ = output.shutdown().await;
            }
        });
        Ok((Self { id, peer, end, _pumps: pumps }, near))
    }

    /// As Ctrl-C would.
    pub async fn interrupt(&self) {
        let _ = self.peer.call(&ProcessInterrupt(self.id), &[]).await;
    }

    /// Changes the size of its terminal, if it has one.
    pub async fn resize(&self, size: WindowSize) {
        let _ = self.peer.call(&ProcessResize(self.id, size), &[]).await;
    }

    /// How it ended, if it has. That is known by the time that its stream ends. -1 is the end of the sandbox.
    pub fn end(&self) -> Option<ProcessEnd> {
        self.end.borrow().clone()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let (peer, id) = (self.peer.clone(), self.id);
            runtime.spawn(async move { peer.call(&ProcessKill(id), &[]).await });
        }
    }
}
