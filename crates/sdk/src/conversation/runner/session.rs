//! What happens around the agent's work in the user's own conversation: the set-up script, messages and hooks.

use std::path::Path;
use std::sync::Arc;

use ironhand_events::{Content, EventKind, Level, StopReason, keep_both_ends, left_out, text_of};
use ironhand_tools::ToolOutput;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Run, Runner};
use crate::conversation::journal::warning;
use crate::conversation::outside::GRANTS_KEY;
use crate::conversation::stop::{Halt, Stop};
use crate::hooks::{Input, Point, Verdict};
use crate::host::HostShell;
use crate::knowledge::Remark;
use crate::mcp::Servers;
use crate::source::{Source, require_trust};
use crate::{Config, Result};

/// How many answers in a row a hook may block, with no step between them.
const MOST_IDLE_STOPS: u32 = 3;
const SETUP_FILE: &str = ".openhands/setup.sh";
const SETUP_KEY: &str = "setup:started";
const SETUP_SECONDS: u64 = 600;
/// Its exports last, as the file is sourced. Its `set -e` and its `cd` do not.
const SETUP_COMMAND: &str = r#"source_setup() { local - here=$PWD; . .openhands/setup.sh </dev/null; set -- $?; cd "$here"; echo "[end of set-up]"; return "$1"; }; source_setup"#;
const SETUP_RETURNED: &str = "[end of set-up]";
const SETUP_SHOWN_BYTES: usize = 2_000;

/// One process's time with a conversation. Delegates have none of their own.
pub(in crate::conversation) struct Session {
    config: Config,
    servers: Servers,
    host: Arc<HostShell>,
    has_started: bool,
    /// What goes with the next message.
    remarks: Vec<Remark>,
}

impl Session {
    pub(in crate::conversation) fn new(config: &Config, servers: Servers, host: Arc<HostShell>) -> Self {
        Self { config: config.clone(), servers, host, has_started: false, remarks: Vec::new() }
    }
}

impl Runner {
    /// It comes before a run's first checkpoint, so that what it changes is not taken for the agent's doing.
    pub(super) async fn start_session(&mut self, interrupt: &CancellationToken) -> Result<()> {
        let Some(session) = &mut self.session else { return Ok(()) };
        let is_first_run = !std::mem::replace(&mut session.has_started, true);
        if is_first_run {
            self.tell_of_lapsed_grants().await?;
        }
        let mut remarks = Vec::from_iter(self.set_up(interrupt).await?);
        if is_first_run
            && let Some(verdict) = self.run_hooks(Input::at(Point::SessionStart), interrupt).await?
        {
            remarks.extend(verdict.context);
        }
        if let Some(session) = &mut self.session {
            session.remarks.extend(remarks.into_iter().map(Remark::plain));
        }
        Ok(())
    }

    pub(super) async fn end_session(self, Session { servers, host, has_started, .. }: Session) {
        if has_started {
            let _ = self.run_hooks(Input::at(Point::SessionEnd), &CancellationToken::new()).await;
        }
        let _ = self.journal.append(self.gate.hooks.finish().await.into_iter().map(warning)).await;
        tokio::join!(servers.close(), host.close(), self.site.close());
    }

    /// Hands the queued messages to the model. Returns why, if a hook kept them all back.
    pub(super) async fn deliver_messages(
        &mut self,
        interrupt: &CancellationToken,
    ) -> Result<Option<String>, Halt> {
        let (queued, mut blocked, mut has_delivered) = (self.journal.state().queued.clone(), None, false);
        for (message, content) in queued {
            let (text, mut remarks) = (text_of(&content), Vec::new());
            if self.session.is_some() {
                let input = Input { message: Some(text.clone()), ..Input::at(Point::UserPromptSubmit) };
                let verdict =
                    self.run_hooks(input, interrupt).await?.ok_or(Stop::Paused(StopReason::Interrupted))?;
                if let Some(reason) = verdict.block {
                    self.journal
                        .append([EventKind::MessageBlocked { message, reason: reason.clone() }])
                        .await?;
                    blocked = Some(reason);
                    continue;
                }
                remarks.extend(self.session.iter_mut().flat_map(|session| session.remarks.drain(..)));
                remarks.extend(verdict.context.into_iter().map(Remark::plain));
            }
            remarks.extend(self.gate.knowledge.for_message(&text, &self.site.workspace).await);
            let (context, remembered) = {
                let state = self.journal.state();
                Remark::unheard(remarks, &state, state.totals.last_step + 1)
            };
            let context = context.into_iter().map(Content::text).collect();
            self.journal
                .append(remembered.into_iter().chain([EventKind::MessageDelivered { message, context }]))
                .await?;
            has_delivered = true;
        }
        Ok(blocked.filter(|_| !has_delivered))
    }

    /// Returns whether the hooks let the agent finish. If not, it has been told why.
    pub(super) async fn may_stop(&self, answer: &str, run: &mut Run) -> Result<bool, Halt> {
        // In plan mode the agent could not put right what a hook objects to.
        if self.session.is_none() || self.site.info.read_only {
            return Ok(true);
        }
        let input = Input { message: Some(answer.into()), ..Input::at(Point::Stop) };
        let verdict = self
            .run_hooks(input, &run.controls.interrupt)
            .await?
            .ok_or(Stop::Paused(StopReason::Interrupted))?;
        let Some(reason) = verdict.block else { return Ok(true) };
        let (last_at, in_a_row) = run.blocked_stops;
        run.blocked_stops =
            (run.report.steps, if last_at + 1 == run.report.steps { in_a_row + 1 } else { 1 });
        if run.blocked_stops.1 > MOST_IDLE_STOPS {
            return Err(Stop::Stuck(format!(
                "A Stop hook keeps blocking, and the agent does nothing about it: {reason}"
            ))
            .into());
        }
        let lines = [format!("[Ironhand, not the user: a hook says that you are not done yet.] {reason}")];
        let text = lines.into_iter().chain(verdict.context).collect::<Vec<_>>().join("\n");
        self.journal.append([EventKind::Nudge { text }]).await?;
        Ok(false)
    }

