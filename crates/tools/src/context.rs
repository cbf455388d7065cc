//! How a tool reaches its conversation.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ironhand_events::{BlobId, Content, EventId, ToolSpec, View};
use ironhand_workspace::protocol::{Exec, Expect, MAX_PAYLOAD, ShellState};
use ironhand_workspace::{CommandOutput, Workspace};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{Masker, ToolError, ToolOutput, picture};

/// The conversation's side of one action. What a tool saves is logged together with its result.
#[async_trait]
pub trait Host: Send + Sync {
    fn action(&self) -> EventId;

    /// Whether an earlier process had started this action. Only delegating goes on after a crash.
    fn is_continued(&self) -> bool {
        false
    }

    fn workspace(&self) -> &Workspace;

    /// The name of this conversation's shell. Delegates share a workspace, and each has its own.
    fn shell(&self) -> &str {
        "main"
    }

    /// Results are masked anyway. A tool needs this for text that it cuts, streams or saves elsewhere.
    fn masker(&self) -> &Masker;

    /// Cancelled when the user interrupts. The tool then has a moment to return.
    fn interrupt(&self) -> &CancellationToken;

    /// Shows masked text to whoever is watching. It is not stored.
    fn stream(&self, text: &str);

    /// Tells the user something that the model need not hear.
    fn warn(&self, text: String);

    /// What a tool saved under `key`, in this run or an earlier one.
    fn state(&self, key: &str) -> Option<Value>;

    /// `Value::Null` forgets the key.
    fn set_state(&self, key: &str, value: Value);

    /// Bytes are stored as they are, so they must hold no secret.
    fn save_blob(&self, bytes: Vec<u8>) -> BlobId;

    async fn load_blob(&self, id: &BlobId) -> Option<Vec<u8>>;

    /// The tools that this action can call.
    fn tools(&self) -> Vec<ToolSpec> {
        Vec::new()
    }

    /// Makes a call on this action's behalf, through the same gate as any other. The output is masked.
    async fn call_tool(&self, name: &str, _arguments: Value) -> Result<ToolOutput, ToolError> {
        Err(ToolError::new(format!("There is no tool named `{name}`.")))
    }

    /// How long the conversation has waited for the user's approvals so far.
    fn time_held(&self) -> Duration {
        Duration::ZERO
    }

    /// Leaves this action without a result, to go on in a later run, if that is possible.
    fn hold(&self) {}

    /// The history, with nothing condensed.
    async fn whole_view(&self) -> Result<View, ToolError>;
}

/// A tool's way into the sandbox, for one call. Relative paths start at the workspace root.
#[derive(Clone)]
pub struct Context(pub(crate) Arc<dyn Host>);

impl Context {
    #[doc(hidden)]
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self(host)
    }

    #[doc(hidden)]
    pub fn host(&self) -> &dyn Host {
        &*self.0
    }

    /// The terminal's directory and exports, as its last command left them.
    #[doc(hidden)]
    pub fn shell_state(&self) -> ShellState {
        crate::terminal::shell_state(&*self.0)
    }

    /// Runs a bash command in the sandbox, with no terminal and no input.
    pub async fn exec(&self, command: impl Into<String>) -> Result<CommandOutput, ToolError> {
        Ok(self.0.workspace().exec(&Exec { command: command.into(), ..Exec::default() }, &[]).await?)
    }

    /// Reads a file of up to 64 MiB.
    pub async fn read_file(&self, path: impl AsRef<Path>) -> Result<Vec<u8>, ToolError> {
        let path = path.as_ref();
        let read = self.0.workspace().read_file(path, MAX_PAYLOAD as u64).await;
        Ok(read.map_err(|failure| ToolError::new(format!("{} cannot be read: {failure}", path.display())))?.1)
    }

    /// Creates or replaces a file, all at once.
    pub async fn write_file(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), ToolError> {
        let path = path.as_ref();
        let written = self.0.workspace().write_file(path, bytes.as_ref(), Expect::Anything).await;
        written
            .map(drop)
            .map_err(|failure| ToolError::new(format!("{} cannot be written: {failure}", path.display())))
    }

    /// Shows progress to whoever is watching. The model does not see it.
    pub fn progress(&self, line: &str) {
        self.0.stream(&format!("{}\n", self.0.masker().mask(line)));
    }

    /// A PNG, JPEG, GIF or WebP image for the tool's output, scaled down if providers would refuse it.
    /// Anything else becomes a note that says so.
    pub fn image(&self, bytes: Vec<u8>) -> Content {
        match picture::fit(bytes) {
            Ok(image) => {
                Content::Image { media_type: image.media_type.into(), blob: self.0.save_blob(image.bytes) }
            }
            Err(why) => Content::text(format!("[An image cannot be shown: {why}]")),
        }
    }
}
