//! Who works on a task: the agent, or the task's own solution.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ironhand_sdk::events::{EventKind, Status, StopReason};
use ironhand_sdk::hosting::{self, Purse};
use ironhand_sdk::{Config, Conversation, Result, Sandbox, Update};
use uuid::Uuid;

use crate::shell::{Shell, broken, failure, quote};
use crate::task::Task;

/// How far back from a log's end a failed request is looked for.
const TAIL: u64 = 20;
const SOLUTION_TIME: Duration = Duration::from_secs(3600);

pub(super) struct Solver {
    pub shell: Shell,
    kind: Kind,
}

enum Kind {
    Agent(Conversation, Option<Arc<Purse>>),
    Solution(Sandbox),
}

pub(super) struct Work {
    /// The last message.
    pub answer: String,
    pub stopped_by: Option<String>,
}

impl Solver {
    pub(super) async fn agent(
        config: &Config,
        directory: &Path,
        id: Uuid,
        purse: Option<Arc<Purse>>,
    ) -> Result<Self> {
        let builder = Conversation::builder().config(config.clone()).directory(directory);
        let conversation = hosting::with_purse(hosting::with_id(builder, id), purse.clone()).start().await?;
        Ok(Self { shell: Shell(hosting::workbench(&conversation)?), kind: Kind::Agent(conversation, purse) })
    }

    pub(super) async fn solution(config: &Config, directory: &Path) -> Result<Self> {
        let sandbox = Box::pin(Sandbox::open(config, directory)).await?;
        Ok(Self { shell: Shell(hosting::workbench_of(&sandbox, config)), kind: Kind::Solution(sandbox) })
    }

    /// `None` if the total budget has cut it short, which says nothing about the agent.
    pub(super) async fn work(&self, task: &Task) -> Result<Option<Work>> {
        let Kind::Agent(conversation, purse) = &self.kind else {
            return self.apply_solution(task).await.map(Some);
        };
        let name: String = task.id.chars().filter(|c| !c.is_control()).take(60).collect();
        conversation.rename(&format!("eval: {name}")).await?;
        conversation.send(&task.prompt).await?;
        let report = conversation.run().await?;
        if purse.as_ref().is_some_and(|purse| purse.has_met_outer_limit()) {
            return Ok(None);
        }
        let stopped_by = match (report.status, report.reason) {
            (Status::Finished, _) => None,
            (Status::Stuck, _) => Some("going in circles"),
            (Status::WaitingForConfirmation, _) => Some("an action that needs approval"),
            (_, Some(StopReason::StepLimit)) => Some("the step limit"),
            (_, Some(StopReason::TimeLimit)) if let Some(error) = last_refusal(conversation).await? => {
                return Err(broken(format!("its time ran out while the provider was failing: {error}")));
            }
            (_, Some(StopReason::TimeLimit)) => Some("the time limit"),
            (_, Some(StopReason::CostLimit)) => Some("the cost limit"),
            (_, Some(StopReason::Unverified)) => Some("a failing --verify"),
            _ => return Err(broken(format!("the agent could not go on: {report}"))),
        };
        Ok(Some(Work { answer: report.answer.unwrap_or_default(), stopped_by: stopped_by.map(String::from) }))
    }

    async fn apply_solution(&self, task: &Task) -> Result<Work> {
        let solution = task.solution.as_ref().ok_or_else(|| broken("it has no solution of its own"))?;
        self.shell.put(&solution.files, "/solution").await?;
        let (script, time) = (format!("bash -ec {}", quote(&solution.script)), task.environment.time_limit);
        let ran = self.shell.run(&script, solution.input.as_bytes(), time.unwrap_or(SOLUTION_TIME)).await?;
        let stopped_by = (ran.exit_code != 0).then(|| format!("a solution that {}", failure(&ran)));
        Ok(Work { answer: ran.stdout, stopped_by })
    }

    /// Returns the warnings that no log holds.
    pub(super) async fn close(self) -> Vec<String> {
        match self.kind {
            Kind::Agent(conversation, _) => {
                conversation.close().await;
                Vec::new()
            }
            Kind::Solution(sandbox) => [sandbox.warnings().to_vec(), sandbox.close().await].concat(),
        }
    }
}

/// What the provider has said since its last reply, if anything.
async fn last_refusal(conversation: &Conversation) -> Result<Option<String>> {
    let head = conversation.state().head.unwrap_or(0);
    let (mut updates, mut refusal) = (conversation.subscribe_after(head.saturating_sub(TAIL)), None);
    while let Some(update) = updates.next().await? {
        let Update::Event(event) = update else { continue };
        match &event.kind {
            EventKind::Retry { error, .. } => refusal = Some(error.clone()),
            EventKind::Reply(_) => refusal = None,
            _ => {}
        }
        if event.id >= head {
            break;
        }
    }
    Ok(refusal)
}
