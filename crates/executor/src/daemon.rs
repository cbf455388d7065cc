//! An executor that outlives its host's connection, and its host.
//!
//! Each workspace has its own daemon, with a folder that holds its socket. Whatever reaches the machine, be it ssh,
//! a pod's exec or [a listener](crate::listen), only joins a byte stream to that socket.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use tokio::io::BufReader;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::launch::{Launch, own_command};
use crate::processes::{self, ProcessId};
use crate::protocol::tether::{Answer, Greeting, SILENCE, Tether, read_line, write_line};
use crate::protocol::{Failure, Peer};
use crate::serve::Lasting;

const SOCKET: &str = "socket";
/// How long a daemon waits for a host to come back.
const PATIENCE: Duration = Duration::from_secs(24 * 3600);
/// A folder goes once no host has come to it for this long.
const FOLDER_LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

type Wire = BufReader<tokio::net::UnixStream>;

/// One host's time with the daemon.
struct Visit {
    stream: String,
    epoch: u64,
    tether: Arc<Tether>,
    _peer: Peer,
}

/// Joins standard input and output to a daemon.
pub(crate) fn attach(name: &str, base: Option<PathBuf>) -> io::Result<()> {
    fn copy(mut from: impl Read, mut to: impl Write) {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(size @ 1..) = from.read(&mut buffer)
            && to.write_all(&buffer[..size]).is_ok()
        {}
    }
    let socket = reach(name, base)?;
    let (upward, input) = (socket.try_clone()?, File::from(io::stdin().as_fd().try_clone_to_owned()?));
    std::thread::Builder::new().spawn(move || {
        copy(input, &upward);
        upward.shutdown(std::net::Shutdown::Both)
    })?;
    copy(socket, File::from(io::stdout().as_fd().try_clone_to_owned()?));
    Ok(())
}

/// Connects to the daemon of this name, which is started if there is none. The default `base` is in the user's cache.
pub(crate) fn reach(name: &str, base: Option<PathBuf>) -> io::Result<UnixStream> {
    if name.is_empty()
        || name.len() > 100
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    {
        return Err(io::Error::other("a workspace's name has only letters, digits and hyphens"));
    }
    let in_cache = || {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = variable("XDG_CACHE_HOME").or(variable("HOME").map(|home| home.join(".cache")));
        cache.map(|cache| cache.join("ironhand-guest/workspaces")).ok_or(io::Error::other("HOME is not set"))
    };
    let folder = base.map_or_else(in_cache, Ok)?.join(name);
    let in_folder = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", folder.display()));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(in_folder)?;
    let (handle, turn) = (File::open(&folder)?, File::create(folder.join("lock")).map_err(in_folder)?);
    turn.lock()?;
    let _ = handle.set_modified(SystemTime::now());
    // A socket's path may have only 108 bytes.
    let short = if cfg!(target_os = "linux") {
        format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
    } else {
        folder.clone()
    };
    let socket = short.join(SOCKET);
    UnixStream::connect(&socket).or_else(|_| {
        let _ = fs::remove_file(&socket);
        let listener = OwnedFd::from(UnixListener::bind(&socket).map_err(in_folder)?);
        let mut daemon = own_command(&Launch::Daemon { folder: folder.clone() })?;
        let log = File::create(folder.join("log"))?;
        let _ = log.try_lock_shared();
        daemon.stdin(listener).stdout(Stdio::null()).stderr(log).current_dir("/");
        let mut daemon = daemon.spawn()?;
        std::thread::Builder::new().spawn(move || daemon.wait())?;
        UnixStream::connect(&socket)
    })
}

