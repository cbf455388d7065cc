//! What the model hears along with a result: from hooks, and the rules for the files that were touched.

use std::path::PathBuf;

use ironhand_events::{Action, Details, Outcome, text_of};
use ironhand_tools::{Context, ToolOutput};
use serde_json::json;

use super::Gate;
use crate::hooks::{Input, Point};
use crate::knowledge::Remark;

/// How many of a command's words are tried as paths.
const MOST_WORDS: usize = 8;

impl Gate {
    /// Returns the reason if a hook blocks, or `None` if interrupted.
    pub(super) async fn run_hooks(&self, input: Input, context: &Context) -> Option<Option<String>> {
        let (verdict, warnings) =
            context.host().interrupt().run_until_cancelled(self.hooks.run(input)).await?;
        warnings.into_iter().for_each(|warning| context.host().warn(warning));
        self.remarks.lock().await.extend(verdict.context.into_iter().map(Remark::plain));
        Some(verdict.block)
    }

    /// `output` is masked already.
    pub(super) async fn follow_up(&self, action: &Action, output: &ToolOutput, context: &Context) {
        if self.hooks.has(Point::PostToolUse) {
            let content = json!([{"type": "text", "text": text_of(&output.content)}]);
            let mut response = json!({"content": content, "is_error": output.outcome != Outcome::Done});
            if let Some(Details::Command { exit_code, .. }) = &output.details {
                response["exit_code"] = json!(exit_code);
            }
            let mut input = self.hook_input(Point::PostToolUse, action);
            input.tool_response = Some(response);
            self.run_hooks(input, context).await;
        }

        let edited = output.details.iter().flat_map(Details::edited_paths);
        let mut paths: Vec<PathBuf> =
            edited.chain(action.arguments["path"].as_str()).map(PathBuf::from).collect();
        paths.extend((action.tool == "terminal").then(|| context.shell_state().directory.into()));
        if let ("terminal", Some(command)) = (action.tool.as_str(), action.arguments["command"].as_str()) {
            let words = command
                .lines()
                .next()
                .unwrap_or_default()
                .split([' ', ';', '|', '&', '<', '>', '"', '\'', '(', ')']);
            let directory = PathBuf::from(context.shell_state().directory);
            paths.extend(
                words.filter(|word| word.contains('/')).take(MOST_WORDS).map(|word| directory.join(word)),
            );
        }
        let mut warnings = Vec::new();
        let rules = self.knowledge.for_paths(&paths, &self.workspace, &self.masker, &mut warnings).await;
        warnings.into_iter().for_each(|warning| context.host().warn(warning));
        self.remarks.lock().await.extend(rules);
    }
}
