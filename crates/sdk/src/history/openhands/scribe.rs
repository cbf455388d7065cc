//! Writes a story as our events. Every action gets a result, so that going on with it runs nothing of its past.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_events::{
    Action, ActionResult, BlobId, Block, Condensation, Content, Details, Event, EventId, EventKind, Outcome,
    Reply, Setup, State, Status, Stop, WorkspaceInfo,
};
use ironhand_tools::{Masker, picture};
use jiff::Timestamp;
use serde_json::Value;

use super::{Call, CallResult, Said, Story, What};
use crate::conversation::journal::{renamed, status};

/// How many of the user's messages a summary leaves word for word.
const KEPT_MESSAGES: usize = 5;
const NO_RESULT: &str =
    "It has no result: OpenHands had not run it, or not to its end. Check before you repeat it.";

pub(super) struct Scribe<'a> {
    masker: &'a Masker,
    warnings: &'a mut Vec<String>,
    events: Vec<Event>,
    blobs: Vec<(String, Vec<u8>)>,
    time: Timestamp,
    step: u64,
}

impl<'a> Scribe<'a> {
    pub(super) fn new(masker: &'a Masker, warnings: &'a mut Vec<String>) -> Self {
        Self { masker, warnings, events: Vec::new(), blobs: Vec::new(), time: Timestamp::now(), step: 0 }
    }

    /// Returns the events and their blobs.
    pub(super) fn write(mut self, story: Story, directory: &str) -> (Vec<Event>, Vec<(String, Vec<u8>)>) {
        self.time = story.entries.iter().find_map(|entry| entry.time).unwrap_or(self.time);
        let (mut workspace, mut setup) = (WorkspaceInfo::default(), Setup::default());
        (workspace.directory, workspace.network) = (directory.into(), true);
        setup.guards.confirm = story.confirm.map(String::from);
        self.push(EventKind::Created { conversation: String::new(), delegate_of: None });
        self.push(EventKind::WorkspaceOpened(workspace));
        self.push(EventKind::Setup(setup));
        story.title.and_then(|title| renamed(&self.masker.mask(&title)).ok()).map(|event| self.push(event));

        let (mut steps, mut first_forgotten) = (HashMap::new(), u64::MAX);
        for entry in story.entries {
            self.time = entry.time.unwrap_or(self.time);
            match entry.what {
                What::User(said) => {
                    let content = self.content(said);
                    let message = self.push(EventKind::UserMessage { content, key: None });
                    self.push(EventKind::MessageDelivered { message, context: Vec::new() });
                }
                What::Aside(text) => _ = self.push(EventKind::Nudge { text: self.masker.mask(&text).into() }),
                What::Reply { text, reasoning, calls } => {
                    self.reply(&story.model, &text, &reasoning, calls);
                    steps.extend(entry.ids.into_iter().map(|id| (id, self.step)));
                }
                What::Summary { text, forgotten } => {
                    let forgotten = || forgotten.iter().filter_map(|id| steps.get(id).copied());
                    // Each summary covers the earlier ones.
                    first_forgotten = forgotten().fold(first_forgotten, u64::min);
                    if let Some(last) = forgotten().max().filter(|_| !text.trim().is_empty()) {
                        let text = format!(
                            "[Ironhand, not the user: a summary of earlier steps.]\n{}",
                            self.masker.mask(&text)
                        );
                        self.push(EventKind::Condensed(Condensation::summarised(
                            (first_forgotten - 1, last),
                            KEPT_MESSAGES,
                            text,
                            None,
                        )));
                    }
                }
            }
        }

        let has_answered = State::of(&self.events).answer.is_some();
        if let Some(old) = story.directory.filter(|old| old != directory) {
            let text = format!(
                "[Ironhand, not the user: the workspace is now {directory}. Use that in place of {old}.]"
            );
            self.push(EventKind::Nudge { text });
        }
        self.push(status(if has_answered { Status::Finished } else { Status::Paused }, None, None));
        (self.events, self.blobs)
    }

