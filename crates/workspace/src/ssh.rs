//! The `ssh` backend: another machine, reached with the user's own `ssh` and its configuration.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use async_trait::async_trait;
use tokio::process::Command;

use crate::away::install::{self, OBEY};
use crate::away::{self, Root, Route, Wire};
use crate::{Description, OpenError, Options, Workspace, process};

/// Commands must not get the user's agent or display. The user's own arguments follow, and can undo that.
const BEFORE: [&str; 3] = ["-T", "-a", "-x"];
/// Of these the first value counts, so here too the user's arguments win.
const AFTER: [&str; 3] = ["-oClearAllForwardings=yes", "-oRemoteCommand=none", "-oConnectTimeout=30"];
/// Ssh stays in the terminal's process group, to ask for a password. Ctrl-C is for the agent, and must not end it.
const IGNORE_CTRL_C: &str = r#"trap '' INT; exec "$0" "$@""#;

struct Ssh {
    program: PathBuf,
    host: String,
    options: Options,
}

pub(crate) async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    let host = options.ssh.host.as_deref().map(str::trim).filter(|host| !host.is_empty());
    let host = host.ok_or_else(|| {
        OpenError::Settings("the `ssh` workspace needs a machine: --set ssh.host=HOST".into())
    })?;
    let program = process::find_trusted("ssh", options)
        .ok_or_else(|| OpenError::Unavailable("`ssh` is not installed; install OpenSSH's client".into()))?;
    let root = options.ssh.directory.as_deref().map_or(Root::CopyIn(Path::new("copy")), Root::Existing);
    let description = Description { location: Some(host.into()), ..options.description() };
    let route = Ssh { program, host: host.into(), options: options.clone() };
    let (workspace, mut warnings) = away::open(options, route, root, description).await?;
    warnings.push(format!("There is no sandbox: commands run on {host} with all your rights there."));
    Ok((workspace, warnings))
}

#[async_trait]
impl Route for Ssh {
    async fn dial(&self) -> Result<Option<Wire>, OpenError> {
        let mut ssh = Command::new("/bin/sh");
        ssh.args(["-c", IGNORE_CTRL_C])
            .arg(&self.program)
            .args(BEFORE)
            .args(&self.options.ssh.arguments)
            .args(AFTER);
        // As a login shell, so that commands find the tools that the user would.
        ssh.args(["--", &self.host, &format!("bash -lc '{OBEY}'")]);
        ssh.env_clear().envs(self.options.environment_without_secrets()).kill_on_drop(true);
        let cannot_start = |why: String| {
            OpenError::Unavailable(format!("{} could not be started: {why}", self.program.display()))
        };
        let mut child = ssh
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| cannot_start(error.to_string()))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), errors) = pipes.ok_or_else(|| cannot_start("it has no pipes".into()))?;
        install::attach(Wire::to_program(child, input, output, errors), &self.options, None, &self.host)
            .await
            .map(Some)
    }
}
