//! The `task` tool: a delegate is a conversation of its own, on the same workspace.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use ironhand_agent::DELEGATING_TOOL;
use ironhand_agent::agent_types::{AgentType, GENERAL};
use ironhand_events::{
    Approval, Content, Decision, Details, EventKind, Level, Outcome, Risk, Status, StopReason, ToolSpec,
};
use ironhand_store::{Filter, Lineage, Summary};
use ironhand_tools::{Context, Host, Tool, ToolError, ToolOutput, parse_arguments, spec_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::assembly::{Past, Rank};
use super::ground::Ground;
use super::journal::{Entry, Journal};
use super::{Extent, Local, Report, Update};
use crate::Result;
use crate::log::short_id;

const DESCRIPTION: &str = "Hand a task to another agent, with its own shell on the same files. It knows only your prompt, and you get only \
                           its report. Use it for searches and side jobs that would fill your context. Tasks in one reply run in parallel.\nTypes:";
const LONGEST_DESCRIPTION: usize = 300;
const LINE_WIDTH: usize = 100;

pub(super) struct Delegating {
    pub ground: Arc<Ground>,
    pub parent: Arc<Journal>,
    pub users_journal: Arc<Journal>,
    /// The least risk that the parent asks about. No delegate of its own is freer.
    pub asks_from: Option<Risk>,
    /// Of the delegates that it starts. The user's conversation is at 0.
    pub depth: u8,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The goal, what you know already, and what to report.
    prompt: String,
    subagent_type: Option<String>,
    /// A label of a few words.
    description: Option<String>,
    /// The id of an earlier task, to give that agent this prompt next.
    resume: Option<String>,
}

#[async_trait]
impl Tool for Delegating {
    fn spec(&self) -> ToolSpec {
        let line = |kind: &AgentType| {
            format!(
                "\n- {}: {}",
                kind.name,
                kind.description.chars().take(LONGEST_DESCRIPTION).collect::<String>()
            )
        };
        spec_of::<Arguments>(
            DELEGATING_TOOL,
            &(DESCRIPTION.to_owned() + &self.kinds().map(line).collect::<String>()),
        )
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let (arguments, host): (Arguments, _) = (parse_arguments(arguments)?, context.host());
        if arguments.prompt.trim().is_empty() {
            return Err(ToolError::new("The prompt is empty."));
        }
        let id = match arguments.resume.as_deref().map(str::trim).filter(|id| !id.is_empty()) {
            Some(prefix) => self.find(prefix).await?,
            None => delegate_id(self.parent.id(), host.action()),
        };
        if host.is_continued() && !self.can_continue(&id).await? {
            return Ok(conclude(
                &id,
                Ok(Report { reason: Some(StopReason::Interrupted), ..Report::default() }),
            ));
        }
        let most = self.ground.config.settings.delegation.max_tasks;
        if self.ground.tasks_started.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(ToolError::new(format!(
                "The limit of {most} tasks (delegation.max_tasks) is reached. Do the rest yourself."
            )));
        }

        let delegate = self.open(&id, arguments.subagent_type.as_deref()).await?;
        let label = arguments.description.unwrap_or_else(|| short_id(&id).into());
        let (relayed, outcome) =
            tokio::join!(self.relay(&delegate, &label, host), self.work(&delegate, &arguments.prompt, host));
        if outcome.as_ref().is_ok_and(|report| report.status == Status::WaitingForConfirmation) {
            host.hold();
        }
        Ok(conclude(&id, relayed.and(outcome)).with_details(Details::Delegation { conversation: id }))
    }
}

/// It follows from the action, so that after a crash the same call finds the same delegate.
pub fn delegate_id(parent: &str, action: ironhand_events::EventId) -> String {
    crate::hosting::derived_id(&format!("{parent}/{action}")).to_string()
}

impl Delegating {
    /// A manager is no use where its own delegates would be too deep.
    fn kinds(&self) -> impl Iterator<Item = &AgentType> {
        let is_deepest = self.depth >= self.ground.config.settings.delegation.max_depth;
        self.ground.agent_types.iter().filter(move |kind| !(is_deepest && kind.name == "manager"))
    }

