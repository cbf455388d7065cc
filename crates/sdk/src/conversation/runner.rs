//! The loop.

use std::sync::Arc;

use ironhand_agent::{self as agent, Next, Prompts};
use ironhand_events::{EventKind, Reply, Status, StopReason};
use tokio_util::sync::CancellationToken;

use super::Report;
use super::ask::Asker;
use super::gate::Gate;
use super::journal::{Entry, Journal};
use crate::Result;

pub(super) struct Runner {
    pub journal: Arc<Journal>,
    pub prompts: Prompts,
    pub asker: Asker,
    pub gate: Gate,
}

/// How one run is bounded, and how it can be stopped from outside.
#[derive(Clone, Default)]
pub(super) struct Controls {
    pub interrupt: CancellationToken,
    pub pause: CancellationToken,
    pub single_step: bool,
    pub max_steps: u64,
}

impl Runner {
    /// Takes steps until one says to stop.
    pub(super) async fn run(&mut self, controls: Controls) -> Result<Report> {
        let mut report = Report::default();
        let outcome = async {
            self.begin().await?;
            loop {
                if let Some(stop) = self.step(&controls, &mut report).await?
                    && self.end(stop, &mut report).await?
                {
                    return Ok(());
                }
            }
        };
        let outcome: Result<()> = outcome.await;
        if let Err(error) = &outcome {
            // If this cannot be recorded either, the next run takes it for a crash.
            let _ = self.journal.append([status(Status::Error, None, Some(error.to_string()))]).await;
        }
        outcome.map(|()| report)
    }

    async fn step(&mut self, controls: &Controls, report: &mut Report) -> Result<Option<Stop>> {
        // 1. Run the actions that are waiting: those of the last reply, or of one before a restart.
        self.gate.run_open_actions(&controls.interrupt).await?;
        if controls.interrupt.is_cancelled() && self.journal.state().answer.is_none() {
            return Ok(Some(Stop::Paused(StopReason::Interrupted)));
        }

        // 2. Take in the user's messages.
        let queued: Vec<_> = self.journal.state().queued.keys().copied().collect();
        self.journal
            .append(queued.into_iter().map(|message| EventKind::MessageDelivered { message }))
            .await?;

        // 3. Decide whether to ask, and what the model should see.
        let next = agent::next(&self.journal.state(), &self.prompts);
        match (next, controls.reason_to_pause(report.steps)) {
            (Next::Wait, _) => return Ok(Some(Stop::Idle)),
            (Next::Finish(answer), _) => return Ok(Some(Stop::Finished(answer))),
            (Next::GiveUp(why), _) => return Ok(Some(Stop::Stuck(why))),
            (_, Some(reason)) => return Ok(Some(Stop::Paused(reason))),
            (Next::Nudge(text), None) => _ = self.journal.append([EventKind::Nudge { text }]).await?,
            (Next::Ask, None) => {}
        }

        // 4. Call the model.
        let Some(reply) = self.asker.ask(&controls.interrupt).await? else {
            return Ok(Some(Stop::Paused(StopReason::Interrupted)));
        };
        report.steps += 1;
        report.usage += reply.usage.unwrap_or_default();

        // 5. Dispatch the reply.
        self.dispatch(reply).await.map(|()| None)
    }

    /// Records a reply together with its actions, so that no crash can part them.
    async fn dispatch(&self, reply: Reply) -> Result<()> {
        let actions =
            agent::actions(&reply, &self.prompts.setup().tools).into_iter().map(EventKind::ActionProposed);
        self.journal.append([EventKind::Reply(reply)].into_iter().chain(actions)).await.map(drop)
    }

    async fn begin(&self) -> Result<()> {
        // An action is still open here if the last run could not record its result.
        let unfinished =
            agent::recover(&self.journal.state(), false).into_iter().map(EventKind::ActionResult);
        self.journal.append(unfinished.chain([status(Status::Running, None, None)])).await.map(drop)
    }

    /// Records the end of the run. Returns false if a message has arrived that means it should go on.
    async fn end(&self, stop: Stop, report: &mut Report) -> Result<bool> {
        (report.status, report.reason, report.answer, report.detail) = match stop {
            Stop::Idle => {
                (Status::Idle, None, None, Some("There is nothing to do: send a message first.".into()))
            }
            Stop::Finished(answer) => (Status::Finished, None, Some(answer), None),
            Stop::Stuck(why) => (Status::Stuck, None, None, Some(why)),
            Stop::Paused(StopReason::StepLimit) => {
                let detail = format!("The run reached its limit of {} steps (max_steps).", report.steps);
                (Status::Paused, Some(StopReason::StepLimit), None, Some(detail))
            }
            Stop::Paused(reason) => (Status::Paused, Some(reason), None, None),
        };
        let entry = Entry {
            events: vec![status(report.status, report.reason, report.detail.clone())],
            blobs: Vec::new(),
        };
        let is_pause = report.status == Status::Paused;
        Ok(self.journal.append_if(entry, |state| is_pause || state.queued.is_empty()).await?.is_some())
    }

    pub(super) async fn close(self) {
        self.gate.close().await;
    }
}

enum Stop {
    Idle,
    Finished(String),
    Stuck(String),
    Paused(StopReason),
}

impl Controls {
    fn reason_to_pause(&self, steps: u64) -> Option<StopReason> {
        if self.pause.is_cancelled() || self.single_step && steps > 0 {
            return Some(StopReason::Requested);
        }
        (steps >= self.max_steps).then_some(StopReason::StepLimit)
    }
}

pub(super) fn status(status: Status, reason: Option<StopReason>, detail: Option<String>) -> EventKind {
    EventKind::Status { status, reason, detail }
}
