//! Commands and files in an attempt's sandbox. Output comes back with keys and secrets masked.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use ironhand_sdk::hosting::{Ran, Workbench};
use ironhand_sdk::{Error, ErrorKind, Result};

use crate::files::{Entry, Files};

/// For the harness's own commands.
pub(crate) const CHORE_TIME: Duration = Duration::from_secs(600);
const PIECE: usize = 16 << 20;
const LAST_LINES: usize = 5;

pub(crate) struct Shell(pub Workbench);

impl Shell {
    /// Runs a script in the workspace's root, with its two outputs as one.
    pub(crate) async fn run(&self, script: &str, input: &[u8], timeout: Duration) -> Result<Ran> {
        self.0.exec(&format!("exec 2>&1\n{script}"), Path::new(""), input, timeout).await
    }

    /// Runs a script that has to succeed, and returns its standard output.
    pub(crate) async fn chore(&self, purpose: &str, script: &str, input: &[u8]) -> Result<String> {
        let ran = self.0.exec(script, Path::new(""), input, CHORE_TIME).await?;
        match ran.exit_code {
            0 if ran.truncated => Err(broken(format!("{purpose} printed more than 16 MiB"))),
            0 => Ok(ran.stdout),
            _ => Err(broken(format!("{purpose} {}", failure(&ran)))),
        }
    }

    /// Puts files into a folder, in place of whatever has their names.
    pub(crate) async fn put(&self, files: &Files, folder: &str) -> Result<()> {
        for (path, entry) in &files.0 {
            // The agent may have locked a folder on the way, or put a file in its place.
            let above = [folder.into()]
                .into_iter()
                .chain(path.match_indices('/').map(|(end, _)| format!("{folder}/{}", &path[..end])));
            let unblock: String = above
                .map(|it: String| format!("p={}; if [ -d \"$p\" ]; then chmod u+rwx \"$p\"; else rm -f \"$p\"; fi 2>/dev/null; ", quote(&it)))
                .collect();
            let path = format!("{folder}/{path}");
            let (purpose, place) = (format!("writing {path}"), quote(&path));
            let clear = format!(
                "{unblock}p={place}; [ -L \"$p\" ] || chmod -R u+rwx \"$p\" 2>/dev/null; mkdir -p \"${{p%/*}}\" && rm -rf \"$p\""
            );
            let bytes = match entry {
                Entry::Text(text) => text.clone().into_bytes(),
                Entry::File { source, .. } => tokio::fs::read(source)
                    .await
                    .map_err(|error| broken(format!("{} cannot be read: {error}", source.display())))?,
                Entry::Link(target) => {
                    self.chore(&purpose, &format!("{clear} && ln -s -- {} \"$p\"", quote(target)), &[])
                        .await?;
                    continue;
                }
                Entry::Folder => {
                    let make = format!("[ -d {place} ] || {{ {clear} && mkdir \"$p\"; }}");
                    self.chore(&purpose, &make, &[]).await?;
                    continue;
                }
            };
            let mut pieces = bytes.chunks(PIECE);
            let create =
                format!("{clear} && cat >\"$p\" && chmod {:o} \"$p\"", entry.mode().unwrap_or(0o644));
            self.chore(&purpose, &create, pieces.next().unwrap_or_default()).await?;
            for piece in pieces {
                self.chore(&purpose, &format!("cat >>{place}"), piece).await?;
            }
        }
        Ok(())
    }

    /// Runs a task's set-up. Its output goes to a file, so that a server which it leaves running can go on writing.
    pub(crate) async fn set_up(&self, script: &str) -> Result<()> {
        let script = format!(
            "log=$(mktemp) && bash -ec {} >\"$log\" 2>&1; status=$?; tail -c 4000 \"$log\"; rm -f \"$log\"; exit $status",
            quote(script)
        );
        self.chore("the task's set-up", &script, &[]).await.map(drop)
    }

    /// The variables that an interactive shell has and others lack, such as those of a Conda environment.
    pub(crate) async fn variables_of_bashrc(&self) -> Result<BTreeMap<String, String>> {
        let list = r#"for name in $(compgen -e); do printf "%s=%s\0" "$name" "${!name}"; done"#;
        let script = format!("{list}; printf '\\0'; bash -ic '{{ {list}; }} >&3' 3>&1 >/dev/null 2>&1; true");
        let output = self.chore("reading the image's .bashrc", &script, &[]).await?;
        let (plain, interactive) = output.split_once("\0\0").unwrap_or_default();
        let added = interactive.split('\0').filter(|pair| !plain.split('\0').any(|other| other == *pair));
        let wanted = added.filter_map(|pair| pair.split_once('='));
        let wanted = wanted.filter(|(name, _)| !["SHLVL", "PWD", "OLDPWD", "PS1", "_"].contains(name));
        Ok(wanted.map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// One word of bash that stands for exactly this text.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// How a command failed, as the rest of a sentence.
pub(crate) fn failure(ran: &Ran) -> String {
    let output = if ran.stderr.trim().is_empty() { &ran.stdout } else { &ran.stderr };
    let lines: Vec<_> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let last: String = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n").chars().take(600).collect();
    let how =
        if ran.timed_out { "timed out".into() } else { format!("failed with exit code {}", ran.exit_code) };
    if last.is_empty() { how } else { format!("{how}: {last}") }
}

/// A fault of the infrastructure, and not of the agent.
pub(crate) fn broken(message: impl ToString) -> Error {
    Error::new(ErrorKind::Sandbox, message)
}
