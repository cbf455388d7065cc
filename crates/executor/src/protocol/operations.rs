//! What a host can ask of an executor. Relative paths start at the workspace root.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::mirror::{Collect, Deliver, Survey, Surveyed};
use super::sockets::{SocketAccept, SocketClose, SocketConnect, SocketRead, SocketWrite};
use super::tree::{CopyTree, LoadIndex, Problem, Restore, SaveIndex, Scan, ScanMore, ScanProgress};
use super::{Failure, Operation};

macro_rules! operations {
    ($($method:literal: $operation:ty => $output:ty,)*) => {$(
        impl Operation for $operation {
            const METHOD: &'static str = $method;
            type Output = $output;
        }
    )*};
}

operations! {
    "hello": Hello => Welcome,
    "end": End => (),
    "exec": Exec => ExecEnd,
    "read_file": ReadFile => FileInfo,
    "write_file": WriteFile => FileInfo,
    "append_file": AppendFile => (),
    "read_piece": ReadPiece => u32,
    "write_piece": WritePiece => (),
    "remove_file": RemoveFile => (),
    "list_directory": ListDirectory => Listing,
    "locate": Locate => PathBuf,
    "shell_run": ShellRun => ShellStarted,
    "shell_read": ShellRead => ShellProgress,
    "shell_input": ShellInput => (),
    "shell_interrupt": ShellInterrupt => (),
    "shell_rejoin": ShellRejoin => Option<Rejoined>,
    "shell_close": ShellClose => (),
    "process_start": ProcessStart => u64,
    "process_read": ProcessRead => Option<ProcessEnd>,
    "process_write": ProcessWrite => (),
    "process_interrupt": ProcessInterrupt => (),
    "process_kill": ProcessKill => (),
    "process_resize": ProcessResize => (),
    "scan": Scan => ScanProgress,
    "scan_more": ScanMore => ScanProgress,
    "save_index": SaveIndex => (),
    "load_index": LoadIndex => (),
    "restore": Restore => Vec<Problem>,
    "copy_tree": CopyTree => Vec<Problem>,
    "survey": Survey => Surveyed,
    "collect": Collect => Vec<Option<Failure>>,
    "deliver": Deliver => Vec<Option<Failure>>,
    "socket_accept": SocketAccept => u64,
    "socket_connect": SocketConnect => u64,
    "socket_read": SocketRead => (),
    "socket_write": SocketWrite => (),
    "socket_close": SocketClose => (),
}

/// Opens a connection. It comes first, and once.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub root: PathBuf,
    /// The whole environment of every command, or for a guest what is added to its own.
    pub environment: BTreeMap<String, String>,
    /// What to put into `$HOME`, by relative path.
    pub home: BTreeMap<PathBuf, HomeEntry>,
    pub limits: Limits,
    /// Whether commands are meant to be unable to write in the workspace.
    pub is_read_only: bool,
    /// Whether commands reach the network through the host, which takes their connections with [`SocketAccept`].
    pub is_proxied: bool,
    pub guest: Option<Guest>,
}

/// An executor in an image or on another machine, whose surroundings the host does not know.
///
/// Its root may start with `~`. A relative one is in the daemon's own folder.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Guest {
    /// Whether the root is a copy that the host fills, and so is to be made if it is missing.
    pub is_copy: bool,
    /// Whether it has a container to itself.
    pub is_contained: bool,
}

/// Has a daemon end every command and take no more hosts. It exits when this one hangs up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct End {
    /// Whether to remove its folder, with any copy of the workspace in there.
    pub discards: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HomeEntry {
    /// A symbolic link, unless something is there already.
    Link(PathBuf),
    /// A file, replacing what is there.
    File(String),
}

/// Bounds on all of an executor's commands together.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limits {
    pub memory_bytes: Option<u64>,
    /// Threads count too.
    pub processes: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Welcome {
    pub os: String,
    pub arch: String,
    pub root: PathBuf,
    /// Where a guest can keep files.
    pub temp: PathBuf,
    pub home: PathBuf,
    /// What is less than the host asked for.
    pub warnings: Vec<String>,
}

/// Runs one bash command with no terminal. The payload is its input; its two outputs are streamed apart.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exec {
    pub command: String,
    pub directory: Option<PathBuf>,
    pub timeout_ms: Option<u64>,
    /// A shell whose directory and exports it takes on, as far as they still exist.
    pub shell: ShellState,
}

/// Starts a bash command to talk to through its input and output. Gives a number for the other operations.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProcessStart {
    pub command: String,
    /// As for [`Exec`].
    pub shell: ShellState,
    /// Gives it a terminal of this size in place of pipes.
    pub terminal: Option<WindowSize>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct WindowSize {
    pub columns: u16,
    pub rows: u16,
}

