//! Approvals, as permission requests.

use std::collections::HashMap;
use std::path::Path;

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    ToolCallContent, ToolCallUpdate,
};
use ironhand_sdk::events::{Approval, Decision, EventId, Subject};
use tokio::task::{AbortHandle, JoinSet};

use crate::diff;
use crate::editor::Editor;
use crate::markdown::{fenced, inline};

const ONCE: &str = "once";
const ALWAYS: &str = "always";
const REJECT: &str = "reject";

/// Those that the editor has yet to answer. Dropping one cancels its request.
#[derive(Default)]
pub(crate) struct Questions {
    answers: JoinSet<(EventId, Option<Decision>)>,
    open: HashMap<EventId, AbortHandle>,
}

impl Questions {
    pub(crate) fn ask(
        &mut self,
        editor: &Editor,
        request: EventId,
        approval: &Approval,
        call: ToolCallUpdate,
    ) {
        if self.open.contains_key(&request) {
            return;
        }
        let mut options = vec![PermissionOption::new(ONCE, "Allow once", PermissionOptionKind::AllowOnce)];
        if !approval.remember.is_empty() {
            options.push(PermissionOption::new(
                ALWAYS,
                "Always allow in this project",
                PermissionOptionKind::AllowAlways,
            ));
        }
        options.push(PermissionOption::new(REJECT, "Reject", PermissionOptionKind::RejectOnce));
        let sent = editor.connection.send_request(RequestPermissionRequest::new(
            editor.session.clone(),
            call,
            options,
        ));
        let answer = async move {
            let refusal = |why: String| Some(Decision::Reject { reason: Some(why) });
            let decision = match sent.block_task().await.map(|response| response.outcome) {
                Ok(RequestPermissionOutcome::Selected(chosen)) => match &*chosen.option_id.0 {
                    ONCE => Some(Decision::Approve),
                    ALWAYS => Some(Decision::ApproveAlways),
                    REJECT => Some(Decision::Reject { reason: None }),
                    _ => refusal("The editor answered with an option that was not offered.".into()),
                },
                Err(error) if !has_left(&error) => {
                    refusal(format!("The editor could not ask: {}", error.message))
                }
                _ => None,
            };
            (request, decision)
        };
        self.open.insert(request, self.answers.spawn(answer));
    }

    pub(crate) fn withdraw(&mut self, request: EventId) {
        self.open.remove(&request).inspect(|question| question.abort());
    }

    /// No decision means that the turn is cancelled. Safe to cancel.
    pub(crate) async fn next_answer(&mut self) -> (EventId, Option<Decision>) {
        while let Some(ended) = self.answers.join_next().await {
            if let Ok(answer) = ended {
                return answer;
            }
        }
        std::future::pending().await
    }
}

fn has_left(error: &agent_client_protocol::Error) -> bool {
    agent_client_protocol::is_incoming_transport_closed(error)
        || agent_client_protocol::is_connection_terminated(error)
}

/// Why the user is asked, exactly what would be done, and what "always" would mean.
pub(crate) fn explain(approval: &Approval, root: &Path) -> Vec<ToolCallContent> {
    let mut content = vec![format!("Risk: {}.\n{}", approval.risk, fenced("", &approval.reason)).into()];
    let text = match &approval.subject {
        Subject::Command { command } => Some(fenced("sh", command)),
        Subject::Code { code } => Some(fenced("python", code)),
        Subject::OutsideCommand { command, directory } => Some(format!(
            "This runs **outside the sandbox**, with all your rights, in {}:\n{}",
            inline(directory),
            fenced("sh", command)
        )),
        Subject::Path { path, write } => {
            let access = if *write { "read and write" } else { "read" };
            Some(format!("The sandbox could **{access}** {} until this session is closed.", inline(path)))
        }
        Subject::Edit { files } => {
            content
                .extend(files.iter().flat_map(|file| diff::read(root.join(&file.path), &file.diff).content));
            None
        }
        Subject::Call { arguments } => Some(fenced("json", &format!("{arguments:#}"))),
        other => Some(fenced("", &format!("{other:?}"))),
    };
    content.extend(text.map(Into::into));
    if !approval.remember.is_empty() {
        let rules: Vec<_> = approval.remember.iter().map(|rule| inline(rule)).collect();
        content.push(format!("\"Always\" allows {}.", rules.join(", ")).into());
    }
    content
}
