//! Answers a host's requests.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use crate::limits::{self, Incidents};
use crate::mirror::Surveyor;
use crate::piped::Programs;
use crate::processes::ProcessId;
use crate::protocol::mirror::{Collect, Deliver, Survey};
use crate::protocol::tree::{CopyTree, LoadIndex, Restore, SaveIndex, Scan, ScanMore};
use crate::protocol::{
    Activity, AppendFile, End, Exec, Failure, Hello, Incoming, ListDirectory, Locate, Operation, Peer,
    ProcessInterrupt, ProcessKill, ProcessRead, ProcessResize, ProcessStart, ProcessWrite, ReadFile,
    ReadPiece, RemoveFile, Response, ShellClose, ShellInput, ShellInterrupt, ShellRead, ShellRejoin,
    ShellRun, VERSION, Welcome, WriteFile, WritePiece,
};
use crate::shell::Shell;
use crate::sockets::Sockets;
use crate::tree::{self, Scanner};
use crate::{daemon, exec, fetch, files, guest, home, lock, mirror, search};

/// Serves one host until it hangs up.
///
/// `reaper` is the process that inherits the orphans of commands. Limits apply to all its descendants.
pub async fn serve(
    reader: impl AsyncRead + Unpin + Send + 'static,
    writer: impl AsyncWrite + Unpin + Send + 'static,
    reaper: Option<ProcessId>,
) {
    let lasting = Arc::new(Lasting::new(reaper, None));
    lasting.clone().attend(reader, writer).closed().await;
    lasting.kill_shells();
}

/// What a daemon keeps from one host to the next.
pub(crate) struct Lasting {
    pub reaper: Option<ProcessId>,
    /// A daemon's own.
    pub folder: Option<PathBuf>,
    pub has_ended: AtomicBool,
    shells: Mutex<HashMap<String, Arc<Shell>>>,
    incidents: Incidents,
}

/// What ends with a host's connection.
struct Executor {
    lasting: Arc<Lasting>,
    setup: OnceLock<Arc<Hello>>,
    programs: Programs,
    sockets: Sockets,
    scanner: Scanner,
    surveyor: Arc<Mutex<Surveyor>>,
    background: Mutex<JoinSet<()>>,
}

impl Lasting {
    pub(crate) fn new(reaper: Option<ProcessId>, folder: Option<PathBuf>) -> Self {
        let (has_ended, shells, incidents) = Default::default();
        Self { reaper, folder, has_ended, shells, incidents }
    }

    /// Answers a host for as long as the peer lives.
    pub(crate) fn attend(
        self: Arc<Self>,
        reader: impl AsyncRead + Unpin + Send + 'static,
        writer: impl AsyncWrite + Unpin + Send + 'static,
    ) -> Peer {
        let (setup, programs, sockets, scanner, surveyor, background) = Default::default();
        let executor =
            Arc::new(Executor { lasting: self, setup, programs, sockets, scanner, surveyor, background });
        Peer::start(reader, writer, move |request| executor.clone().answer(request))
    }

    pub(crate) fn kill_shells(&self) {
        let shells = std::mem::take(&mut *lock(&self.shells));
        shells.values().for_each(|shell| shell.kill());
    }
}

