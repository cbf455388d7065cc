//! The loop.

use std::sync::Arc;
use std::time::Duration;

use ironhand_agent::{self as agent, Next, Prompts, StuckSettings};
use ironhand_events::{EventKind, Reply, Status, StopReason};
use jiff::SignedDuration;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Report;
use super::ask::Asker;
use super::gate::Gate;
use super::journal::{Entry, Journal, status};
use super::stop::{Halt, Stop};
use crate::Result;

pub(super) struct Runner {
    pub journal: Arc<Journal>,
    pub prompts: Arc<Prompts>,
    pub asker: Asker,
    pub gate: Gate,
    pub stuck: StuckSettings,
    pub max_steps: u64,
    pub max_time: Option<Duration>,
}

/// How one run can be stopped from outside.
#[derive(Clone, Default)]
pub(super) struct Controls {
    pub interrupt: CancellationToken,
    pub pause: CancellationToken,
    pub single_step: bool,
}

/// One run, so far.
struct Run {
    controls: Controls,
    deadline: Option<Instant>,
    report: Report,
}

impl Runner {
    /// Takes steps until one says to stop.
    pub(super) async fn run(&mut self, controls: Controls) -> Result<Report> {
        let (interrupt, spent_before) = (controls.interrupt.clone(), self.journal.state().totals.spent);
        let deadline = self.max_time.and_then(|time| Instant::now().checked_add(time));
        let mut run = Run { controls, deadline, report: Report::default() };
        let keep_time = async {
            if let Some(deadline) = deadline {
                tokio::time::sleep_until(deadline).await;
                interrupt.cancel();
            }
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = self.take_steps(&mut run) => outcome,
            never = keep_time => never,
        };
        if let Err(error) = &outcome {
            // If this cannot be recorded either, the next run takes it for a crash.
            let _ = self.journal.append([status(Status::Error, None, Some(error.to_string()))]).await;
        }
        outcome
            .map(|()| Report { spent: self.journal.state().totals.spent.since(&spent_before), ..run.report })
    }

    async fn take_steps(&mut self, run: &mut Run) -> Result<()> {
        self.begin(&run.controls).await?;
        loop {
            match self.step(run).await {
                Ok(()) => {}
                Err(Halt::Failed(error)) => return Err(error),
                Err(Halt::Stop(stop)) => {
                    if self.end(stop, run).await? {
                        return Ok(());
                    }
                }
            }
        }
    }

    async fn step(&mut self, run: &mut Run) -> Result<(), Halt> {
        // 1. Run the actions that are waiting: those of the last reply, or of one before a restart.
        let interrupt = &run.controls.interrupt;
        self.gate.run_open_actions(interrupt).await?;
        if interrupt.is_cancelled() && self.journal.state().answer.is_none() {
            return Err(Stop::Paused(StopReason::Interrupted).into());
        }

        // 2. Take in the user's messages.
        let queued: Vec<_> = self.journal.state().queued.keys().copied().collect();
        self.journal
            .append(queued.into_iter().map(|message| EventKind::MessageDelivered { message }))
            .await?;

        // 3. Decide whether to ask.
        let next = agent::next(&self.journal.state(), &self.prompts, &self.stuck)?;
        match (next, self.reason_to_pause(run)) {
            (Next::Wait, _) => return Err(Stop::Idle.into()),
            (Next::Finish(answer), _) => return Err(Stop::Finished(answer).into()),
            (Next::GiveUp(why), _) => return Err(Stop::Stuck(why).into()),
            (_, Some(reason)) => return Err(Stop::Paused(reason).into()),
            (Next::Nudge(text), None) => _ = self.journal.append([EventKind::Nudge { text }]).await?,
            (Next::Ask, None) => {}
        }

        // 4. Build the view, condensing if needed, and call the model.
        let reply = self.asker.ask().await?;
        run.report.steps += 1;

        // 5. Dispatch the reply.
        Ok(self.dispatch(reply).await?)
    }

    /// Condenses between runs. What is cut short here is done before the next step.
    pub(super) async fn condense(&mut self, controls: Controls) -> Result<()> {
        // A call that has no result yet must not be summarised.
        if !self.journal.state().open_actions.is_empty() {
            return Ok(());
        }
        self.asker.begin(controls.interrupt);
        match self.asker.condense_as_wanted().await {
            Err(Halt::Failed(error)) => Err(error),
            Ok(()) | Err(Halt::Stop(_)) => Ok(()),
        }
    }

    fn reason_to_pause(&self, Run { controls, report, .. }: &Run) -> Option<StopReason> {
        if controls.pause.is_cancelled() || controls.single_step && report.steps > 0 {
            return Some(StopReason::Requested);
        }
        (report.steps >= self.max_steps).then_some(StopReason::StepLimit)
    }

    /// Records a reply together with its actions, so that no crash can part them.
    async fn dispatch(&self, reply: Reply) -> Result<()> {
        let actions =
            agent::actions(&reply, &self.prompts.setup().tools).into_iter().map(EventKind::ActionProposed);
        self.journal.append([EventKind::Reply(reply)].into_iter().chain(actions)).await.map(drop)
    }

    async fn begin(&mut self, controls: &Controls) -> Result<()> {
        self.asker.begin(controls.interrupt.clone());
        // An action is still open here if the last run could not record its result.
        let unfinished =
            agent::recover(&self.journal.state(), false).into_iter().map(EventKind::ActionResult);
        self.journal.append(unfinished.chain([status(Status::Running, None, None)])).await.map(drop)
    }

    /// Records the end of the run. Returns false if a message has arrived that means it should go on.
    async fn end(&self, stop: Stop, Run { report, deadline, .. }: &mut Run) -> Result<bool> {
        (report.status, report.reason, report.answer, report.detail) = match stop {
            Stop::Idle => {
                (Status::Idle, None, None, Some("There is nothing to do: send a message first.".into()))
            }
            Stop::Finished(answer) => (Status::Finished, None, Some(answer), None),
            Stop::Stuck(why) => (Status::Stuck, None, None, Some(why)),
            Stop::Paused(reason) => {
                let is_late =
                    reason == StopReason::Interrupted && deadline.is_some_and(|it| it <= Instant::now());
                let reason = if is_late { StopReason::TimeLimit } else { reason };
                (Status::Paused, Some(reason), None, self.explain(reason))
            }
        };
        let entry = Entry {
            events: vec![status(report.status, report.reason, report.detail.clone())],
            blobs: Vec::new(),
        };
        let is_pause = report.status == Status::Paused;
        Ok(self.journal.append_if(entry, |state| is_pause || state.queued.is_empty()).await?.is_some())
    }

    fn explain(&self, reason: StopReason) -> Option<String> {
        Some(match reason {
            StopReason::StepLimit => {
                format!("The run reached its limit of {} steps (max_steps).", self.max_steps)
            }
            StopReason::TimeLimit => {
                format!(
                    "The run reached its limit of {:#} (max_time).",
                    SignedDuration::try_from(self.max_time?).ok()?
                )
            }
            StopReason::CostLimit => {
                let totals = &self.journal.state().totals;
                format!(
                    "The conversation has cost ${:.4}, and one more call would pass its limit of ${}. \
                     To go on, raise max_cost (--max-cost).",
                    totals.spent.known_cost, totals.max_cost?
                )
            }
            _ => return None,
        })
    }

    pub(super) async fn close(self) {
        self.gate.close().await;
    }
}
