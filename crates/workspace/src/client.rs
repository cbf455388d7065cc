//! The host's side of an executor.

mod lifecycle;
mod transfer;

use std::path::PathBuf;
use std::sync::Arc;

use ironhand_executor::protocol::{
    Channel, Exec, ExecEnd, Expect, Failure, FileInfo, Operation, ProcessStart, ReadFile, WriteFile,
};
use tokio::io::DuplexStream;

use self::lifecycle::Core;
pub(crate) use self::lifecycle::Services;
use crate::{Backend, Description, OpenError, Program, Reach, lock};

/// The most that [`Workspace::exec`] keeps of each output.
const MAX_COMMAND_OUTPUT: usize = 16 << 20;

/// Runs operations in an executor. If that one dies, the next operation starts another.
///
/// Dropping the workspace ends the executor and everything that it started. For a container, a pod or another
/// machine that takes a while, which [`close`](Self::close) waits for.
pub struct Workspace {
    core: Arc<Core>,
    platform: String,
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
        Self::start_with(backend, Services::default()).await
    }

    pub(crate) async fn start_with(
        backend: impl Backend + 'static,
        services: Services,
    ) -> Result<(Self, Vec<String>), OpenError> {
        // Made first, so that a start which is given up half way still leaves nothing behind.
        let mut workspace =
            Self { core: Arc::new(Core::new(Box::new(backend), services)), platform: String::new() };
        match workspace.core.begin().await {
            Ok(welcome) => {
                workspace.platform = format!("{} {}", welcome.os, welcome.arch);
                let warnings = [welcome.warnings, workspace.core.take_warnings()].concat();
                Ok((workspace, warnings))
            }
            Err(error) => {
                workspace.close().await;
                Err(error)
            }
        }
    }

    pub fn description(&self) -> &Description {
        self.core.backend.description()
    }

    /// The executor's system, such as `linux x86_64`.
    pub fn platform(&self) -> &str {
        &self.platform
    }

    /// Warnings for the user since the last call: see [`Backend::audit`], and files that could not be copied.
    pub fn audit(&self) -> Vec<String> {
        [self.core.backend.audit(), self.core.take_warnings()].concat()
    }

    /// What has become of the sandbox since the last call, for the model and the user. If the executor has died,
    /// it is replaced first, since only that shows what is left.
    pub async fn news(&self) -> Vec<String> {
        self.core.news().await
    }

    /// If commands work on a copy, brings their changes to the directory and the user's to the copy. What goes
    /// wrong is told by [`audit`](Self::audit).
    pub async fn synchronise(&self) {
        self.core.synchronise().await;
    }

    pub async fn call<O: Operation>(
        &self,
        operation: &O,
        payload: &[u8],
    ) -> Result<(O::Output, Vec<u8>), Failure> {
        self.core.peer().await?.call(operation, payload).await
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
        let (mut end, _) = self.core.peer().await?.stream(exec, input, on_output).await?;
        lock(&self.core.news).append(&mut end.incidents);
        Ok(end)
    }

    /// Starts a program to talk to. The stream is its input and output.
    pub async fn start_program(&self, request: &ProcessStart) -> Result<(Program, DuplexStream), Failure> {
        Program::start(self.core.peer().await?, request).await
    }

    /// Connects to a port on the sandbox's loopback.
    pub async fn connect(&self, port: u16) -> Result<DuplexStream, Failure> {
        crate::tunnel::connect(self.core.peer().await?, port).await
    }

    /// A sandbox cannot change while it runs, so this ends the executor and everything that it started.
    pub async fn change_reach(&self, change: &Reach) -> Result<(), OpenError> {
        self.core.stop(|backend| backend.change_reach(change)).await
    }

    /// Ends the executor and everything that it started, and waits for that. The next operation starts another.
    pub async fn stop(&self) {
        let _ = self.core.stop(|_| Ok(())).await;
    }

    /// Brings the last changes back, and removes the container, pod or copy, unless that is to be kept.
    pub async fn close(&self) {
        self.core.close().await;
    }

    /// For one that was opened before its [`Options::fence`](crate::Options::fence) was there. Only the first counts.
    pub fn obey(&self, fence: crate::Fence) {
        self.core.obey(fence);
    }

    /// Hangs up, and leaves a daemon as a killed host would, for the next to come back to.
    pub async fn leave(&self) {
        if self.description().is_lasting { self.core.leave().await } else { self.close().await }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let description = self.description();
        if (description.is_lasting || description.image.is_some())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let core = self.core.clone();
            runtime.spawn(async move { core.close().await });
        }
    }
}
