//! The one path that every action takes: validate, record the start, run, mask, record the result.
//!
//! It is re-entrant. A call from inside a Python cell passes it too, while the cell is still in it.

mod call;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironhand_agent::DELEGATING_TOOL;
use ironhand_events::{
    ActionResult, Content, Details, EventId, EventKind, OpenAction, Outcome, keep_both_ends, left_out,
};
use ironhand_tools::{Context, Host, Masker, Tool, ToolOutput};
use ironhand_workspace::Workspace;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::call::{Call, Effects};
use super::journal::{Entry, Journal, warning};
use super::toolbox::{Slot, Toolbox};
use crate::{Result, lock};

/// How long a tool has to return after an interrupt, before it is dropped.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);
/// A delegate needs that much for its own tools, and for those of its delegates.
const DELEGATE_GRACE: Duration = Duration::from_secs(10);
/// The most text in one result. Built-in tools stay well below it.
const MAX_RESULT_BYTES: usize = 64_000;
const MOST_IN_PARALLEL: usize = 8;
/// They touch nothing, so any agent may call them, and their place among a reply's calls matters.
const TALKING_TOOLS: [&str; 2] = ["think", "finish"];

pub(super) struct Gate {
    pub journal: Arc<Journal>,
    pub workspace: Arc<Workspace>,
    pub masker: Arc<Masker>,
    pub tools: Toolbox,
    pub shell: String,
    pub is_read_only: bool,
    /// What tools have told the user already.
    pub warned: Mutex<HashSet<String>>,
}

/// Calls of one kind that follow each other run together.
#[derive(PartialEq, Eq)]
enum Company {
    Readers,
    Delegates,
}

impl Gate {
    pub(super) async fn run_open_actions(self: &Arc<Self>, interrupt: &CancellationToken) -> Result<()> {
        let open: Vec<_> = self.journal.state().open_actions.clone().into_iter().collect();
        let go_together = |(_, a): &(_, OpenAction), (_, b): &(_, OpenAction)| {
            self.company(a).is_some_and(|it| Some(it) == self.company(b))
        };
        for group in open.chunk_by(go_together).flat_map(|group| group.chunks(MOST_IN_PARALLEL)) {
            if interrupt.is_cancelled() {
                let skipped = ironhand_agent::skip_open_actions(&self.journal.state());
                return self.journal.append(skipped.into_iter().map(EventKind::ActionResult)).await.map(drop);
            }
            let mut passes = JoinSet::new();
            for (id, open) in group.iter().cloned() {
                passes.spawn(self.clone().pass(id, open, interrupt.clone()));
            }
            passes.join_all().await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        }
        Ok(())
    }

    fn company(&self, OpenAction { action, .. }: &OpenAction) -> Option<Company> {
        match self.tools.get(&action.tool)? {
            _ if action.tool == DELEGATING_TOOL => Some(Company::Delegates),
            slot => slot.tool.is_read_only(&action.arguments).then_some(Company::Readers),
        }
    }

    /// Returns the output as it was recorded. The future must not be dropped before it completes.
    async fn pass(
        self: Arc<Self>,
        id: EventId,
        OpenAction { action, started }: OpenAction,
        interrupt: CancellationToken,
    ) -> Result<ToolOutput> {
        let call = Arc::new(Call::new(self.clone(), id, action.step, started, interrupt.child_token()));
        let may_run = |slot: &Slot| {
            !self.is_read_only
                || TALKING_TOOLS.contains(&slot.spec.name.as_str())
                || slot.tool.is_read_only(&action.arguments)
        };
        let output = match (action.invalid.clone(), self.tools.get(&action.tool)) {
            (Some(why), _) => failure(why),
            (None, None) => failure(format!("The tool `{}` is no longer available.", action.tool)),
            (None, Some(slot)) if !may_run(slot) => {
                failure("You can only read, and this call could change something, so it was not run.".into())
            }
            (None, Some(slot)) => {
                self.journal.store().ensure_room().await?;
                self.journal.append((!started).then_some(EventKind::ActionStarted { action: id })).await?;
                if let Some(key) = slot.key_when_loaded().filter(|_| action.parent.is_none()) {
                    call.set_state(&key, true.into());
                }
                let grace = if action.tool == DELEGATING_TOOL { DELEGATE_GRACE } else { INTERRUPT_GRACE };
                run(slot.tool.clone(), action.arguments, call.clone(), grace).await
            }
        };
        let effects = call.finish().await?;
        self.record(id, output, effects).await
    }

    async fn record(
        &self,
        id: EventId,
        mut output: ToolOutput,
        Effects { state, blobs, mut warnings }: Effects,
    ) -> Result<ToolOutput> {
        self.mask(&mut output);
        let mut result = ActionResult::new(id, output.outcome, output.content.clone());
        result.details.clone_from(&output.details);
        let mut events = vec![EventKind::ActionResult(result)];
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
        self.journal.append_if(Entry { events, blobs }, |_| true).await.map(|_| output)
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
