//! Work on conversations that a signal can interrupt.

use ironhand_sdk::Conversation;
use ironhand_sdk::hosting::Signals;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::failure::{Exit, Failure};

/// Tells work of several parts whether to start the next.
#[derive(Clone, Default)]
pub(crate) struct Signalled(CancellationToken);

impl Signalled {
    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.0.is_cancelled() { Err(Failure::interrupted()) } else { Ok(()) }
    }

    /// `None` if a signal cuts it off.
    pub(crate) async fn unless_first<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.0.cancelled() => None,
            done = work => Some(done),
        }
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
            let mut signals = Signals::listen()?;
            let obey_signals = async {
                signals.next().await;
                signalled.0.cancel();
                conversations.iter().for_each(Conversation::interrupt);
                signals.next().await;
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