    async fn delegates(&self) -> Result<Vec<Summary>> {
        Ok(self
            .parent
            .store()
            .list(Filter { lineage: Lineage::ChildOf(self.parent.id().into()), ..Filter::default() })
            .await?)
    }

    async fn find(&self, prefix: &str) -> Result<String, ToolError> {
        let all = self.delegates().await?;
        if let [only] = all.iter().filter(|it| it.id.starts_with(prefix)).collect::<Vec<_>>()[..] {
            return Ok(only.id.clone());
        }
        let latest: String = all
            .iter()
            .take(10)
            .map(|it| format!("\n{} ({}): {}", short_id(&it.id), it.status, it.title))
            .collect();
        Err(ToolError::new(format!(
            "You have started no task with the id `{prefix}`. Leave out `resume` to start one.{latest}"
        )))
    }

    /// Without its log, as in a fork, it would start over and repeat commands. And a user who has spoken since
    /// may want it stopped, unless they have also approved its next action.
    async fn can_continue(&self, id: &str) -> Result<bool> {
        let has_log = self.delegates().await?.iter().any(|delegate| delegate.id == id);
        let is_approved = |(asked, decision): &(Approval, _)| {
            asked.delegate.is_some() && matches!(decision, Some(Decision::Approve | Decision::ApproveAlways))
        };
        let has_approved = self.users_journal.state().approvals.values().any(is_approved);
        Ok(has_log && (has_approved || self.parent.state().queued.is_empty()))
    }

    async fn open(&self, id: &str, wanted: Option<&str>) -> Result<Local, ToolError> {
        let (ground, store) = (&self.ground, self.parent.store().clone());
        let past = match self.delegates().await?.iter().any(|delegate| delegate.id == id) {
            true => Past::load(store, id).await?.0,
            false => Past::new(store, id, Some(self.parent.id().into())).await?,
        };
        // A delegate stays the kind that it began as.
        let began_as = past.state.tool_state.get(KIND).and_then(Value::as_str);
        let kinds: Vec<_> = self.kinds().cloned().collect();
        let name = began_as.or(wanted).unwrap_or(GENERAL);
        let kind = AgentType::find(&kinds, name).ok_or_else(|| {
            let names: Vec<_> = kinds.iter().map(|kind| kind.name.as_str()).collect();
            ToolError::new(format!("There is no type `{name}`. The types are: {}.", names.join(", ")))
        })?;

        let mut config = kind
            .model
            .as_ref()
            .map_or_else(|| ground.config.for_delegate(), |model| ground.config.with_agent(model))?;
        let has_python = kind.tools.as_ref().is_none_or(|tools| tools.iter().any(|tool| tool == "python"))
            && !kind.is_read_only;
        if !has_python && config.agent_model(&ground.builder.providers)?.spec().code_actions {
            config = config.set("llm.actions", "text")?;
        }
        // The parent's checkpoints, check and clock cover the delegate's work, and its purse the cost.
        let settings = &mut config.settings;
        (settings.checkpoints.enabled, settings.verify, settings.max_time, settings.max_cost) =
            (false, Default::default(), None, None);
        settings.tools.clone_from(&ground.config.settings.tools);
        let equipment = ground.builder.equip(config, &past.state)?;
        if ground.purse.is_some() {
            equipment.roster.models().try_for_each(super::roster::require_prices)?;
        }
        let asks_from = self.asks_from.into_iter().chain(kind.asks_from).min();
        let kind = Box::new(AgentType { asks_from, ..kind.clone() });
        let name = kind.name.clone();
        let rank = Rank::Delegate { kind, depth: self.depth, users_journal: self.users_journal.clone() };
        let delegate = ground.clone().assemble(equipment, past, rank, Vec::new()).await?;
        delegate.record(EventKind::ToolState { key: KIND.into(), value: name.into() }).await?;
        Ok(delegate)
    }

