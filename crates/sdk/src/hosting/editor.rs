//! VS Code for a workspace: code-server, which runs in its sandbox, since a project's tasks and extensions are code.

use std::time::Duration;

use ironhand_events::BlobId;
use ironhand_workspace::Program;
use ironhand_workspace::protocol::ProcessStart;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::Workbench;
use crate::{Error, ErrorKind, Result};

/// Others may share the sandbox's loopback, so it has a password. That comes as input, which no list of processes shows.
const COMMAND: &str = "read -r HASHED_PASSWORD && export HASHED_PASSWORD && unset PORT && exec code-server --auth password \
    --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check --disable-proxy --ignore-last-opened \
    --disable-getting-started-override";
const READY: &str = "server listening on http://127.0.0.1:";
const LONGEST_START: Duration = Duration::from_secs(60);
const LONGEST_GREETING: u64 = 64 << 10;
const NOT_FOUND: i32 = 127;

/// Dropping it ends code-server.
pub struct Editor {
    pub port: u16,
    /// What a request needs in the cookie of this name.
    pub cookie: (&'static str, String),
    program: Program,
}

impl Editor {
    pub fn is_running(&self) -> bool {
        self.program.end().is_none()
    }
}

impl Workbench {
    pub async fn start_editor(&self) -> Result<Editor> {
        let failed = |why: &str| Error::new(ErrorKind::Sandbox, format!("code-server did not start: {why}"));
        let trust =
            if self.workspace.description().confinement.is_some() { "--disable-workspace-trust" } else { "" };
        let start =
            ProcessStart { command: format!("{COMMAND} {trust} \"$PWD\""), ..ProcessStart::default() };
        let (program, mut stream) =
            self.workspace.start_program(&start).await.map_err(|it| failed(&it.message))?;
        let password = BlobId::of(uuid::Uuid::new_v4().as_bytes());
        let _ = stream.write_all(format!("{password}\n").as_bytes()).await;

        let (mut lines, mut last) = (BufReader::new(stream.take(LONGEST_GREETING)).lines(), String::new());
        let listening = async {
            loop {
                last = lines.next_line().await.ok()??;
                if let Some((_, rest)) = last.split_once(READY) {
                    return rest.trim_end_matches('/').parse().ok();
                }
            }
        };
        let port = tokio::time::timeout(LONGEST_START, listening).await.ok().flatten();
        let port = port.ok_or_else(|| match program.end() {
            Some(end) if end.exit_code == NOT_FOUND && end.stderr.contains("code-server: not found") => {
                Error::not_found("code-server is not on the sandbox's PATH. Install it there, or in the image, to use VS Code")
            }
            Some(end) => failed(&self.masker.mask(format!("{last} {}", end.stderr).trim())),
            None => failed(&format!("it had no port after {} s", LONGEST_START.as_secs())),
        })?;
        // It would stall once its output was full.
        let mut rest = lines.into_inner().into_inner().into_inner();
        tokio::spawn(async move { tokio::io::copy(&mut rest, &mut tokio::io::sink()).await });
        Ok(Editor { port, cookie: ("code-server-session", password.to_string()), program })
    }
}
