//! Whether an action may run: the agent's limits, then the rules, the hooks, and the user.

use std::path::PathBuf;

use ironhand_events::{Action, Approval, EventId, Outcome, Risk, Subject};
use ironhand_risk::{Call as Judged, Ruling};
use ironhand_tools::{Context, ToolOutput};

use super::{Gate, failure};
use crate::conversation::desk::Answer;
use crate::conversation::outside::OUTSIDE_TOOL;
use crate::conversation::toolbox::Slot;
use crate::hooks::{Input, Point};
use crate::knowledge::SKILL_COMMAND;
use crate::{Result, lock};

/// They touch nothing, so any agent may call them, and nobody is asked about them.
const TALKING_TOOLS: [&str; 2] = ["think", "finish"];
const BOOKKEEPING_TOOLS: [&str; 3] = ["task_tracker", "recall", "load_tools"];
const EDITING_TOOLS: [&str; 2] = ["file_editor", "apply_patch"];

pub(super) enum Clearance {
    Granted,
    /// This is its result.
    Refused(ToolOutput),
    /// The same, by the user's word, which stops the rest of the reply too.
    Rejected(ToolOutput),
    /// It stays as it is, for the user to decide after this run.
    Held,
}

impl Gate {
    /// The future must not be dropped before it completes.
    pub(super) async fn clear(
        &self,
        id: EventId,
        action: &Action,
        slot: &Slot,
        context: &Context,
    ) -> Result<Clearance> {
        let is_read_only =
            TALKING_TOOLS.contains(&action.tool.as_str()) || slot.tool.is_read_only(&action.arguments);
        // The sandbox enforces plan mode for what runs in it. Other tools are beyond its reach.
        let evades_plan = slot.is_foreign || EDITING_TOOLS.contains(&action.tool.as_str());
        if !is_read_only && (self.is_read_only || evades_plan && self.workspace.description().read_only) {
            let why = if self.is_read_only { "You can only read" } else { "You are in plan mode" };
            return Ok(Clearance::Refused(failure(format!(
                "{why}, and this call could change something, so it was not run."
            ))));
        }

        let ruling = self.rule_on(action, is_read_only, context);
        if let Ruling::Denied { rule } = &ruling {
            return Ok(Clearance::Refused(not_run(&format!(
                "the user's rule `{rule}` forbids it. Do not look for another way to do the same."
            ))));
        }
        if self.hooks.has(Point::PreToolUse) {
            match self.run_hooks(self.hook_input(Point::PreToolUse, action), context).await {
                None => return Ok(Clearance::Refused(not_run("the run was interrupted."))),
                Some(Some(reason)) => {
                    return Ok(Clearance::Refused(not_run(&format!("a hook blocked it: {reason}"))));
                }
                Some(None) => {}
            }
        }
        match self.question(id, action, ruling, context) {
            Some(question) => self.ask(question, action, slot, context).await,
            None => Ok(Clearance::Granted),
        }
    }

    fn rule_on(&self, action: &Action, is_read_only: bool, context: &Context) -> Ruling {
        let (rules, description) = (lock(&self.desk.rules), self.workspace.description());
        if self.desk.asks_from(self.asks_from).is_none() && rules.deny.is_empty() {
            return Ruling::Allowed;
        }
        let is_skills = action.tool == SKILL_COMMAND;
        let call = Judged {
            tool: if is_skills { "terminal" } else { &action.tool },
            arguments: &action.arguments,
            is_read_only,
            root: &description.root,
            directory: &self.directory_of(action, context),
            is_sandboxed: description.confinement.is_some(),
        };
        ironhand_risk::judge(&call, &rules)
    }

    fn directory_of(&self, action: &Action, context: &Context) -> PathBuf {
        match action.tool == SKILL_COMMAND {
            true => self.workspace.description().root.clone(),
            false => context.shell_state().directory.into(),
        }
    }

