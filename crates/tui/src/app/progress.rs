//! What a sandbox says while it takes long. The interface owns the screen, so it comes here in place of stderr.

use tokio::sync::mpsc;

pub(super) struct Progress {
    sender: mpsc::UnboundedSender<String>,
    lines: mpsc::UnboundedReceiver<String>,
}

impl Progress {
    pub(super) fn new() -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        Self { sender, lines }
    }

    pub(super) fn reporter(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let sender = self.sender.clone();
        move |line| _ = sender.send(line.into())
    }

    pub(super) async fn next(&mut self) -> Option<String> {
        self.lines.recv().await
    }
}
