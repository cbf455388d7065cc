//! The one path that every action takes: validate, record the start, run, mask, record the result.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use ironhand_events::{
    Action, ActionResult, BlobId, Content, Delta, Details, EventId, EventKind, Outcome, State, View,
    keep_both_ends, left_out,
};
use ironhand_tools::{Context, Host, Masker, Tool, ToolError, ToolOutput};
use ironhand_workspace::Workspace;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::journal::{Entry, Journal, warning};
use super::toolbox::Toolbox;
use crate::{Result, lock, log};

/// How long a tool has to return after an interrupt, before it is dropped.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);
/// The most text in one result. Built-in tools stay well below it.
const MAX_RESULT_BYTES: usize = 64_000;

pub(super) struct Gate {
    journal: Arc<Journal>,
    workspace: Arc<Workspace>,
    masker: Arc<Masker>,
    tools: Toolbox,
    /// What tools have told the user already.
    warned: Mutex<HashSet<String>>,
}

impl Gate {
    pub(super) fn new(
        journal: Arc<Journal>,
        workspace: Arc<Workspace>,
        masker: Arc<Masker>,
        tools: Toolbox,
    ) -> Self {
        Self { journal, workspace, masker, tools, warned: Mutex::default() }
    }

    pub(super) async fn run_open_actions(&self, interrupt: &CancellationToken) -> Result<()> {
        let open = self.journal.state().open_actions.clone();
        for (id, open) in open {
            if interrupt.is_cancelled() {
                let skipped = ironhand_agent::skip_open_actions(&self.journal.state());
                return self.journal.append(skipped.into_iter().map(EventKind::ActionResult)).await.map(drop);
            }
            self.pass(id, open.action, interrupt).await?;
        }
        Ok(())
    }

    async fn pass(&self, id: EventId, action: Action, interrupt: &CancellationToken) -> Result<()> {
        let call = Arc::new(Call {
            action: id,
            journal: self.journal.clone(),
            workspace: self.workspace.clone(),
            masker: self.masker.clone(),
            interrupt: interrupt.clone(),
            effects: Mutex::default(),
        });
        let output = match (action.invalid, self.tools.get(&action.tool)) {
            (Some(why), _) => failure(why),
            (None, None) => failure(format!("The tool `{}` is no longer available.", action.tool)),
            (None, Some(tool)) => {
                self.journal.store().ensure_room().await?;
                self.journal.append([EventKind::ActionStarted { action: id }]).await?;
                run(tool, action.arguments, call.clone()).await
            }
        };

        let Effects { state, blobs, mut warnings } = std::mem::take(&mut *lock(&call.effects));
        let mut events = vec![EventKind::ActionResult(self.result(id, output))];
        for (key, mut value) in state {
            self.masker.mask_json(&mut value);
            if self.journal.state().tool_state.get(&key).unwrap_or(&Value::Null) != &value {
                events.push(EventKind::ToolState { key, value });
            }
        }
        warnings.retain(|text| lock(&self.warned).insert(text.clone()));
        events.extend(warnings.into_iter().chain(self.workspace.audit()).map(|text| self.warning(text)));
        self.journal.append_if(Entry { events, blobs }, |_| true).await.map(drop)
    }

    fn result(&self, action: EventId, output: ToolOutput) -> ActionResult {
        let mut result = ActionResult::new(action, output.outcome, output.content);
        for part in &mut result.content {
            if let Content::Text { text } = part {
                self.masker.mask_in_place(text);
                *text = keep_both_ends(text, MAX_RESULT_BYTES, left_out).into();
            }
        }
        result.details = output.details.and_then(|details| {
            let mut details = serde_json::to_value(details).ok()?;
            self.masker.mask_json(&mut details);
            serde_json::from_value::<Details>(details).ok()
        });
        result
    }

    fn warning(&self, mut text: String) -> EventKind {
        self.masker.mask_in_place(&mut text);
        warning(text)
    }
}

/// Runs the tool in a task of its own, so that a panic in it is only a failed call.
async fn run(tool: Arc<dyn Tool>, arguments: Value, call: Arc<Call>) -> ToolOutput {
    let interrupt = call.interrupt.clone();
    let mut task = tokio::spawn(async move { tool.call(arguments, Context::new(call)).await });
    let given_up = async {
        interrupt.cancelled().await;
        tokio::time::sleep(INTERRUPT_GRACE).await;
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

/// The conversation's side of one action.
struct Call {
    action: EventId,
    journal: Arc<Journal>,
    workspace: Arc<Workspace>,
    masker: Arc<Masker>,
    interrupt: CancellationToken,
    effects: Mutex<Effects>,
}

/// What is recorded together with the result.
#[derive(Default)]
struct Effects {
    state: BTreeMap<String, Value>,
    blobs: Vec<(BlobId, Vec<u8>)>,
    warnings: Vec<String>,
}

#[async_trait]
impl Host for Call {
    fn action(&self) -> EventId {
        self.action
    }

    fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    fn masker(&self) -> &Masker {
        &self.masker
    }

    fn interrupt(&self) -> &CancellationToken {
        &self.interrupt
    }

    fn stream(&self, text: &str) {
        self.journal.broadcast(Delta::Output { action: self.action, text: text.into() });
    }

    fn warn(&self, text: String) {
        lock(&self.effects).warnings.push(text);
    }

    fn state(&self, key: &str) -> Option<Value> {
        let pending = lock(&self.effects).state.get(key).cloned();
        pending.or_else(|| self.journal.state().tool_state.get(key).cloned()).filter(|value| !value.is_null())
    }

    fn set_state(&self, key: &str, value: Value) {
        lock(&self.effects).state.insert(key.into(), value);
    }

    fn save_blob(&self, bytes: Vec<u8>) -> BlobId {
        let id = BlobId::of(&bytes);
        lock(&self.effects).blobs.push((id.clone(), bytes));
        id
    }

    async fn load_blob(&self, id: &BlobId) -> Option<Vec<u8>> {
        let bytes = self.journal.store().blob(self.journal.id(), id.as_str()).await.ok()??;
        (BlobId::of(&bytes) == *id).then_some(bytes)
    }

    async fn whole_view(&self) -> Result<View, ToolError> {
        Ok(State::whole_view(&log::load(self.journal.store(), self.journal.id(), 0).await?.events))
    }
}