    fn question(&self, id: EventId, action: &Action, ruling: Ruling, context: &Context) -> Option<Approval> {
        let (tool, arguments) = (action.tool.as_str(), &action.arguments);
        let asks_from = self.desk.asks_from(self.asks_from);
        let is_waiting = tool == "terminal"
            && arguments["command"].as_str().is_none_or(str::is_empty)
            && arguments["reset"] != true;
        let (risk, mut reason, remember) = match ruling {
            _ if tool == OUTSIDE_TOOL => (
                Risk::High,
                format!("The agent says: {}", arguments["reason"].as_str().unwrap_or_default()),
                Vec::new(),
            ),
            _ if is_waiting || TALKING_TOOLS.contains(&tool) || BOOKKEEPING_TOOLS.contains(&tool) => {
                return None;
            }
            Ruling::Judged { risk, reason, remember } => match action.label.filter(|&label| label > risk) {
                Some(label) if label >= asks_from? => {
                    (label, format!("The model rates its risk as {label}."), remember)
                }
                _ if risk >= asks_from? => (risk, reason, remember),
                _ => return None,
            },
            Ruling::Allowed | Ruling::Denied { .. } => return None,
        };
        let subject = match arguments["command"].as_str() {
            Some(command)
                if ["terminal", "run_tests", SKILL_COMMAND].contains(&tool) && arguments["reset"] != true =>
            {
                Subject::Command { command: command.into() }
            }
            _ => Subject::Call { arguments: arguments.clone() },
        };
        let directory = self.directory_of(action, context);
        match &subject {
            Subject::Command { .. } if arguments["is_input"] == true => {
                reason += " This is typed into the command that is running."
            }
            Subject::Command { .. } if directory != self.workspace.description().root => {
                reason += &format!(" It runs in {}.", directory.display())
            }
            _ => {}
        }
        let mut question = Approval::new(id, tool, subject, risk, reason);
        (question.delegate, question.remember) = (self.delegate(), remember);
        Some(question)
    }

    /// An approval is for what was shown. If a file has changed meanwhile, so that this differs, it is asked again.
    async fn ask(
        &self,
        mut question: Approval,
        action: &Action,
        slot: &Slot,
        context: &Context,
    ) -> Result<Clearance> {
        let (host, mut approved) = (context.host(), None);
        loop {
            match slot.tool.preview(action.arguments.clone(), context.clone()).await {
                Ok(Some(subject)) => question.subject = subject,
                Ok(None) => {}
                Err(error) => return Ok(Clearance::Refused(failure(error.to_string()))),
            }
            if approved.as_ref() == Some(&question.subject) {
                return Ok(Clearance::Granted);
            }
            let answer = self
                .desk
                .ask(&self.users_journal, &question, action.parent.is_none(), host.interrupt())
                .await?;
            return Ok(match answer {
                _ if host.interrupt().is_cancelled() => {
                    Clearance::Refused(not_run("the run was interrupted."))
                }
                Answer::Yes => {
                    approved = Some(question.subject.clone());
                    continue;
                }
                Answer::Later => Clearance::Held,
                Answer::No(reason) => Clearance::Rejected(not_run(&match reason
                    .filter(|it| !it.trim().is_empty())
                {
                    Some(reason) => format!("the user rejected it, saying: {reason}"),
                    None => "the user did not approve it. Do not look for another way to do the same.".into(),
                })),
                Answer::Unanswered => {
                    host.warn(format!(
                        "A call of `{}` needed approval where the run could not stop to ask, so it was refused. \
                         A rule in approvals.allow would let it through.",
                        action.tool
                    ));
                    let advice = if action.parent.is_some() {
                        " A call that is not made from inside another can wait for it."
                    } else {
                        ""
                    };
                    Clearance::Refused(not_run(&format!(
                        "it needs the user's approval, and they cannot be asked now.{advice}"
                    )))
                }
            });
        }
    }

    pub(super) fn hook_input(&self, point: Point, action: &Action) -> Input {
        let mut input = Input::at(point);
        (input.tool_name, input.tool_input) = (Some(action.tool.clone()), Some(action.arguments.clone()));
        input.metadata.extend(self.delegate().map(|id| ("delegate".into(), id.into())));
        input
    }

    fn delegate(&self) -> Option<String> {
        Some(self.journal.id()).filter(|id| *id != self.users_journal.id()).map(String::from)
    }
}

fn not_run(because: &str) -> ToolOutput {
    let mut output = ToolOutput::from(format!("Not run, because {because}"));
    output.outcome = Outcome::Skipped;
    output
}
