//! The conversation's side of one action.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use ironhand_events::{BlobId, Delta, EventId, State, ToolSpec, View};
use ironhand_tools::{Host, Masker, ToolError, ToolOutput};
use ironhand_workspace::Workspace;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Gate;
use crate::{Result, lock, log};

/// A cell cannot run a cell: there is one interpreter.
const CELL_TOOL: &str = "python";

pub(super) struct Call {
    gate: Arc<Gate>,
    action: EventId,
    step: u64,
    is_continued: bool,
    interrupt: CancellationToken,
    is_held: AtomicBool,
    effects: Mutex<Effects>,
    /// The calls that it has made. Each is a task, so that it gets its result whatever becomes of this one.
    inner_calls: Mutex<JoinSet<Result<()>>>,
}

/// What is recorded together with the result.
#[derive(Default)]
pub(super) struct Effects {
    pub state: BTreeMap<String, Value>,
    pub blobs: Vec<(BlobId, Vec<u8>)>,
    pub warnings: Vec<String>,
}

impl Call {
    pub(super) fn new(
        gate: Arc<Gate>,
        action: EventId,
        step: u64,
        is_continued: bool,
        interrupt: CancellationToken,
    ) -> Self {
        Self {
            gate,
            action,
            step,
            is_continued,
            interrupt,
            is_held: false.into(),
            effects: Mutex::default(),
            inner_calls: Mutex::default(),
        }
    }

    pub(super) fn is_held(&self) -> bool {
        self.is_held.load(Ordering::Relaxed)
    }

    /// Ends any call of its own that is still under way.
    pub(super) async fn finish(&self) -> Result<Effects> {
        self.interrupt.cancel();
        let inner_calls = std::mem::take(&mut *lock(&self.inner_calls));
        inner_calls.join_all().await.into_iter().collect::<Result<()>>()?;
        Ok(std::mem::take(&mut *lock(&self.effects)))
    }
}

#[async_trait]
impl Host for Call {
    fn action(&self) -> EventId {
        self.action
    }

    fn is_continued(&self) -> bool {
        self.is_continued
    }

    fn workspace(&self) -> &Workspace {
        &self.gate.workspace
    }

    fn shell(&self) -> &str {
        &self.gate.shell
    }

    fn masker(&self) -> &Masker {
        &self.gate.masker
    }

    fn interrupt(&self) -> &CancellationToken {
        &self.interrupt
    }

    fn stream(&self, text: &str) {
        self.gate.journal.broadcast(Delta::Output { action: self.action, text: text.into() });
    }

    fn warn(&self, text: String) {
        lock(&self.effects).warnings.push(text);
    }

    fn state(&self, key: &str) -> Option<Value> {
        let pending = lock(&self.effects).state.get(key).cloned();
        pending
            .or_else(|| self.gate.journal.state().tool_state.get(key).cloned())
            .filter(|value| !value.is_null())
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
        let journal = &self.gate.journal;
        let bytes = journal.store().blob(journal.id(), id.as_str()).await.ok()??;
        (BlobId::of(&bytes) == *id).then_some(bytes)
    }

    fn tools(&self) -> Vec<ToolSpec> {
        self.gate.tools.specs().into_iter().filter(|spec| spec.name != CELL_TOOL).collect()
    }

    async fn call_tool(&self, name: &str, mut arguments: Value) -> Result<ToolOutput, ToolError> {
        let slot = self.gate.tools.get(name).filter(|_| name != CELL_TOOL);
        let slot = slot.ok_or_else(|| ToolError::new(format!("There is no tool named `{name}`.")))?;
        if self.interrupt.is_cancelled() {
            return Err(ToolError::new("Not run, because the run was interrupted."));
        }
        // Unlike a model, a cell may have read a secret, and its arguments go into the log.
        self.gate.masker.mask_json(&mut arguments);
        let action = ironhand_agent::inner_action(self.action, self.step, &slot.spec, &arguments);
        let (gate, interrupt, (answer, answered)) =
            (self.gate.clone(), self.interrupt.clone(), oneshot::channel());
        lock(&self.inner_calls).spawn(async move {
            if let Some(output) = gate.pass_inner(action, false, interrupt).await? {
                let _ = answer.send(output);
            }
            Ok(())
        });
        answered.await.map_err(|_| ToolError::new("The call could not be recorded."))
    }

    fn time_held(&self) -> Duration {
        self.gate.desk.time_waited()
    }

    fn hold(&self) {
        self.is_held.store(true, Ordering::Relaxed);
    }

    async fn whole_view(&self) -> Result<View, ToolError> {
        let journal = &self.gate.journal;
        Ok(State::whole_view(&log::load(journal.store(), journal.id(), 0).await?.events))
    }
}
