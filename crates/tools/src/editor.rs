//! The `file_editor` and `apply_patch` tools.
//!
//! `view`, `directory`, `change` and `patch` carry out the commands, through `files`, `record` and `syntax`. The
//! other modules are pure: they work on bytes and text alone.

mod arguments;
mod change;
mod charset;
mod difference;
mod directory;
mod document;
mod edit;
mod files;
mod lines;
mod nearest;
mod patch;
mod preview;
mod record;
mod secrets;
mod syntax;
#[cfg(test)]
mod tests;
mod view;

use async_trait::async_trait;
use ironhand_events::{Subject, ToolSpec};
use serde_json::Value;

use self::arguments::{Args, Request};
use self::files::Target;
pub(crate) use self::patch::ApplyPatch;
use crate::tool::{parse_arguments, spec_of};
use crate::{Context, Tool, ToolError, ToolOutput};

/// Views, creates and edits files, changing only the bytes that it must.
pub struct FileEditor;

#[async_trait]
impl Tool for FileEditor {
    fn spec(&self) -> ToolSpec {
        spec_of::<Args>("file_editor", include_str!("../prompts/file_editor.md"))
    }

    fn is_read_only(&self, arguments: &Value) -> bool {
        arguments["command"] == "view"
    }

    async fn preview(&self, arguments: Value, context: Context) -> Result<Option<Subject>, ToolError> {
        let arguments: Args = parse_arguments(arguments)?;
        let file =
            preview::of_request(&Target { context: &context, path: &arguments.path }, request(&arguments)?)
                .await?;
        Ok(file.map(|file| Subject::Edit { files: vec![file] }))
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let arguments: Args = parse_arguments(arguments)?;
        let target = Target { context: &context, path: &arguments.path };
        match request(&arguments)? {
            Request::View(range) => view::view(&target, range).await,
            Request::Create(text) => change::create(&target, text).await,
            Request::Edit(edit) => change::edit(&target, edit).await,
            Request::Undo => change::undo(&target).await,
        }
    }
}

fn request(arguments: &Args) -> Result<Request<'_>, ToolError> {
    arguments.request().map_err(|problem| ToolError::new(problem + " Nothing was done."))
}
