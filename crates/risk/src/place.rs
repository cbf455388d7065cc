//! What it means to read, write or delete a path. Links are not followed, since nothing here reads the disk.

use std::path::{Component, Path, PathBuf};

use ironhand_events::Risk;

use crate::Call;
use crate::glob::Glob;
use crate::part::DYNAMIC;

const HARMLESS_DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2"];
/// Names that hold credentials, outside the workspace.
const CREDENTIALS: &str = ".ssh .aws .azure .gnupg .kube .docker .netrc .npmrc .pypirc .pgpass .git-credentials \
    .password-store .vault-token .openhands .ironhand ironhand credentials credentials.toml gcloud gh keyrings \
    Keychains shadow environ id_rsa id_ecdsa id_ed25519";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    /// Reading all that is beneath it.
    Search,
    Write,
    Delete,
}

/// Where `path` leads from `directory`. A home folder stays `~`, and an unknown start stays dynamic.
pub(crate) fn resolve(directory: &Path, path: &str) -> PathBuf {
    let whole = if path.starts_with(['~', DYNAMIC]) { path.into() } else { directory.join(path) };
    let mut resolved = PathBuf::new();
    for component in whole.components() {
        let is_known =
            |name: &std::ffi::OsStr| name != ".." && !name.to_string_lossy().contains(['~', DYNAMIC]);
        match component {
            Component::CurDir => {}
            Component::ParentDir if resolved == Path::new("/") => {}
            Component::ParentDir if resolved.file_name().is_some_and(is_known) => _ = resolved.pop(),
            component => resolved.push(component),
        }
    }
    resolved
}

/// The risk, and words to follow the path in a sentence. They are empty if the place is an ordinary one.
pub(crate) fn judge(call: &Call<'_>, path: &Path, access: Access) -> (Risk, &'static str) {
    let text = path.to_string_lossy();
    if text.starts_with("/dev/tcp/") || text.starts_with("/dev/udp/") {
        return (Risk::High, ", a network connection");
    }
    let inside = path.strip_prefix(call.root).ok();
    let shown = inside.unwrap_or(path).to_string_lossy();
    let names: Vec<_> = shown.split('/').filter(|name| !name.is_empty()).collect();
    let has = |wanted: &str| names.iter().any(|name| may_be(name, wanted));
    let is_env_file = names.last().is_some_and(|name| is_env_file(name));

    if matches!(access, Access::Read | Access::Search) {
        let is_home =
            matches!(names[..], [] | ["*"] | ["~" | "root" | "home" | "Users"] | ["home" | "Users", _]);
        let is_secret = inside.is_none()
            && (CREDENTIALS.split_whitespace().any(has) || access == Access::Search && is_home);
        return match !call.is_sandboxed && (is_secret || is_env_file) {
            true => (Risk::High, ", which may hold credentials"),
            false => (Risk::Low, ""),
        };
    }
    let is_deleting = access == Access::Delete;
    if inside.is_none() {
        return match () {
            () if text.starts_with(DYNAMIC) && !has(".git") => (Risk::Unknown, ", which could be anywhere"),
            () if !is_deleting && HARMLESS_DEVICES.contains(&&*text) => (Risk::Low, ""),
            () if path.starts_with("/dev") => (Risk::High, ", a device"),
            () if is_scratch(call, path) && (call.is_sandboxed || !is_deleting) => (Risk::Medium, ""),
            () => (Risk::High, ", outside the workspace"),
        };
    }
    let is_knowledge = matches!(names[..], [_, "microagents" | "skills", _, ..]);
    match () {
        () if has(".git") => (Risk::High, ", among git's own files, which a rewind does not restore"),
        () if (has(".ironhand") || has(".openhands")) && !is_knowledge || has(".mcp.json") => {
            (Risk::High, ", which configures the agent")
        }
        () if is_deleting && matches!(names[..], [] | ["*"]) => (Risk::High, ", the whole workspace"),
        () if is_env_file => (Risk::High, ", which a rewind may not bring back"),
        () if text.contains(DYNAMIC) || has("..") => (Risk::Unknown, ", which could be anywhere"),
        () => (Risk::Medium, ""),
    }
}

/// In the temporary folder, and no neighbour of a workspace that is there too. A sandbox's home has such places too.
fn is_scratch(call: &Call<'_>, path: &Path) -> bool {
    let is_near = call.root.starts_with("/tmp")
        && (call.root.starts_with(path) || path.iter().nth(2) == call.root.iter().nth(2));
    let is_own_cache =
        call.is_sandboxed && ["~/.cache", "~/.venv", "~/venv"].iter().any(|own| path.starts_with(own));
    is_own_cache || path.starts_with("/tmp") && !is_near
}

fn is_env_file(name: &str) -> bool {
    let is_sample = ["example", "sample", "template", "dist"].iter().any(|end| name.ends_with(end));
    [".env", ".env*"].contains(&name) || name.starts_with(".env.") && !is_sample
}

/// Whether `name`, which may be a shell pattern, can stand for `wanted`. Some file systems ignore case.
fn may_be(name: &str, wanted: &str) -> bool {
    if !name.starts_with('.') || !name.contains(['*', '?', '[']) {
        return name.eq_ignore_ascii_case(wanted);
    }
    let start = name.split('[').next().unwrap_or(name);
    let rest = if start.len() < name.len() { "*" } else { "" };
    wanted != ".." && Glob::new(&(start.replace('?', "*") + rest)).matches(wanted)
}

impl Access {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Read | Self::Search => "reads",
            Self::Write => "writes",
            Self::Delete => "removes",
        }
    }
}
