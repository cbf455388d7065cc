//! A person's own access to a workspace: files, commands and terminals. Nothing is logged or asked about.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ironhand_tools::Masker;
use ironhand_workspace::protocol::{
    Exec, Expect, Failure, FailureKind, ListDirectory, Listing, Locate, ProcessStart, ReadPiece, RemoveFile,
    WindowSize,
};
use ironhand_workspace::{Program, Workspace};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf};

use super::MOST_ENTRIES;
use crate::{Error, ErrorKind, Result};

const PIECE: u64 = 1 << 20;
/// A larger file arrives in pieces, as a new one.
const LARGEST_REWRITE: u64 = 16 << 20;
/// How long a terminal holds back what may be the start of a secret. A typed letter has to appear too.
const SUSPICION: Duration = Duration::from_millis(30);

#[derive(Clone)]
pub struct Workbench {
    pub(super) workspace: Arc<Workspace>,
    pub(super) masker: Arc<Masker>,
}

/// What a command did. Secrets are masked.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Ran {
    /// A signal counts as 128 plus its number.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Whether it was killed for taking too long.
    pub timed_out: bool,
    /// Whether an output went beyond 16 MiB, and lost the rest.
    pub truncated: bool,
}

/// Dropping both halves ends the shell with all that it started.
pub struct TerminalInput {
    program: Arc<Program>,
    keys: WriteHalf<DuplexStream>,
}

pub struct TerminalOutput {
    program: Arc<Program>,
    stream: ReadHalf<DuplexStream>,
    masker: Arc<Masker>,
    bytes: Vec<u8>,
    text: String,
}

impl Workbench {
    pub(crate) fn new(workspace: Arc<Workspace>, masker: Arc<Masker>) -> Self {
        Self { workspace, masker }
    }

    /// The files that hold keys, from the workspace's root. Not every sandbox can hide them.
    pub fn hidden(&self) -> &[PathBuf] {
        &self.workspace.description().hidden
    }

    /// Where `path` leads, as commands know it, unless that is outside the workspace.
    pub async fn locate(&self, path: &Path) -> Result<PathBuf> {
        let inside = path.strip_prefix(&self.workspace.description().directory).unwrap_or(path);
        Ok(self.workspace.call(&Locate(inside.into()), &[]).await.map_err(at(path))?.0)
    }

    pub async fn list(&self, path: &Path) -> Result<Listing> {
        self.workspace.synchronise().await;
        let list = ListDirectory { path: self.locate(path).await?, max_entries: MOST_ENTRIES };
        Ok(self.workspace.call(&list, &[]).await.map_err(at(path))?.0)
    }

    /// Part of a file that has been located. It is empty at the end.
    pub async fn read(&self, located: &Path, offset: u64) -> Result<Vec<u8>> {
        let piece = ReadPiece { path: located.into(), offset, max_bytes: PIECE };
        Ok(self.workspace.call(&piece, &[]).await.map_err(at(located))?.1)
    }

    /// Makes or replaces a file, all at once, with the bytes of one on this machine.
    pub async fn write(&self, path: &Path, from: &Path) -> Result<()> {
        let (located, failed) = (self.locate(path).await?, |error| Error::new(ErrorKind::Storage, error));
        if tokio::fs::metadata(from).await.map_err(failed)?.len() > LARGEST_REWRITE {
            self.workspace.upload(from, &located).await.map_err(at(path))?;
        } else {
            let bytes = tokio::fs::read(from).await.map_err(failed)?;
            self.workspace.write_file(located, &bytes, Expect::Anything).await.map_err(at(path))?;
        }
        self.workspace.synchronise().await;
        Ok(())
    }

    /// A link is removed itself.
    pub async fn remove(&self, path: &Path) -> Result<()> {
        let (folder, name) =
            path.parent().zip(path.file_name()).ok_or_else(|| Error::config("name a file"))?;
        let remove = RemoveFile { path: self.locate(folder).await?.join(name), expect: Expect::Anything };
        self.workspace.call(&remove, &[]).await.map_err(at(path))?;
        self.workspace.synchronise().await;
        Ok(())
    }

