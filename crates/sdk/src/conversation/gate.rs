//! The one path that every action takes: validate, clear it with the rules, hooks and user, record the start, run,
//! mask, record the result.
//!
//! It is re-entrant. A call from inside a Python cell passes it too, while the cell is still in it.

mod call;
mod clearance;
mod remarks;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironhand_agent::DELEGATING_TOOL;
use ironhand_events::{
    Action, ActionResult, Content, Details, EventId, EventKind, OpenAction, Outcome, Risk, keep_both_ends,
    left_out, text_of,
};
use ironhand_tools::{Context, Host, Masker, Tool, ToolOutput};
use ironhand_workspace::Workspace;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::call::{Call, Effects};
use self::clearance::Clearance;
use super::desk::Desk;
use super::journal::{Entry, Journal, warning};
use super::toolbox::Toolbox;
use crate::hooks::Hooks;
use crate::knowledge::{Knowledge, Remark};
use crate::{Result, lock};

/// How long a tool has to return after an interrupt, before it is dropped.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);
/// A delegate needs that much for its own tools, and for those of its delegates.
const DELEGATE_GRACE: Duration = Duration::from_secs(10);
/// The most text in one result. Built-in tools stay well below it.
const MAX_RESULT_BYTES: usize = 64_000;
const MOST_IN_PARALLEL: usize = 8;

pub(super) struct Gate {
    pub journal: Arc<Journal>,
    pub workspace: Arc<Workspace>,
    pub masker: Arc<Masker>,
    pub tools: Toolbox,
    pub shell: String,
    pub is_read_only: bool,
    /// What tools have told the user already.
    pub warned: Mutex<HashSet<String>>,
    /// The least risk that a delegate asks about, where that is stricter than the user's policy.
    pub asks_from: Option<Risk>,
    pub desk: Arc<Desk>,
    /// Where questions are asked. Only for a delegate is it not `journal`.
    pub users_journal: Arc<Journal>,
    pub hooks: Arc<Hooks>,
    pub knowledge: Arc<Knowledge>,
    /// What goes with the next result that the model sees.
    pub remarks: tokio::sync::Mutex<Vec<Remark>>,
}

/// What became of an action.
pub(super) enum Passage {
    /// Its output, as it was recorded.
    Closed(ToolOutput),
    Rejected(ToolOutput),
    /// It waits for the user, and has no result.
    Held,
}

/// Calls of one kind that follow each other run together.
#[derive(PartialEq, Eq)]
enum Company {
    Readers,
    Delegates,
}

impl Gate {
    /// Actions stay open only from one that waits for the user on.
    pub(super) async fn run_open_actions(self: &Arc<Self>, interrupt: &CancellationToken) -> Result<()> {
        self.finish_cells_tasks(interrupt).await?;
        let open: Vec<_> = self.journal.state().open_actions.clone().into_iter().collect();
        let go_together = |(_, a): &(_, OpenAction), (_, b): &(_, OpenAction)| {
            self.company(a).is_some_and(|it| Some(it) == self.company(b))
        };
        for group in open.chunk_by(go_together).flat_map(|group| group.chunks(MOST_IN_PARALLEL)) {
            if interrupt.is_cancelled() {
                return self.skip_open_actions("the run was interrupted").await;
            }
            let mut passes = JoinSet::new();
            for (id, open) in group.iter().cloned() {
                passes.spawn(self.clone().pass(id, open, false, interrupt.clone()));
            }
            let passages = passes.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
            if passages.iter().any(|passage| matches!(passage, Passage::Rejected(_))) {
                return self.skip_open_actions("the user rejected an earlier call").await;
            }
            let is_lost = |passage: &Passage| matches!(passage, Passage::Closed(it) if it.outcome == Outcome::Interrupted);
            if !interrupt.is_cancelled() && passages.iter().any(is_lost) {
                return self.skip_open_actions("an earlier call was interrupted").await;
            }
            if passages.iter().any(|passage| matches!(passage, Passage::Held)) {
                break;
            }
        }
        Ok(())
    }

    /// Records an action that the model did not ask for itself, and passes it. `None` if it could not be closed.
    /// One that `is_cleared` already is not put to the rules, the hooks or the user.
    /// The future must not be dropped before it completes.
    pub(super) async fn pass_inner(
        self: Arc<Self>,
        action: Action,
        is_cleared: bool,
        interrupt: CancellationToken,
    ) -> Result<Option<ToolOutput>> {
        let id = self.journal.append([EventKind::ActionProposed(action.clone())]).await?;
        Ok(self.pass(id, OpenAction { action, started: false }, is_cleared, interrupt).await?.output())
    }

    /// After a crash, a task that a cell had started goes on. The cell is gone, so the model gets the report.
    async fn finish_cells_tasks(self: &Arc<Self>, interrupt: &CancellationToken) -> Result<()> {
        let open = self.journal.state().open_actions.clone();
        for (id, open) in open {
            let Some(cell) = open.action.parent else { continue };
            let report = self.clone().pass(id, open, false, interrupt.clone()).await?.output();
            let result =
                ironhand_agent::close_cell(cell, &report.map(|it| text_of(&it.content)).unwrap_or_default());
            self.journal.append([EventKind::ActionResult(result)]).await?;
        }
        Ok(())
    }

    async fn skip_open_actions(&self, why: &str) -> Result<()> {
        let skipped = ironhand_agent::skip_open_actions(&self.journal.state(), why);
        self.journal.append(skipped.into_iter().map(EventKind::ActionResult)).await.map(drop)
    }

    fn company(&self, OpenAction { action, .. }: &OpenAction) -> Option<Company> {
        match self.tools.get(&action.tool)? {
            _ if action.tool == DELEGATING_TOOL => Some(Company::Delegates),
            slot => slot.tool.is_read_only(&action.arguments).then_some(Company::Readers),
        }
    }

