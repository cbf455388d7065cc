//! Answers a host's requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use crate::limits::{self, Incidents};
use crate::piped::Programs;
use crate::processes::ProcessId;
use crate::protocol::tree::{CopyTree, LoadIndex, Restore, SaveIndex, Scan, ScanMore};
use crate::protocol::{
    AppendFile, Exec, Failure, Hello, Incoming, ListDirectory, Operation, Peer, ProcessInterrupt,
    ProcessKill, ProcessRead, ProcessStart, ProcessWrite, ReadFile, RemoveFile, Response, ShellClose,
    ShellInput, ShellInterrupt, ShellRead, ShellRun, VERSION, Welcome, WriteFile,
};
use crate::shell::Shell;
use crate::tree::{self, Scanner};
use crate::{exec, fetch, files, home, lock, search};

/// Serves one host until it hangs up.
///
/// `reaper` is the process that inherits the orphans of commands. Limits apply to all its descendants.
pub async fn serve(
    reader: impl AsyncRead + Unpin + Send + 'static,
    writer: impl AsyncWrite + Unpin + Send + 'static,
    reaper: Option<ProcessId>,
) {
    let executor = Arc::new(Executor { reaper, ..Executor::default() });
    let peer = Peer::start(reader, writer, {
        let executor = executor.clone();
        move |request| executor.clone().answer(request)
    });
    peer.closed().await;
    let shells = std::mem::take(&mut *lock(&executor.shells));
    shells.values().for_each(|shell| shell.kill());
}

#[derive(Default)]
struct Executor {
    reaper: Option<ProcessId>,
    setup: OnceLock<Arc<Hello>>,
    shells: Mutex<HashMap<String, Arc<Shell>>>,
    programs: Programs,
    scanner: Scanner,
    incidents: Incidents,
    background: Mutex<JoinSet<()>>,
}

impl Executor {
    async fn answer(self: Arc<Self>, request: Incoming) -> Response {
        let Incoming { method, params, payload, streamer } = request;
        if method == Hello::METHOD {
            return output::<Hello>(self.greet(params)?);
        }
        let setup =
            self.setup.get().cloned().ok_or_else(|| Failure::other("the host must say hello first"))?;
        match method.as_str() {
            Exec::METHOD => output::<Exec>(exec::run(&setup, parse(params)?, &payload, &streamer).await?),
            ReadFile::METHOD => {
                let (info, bytes) = blocking(move || files::read(&setup.root, &parse(params)?)).await?;
                with_bytes::<ReadFile>(info, bytes)
            }
            WriteFile::METHOD => output::<WriteFile>(
                blocking(move || files::write(&setup.root, &parse(params)?, &payload)).await?,
            ),
            AppendFile::METHOD => blocking(move || files::append(&setup.root, &parse(params)?, &payload))
                .await
                .and_then(output::<AppendFile>),
            RemoveFile::METHOD => blocking(move || files::remove(&setup.root, &parse(params)?))
                .await
                .and_then(output::<RemoveFile>),
            ListDirectory::METHOD => {
                output::<ListDirectory>(blocking(move || files::list(&setup.root, &parse(params)?)).await?)
            }
            ShellRun::METHOD => {
                let ShellRun { shell, restore, needs } = parse(params)?;
                output::<ShellRun>(self.shell(shell, setup)?.run(&payload, &restore, needs).await?)
            }
            ShellRead::METHOD => {
                let ShellRead { shell, wait_ms } = parse(params)?;
                let (mut progress, bytes) = self.shell(shell, setup)?.read(wait_ms).await;
                progress.incidents = self.incidents.take();
                with_bytes::<ShellRead>(progress, bytes)
            }
            ShellInput::METHOD => {
                let ShellInput { shell } = parse(params)?;
                self.shell(shell, setup)?.input(&payload).await.and_then(output::<ShellInput>)
            }
            ShellInterrupt::METHOD => {
                let ShellInterrupt { shell } = parse(params)?;
                self.shell(shell, setup)?.interrupt().await;
                output::<ShellInterrupt>(())
            }
            ShellClose::METHOD => {
                let ShellClose { shell } = parse(params)?;
                lock(&self.shells).remove(&shell).inspect(|shell| shell.kill());
                output::<ShellClose>(())
            }
            ProcessStart::METHOD => output::<ProcessStart>(self.programs.start(&setup, &parse(params)?)?),
            ProcessRead::METHOD => {
                let (end, bytes) = self.programs.get(parse::<ProcessRead>(params)?.0)?.read().await;
                with_bytes::<ProcessRead>(end, bytes)
            }
            ProcessWrite::METHOD => self
                .programs
                .get(parse::<ProcessWrite>(params)?.0)?
                .write(&payload)
                .await
                .and_then(output::<ProcessWrite>),
            ProcessInterrupt::METHOD => {
                self.programs.get(parse::<ProcessInterrupt>(params)?.0)?.signal(rustix::process::Signal::INT);
                output::<ProcessInterrupt>(())
            }
            ProcessKill::METHOD => {
                self.programs.kill(parse::<ProcessKill>(params)?.0);
                output::<ProcessKill>(())
            }
            "fetch" => fetch::answer(setup, params).await,
            "grep" | "glob" => search::answer(setup, &method, params).await,
            Scan::METHOD => {
                let (progress, objects) = self.scanner.start(setup.root.clone(), parse(params)?).await?;
                with_bytes::<Scan>(progress, objects)
            }
            ScanMore::METHOD => {
                let (progress, objects) = self.scanner.more().await?;
                with_bytes::<ScanMore>(progress, objects)
            }
            SaveIndex::METHOD => with_bytes::<SaveIndex>((), self.scanner.save_index()?),
            LoadIndex::METHOD => {
                self.scanner.load_index(&payload);
                output::<LoadIndex>(())
            }
            Restore::METHOD => output::<Restore>(
                blocking(move || Ok(tree::restore(&setup.root, &parse(params)?, &payload))).await?,
            ),
            CopyTree::METHOD => {
                output::<CopyTree>(blocking(move || tree::copy(&setup.root, &parse(params)?)).await?)
            }
            _ => Err(Failure::other(format!("this executor is too old to know `{method}`; update it"))),
        }
    }