    /// Runs the delegate, and closes it.
    async fn work(&self, delegate: &Local, prompt: &str, host: &dyn Host) -> Result<Report> {
        let run = async {
            // After a crash this call is made again, and the delegate may have its prompt already.
            let action = Value::from(host.action());
            if delegate.journal.state().tool_state.get(LAST_ACTION) != Some(&action) {
                let rewinds = Value::from(self.parent.state().totals.rewinds);
                let is_outdated =
                    delegate.journal.state().tool_state.get(REWINDS).is_some_and(|seen| *seen != rewinds);
                let note = "[Ironhand, not the user: the files were rewound since your last report, so your work may be undone.]";
                let content = is_outdated
                    .then(|| note.into())
                    .into_iter()
                    .chain([host.masker().mask(prompt)])
                    .map(Content::text)
                    .collect();
                let state = [(LAST_ACTION, action), (REWINDS, rewinds)]
                    .map(|(key, value)| EventKind::ToolState { key: key.into(), value });
                let events = [EventKind::UserMessage { content, key: None }].into_iter().chain(state);
                delegate.journal.append_surely(Entry::of(events)).await?;
            }
            let interrupt = async {
                host.interrupt().cancelled().await;
                delegate.interrupt();
                std::future::pending().await
            };
            tokio::select! {
                biased;
                report = delegate.run(Extent::Whole) => report,
                never = interrupt => never,
            }
        };
        let outcome = run.await;
        delegate.close().await;
        outcome
    }
}

/// Keys in a delegate's own state.
const KIND: &str = "delegate:type";
const LAST_ACTION: &str = "delegate:action";
const REWINDS: &str = "delegate:rewinds";

impl Delegating {
    /// Shows the user a line for each thing that the delegate does, and passes on its warnings. Its spending goes
    /// into the parent's log as it happens, so that no crash can reset the budget.
    async fn relay(&self, delegate: &Local, label: &str, host: &dyn Host) -> Result<()> {
        let mut updates = delegate.subscribe_after(delegate.opened_at());
        while let Some(update) = updates.next().await? {
            let Update::Event(event) = update else { continue };
            match &event.kind {
                EventKind::ActionProposed(action) if action.parent.is_none() => {
                    let names = ["command", "path", "pattern", "url", "description"];
                    let subjects = names.iter().filter_map(|name| action.arguments[name].as_str());
                    let line =
                        [action.tool.as_str()].into_iter().chain(subjects).collect::<Vec<_>>().join(" ");
                    let line: String = host
                        .masker()
                        .mask(line.lines().next().unwrap_or_default())
                        .chars()
                        .take(LINE_WIDTH)
                        .collect();
                    host.stream(&format!("[{label}] {line}\n"));
                }
                EventKind::Notice { level: Level::Warning, text } => host.warn(text.clone()),
                EventKind::Reply(_) | EventKind::SideCall(_) | EventKind::DelegateSpent { .. } => {
                    let spent = delegate.journal.state().totals.spent_by_model.clone();
                    let event = EventKind::DelegateSpent { conversation: delegate.id().into(), spent };
                    self.parent.append_surely(Entry::of([event])).await?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn conclude(id: &str, outcome: Result<Report>) -> ToolOutput {
    let id = short_id(id);
    let (outcome, why) = match outcome {
        Ok(Report { answer: Some(answer), .. }) => {
            return ToolOutput::from(format!("{answer}\n\n[The report of task {id}]"));
        }
        Ok(Report { reason: Some(StopReason::Interrupted), .. }) => {
            (Outcome::Interrupted, "It was interrupted.".into())
        }
        Ok(report) => (Outcome::Failed, report.to_string()),
        Err(error) => (Outcome::Failed, format!("It failed: {error}")),
    };
    let mut output = ToolOutput::from(format!(
        "Task {id} is not finished, and may have changed files. {why} To have it go on, pass its id as `resume`."
    ));
    output.outcome = outcome;
    output
}
