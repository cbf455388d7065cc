//! Programs in other languages are not parsed, only searched for signs that they do more than compute.

use ironhand_events::Risk;

use crate::part::{Part, Subject};

const SIGNS: [(&str, &str); 4] = [
    (
        "start processes",
        "subprocess system popen pty pexpect multiprocessing ctypes cffi fork kill killpg startfile get_ipython \
         child_process qx plumbum execl execle execlp execv execve execvp execvpe spawn spawnl spawnlp spawnv \
         spawnvp posix_spawn posix_spawnp create_subprocess_exec create_subprocess_shell shell_exec",
    ),
    (
        "use the network",
        "socket requests urllib urllib3 http https httpx aiohttp ftplib smtplib xmlrpc paramiko boto3 websocket \
         websockets webbrowser open_connection",
    ),
    ("delete files", "rmtree unlink rmdir removedirs remove truncate rmSync unlinkSync rmdirSync rm_rf"),
    (
        "run code that it builds",
        "eval exec __import__ importlib runpy getattr globals builtins __builtins__ __subclasses__ __dict__ \
         pickle marshal",
    ),
];

/// `what` starts the reason, as in "The cell".
pub(crate) fn judge(what: &str, code: &str, is_sandboxed: bool) -> Part {
    let unread = |why: &str| Part::new(Risk::Unknown, format!("{what} {why}."), Subject::Unread(code.into()));
    let is_escape = |line: &str| {
        let assigned = line.split_once('=').map_or("", |(_, value)| value);
        [line, assigned].iter().any(|text| text.trim_start().starts_with(['!', '%']))
    };
    if code.lines().any(is_escape) {
        return unread("has a shell escape or a magic");
    }
    let names = || code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| name.len() > 1);
    // Lists have a `remove` too.
    let has_files = names().any(|name| ["os", "posix", "fs", "FileUtils"].contains(&name));
    for name in names().filter(|&name| name != "remove" || has_files) {
        if let Some((what, _)) = SIGNS.iter().find(|(_, names)| names.split(' ').any(|sign| sign == name)) {
            return unread(&format!("may {what} (`{name}`)"));
        }
    }
    if let Some(name) = [".git/", ".ironhand", ".openhands"].iter().find(|name| code.contains(**name)) {
        return unread(&format!("may change `{name}`"));
    }
    match is_sandboxed {
        true => Part::new(Risk::Medium, format!("{what} may change the workspace."), Subject::Occasion),
        false => {
            Part::new(Risk::Unknown, format!("{what} can do anything, with no sandbox."), Subject::Occasion)
        }
    }
}