    /// Dropping the future kills the command.
    pub async fn exec(
        &self,
        command: &str,
        directory: &Path,
        input: &[u8],
        timeout: Duration,
    ) -> Result<Ran> {
        let exec = Exec {
            command: command.into(),
            directory: Some(self.locate(directory).await?),
            timeout_ms: timeout.as_millis().try_into().ok(),
            ..Exec::default()
        };
        self.workspace.synchronise().await;
        let output = self.workspace.exec(&exec, input).await.map_err(at(Path::new("the command")))?;
        self.workspace.synchronise().await;
        let text = |bytes: &[u8]| self.masker.mask(&String::from_utf8_lossy(bytes)).into_owned();
        Ok(Ran {
            exit_code: output.exit_code,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            timed_out: output.timed_out,
            truncated: output.truncated,
        })
    }

    /// Connects to a port on the sandbox's loopback.
    pub async fn connect(&self, port: u16) -> Result<DuplexStream> {
        let unreachable =
            |_| Error::new(ErrorKind::Sandbox, format!("nothing in the sandbox answers on port {port}"));
        self.workspace.connect(port).await.map_err(unreachable)
    }

    /// A new interactive bash, apart from the agent's.
    pub async fn terminal(&self, size: WindowSize) -> Result<(TerminalInput, TerminalOutput)> {
        let command = r"PS1='\w \$ ' exec bash --noprofile --norc -i".into();
        let start = ProcessStart { command, terminal: Some(size), ..ProcessStart::default() };
        let started = self.workspace.start_program(&start).await;
        let (program, stream) = started.map_err(|failure| Error::new(ErrorKind::Sandbox, failure))?;
        let (program, (stream, keys), (bytes, text)) =
            (Arc::new(program), tokio::io::split(stream), Default::default());
        let output =
            TerminalOutput { program: program.clone(), stream, masker: self.masker.clone(), bytes, text };
        Ok((TerminalInput { program, keys }, output))
    }
}

impl TerminalInput {
    pub async fn type_in(&mut self, keys: &[u8]) {
        // A shell that no longer reads shows that by ending.
        let _ = self.keys.write_all(keys).await;
    }

    pub async fn resize(&self, size: WindowSize) {
        self.program.resize(size).await;
    }
}

impl TerminalOutput {
    /// More of the screen, masked, or else the shell's exit code. Safe to cancel.
    pub async fn next(&mut self) -> Result<String, i32> {
        loop {
            self.bytes.reserve(16 << 10);
            let patience = if self.text.is_empty() { Duration::MAX } else { SUSPICION };
            let text = match tokio::time::timeout(patience, self.stream.read_buf(&mut self.bytes)).await {
                Ok(Ok(1..)) => {
                    let cut = self.bytes.utf8_chunks().last().map_or(0, |last| last.invalid().len());
                    let whole: Vec<_> = self.bytes.drain(..self.bytes.len() - cut).collect();
                    self.text += &String::from_utf8_lossy(&whole);
                    self.masker.mask_stream(&mut self.text)
                }
                Ok(_) if self.text.is_empty() => {
                    return Err(self.program.end().map_or(-1, |end| end.exit_code));
                }
                _ => self.masker.mask(&std::mem::take(&mut self.text)).into_owned(),
            };
            if !text.is_empty() {
                return Ok(text);
            }
        }
    }
}

fn at(path: &Path) -> impl Fn(Failure) -> Error {
    move |Failure { kind, message }| {
        let kind = match kind {
            FailureKind::NotFound => ErrorKind::NotFound,
            FailureKind::Denied => ErrorKind::Forbidden,
            FailureKind::Disconnected => ErrorKind::Sandbox,
            _ => ErrorKind::Config,
        };
        Error::new(kind, format!("{}: {message}", path.display()))
    }
}