impl Executor {
    async fn answer(self: Arc<Self>, request: Incoming) -> Response {
        let Incoming { method, params, payload, streamer } = request;
        if method == Hello::METHOD {
            return output::<Hello>(self.greet(params)?);
        }
        let (shells, incidents) = (&self.lasting.shells, &self.lasting.incidents);
        if method == End::METHOD {
            let (lasting, End { discards }) = (self.lasting.clone(), parse(params)?);
            return blocking(move || daemon::end(&lasting, discards)).await.and_then(output::<End>);
        }
        let setup =
            self.setup.get().cloned().ok_or_else(|| Failure::other("the host must say hello first"))?;
        match method.as_str() {
            Exec::METHOD => {
                let mut end = exec::run(&setup, parse(params)?, &payload, &streamer).await?;
                if end.exit_code != 0 {
                    end.incidents = incidents.take_after_an_end();
                }
                output::<Exec>(end)
            }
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
            ReadPiece::METHOD => {
                let (mode, bytes) = blocking(move || files::read_piece(&setup.root, &parse(params)?)).await?;
                with_bytes::<ReadPiece>(mode, bytes)
            }
            WritePiece::METHOD => {
                blocking(move || files::write_piece(&setup.root, &parse(params)?, &payload))
                    .await
                    .and_then(output::<WritePiece>)
            }
            RemoveFile::METHOD => blocking(move || files::remove(&setup.root, &parse(params)?))
                .await
                .and_then(output::<RemoveFile>),
            ListDirectory::METHOD => {
                output::<ListDirectory>(blocking(move || files::list(&setup.root, &parse(params)?)).await?)
            }
            Locate::METHOD => {
                output::<Locate>(blocking(move || files::locate(&setup.root, &parse(params)?)).await?)
            }
            ShellRun::METHOD => {
                let ShellRun { shell, action, restore, needs } = parse(params)?;
                output::<ShellRun>(
                    self.shell(shell, setup, Some(action))?.run(&payload, &restore, needs).await?,
                )
            }
            ShellRead::METHOD => {
                let ShellRead { shell, action, wait_ms } = parse(params)?;
                let (mut progress, bytes) = self.shell(shell, setup, Some(action))?.read(wait_ms).await;
                progress.incidents = match progress.activity {
                    Activity::Ended { .. } => incidents.take_after_an_end(),
                    _ => incidents.take(),
                };
                with_bytes::<ShellRead>(progress, bytes)
            }
            ShellInput::METHOD => {
                let ShellInput { shell, action } = parse(params)?;
                self.shell(shell, setup, Some(action))?.input(&payload).await.and_then(output::<ShellInput>)
            }
            ShellRejoin::METHOD => {
                let ShellRejoin { shell, action } = parse(params)?;
                output::<ShellRejoin>(lock(shells).get(&shell).and_then(|shell| shell.rejoin(action)))
            }
            ShellInterrupt::METHOD => {
                let ShellInterrupt { shell } = parse(params)?;
                self.shell(shell, setup, None)?.interrupt().await;
                output::<ShellInterrupt>(())
            }
            ShellClose::METHOD => {
                let ShellClose { shell } = parse(params)?;
                lock(shells).remove(&shell).inspect(|shell| shell.kill());
                output::<ShellClose>(())
            }
            ProcessStart::METHOD => output::<ProcessStart>(self.programs.start(&setup, &parse(params)?)?),
            ProcessRead::METHOD => {
                let (mut end, bytes) = self.programs.get(parse::<ProcessRead>(params)?.0)?.read().await;
                if let Some(end) = end.as_mut().filter(|end| end.exit_code != 0) {
                    end.stderr
                        .extend(incidents.take_after_an_end().iter().map(|incident| format!("\n{incident}")));
                }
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
            ProcessResize::METHOD => {
                let ProcessResize(id, size) = parse(params)?;
                self.programs.get(id)?.resize(size).and_then(output::<ProcessResize>)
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
            Survey::METHOD => {
                let surveyor = self.surveyor.clone();
                let survey = move || lock(&surveyor).survey(&setup, &parse(params)?, &payload);
                blocking(survey).await.and_then(|(surveyed, bytes)| with_bytes::<Survey>(surveyed, bytes))
            }
            Collect::METHOD => {
                let (failures, bytes) =
                    blocking(move || Ok(mirror::collect(&setup.root, &parse(params)?))).await?;
                with_bytes::<Collect>(failures, bytes)
            }
            Deliver::METHOD => output::<Deliver>(
                blocking(move || Ok(mirror::deliver(&setup.root, &parse(params)?, &payload))).await?,
            ),
            other => self.sockets.answer(other, params, &payload).await,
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
        let mut hello: Hello = parse(params)?;
        let settled =
            hello.guest.map(|guest| guest::settle(&mut hello, guest, self.lasting.folder.as_deref()));
        let welcome = settled.transpose()?.unwrap_or_default();
        if hello.is_proxied {
            self.sockets.offer_proxy(&mut hello)?;
        }
        let hello = Arc::new(hello);
        self.setup.set(hello.clone()).map_err(|_| Failure::other("the host has already said hello"))?;
        let mut warnings = home::furnish(&hello);
        let is_contained = hello.guest.is_some_and(|guest| guest.is_contained);
        if !hello.is_read_only && rustix::fs::access(&hello.root, rustix::fs::Access::WRITE_OK).is_err() {
            warnings.push(format!(
                "{} is not writable for commands. Run Ironhand as the user who owns it.",
                hello.root.display()
            ));
        }
        if let Some(reaper) = self.lasting.reaper {
            let incidents = self.lasting.incidents.clone();
            lock(&self.background).spawn(limits::enforce(hello.limits, is_contained, reaper, incidents));
        }
        let (os, arch) = (std::env::consts::OS.into(), std::env::consts::ARCH.into());
        Ok(Welcome { os, arch, root: hello.root.clone(), warnings, ..welcome })
    }

    fn shell(&self, name: String, setup: Arc<Hello>, action: Option<u64>) -> Result<Arc<Shell>, Failure> {
        let mut shells = lock(&self.lasting.shells);
        let shell = match shells.get(&name) {
            Some(shell) => shell.clone(),
            None => Shell::open(setup, self.lasting.reaper)?,
        };
        shells.insert(name, shell.clone());
        // Only a daemon can have a later host to tell.
        action.filter(|_| self.lasting.folder.is_some()).inspect(|&action| shell.turn_to(action));
        Ok(shell)
    }
}

pub(crate) fn unknown(method: &str) -> Failure {
    Failure::other(format!("this executor is too old to know `{method}`; update it"))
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