    fn greet(&self, params: Value) -> Result<Welcome, Failure> {
        // Checked before parsing, because the rest may have another shape in another version.
        if params["version"] != VERSION {
            return Err(Failure::other(format!(
                "the executor speaks protocol {VERSION} and the host speaks {}; use one version of Ironhand for both",
                params["version"]
            )));
        }
        let hello: Arc<Hello> = Arc::new(parse(params)?);
        self.setup.set(hello.clone()).map_err(|_| Failure::other("the host has already said hello"))?;
        let mut warnings = home::furnish(&hello);
        if !hello.is_read_only && rustix::fs::access(&hello.root, rustix::fs::Access::WRITE_OK).is_err() {
            warnings.push(format!(
                "{} is not writable for commands. Run Ironhand as the user who owns it.",
                hello.root.display()
            ));
        }
        if let Some(reaper) = self.reaper {
            lock(&self.background).spawn(limits::enforce(hello.limits, reaper, self.incidents.clone()));
        }
        Ok(Welcome { os: std::env::consts::OS.into(), arch: std::env::consts::ARCH.into(), warnings })
    }

    fn shell(&self, name: String, setup: Arc<Hello>) -> Result<Arc<Shell>, Failure> {
        let mut shells = lock(&self.shells);
        if let Some(shell) = shells.get(&name) {
            return Ok(shell.clone());
        }
        let shell = Shell::open(setup, self.reaper)?;
        shells.insert(name, shell.clone());
        Ok(shell)
    }
}

pub(crate) fn parse<O: Operation>(params: Value) -> Result<O, Failure> {
    serde_json::from_value(params)
        .map_err(|error| Failure::other(format!("bad `{}` request: {error}", O::METHOD)))
}

pub(crate) fn output<O: Operation>(output: O::Output) -> Response {
    with_bytes::<O>(output, Vec::new())
}

pub(crate) fn with_bytes<O: Operation>(output: O::Output, bytes: Vec<u8>) -> Response {
    Ok((serde_json::to_value(output).map_err(Failure::other)?, bytes))
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::other)?
}