    fn reply(&mut self, model: &str, text: &str, reasoning: &str, mut calls: Vec<Call>) {
        self.step += 1;
        for Call { call, .. } in &mut calls {
            (call.name, call.arguments) =
                (ironhand_agent::our_name(&call.name).into(), self.masker.mask(&call.arguments).into());
        }
        let blocks = [
            (!reasoning.is_empty())
                .then(|| Block::Reasoning { text: self.masker.mask(reasoning).into(), raw: None }),
            (!text.is_empty()).then(|| Block::text(self.masker.mask(text))),
        ];
        let blocks =
            blocks.into_iter().flatten().chain(calls.iter().map(|it| Block::ToolCall(it.call.clone())));
        let mut reply = Reply::new(blocks.collect(), Stop::Complete, None);
        (reply.step, reply.author) = (self.step, format!("openhands:{model}"));
        self.push(EventKind::Reply(reply));

        let propose = |(index, Call { call, result }): (usize, Call)| {
            let arguments = serde_json::from_str(&call.arguments).ok().filter(Value::is_object);
            let action = Action::new(self.step, index, call.name, arguments.unwrap_or(serde_json::json!({})));
            (self.push(EventKind::ActionProposed(action.clone())), action, result)
        };
        for (id, action, result) in calls.into_iter().enumerate().map(propose).collect::<Vec<_>>() {
            self.result(
                id,
                &action,
                result.unwrap_or(CallResult {
                    outcome: Outcome::Interrupted,
                    said: NO_RESULT.into(),
                    exit_code: None,
                }),
            );
        }
    }

    fn result(
        &mut self,
        id: EventId,
        action: &Action,
        CallResult { outcome, mut said, exit_code }: CallResult,
    ) {
        if outcome != Outcome::Skipped {
            self.push(EventKind::ActionStarted { action: id });
        }
        let details = match (action.tool.as_str(), exit_code) {
            (_, Some(code)) => {
                said.text =
                    format!("{}\n[exit code {code}]", said.text.trim_end()).trim_start_matches('\n').into();
                Some(Details::Command { exit_code, status: format!("exit code {code}") })
            }
            ("finish", _) if outcome == Outcome::Done => Some(Details::Answer {
                text: action.arguments["message"].as_str().unwrap_or(&said.text).into(),
            }),
            _ => None,
        };
        let mut result = ActionResult::new(id, outcome, self.content(said));
        result.details = details;
        self.push(EventKind::ActionResult(result));
        if action.tool == "task_tracker"
            && outcome == Outcome::Done
            && action.arguments["task_list"].is_array()
        {
            self.push(EventKind::ToolState {
                key: action.tool.clone(),
                value: action.arguments["task_list"].clone(),
            });
        }
    }

    fn content(&mut self, Said { text, images }: Said) -> Vec<Content> {
        let mut content =
            vec![Content::text(if text.is_empty() { "[nothing]".into() } else { self.masker.mask(&text) })];
        for url in images {
            let bytes = url.split_once(";base64,").and_then(|(_, data)| BASE64_STANDARD.decode(data).ok());
            content.push(match bytes.map(picture::fit) {
                Some(Ok(image)) => {
                    let blob = BlobId::of(&image.bytes);
                    self.blobs.push((blob.to_string(), image.bytes));
                    Content::Image { media_type: image.media_type.into(), blob }
                }
                _ => {
                    self.warnings.push(format!(
                        "An image near step {} is left out: it is only an address, or cannot be read.",
                        self.step
                    ));
                    Content::text("[An image was here.]")
                }
            });
        }
        content
    }

    fn push(&mut self, kind: EventKind) -> EventId {
        let parent = self.events.last().map(|event| event.id);
        let id = parent.unwrap_or(0) + 1;
        self.events.push(Event::new(id, parent, self.time, kind));
        id
    }
}
