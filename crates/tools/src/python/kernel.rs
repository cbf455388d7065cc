//! The interpreter in the sandbox, and what it has to know of the terminal.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use ironhand_workspace::Program;
use ironhand_workspace::protocol::{Exec, ProcessStart};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::frames::{Frames, Message, Piece};
use crate::project::quoted;
use crate::{Context, Host, ToolError, plain_text};

/// Longer than the driver waits for a Jupyter kernel.
const START_TIMEOUT: Duration = Duration::from_secs(45);
const LAST_WORDS_BYTES: usize = 8 << 10;
/// The terminal's Python, unless that is the system's and the project has an environment of its own.
const PROBE: &str = r#"usual=$(type -P python3 || type -P python); python=$usual
    if [ -z "$VIRTUAL_ENV$CONDA_PREFIX" ]; then
        for own in "$root"/{venv,.venv}/bin/python; do [ -x "$own" ] && python=$own; done
    fi
    printf '%s\0' "$python" "$PWD" "$usual"
    for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done"#;

/// What a command in the terminal would find.
#[derive(Default)]
pub(super) struct Surroundings {
    pub interpreter: String,
    /// Whether `python3` in the terminal is the same one.
    pub is_terminals: bool,
    directory: String,
    environment: BTreeMap<String, String>,
}

pub(super) struct Kernel {
    pub interpreter: String,
    program: Program,
    stream: DuplexStream,
    frames: Frames,
    /// What it was last told.
    known: Option<Surroundings>,
}

impl Surroundings {
    pub(super) async fn find(context: &Context) -> Result<Self, ToolError> {
        let workspace = context.host().workspace();
        let command = format!("root={}; {PROBE}", quoted(&workspace.description().root.to_string_lossy()));
        let output =
            workspace.exec(&Exec { command, shell: context.shell_state(), ..Exec::default() }, &[]).await?;
        let text = String::from_utf8_lossy(&output.stdout);
        let mut fields = text.split('\0');
        let (Some(interpreter), Some(directory)) =
            (fields.next().filter(|path| !path.is_empty()), fields.next())
        else {
            return Err(ToolError::new(
                "There is no python3 on the PATH in the sandbox. Install it, or use the terminal.",
            ));
        };
        let is_terminals = fields.next() == Some(interpreter);
        let environment =
            fields.filter_map(|field| field.split_once('=')).map(|(name, value)| (name.into(), value.into()));
        Ok(Self {
            interpreter: interpreter.into(),
            is_terminals,
            directory: directory.into(),
            environment: environment.collect(),
        })
    }
}

impl Kernel {
    /// Also returns what the model should know about it.
    pub(super) async fn start(
        context: &Context,
        surroundings: &Surroundings,
    ) -> Result<(Self, Option<String>), ToolError> {
        let (interpreter, token) =
            (surroundings.interpreter.clone(), format!("{:016x}", RandomState::new().hash_one(())));
        let words =
            [&interpreter, "-c", include_str!("driver.py"), &token, include_str!("library.py")].map(quoted);
        let request = ProcessStart {
            command: format!("exec {} 2>&1", words.join(" ")),
            shell: context.shell_state(),
            terminal: None,
        };
        let (program, stream) = context.host().workspace().start_program(&request).await?;
        let mut kernel = Self { interpreter, program, stream, frames: Frames::new(&token), known: None };

        let mut printed = Vec::new();
        let ready = tokio::time::timeout(START_TIMEOUT, async {
            loop {
                match kernel.next().await? {
                    Piece::Message(Message::Ready { ready, problem }) => return Some((ready, problem)),
                    Piece::Output(bytes) if printed.len() < LAST_WORDS_BYTES => printed.extend(bytes),
                    _ => {}
                }
            }
        });
        let remark = match ready.await {
            Ok(Some((ready, _))) if ready == "jupyter" => {
                Some("This is an IPython kernel, so magics work.".into())
            }
            Ok(Some((_, problem))) => problem.map(|why| {
                format!("The Jupyter kernel did not start ({why}), so this is plain Python, without magics.")
            }),
            _ => {
                return Err(ToolError::new(format!(
                    "{} did not start. It has to be Python 3.8 or later.\n{}",
                    kernel.interpreter,
                    plain_text(&printed)
                )));
            }
        };
        Ok((kernel, remark))
    }

    /// What it has yet to be told. So a cell's own `os.chdir` lasts until the terminal moves.
    pub(super) fn changes(&mut self, now: Surroundings, host: &dyn Host) -> Value {
        let changes = match &self.known {
            Some(known) => {
                let names = known.environment.keys().chain(now.environment.keys());
                let changed = names.filter(|name| known.environment.get(*name) != now.environment.get(*name));
                let mut changes = json!({"environment": changed.map(|name| (name, now.environment.get(name))).collect::<BTreeMap<_, _>>()});
                changes[if known.directory == now.directory { "directory_if_lost" } else { "directory" }] =
                    now.directory.as_str().into();
                changes
            }
            None => {
                let tools = host.tools().into_iter().map(|tool| {
                    let parameters: Vec<_> = tool.parameters["properties"]
                        .as_object()
                        .into_iter()
                        .flatten()
                        .map(|(name, _)| name)
                        .collect();
                    json!({"name": tool.name, "description": tool.description, "parameters": parameters})
                });
                json!({"tools": tools.collect::<Vec<_>>()})
            }
        };
        self.known = Some(now);
        changes
    }

    /// If it has died, [`next`](Self::next) says so.
    pub(super) async fn send(&mut self, order: &Value) {
        let _ = self.stream.write_all(format!("{order}\n").as_bytes()).await;
    }

    /// `None` at its end. Safe to cancel.
    pub(super) async fn next(&mut self) -> Option<Piece> {
        loop {
            if let Some(piece) = self.frames.next() {
                return Some(piece);
            }
            let mut bytes = Vec::with_capacity(64 << 10);
            self.stream.read_buf(&mut bytes).await.ok().filter(|&size| size > 0)?;
            self.frames.push(&bytes);
        }
    }

    pub(super) async fn interrupt(&self) {
        self.program.interrupt().await;
    }

    pub(super) fn is_alive(&self) -> bool {
        self.program.end().is_none()
    }

    /// How it ended, in words.
    pub(super) fn end(&self) -> String {
        match self.program.end().map_or(-1, |end| end.exit_code) {
            -1 => "with the sandbox".into(),
            137 => "it was killed, perhaps for its use of memory".into(),
            code => format!("exit code {code}"),
        }
    }
}
