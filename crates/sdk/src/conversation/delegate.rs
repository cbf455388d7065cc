//! The `task` tool: a delegate is a conversation of its own, on the same workspace.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use ironhand_agent::DELEGATING_TOOL;
use ironhand_agent::agent_types::{AgentType, GENERAL};
use ironhand_events::{BlobId, Details, EventKind, Level, Outcome, StopReason, ToolSpec};
use ironhand_store::{Filter, Lineage};
use ironhand_tools::{Context, Host, Tool, ToolError, ToolOutput, parse_arguments, spec_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::assembly::{Ground, Past, Rank};
use super::journal::Journal;
use super::{Conversation, Report, Subscription, Update};
use crate::{Result, log};

const DESCRIPTION: &str = "Hand a task to another agent, with its own shell on the same files. It knows only your prompt, and you get only \
                           its report. Use it for searches and side jobs that would fill your context. Tasks in one reply run in parallel.\nTypes:";
const LONGEST_DESCRIPTION: usize = 300;
const LINE_WIDTH: usize = 100;

pub(super) struct Delegating {
    pub ground: Arc<Ground>,
    pub parent: Arc<Journal>,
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
            None => self.id_for(host),
        };
        let delegate = self.open(&id, arguments.subagent_type.as_deref()).await?;
        let label = arguments.description.unwrap_or_else(|| short(&id).into());
        let updates = delegate.subscribe();
        let (outcome, ()) =
            tokio::join!(self.work(&delegate, &arguments.prompt, host), relay(updates, &label, host));

        let spent = delegate.journal.state().totals.spent_by_model.clone();
        let (parent, conversation) = (self.parent.clone(), id.clone());
        tokio::spawn(async move { parent.append([EventKind::DelegateSpent { conversation, spent }]).await })
            .await??;
        Ok(conclude(&id, outcome).with_details(Details::Delegation { conversation: id }))
    }
}

impl Delegating {
    /// A manager is no use where its own delegates would be too deep.
    fn kinds(&self) -> impl Iterator<Item = &AgentType> {
        let is_deepest = self.depth >= self.ground.config.settings.delegation.max_depth;
        self.ground.agent_types.iter().filter(move |kind| !(is_deepest && kind.name == "manager"))
    }

    /// It follows from the action, so that after a crash the same call finds the same delegate.
    fn id_for(&self, host: &dyn Host) -> String {
        let digest = BlobId::of(format!("{}/{}", self.parent.id(), host.action()).as_bytes());
        uuid::Uuid::try_parse(&digest.as_str()[..32]).unwrap_or_default().to_string()
    }

    async fn find(&self, prefix: &str) -> Result<String, ToolError> {
        let filter = Filter {
            id_prefix: prefix.into(),
            lineage: Lineage::ChildOf(self.parent.id().into()),
            ..Filter::default()
        };
        match &self.parent.store().list(filter).await?[..] {
            [only] => Ok(only.id.clone()),
            _ => Err(ToolError::new(format!(
                "You have started no task with the id `{prefix}`. Leave out `resume` to start one."
            ))),
        }
    }

    async fn open(&self, id: &str, wanted: Option<&str>) -> Result<Conversation, ToolError> {
        let (ground, store) = (&self.ground, self.parent.store().clone());
        let past = match log::find(&store, id, Path::new(".")).await {
            Ok(_) => Past::load(store, id).await?.0,
            Err(_) => Past::new(store, id, Some(self.parent.id().into())).await?,
        };
        // A delegate stays the kind that it began as.
        let began_as = past.state.tool_state.get(KIND).and_then(Value::as_str);
        let kinds: Vec<_> = self.kinds().cloned().collect();
        let name = began_as.or(wanted).unwrap_or(GENERAL);
        let kind = AgentType::find(&kinds, name).ok_or_else(|| {
            let names: Vec<_> = kinds.iter().map(|kind| kind.name.as_str()).collect();
            ToolError::new(format!("There is no type `{name}`. The types are: {}.", names.join(", ")))
        })?;
        let most = ground.config.settings.delegation.max_tasks;
        if began_as.is_none() && ground.tasks_started.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(ToolError::new(format!(
                "The limit of {most} tasks (delegation.max_tasks) is reached. Do the rest yourself."
            )));
        }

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
        if ground.has_budget() {
            equipment.roster.models().try_for_each(super::roster::require_prices)?;
        }
        let rank = Rank::Delegate { kind: kind.clone().into(), depth: self.depth };
        let delegate = ground.clone().assemble(equipment, past, rank, Vec::new()).await?;
        delegate.record(EventKind::ToolState { key: KIND.into(), value: kind.name.as_str().into() }).await?;
        Ok(delegate)
    }

    /// Runs the delegate, and closes it.
    async fn work(&self, delegate: &Conversation, prompt: &str, host: &dyn Host) -> Result<Report> {
        let run = async {
            // After a crash this call is made again, and the delegate may have its prompt already.
            let action = Value::from(host.action());
            if delegate.journal.state().tool_state.get(LAST_ACTION) != Some(&action) {
                let message = EventKind::UserMessage {
                    content: vec![ironhand_events::Content::text(host.masker().mask(prompt))],
                };
                let journal = delegate.journal.clone();
                let events = [message, EventKind::ToolState { key: LAST_ACTION.into(), value: action }];
                tokio::spawn(async move { journal.append(events).await })
                    .await
                    .map_err(crate::Error::internal)??;
            }
            let interrupt = async {
                host.interrupt().cancelled().await;
                delegate.interrupt();
                std::future::pending().await
            };
            tokio::select! {
                biased;
                report = delegate.run() => report,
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

/// Shows the user a line for each thing that the delegate does, and passes on its warnings.
async fn relay(mut updates: Subscription, label: &str, host: &dyn Host) {
    while let Ok(Some(update)) = updates.next().await {
        let Update::Event(event) = update else { continue };
        match &event.kind {
            EventKind::ActionProposed(action) if action.parent.is_none() => {
                let subjects = ["command", "path", "pattern", "url", "description"]
                    .iter()
                    .filter_map(|name| action.arguments[name].as_str());
                let line = [action.tool.as_str()].into_iter().chain(subjects).collect::<Vec<_>>().join(" ");
                let line: String = host
                    .masker()
                    .mask(line.lines().next().unwrap_or_default())
                    .chars()
                    .take(LINE_WIDTH)
                    .collect();
                host.stream(&format!("[{label}] {line}\n"));
            }
            EventKind::Notice { level: Level::Warning, text } => host.warn(text.clone()),
            _ => {}
        }
    }
}

fn conclude(id: &str, outcome: Result<Report>) -> ToolOutput {
    let id = short(id);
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

fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}