/// Serves the hosts that come to the listening socket on standard input, one at a time.
pub(crate) async fn serve(folder: PathBuf, reaper: Option<ProcessId>) -> io::Result<()> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    let ((arrived, mut arrivals), mut background) = (mpsc::channel(1), JoinSet::new());
    background.spawn(admit(tokio::net::UnixListener::from_std(listener)?, arrived));
    let base = folder.parent().map(PathBuf::from);
    background.spawn_blocking(move || base.iter().for_each(|base| remove_old_folders(base)));

    let (socket, lasting) = (folder.join(SOCKET), Arc::new(Lasting::new(reaper, Some(folder))));
    let (mut visit, mut carrier) = (None::<Visit>, JoinSet::new());
    loop {
        let patience = if visit.is_some() { PATIENCE } else { SILENCE };
        let (greeting, mut wire) = tokio::select! {
            Some(arrival) = arrivals.recv() => arrival,
            Some(_) = carrier.join_next() => if lasting.has_ended.load(Ordering::Relaxed) { return Ok(()) } else { continue },
            _ = tokio::time::timeout(patience, removal_of(&socket)), if carrier.is_empty() => return Ok(()),
        };
        let refusal = match (&visit, greeting.received) {
            (Some(visit), _) if visit.epoch > greeting.epoch => Some(Answer::Superseded),
            (Some(visit), Some(_)) if visit.stream == greeting.stream => None,
            (Some(_), Some(_)) => Some(Answer::Superseded),
            (None, Some(_)) => Some(Answer::Unknown),
            (_, None) => None,
        };
        if let Some(refusal) = refusal {
            let _ = write_line(&mut wire, &refusal).await;
            continue;
        }
        carrier.shutdown().await;
        visit.take_if(|_| greeting.received.is_none());
        let tether = visit.get_or_insert_with(|| Visit::new(&greeting, lasting.clone())).tether.clone();
        carrier.spawn(async move {
            if write_line(&mut wire, &Answer::Carrying { received: tether.received() }).await.is_ok() {
                let (reader, writer) = tokio::io::split(wire);
                tether.carry(reader, writer, greeting.received.unwrap_or(0)).await;
            }
        });
    }
}

/// Without its socket, a daemon would wait for a host that cannot come.
async fn removal_of(socket: &Path) {
    while socket.try_exists().unwrap_or(true) {
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

impl Visit {
    fn new(greeting: &Greeting, lasting: Arc<Lasting>) -> Self {
        let (tether, stream) = Tether::new();
        let (reader, writer) = tokio::io::split(stream);
        let _peer = lasting.attend(reader, writer);
        Self { stream: greeting.stream.clone(), epoch: greeting.epoch, tether: tether.into(), _peer }
    }
}

async fn admit(listener: tokio::net::UnixListener, arrived: mpsc::Sender<(Greeting, Wire)>) {
    while let Ok((socket, _)) = listener.accept().await {
        let (mut wire, arrived) = (BufReader::new(socket), arrived.clone());
        tokio::spawn(async move { arrived.send((read_line(&mut wire).await.ok()?, wire)).await.ok() });
    }
}

/// Once this returns, no command is left, and the next host gets a new daemon.
pub(crate) fn end(lasting: &Lasting, discards: bool) -> Result<(), Failure> {
    let folder = lasting.folder.as_ref().ok_or_else(|| Failure::other("this executor is no daemon"))?;
    lasting.has_ended.store(true, Ordering::Relaxed);
    let _ = fs::remove_file(folder.join(SOCKET));
    lasting.kill_shells();
    lasting.reaper.into_iter().for_each(processes::kill_commands);
    if discards {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}

fn remove_old_folders(base: &Path) {
    for folder in fs::read_dir(base).into_iter().flatten().flatten() {
        let age = folder.metadata().ok().and_then(|folder| folder.modified().ok()?.elapsed().ok());
        if age > Some(FOLDER_LIFETIME) && !is_in_use(&folder.path()) {
            let _ = fs::remove_dir_all(folder.path());
        }
    }
}

/// A daemon's log is locked for as long as the daemon has it open.
fn is_in_use(folder: &Path) -> bool {
    File::open(folder.join("log")).is_ok_and(|log| log.try_lock().is_err())
}
