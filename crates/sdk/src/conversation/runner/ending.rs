//! How a run ends: the check, the last checkpoint, the status, and perhaps a rollback.

use ironhand_agent::judge;
use ironhand_events::{EventKind, Moment, Status, StopReason};
use jiff::SignedDuration;
use tokio::time::Instant;

use super::{Run, Runner};
use crate::Result;
use crate::conversation::journal::{Entry, status};
use crate::conversation::stop::{Halt, Stop};

impl Runner {
    /// Returns whether the agent may finish. If not, it has been told why.
    pub(super) async fn passes_check(&mut self, run: &mut Run) -> Result<bool, Halt> {
        let check = self.verify.command.clone().zip(self.prompts.setup().verify.clone());
        let Some((command, shown)) = check.filter(|_| !self.site.info.read_only) else {
            return Ok(true);
        };
        let (interrupt, interrupted) = (&run.controls.interrupt, || Stop::Paused(StopReason::Interrupted));
        if !self.site.checkpoints.settle(interrupt).await? || interrupt.is_cancelled() {
            return Err(interrupted().into());
        }
        self.journal.append([EventKind::VerificationStarted { command: shown.clone() }]).await?;
        let outcome = interrupt
            .run_until_cancelled(self.site.verify(&command, &self.verify, &self.parsers, &self.masker))
            .await;
        let last_step = self.journal.state().totals.last_step;
        match run.report.steps {
            0 => self.site.checkpoints.begin(last_step + 1, Moment::Before),
            _ => self.site.checkpoints.begin(last_step, Moment::After),
        }
        let verification = run.report.verification.insert(outcome.ok_or_else(interrupted)??);
        verification.command = shown;

        let (passed, mut events) =
            (verification.passed(), vec![EventKind::Verification(verification.clone())]);
        let may_retry = !passed && run.failed_checks < self.verify.retries;
        run.failed_checks += u32::from(!passed);
        if may_retry {
            events.push(EventKind::Nudge { text: judge::check_failed(&self.prompts, verification)? });
        }
        self.journal.append(events).await?;
        if passed || may_retry { Ok(passed) } else { Err(Stop::Paused(StopReason::Unverified).into()) }
    }

    /// A pause or an interrupt is the user taking over, and so leaves the files alone.
    pub(super) async fn roll_back_if_unverified(&mut self, run: &mut Run, has_failed: bool) -> Result<()> {
        let is_users_stop =
            matches!(run.report.reason, Some(StopReason::Requested | StopReason::Interrupted))
                || run.report.status == Status::WaitingForConfirmation;
        let is_unverified = has_failed || run.report.status != Status::Finished && !is_users_stop;
        let has_taken_steps = run.first_step <= self.journal.state().totals.last_step;
        if self.verify.rollback && is_unverified && has_taken_steps && !self.site.info.read_only {
            run.report.rolled_back = Some(self.site.roll_back(run.first_step).await?);
        }
        Ok(())
    }

    /// Records the end of the run. Returns false if a message has arrived that means it should go on.
    pub(super) async fn end(
        &mut self,
        stop: Stop,
        Run { report, deadline, controls, .. }: &mut Run,
    ) -> Result<bool> {
        self.site.checkpoints.settle(&controls.interrupt).await?;
        (report.status, report.reason, report.answer, report.detail) = match stop {
            Stop::Idle => {
                (Status::Idle, None, None, Some("There is nothing to do: send a message first.".into()))
            }
            Stop::Blocked(reason) => {
                (Status::Idle, None, None, Some(format!("A hook blocked the message: {reason}")))
            }
            Stop::Waiting => {
                (Status::WaitingForConfirmation, None, None, Some("An action needs your approval.".into()))
            }
            Stop::Finished(answer) => (Status::Finished, None, Some(answer), None),
            Stop::Stuck(why) => (Status::Stuck, None, None, Some(why)),
            Stop::OverBudget(why) => (Status::Paused, Some(StopReason::CostLimit), None, Some(why)),
            Stop::Paused(reason) => {
                let is_late =
                    reason == StopReason::Interrupted && deadline.is_some_and(|it| it <= Instant::now());
                let reason = if is_late { StopReason::TimeLimit } else { reason };
                (Status::Paused, Some(reason), None, self.explain(reason))
            }
        };
        let entry = Entry::of([status(report.status, report.reason, report.detail.clone())]);
        let is_pause = matches!(report.status, Status::Paused | Status::WaitingForConfirmation);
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
            StopReason::Unverified => {
                format!("The check still fails, after {} retries (verify.retries).", self.verify.retries)
            }
            StopReason::CostLimit if self.shares_budget => {
                "One more call would pass the shared max_cost.".into()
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
}
