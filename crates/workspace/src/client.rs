//! The host's side of an executor.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use ironhand_executor::protocol::{
    Channel, Exec, ExecEnd, Expect, Failure, FileInfo, Operation, Peer, ProcessStart, ReadFile, Welcome,
    WriteFile,
};
use tokio::io::DuplexStream;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::{Backend, Connection, Description, OpenError, Program, Reach};

const START_TIMEOUT: Duration = Duration::from_secs(20);
const END_TIMEOUT: Duration = Duration::from_secs(2);
/// The most that [`Workspace::exec`] keeps of each output.
const MAX_COMMAND_OUTPUT: usize = 16 << 20;

/// Runs operations in an executor. If that one dies, the next operation starts another.
///
/// Dropping the workspace ends the executor and everything that it started.
pub struct Workspace {
    backend: Box<dyn Backend>,
    platform: String,
    link: Mutex<Option<Link>>,
}

struct Link {
    peer: Arc<Peer>,
    ended: Pin<Box<dyn Future<Output = String> + Send>>,
}

/// What a command without a terminal did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandOutput {
    /// A signal counts as 128 plus its number.
    pub exit_code: i32,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// Whether either output went beyond 16 MiB, and lost the rest.
    pub truncated: bool,
    /// Whether it was killed for taking too long.
    pub timed_out: bool,
}

impl Workspace {
    /// Connects at once, so that a backend which does not work fails here. Also returns warnings.
    pub async fn start(backend: impl Backend + 'static) -> Result<(Self, Vec<String>), OpenError> {
        let (link, welcome) = Link::open(&backend).await?;
        let platform = format!("{} {}", welcome.os, welcome.arch);
        Ok((Self { backend: Box::new(backend), platform, link: Mutex::new(Some(link)) }, welcome.warnings))
    }

    pub fn description(&self) -> &Description {
        self.backend.description()
    }

    /// The executor's system, such as `linux x86_64`.
    pub fn platform(&self) -> &str {
        &self.platform
    }

    /// See [`Backend::audit`].
    pub fn audit(&self) -> Vec<String> {
        self.backend.audit()
    }

    pub async fn call<O: Operation>(
        &self,
        operation: &O,
        payload: &[u8],
    ) -> Result<(O::Output, Vec<u8>), Failure> {
        self.peer().await?.call(operation, payload).await
    }

    pub async fn read_file(
        &self,
        path: impl Into<PathBuf>,
        max_bytes: u64,
    ) -> Result<(FileInfo, Vec<u8>), Failure> {
        self.call(&ReadFile { path: path.into(), max_bytes }, &[]).await
    }

    pub async fn write_file(
        &self,
        path: impl Into<PathBuf>,
        bytes: &[u8],
        expect: Expect,
    ) -> Result<FileInfo, Failure> {
        Ok(self.call(&WriteFile { path: path.into(), expect }, bytes).await?.0)
    }

    /// Runs a command to its end. Dropping the future kills it.
    pub async fn exec(&self, exec: &Exec, input: &[u8]) -> Result<CommandOutput, Failure> {
        let mut output = CommandOutput::default();
        let collect = |channel, bytes: &[u8]| {
            let kept = match channel {
                Channel::Stdout => &mut output.stdout,
                Channel::Stderr => &mut output.stderr,
            };
            let room = MAX_COMMAND_OUTPUT - kept.len();
            output.truncated |= bytes.len() > room;
            kept.extend_from_slice(&bytes[..bytes.len().min(room)]);
        };
        let end = self.exec_streaming(exec, input, collect).await?;
        Ok(CommandOutput { exit_code: end.exit_code, timed_out: end.timed_out, ..output })
    }

    /// Like [`exec`](Self::exec), and hands over the output as it comes.
    pub async fn exec_streaming(
        &self,
        exec: &Exec,
        input: &[u8],
        on_output: impl FnMut(Channel, &[u8]),
    ) -> Result<ExecEnd, Failure> {
        Ok(self.peer().await?.stream(exec, input, on_output).await?.0)
    }

    /// Starts a program to talk to. The stream is its input and output.
    pub async fn start_program(&self, request: &ProcessStart) -> Result<(Program, DuplexStream), Failure> {
        Program::start(self.peer().await?, request).await
    }

    /// A sandbox cannot change while it runs, so this ends the executor and everything that it started.
    pub async fn change_reach(&self, change: &Reach) -> Result<(), OpenError> {
        let mut link = self.link.lock().await;
        self.backend.change_reach(change)?;
        if let Some(old) = link.take() {
            old.close().await;
        }
        Ok(())
    }

    /// Ends the executor and everything that it started, and waits for that.
    pub async fn stop(&self) {
        if let Some(link) = self.link.lock().await.take() {
            link.close().await;
        }
    }

    async fn peer(&self) -> Result<Arc<Peer>, Failure> {
        let mut link = self.link.lock().await;
        if let Some(dead) = link.take_if(|link| link.peer.is_closed()) {
            dead.close().await;
        }
        if let Some(link) = &*link {
            return Ok(link.peer.clone());
        }
        let restarted = Link::open(&*self.backend).await;
        let (new, _) =
            restarted.map_err(|error| Failure::other(format!("the sandbox could not restart: {error}")))?;
        Ok(link.insert(new).peer.clone())
    }
}

impl Link {
    async fn open(backend: &dyn Backend) -> Result<(Self, Welcome), OpenError> {
        let Connection { reader, writer, hello, ended } = backend.connect().await?;
        let peer = Peer::start(reader, writer, async |request| {
            Err(Failure::other(format!("the host does not offer `{}`", request.method)))
        });
        let link = Self { peer: Arc::new(peer), ended };
        let failure = match timeout(START_TIMEOUT, link.peer.call(&hello, &[])).await {
            Ok(Ok((welcome, _))) => return Ok((link, welcome)),
            Ok(Err(failure)) => failure.message,
            Err(_) => format!("the executor did not answer within {} s", START_TIMEOUT.as_secs()),
        };
        let last_words = link.close().await;
        Err(OpenError::Unavailable(if last_words.is_empty() { failure } else { last_words }))
    }

    async fn close(self) -> String {
        self.peer.close();
        timeout(END_TIMEOUT, self.ended).await.unwrap_or_default()
    }
}