    /// The future must not be dropped before it completes.
    async fn pass(
        self: Arc<Self>,
        id: EventId,
        OpenAction { action, started }: OpenAction,
        is_cleared: bool,
        interrupt: CancellationToken,
    ) -> Result<Passage> {
        let call = Arc::new(Call::new(self.clone(), id, action.step, started, interrupt.child_token()));
        let (context, slot) = (Context::new(call.clone()), self.tools.get(&action.tool));
        let clearance = match (action.invalid.clone(), slot) {
            (Some(why), _) => Clearance::Refused(failure(why)),
            (None, None) => {
                Clearance::Refused(failure(format!("The tool `{}` is no longer available.", action.tool)))
            }
            (None, Some(_)) if started || is_cleared => Clearance::Granted,
            (None, Some(slot)) => self.clear(id, &action, slot, &context).await?,
        };
        let is_rejected = matches!(clearance, Clearance::Rejected(_));
        let output = match (clearance, slot) {
            (Clearance::Refused(mut output) | Clearance::Rejected(mut output), _) => {
                self.mask(&mut output);
                output
            }
            (Clearance::Granted, Some(slot)) => {
                self.journal.store().ensure_room().await?;
                self.journal.append((!started).then_some(EventKind::ActionStarted { action: id })).await?;
                if let Some(key) = slot.key_when_loaded().filter(|_| action.parent.is_none()) {
                    call.set_state(&key, true.into());
                }
                let grace = if action.tool == DELEGATING_TOOL { DELEGATE_GRACE } else { INTERRUPT_GRACE };
                let mut output = run(slot.tool.clone(), action.arguments.clone(), call.clone(), grace).await;
                if call.is_held() && action.parent.is_none() {
                    return Ok(Passage::Held);
                }
                self.mask(&mut output);
                self.pass_on_news(&call).await;
                self.follow_up(&action, &output, &context).await;
                output
            }
            (Clearance::Held | Clearance::Granted, _) => return Ok(Passage::Held),
        };
        self.record(id, &action, &output, call.finish().await?).await?;
        Ok(if is_rejected { Passage::Rejected(output) } else { Passage::Closed(output) })
    }

    /// Tells the model and the user what has become of the sandbox.
    async fn pass_on_news(&self, call: &Call) {
        for news in call.interrupt().run_until_cancelled(self.workspace.news()).await.unwrap_or_default() {
            let remark = format!("[Ironhand, not the user: {}]", self.masker.mask(&news));
            self.remarks.lock().await.push(Remark::plain(remark));
            call.warn(news);
        }
    }

    async fn record(
        &self,
        id: EventId,
        action: &Action,
        output: &ToolOutput,
        Effects { state, blobs, mut warnings }: Effects,
    ) -> Result<()> {
        // Locked until they are on record, so that calls in parallel do not each bring the same.
        let mut remarks = self.remarks.lock().await;
        let told = if action.parent.is_none() { std::mem::take(&mut *remarks) } else { Vec::new() };
        let (told, mut events) = Remark::unheard(told, &self.journal.state(), action.step);
        let content = output.content.iter().cloned().chain(told.into_iter().map(Content::text));
        let mut result = ActionResult::new(id, output.outcome, content.collect());
        result.details.clone_from(&output.details);
        events.insert(0, EventKind::ActionResult(result));
        for (key, mut value) in state {
            self.masker.mask_json(&mut value);
            if self.journal.state().tool_state.get(&key).unwrap_or(&Value::Null) != &value {
                events.push(EventKind::ToolState { key, value });
            }
        }
        warnings.retain(|text| lock(&self.warned).insert(text.clone()));
        events.extend(
            warnings
                .into_iter()
                .chain(self.workspace.audit())
                .map(|text| warning(self.masker.mask(&text).into())),
        );
        self.journal.append_if(Entry { events, blobs }, |_| true).await.map(drop)
    }

    fn mask(&self, output: &mut ToolOutput) {
        for part in &mut output.content {
            if let Content::Text { text } = part {
                *text = keep_both_ends(&self.masker.mask(text), MAX_RESULT_BYTES, left_out).into();
            }
        }
        output.value.iter_mut().for_each(|value| self.masker.mask_json(value));
        output.details = output.details.take().and_then(|details| {
            let mut details = serde_json::to_value(details).ok()?;
            self.masker.mask_json(&mut details);
            serde_json::from_value::<Details>(details).ok()
        });
    }
}

impl Passage {
    fn output(self) -> Option<ToolOutput> {
        match self {
            Self::Closed(output) | Self::Rejected(output) => Some(output),
            Self::Held => None,
        }
    }
}

/// Runs the tool in a task of its own, so that a panic in it is only a failed call.
async fn run(tool: Arc<dyn Tool>, arguments: Value, call: Arc<Call>, grace: Duration) -> ToolOutput {
    let interrupt = call.interrupt().clone();
    let mut task = tokio::spawn(async move { tool.call(arguments, Context::new(call)).await });
    let given_up = async {
        interrupt.cancelled().await;
        tokio::time::sleep(grace).await;
    };
    tokio::select! {
        ended = &mut task => match ended {
            Ok(Ok(output)) => output,
            Ok(Err(error)) => failure(error.to_string()),
            Err(panic) => failure(format!("The tool crashed: {panic}")),
        },
        () = given_up => {
            task.abort();
            ToolOutput::interrupted()
        }
    }
}

fn failure(text: String) -> ToolOutput {
    let mut output = ToolOutput::from(text);
    output.outcome = Outcome::Failed;
    output
}
