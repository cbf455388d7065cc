//! The terminal interface: a front end on the SDK.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod app;
mod composer;
mod dialog;
mod diff;
mod editor;
mod markdown;
mod menu;
mod painter;
mod prompt;
mod recall;
pub mod style;
mod terminal;
mod text;
mod transcript;
pub mod units;
mod view;
pub mod words;

use std::future::poll_fn;
use std::io::{IsTerminal, stdin, stdout};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::task::Poll;

use ironhand_sdk::Config;

use self::app::{App, Halt};

/// What the command line asks of the interface.
pub struct Start {
    /// Reads the settings and lays the flags over them. Called again after they change on disk.
    pub config: Box<dyn Fn() -> ironhand_sdk::Result<Config> + Send + Sync>,
    /// Given with `-C`, or else that of the conversation to go on with.
    pub directory: Option<PathBuf>,
    /// The first message.
    pub task: Option<String>,
    /// A conversation to go on with. The inner `None` lets the user pick one.
    pub resume: Option<Option<String>>,
    /// Work in a git worktree. The inner `None` puts it beside the repository.
    pub worktree: Option<Option<PathBuf>>,
}

/// Whether there is a terminal that [`run`] can work in.
pub fn has_terminal() -> bool {
    stdin().is_terminal() && stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb")
}

/// Takes over the terminal until the user leaves.
pub async fn run(start: Start) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let config = (start.config)()?;
    let directory = start.directory.as_deref().or(config.directory()).unwrap_or(Path::new("."));
    // A server's paths are not this machine's.
    let directory =
        if config.server().is_some() { Ok(directory.into()) } else { directory.canonicalize() }
            .map_err(|error| format!("the workspace {} cannot be opened: {error}", directory.display()))?;

    let mut app = App::open(start, config, directory)?;
    let Ok(halt) = survive_panic(app.serve()).await else {
        app.abandon().await;
        return Err(
            "the interface failed, which is a bug in Ironhand. Nothing is lost: ironhand --last".into()
        );
    };
    app.leave().await;
    match halt {
        Halt::Cancelled | Halt::Leave => Ok(()),
        Halt::Failed(error) => Err(error.into()),
        Halt::Broken(error) => Err(error.into()),
    }
}

async fn survive_panic<T>(work: impl Future<Output = T>) -> std::thread::Result<T> {
    let mut work = pin!(work);
    poll_fn(|context| match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))) {
        Ok(progress) => progress.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
    .await
}
