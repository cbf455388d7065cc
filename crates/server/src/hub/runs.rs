//! Runs: queueing them, seeing them through, stopping them, and going on with them after a restart.

use std::sync::Arc;
use std::time::Duration;

use ironhand_sdk::events::{Decision, EventId, EventKind, Status, StopReason};
use ironhand_sdk::hosting::{self, Extent, State};
use ironhand_sdk::wire::{self, Activity};
use ironhand_sdk::{Conversation, Error, Report};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{Hosted, Hub};
use crate::problem::{Problem, Result};

/// The note that says that a run is wanted. It is there from before the request is answered until the run has ended.
const NOTE: &str = "run";
/// How far back from a log's end its last status is looked for.
const TAIL: u64 = 100;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Order {
    extent: Extent,
    /// The newest event when it was given.
    after: EventId,
    /// The actions that are approved in advance. Like any approval, that ends with the process.
    #[serde(skip)]
    approved: Vec<EventId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Halt {
    Pause,
    Interrupt,
}

impl Order {
    pub(crate) fn new(extent: Extent) -> Self {
        Self { extent, ..Self::default() }
    }

    pub(crate) fn approving(self, approved: Vec<EventId>) -> Self {
        Self { approved, ..self }
    }

    /// Whether the run that was under way when it was given, and has left `state`, did not see to it.
    fn is_still_due(&self, served: &Self, state: &State) -> bool {
        let is_answered =
            state.status == Status::WaitingForConfirmation && state.questions().next().is_none();
        let is_unheard = state.status == Status::Idle && !state.queued.is_empty();
        let goes_further = self.extent > served.extent && state.stop_reason == Some(StopReason::Requested);
        is_answered || is_unheard || goes_further || Some(self.after) >= state.head
    }
}

impl Hosted {
    /// Returns once the run is sure to happen. During a run, that one is usually enough.
    pub(crate) async fn request_run(self: &Arc<Self>, order: Order) -> Result<()> {
        self.require_home().await?;
        self.enqueue(&mut *self.order.lock().await, order).await
    }

    /// Queues the run that an earlier server had not seen to its end, if there is one and it is nobody else's.
    pub(super) async fn take_up_run(self: &Arc<Self>) -> Result<()> {
        if self.claim().await?.is_some() {
            return Ok(());
        }
        let mut wanted = self.order.lock().await;
        let order = self.hub.host.note::<Order>(&self.id, NOTE).await?;
        let Some(order) = order.filter(|_| self.activity() == Activity::Resting) else { return Ok(()) };
        let summary = self.summary().await?;
        let ended = self.last_status(summary.last_event).await?.filter(|(event, report)| {
            *event > order.after
                && !matches!(report.status, Status::Running | Status::WaitingForConfirmation)
                && report.reason != Some(StopReason::Crashed)
        });
        match ended {
            // Another process is at it.
            _ if summary.status == Status::Running => Ok(()),
            Some(_) => self.write_down(None).await,
            None => self
                .enqueue(&mut wanted, order)
                .await
                .inspect(|()| tracing::info!(conversation = self.id, "going on with a run")),
        }
    }

    async fn enqueue(self: &Arc<Self>, wanted: &mut Option<Order>, mut order: Order) -> Result<()> {
        if self.hub.stopping.is_cancelled() && self.activity() == Activity::Resting {
            return Err(Problem::shutting_down());
        }
        order.extent = wanted.iter().fold(order.extent, |extent, earlier| extent.max(earlier.extent));
        order.after = self.summary().await?.last_event;
        self.hub.host.set_note(&self.id, NOTE, &order).await?;
        *wanted = Some(order);
        if self.activity() == Activity::Resting {
            self.now.send_modify(|now| (now.activity, now.halt) = (Activity::Queued, None));
            self.hub.tasks.spawn(self.clone().drive());
        }
        Ok(())
    }

    /// Ends the present run, or takes it out of the queue.
    pub(crate) async fn halt(&self, halt: Halt) -> Result<()> {
        let mut wanted = self.order.lock().await;
        if self.activity() != Activity::Resting {
            *wanted = None;
            self.now.send_modify(|now| now.halt = now.halt.max(Some(halt)));
            self.write_down(None).await?;
        }
        Ok(())
    }

    pub(crate) async fn until_resting(&self) {
        let _ = self.now.subscribe().wait_for(|now| now.activity == Activity::Resting).await;
    }

    pub(crate) async fn run(&self) -> Result<wire::Run> {
        if self.has_lost_its_claim().await {
            return Err(Problem::moving());
        }
        let (activity, outcome) = {
            let now = self.now.borrow();
            (now.activity, now.outcome.clone().filter(|_| now.activity == Activity::Resting))
        };
        let summary = self.summary().await?;
        let outcome = match outcome {
            None if activity == Activity::Resting => self.logged_outcome(summary.last_event).await?,
            outcome => outcome,
        };
        let (report, error) =
            outcome.map_or((None, None), |it| (it.clone().ok(), it.err().map(|problem| problem.0)));
        Ok(wire::Run { activity, status: summary.status, last_event: summary.last_event, report, error })
    }

    /// Why its last run failed, if that was before anything could be recorded.
    pub(crate) fn failure(&self) -> Option<Problem> {
        self.now.borrow().outcome.clone()?.err()
    }

    pub(super) async fn shut_down(&self) {
        self.until_resting().await;
        let _door = self.door.lock().await;
        self.close().await;
    }

    async fn drive(self: Arc<Self>) {
        loop {
            let served = self.serve().await;
            let mut wanted = self.order.lock().await;
            let (halt, conversation) = (self.now.borrow().halt, self.conversation());
            let was_halted = halt.is_some();
            // After a halt, any order is a new one.
            let is_due = |order: &Order| match (&served, &conversation) {
                (Some((served, _)), Some(conversation)) if !was_halted => {
                    order.is_still_due(served, &conversation.state())
                }
                _ => was_halted || served.is_none(),
            };
            wanted.take_if(|order| !is_due(order));
            let is_stopping = self.hub.stopping.is_cancelled();
            let cut_short =
                served.as_ref().filter(|(_, outcome)| is_stopping && !was_halted && is_cut_short(outcome));
            let next = wanted
                .clone()
                .or(cut_short.map(|(order, _)| order.clone()).filter(|it| it.extent == Extent::Whole));
            if let Err(problem) = self.write_down(next).await
                && !problem.is(wire::Code::ShuttingDown)
            {
                tracing::error!(conversation = self.id, error = %problem, "a run's end could not be noted");
            }

            let goes_on = wanted.is_some() && !is_stopping && !self.has_moved();
            self.now.send_modify(|now| {
                (now.activity, now.halt) = (if goes_on { Activity::Queued } else { Activity::Resting }, None);
                now.runs += 1;
                now.outcome = served.map(|(_, outcome)| outcome).or(halt.map(|halt| Ok(never_begun(halt))));
            });
            if !goes_on {
                drop((wanted, conversation));
                self.report_back();
                return self.settle_contest().await;
            }
        }
    }

    /// Waits for a turn, and carries out the order. `None` if that was taken back, or is left to the next server.
    async fn serve(self: &Arc<Self>) -> Option<(Order, Result<Report>)> {
        let mut now = self.now.subscribe();
        let (owners_turns, _turn, _own_turn) = tokio::select! {
            biased;
            () = self.hub.stopping.cancelled() => return None,
            () = async { drop(now.wait_for(|now| now.halt.is_some()).await) } => return None,
            turns = async { (self.owners_turns().await, self.hub.turns.acquire().await, self.turn.lock().await) } => turns,
        };
        let order = self.order.lock().await.take_if(|_| self.now.borrow().halt.is_none())?;
        self.now.send_modify(|now| now.activity = Activity::Running);
        let outcome = async {
            let _owners_turns = owners_turns?;
            let waking = self.hub.out_of_time.run_until_cancelled(self.wake_with(true));
            let awake = waking.await.ok_or_else(Problem::shutting_down)??;
            let mut report = self.run_until_halted(&awake, order.extent).await?;
            while approve_in_advance(&awake, &order).await? {
                let earlier = report.steps;
                report = self.run_until_halted(&awake, order.extent).await?;
                report.steps += earlier;
            }
            Ok(report)
        };
        let outcome: Result<_> = outcome.await;
        if let Err(problem) = &outcome {
            tracing::warn!(conversation = self.id, error = %problem, "a run failed");
        }
        Some((order, outcome))
    }

    async fn run_until_halted(&self, conversation: &Conversation, extent: Extent) -> Result<Report> {
        let told = async |halt, by_shutdown: &CancellationToken| {
            let mut now = self.now.subscribe();
            by_shutdown
                .run_until_cancelled(async { drop(now.wait_for(|now| now.halt >= Some(halt)).await) })
                .await;
        };
        let obey = async {
            let halts = async {
                told(Halt::Pause, &self.hub.stopping).await;
                conversation.pause();
                told(Halt::Interrupt, &self.hub.out_of_time).await;
            };
            tokio::select! {
                () = halts => {}
                () = until_abandoned(conversation, self.hub.host.settings().idle_time.0) => {}
            }
            conversation.interrupt();
            std::future::pending().await
        };
        tokio::select! {
            // A run can be stopped only once it has been polled.
            biased;
            report = hosting::run(conversation, extent) => Ok(report?),
            never = obey => never,
        }
    }

    async fn write_down(&self, order: Option<Order>) -> Result<()> {
        if self.has_lost_its_claim().await {
            return Err(Problem::moving());
        }
        Ok(match order {
            Some(order) => {
                self.hub
                    .host
                    .set_note(&self.id, NOTE, &Order { after: self.summary().await?.last_event, ..order })
                    .await
            }
            None => self.hub.host.erase_note(&self.id, NOTE).await,
        }?)
    }

    /// The latest change of status, with its event's number.
    async fn last_status(&self, last_event: EventId) -> Result<Option<(EventId, Report)>> {
        let (events, _) =
            self.hub.host.events(&self.id, last_event.saturating_sub(TAIL), TAIL as usize).await?;
        Ok(events.into_iter().rev().find_map(|event| match event.kind {
            EventKind::Status { status, reason, detail } => {
                let mut report = Report::default();
                (report.status, report.reason, report.detail) = (status, reason, detail);
                Some((event.id, report))
            }
            _ => None,
        }))
    }

    /// How a run of another process ended.
    async fn logged_outcome(&self, last_event: EventId) -> Result<Option<Result<Report>>> {
        let Some((_, mut report)) = self.last_status(last_event).await? else { return Ok(None) };
        report.answer =
            self.look(|state| state.answer.clone()).await?.filter(|_| report.status == Status::Finished);
        Ok(match report.status {
            Status::Running => None,
            Status::Error => Some(Err(Problem::new(wire::Code::Model, report.detail.unwrap_or_default()))),
            _ => Some(Ok(report)),
        })
    }
}

impl Hub {
    /// Whether its run is queued or under way, on any server.
    pub(super) async fn is_run_wanted(&self, id: &str) -> Result<bool> {
        Ok(self.host.note::<Order>(id, NOTE).await?.is_some())
    }
}

/// Queues the runs that the last server had not seen to their end.
pub(super) async fn continue_all(hub: &Arc<Hub>) -> Result<(), Error> {
    for (id, _) in hub.host.notes::<Order>(NOTE).await? {
        match async { hub.find(&id).await?.take_up_run().await }.await {
            // It may be in the roots of another server.
            Err(problem) if !problem.is(wire::Code::NotFound) => {
                tracing::error!(conversation = id, error = %problem, "a run cannot go on");
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns once a question from inside a call has waited for `idle_time`. It keeps a turn and a sandbox from others.
async fn until_abandoned(conversation: &Conversation, idle_time: Duration) {
    let asking_at =
        || Some(conversation.state()).filter(|state| state.status == Status::WaitingForConfirmation)?.head;
    loop {
        let before = asking_at();
        tokio::time::sleep(if before.is_some() { idle_time } else { idle_time / 8 }).await;
        if before.is_some() && before == asking_at() {
            return;
        }
    }
}

fn never_begun(halt: Halt) -> Report {
    let mut report = Report::default();
    report.reason = Some(if halt == Halt::Pause { StopReason::Requested } else { StopReason::Interrupted });
    (report.status, report.detail) =
        (Status::Paused, Some("The run was stopped before its turn came.".into()));
    report
}

fn is_cut_short(outcome: &Result<Report>) -> bool {
    match outcome {
        Ok(report) => matches!(report.reason, Some(StopReason::Requested | StopReason::Interrupted)),
        Err(problem) => problem.is(wire::Code::ShuttingDown),
    }
}

/// Returns whether there was anything to approve, and nothing else is asked.
async fn approve_in_advance(conversation: &Conversation, order: &Order) -> Result<bool> {
    let questions = conversation.pending_approvals();
    let is_approved =
        questions.iter().all(|(_, it)| it.delegate.is_none() && order.approved.contains(&it.action));
    for (question, _) in questions.iter().filter(|_| is_approved) {
        conversation.decide(*question, Decision::Approve).await?;
    }
    Ok(is_approved && !questions.is_empty() && conversation.status() == Status::WaitingForConfirmation)
}