    /// A grant ends with the process that it was made in.
    async fn tell_of_lapsed_grants(&self) -> Result<()> {
        let Some(Value::Array(grants)) = self.journal.state().tool_state.get(GRANTS_KEY).cloned() else {
            return Ok(());
        };
        let grants = grants.iter().filter_map(Value::as_str).collect::<Vec<_>>();
        let flags: String = grants.iter().map(|grant| format!(" --set {grant}")).collect();
        let note = format!(
            "[Ironhand, not the user: these grants have ended, unless the user has renewed them: {}.]",
            grants.join(", ")
        );
        self.gate.remarks.lock().await.push(Remark::plain(note));
        let events = [
            EventKind::ToolState { key: GRANTS_KEY.into(), value: Value::Null },
            warning(format!(
                "The paths that you granted earlier are closed again. To keep them open, pass{flags}"
            )),
        ];
        self.journal.append(events).await.map(drop)
    }

    /// `None` if interrupted.
    async fn run_hooks(&self, input: Input, interrupt: &CancellationToken) -> Result<Option<Verdict>> {
        if !self.gate.hooks.has(input.event_type) {
            return Ok(Some(Verdict::pass()));
        }
        let Some((verdict, warnings)) = interrupt.run_until_cancelled(self.gate.hooks.run(input)).await
        else {
            return Ok(None);
        };
        self.journal.append(warnings.into_iter().map(warning)).await?;
        Ok(Some(verdict))
    }

    /// Runs the project's script, once in a conversation. Returns what the model should know of that.
    async fn set_up(&self, interrupt: &CancellationToken) -> Result<Option<String>> {
        let (Some(Session { config, .. }), workspace) = (&self.session, &self.site.workspace) else {
            return Ok(None);
        };
        let is_due = {
            let state = self.journal.state();
            !state.tool_state.contains_key(SETUP_KEY) && state.open_actions.is_empty()
        };
        if !is_due || !config.settings.knowledge.setup || self.site.info.read_only {
            return Ok(None);
        }
        let checked = match Source::Project(workspace).bytes(Path::new(SETUP_FILE)).await {
            Ok(None) => return Ok(None),
            Ok(Some(bytes))
                if bytes.windows(2).any(|pair| pair == b"\r\n")
                    || bytes.starts_with(b"\xef\xbb\xbf")
                    || bytes.contains(&0) =>
            {
                Err(format!(
                    "{SETUP_FILE} is not run, because bash cannot read it: save it as UTF-8 with LF line ends and no byte order mark."
                ))
            }
            Ok(Some(bytes)) => require_trust(config, workspace, SETUP_FILE, &bytes),
            Err(why) => Err(format!("{SETUP_FILE} is not run, because it {why}.")),
        };
        if let Err(why) = checked {
            return self.warn_once(why).await.map(|()| None);
        }

        let output =
            self.run_setup(json!({"command": SETUP_COMMAND, "timeout": SETUP_SECONDS}), interrupt).await?;
        let exit_code = output.value.as_ref().map(|value| &value["exit_code"]);
        if interrupt.is_cancelled() {
            let again = EventKind::ToolState { key: SETUP_KEY.into(), value: Value::Null };
            return self.journal.append([again]).await.map(|_| None);
        }
        if exit_code.is_some_and(|code| *code == 0) {
            if !text_of(&output.content).contains(SETUP_RETURNED) {
                self.warn_once(format!(
                    "{SETUP_FILE} ended the shell, so its exports are lost. Use `return` in place of `exit`."
                ))
                .await?;
            }
            return Ok(None);
        }
        if exit_code.is_some_and(Value::is_null) {
            self.run_setup(json!({"command": "", "reset": true}), interrupt).await?;
        }
        let text = text_of(&output.content);
        let text =
            format!("{SETUP_FILE} did not succeed:\n{}", keep_both_ends(&text, SETUP_SHOWN_BYTES, left_out));
        self.journal.append([warning(text.clone())]).await?;
        Ok(Some(format!("[Ironhand, not the user: the project's {text}]")))
    }

    /// It passes the gate as the child of a notice, which keeps it out of the model's view. It is no action of the
    /// agent's, so the sandbox or the user's trust clears it.
    async fn run_setup(&self, arguments: Value, interrupt: &CancellationToken) -> Result<ToolOutput> {
        let Some(terminal) = self.gate.tools.get("terminal") else {
            return Ok("It needs the `terminal` tool.".into());
        };
        let verb = if arguments["reset"] == true { "Stopping" } else { "Running" };
        let notice = EventKind::Notice { level: Level::Info, text: format!("{verb} {SETUP_FILE}.") };
        let parent = self
            .journal
            .append([EventKind::ToolState { key: SETUP_KEY.into(), value: true.into() }, notice])
            .await?;
        let step = self.journal.state().totals.last_step;
        let action = ironhand_agent::inner_action(parent, step, &terminal.spec, &arguments);
        Ok(self
            .gate
            .clone()
            .pass_inner(action, true, interrupt.clone())
            .await?
            .unwrap_or_else(ToolOutput::interrupted))
    }

    async fn warn_once(&self, text: String) -> Result<()> {
        let is_new = crate::lock(&self.gate.warned).insert(text.clone());
        self.journal.append(is_new.then(|| warning(text))).await.map(drop)
    }
}
