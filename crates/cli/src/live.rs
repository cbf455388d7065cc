//! Work on conversations that a signal can interrupt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ironhand_sdk::Conversation;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;

use crate::failure::{Exit, Failure};

/// Tells work of several parts whether to start the next.
#[derive(Clone, Default)]
pub(crate) struct Signalled(Arc<AtomicBool>);

impl Signalled {
    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.0.load(Ordering::Relaxed) { Err(Failure::interrupted()) } else { Ok(()) }
    }
}

/// Does `work`, and then closes the conversations.
///
/// The first signal interrupts them. A second ends the process, which the log and the sandbox can take.
pub(crate) fn spawn<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send + 'static>(
    conversations: Vec<Conversation>,
    work: impl FnOnce(Signalled) -> F,
) -> JoinHandle<Result<T, Failure>> {
    let signalled = Signalled::default();
    let work = work(signalled.clone());
    tokio::spawn(async move {
        let outcome = async {
            let [interrupt, terminate, hangup] =
                [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
            let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
            let mut next_signal = async || {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                    _ = hangup.recv() => {}
                }
            };
            let obey_signals = async {
                next_signal().await;
                signalled.0.store(true, Ordering::Relaxed);
                conversations.iter().for_each(Conversation::interrupt);
                next_signal().await;
                std::process::exit(Exit::Interrupted as i32)
            };
            tokio::select! {
                biased;
                outcome = work => outcome,
                never = obey_signals => never,
            }
        };
        let outcome = outcome.await;
        for conversation in &conversations {
            conversation.close().await;
        }
        outcome
    })
}
