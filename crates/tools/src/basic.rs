//! The tools that only talk.

use ironhand_events::Details;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Tool, ToolOutput, tool};

#[derive(Deserialize, JsonSchema)]
struct Think {
    #[expect(dead_code, reason = "the thought does its work by being in the history")]
    thought: String,
}

#[derive(Deserialize, JsonSchema)]
struct Finish {
    /// What you changed, how you checked it, and anything left undone.
    message: String,
}

pub fn think() -> impl Tool {
    tool("think", include_str!("../prompts/think.md"), async |_: Think, _| Ok("Noted."))
}

pub fn finish() -> impl Tool {
    tool("finish", include_str!("../prompts/finish.md"), async |Finish { message }, _| {
        Ok(ToolOutput::from("Your answer is recorded.").with_details(Details::Answer { text: message }))
    })
}