/// Changes the size of its terminal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessResize(pub u64, pub WindowSize);

/// Waits for output, which comes as the payload, or for the end.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessRead(pub u64);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessEnd {
    pub exit_code: i32,
    /// The last of its standard error.
    pub stderr: String,
}

/// Writes the payload to its input.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessWrite(pub u64);

/// Sends SIGINT to its process group.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessInterrupt(pub u64);

/// Ends it with all that it started, and forgets it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessKill(pub u64);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ExecEnd {
    /// A signal counts as 128 plus its number.
    pub exit_code: i32,
    pub timed_out: bool,
    /// If it failed, what the limits did to commands meanwhile.
    pub incidents: Vec<String>,
}

/// Reads a regular file, following links. The bytes come back as the payload.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReadFile {
    pub path: PathBuf,
    pub max_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileInfo {
    /// The absolute path, with links resolved.
    pub path: PathBuf,
    /// Names the content, for [`Expect::Digest`].
    pub digest: String,
}

/// Replaces a file with the payload, all at once. Links, mode and owner stay; missing folders are made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WriteFile {
    pub path: PathBuf,
    pub expect: Expect,
}

/// What must be there for a change to go ahead.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expect {
    Anything,
    Nothing,
    Digest(String),
}

/// Adds the payload to the end of a file, which is made if missing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AppendFile {
    pub path: PathBuf,
}

/// Reads part of a file of any size, as the payload, which is empty at its end. Gives its permission bits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReadPiece {
    pub path: PathBuf,
    pub offset: u64,
    pub max_bytes: u64,
}

/// Writes the payload as part of a file of any size. The pieces come in order, and the last puts it in place.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WritePiece {
    pub path: PathBuf,
    pub offset: u64,
    /// The file's permission bits, which come with the last piece.
    pub final_mode: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemoveFile {
    pub path: PathBuf,
    pub expect: Expect,
}

/// Resolves every link in a path, which need not exist, and fails unless that leads into the workspace.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Locate(pub PathBuf);

/// Lists one directory, sorted by name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListDirectory {
    pub path: PathBuf,
    pub max_entries: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listing {
    pub entries: Vec<DirectoryEntry>,
    /// How many entries there are, listed or not.
    pub total: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirectoryEntry {
    pub name: String,
    pub kind: EntryKind,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    File,
    Directory,
    Link { target: String },
}

/// Starts the payload as a command in the named shell, and returns without waiting for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellRun {
    pub shell: String,
    /// The host's number for what it is doing. A daemon keeps what it told under one number until the next comes.
    pub action: u64,
    /// Where to begin, if bash has to be started first.
    pub restore: ShellState,
    /// If bash has to be started first, and then lacks one of these variables, the command is not run.
    pub needs: Vec<String>,
}

/// What carries over from one bash to the next.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellState {
    /// Empty means the workspace root.
    pub directory: String,
    /// Exports that differ from a new shell's, as bash declares them. `None` was unset.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub exports: BTreeMap<String, Option<String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellStarted {
    pub new_shell: bool,
    /// The variables for lack of which the command was not run.
    pub lacks: Vec<String>,
    /// The shell's directory no longer exists, so the command runs in the workspace root.
    pub lost_directory: Option<String>,
}

/// Takes the terminal's output as the payload, waiting up to `wait_ms` for news.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellRead {
    pub shell: String,
    /// As for [`ShellRun`].
    pub action: u64,
    pub wait_ms: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellProgress {
    pub activity: Activity,
    /// Bytes before this payload that were discarded because nobody was reading.
    pub dropped: u64,
    /// What the limits did to commands since the last read.
    pub incidents: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// No command is running, and the last one's end has been reported.
    Idle,
    Running,
    /// The command is blocked reading the terminal.
    Reading,
    /// The command is idle and watches the terminal, perhaps among other things.
    Listening,
    /// Reported once. `state` is missing if the command ended the shell.
    Ended {
        exit_code: i32,
        state: Option<ShellState>,
    },
}

/// Types the payload on the shell's terminal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellInput {
    pub shell: String,
    /// As for [`ShellRun`].
    pub action: u64,
}

/// Has the next reads tell again all that an earlier host was told during `action`. Gives `None` if that is not known.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellRejoin {
    pub shell: String,
    pub action: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Rejoined {
    /// Whether the action got as far as starting a command or typing.
    pub has_acted: bool,
}

/// Ends the running command and all that it started: by Ctrl-C if it obeys, else by force.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellInterrupt {
    pub shell: String,
}

/// Ends the shell and every process that came from it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellClose {
    pub shell: String,
}
