//! The loop.

mod ending;
mod session;

use std::sync::Arc;
use std::time::Duration;

use ironhand_agent::{self as agent, Next, Prompts, StuckSettings};
use ironhand_events::{Action, EventKind, Moment, OpenAction, Reply, Setup, State, Status, StopReason};
use ironhand_tools::Masker;
use ironhand_tools::project::TestParser;
use ironhand_workspace::Reach;
use ironhand_workspace::protocol::ShellClose;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(super) use self::session::Session;
use super::ask::Asker;
use super::gate::Gate;
use super::journal::{Journal, status};
use super::site::Site;
use super::stop::{Halt, Stop};
use super::toolbox::Toolbox;
use super::{Extent, Report, Rewind, RewindReport};
use crate::config::VerifySettings;
use crate::{Error, Result};

/// The first step of a run that ended to wait for approval. The next run is the rest of that one.
const HELD_RUN_KEY: &str = "run:first_step";

pub(super) struct Runner {
    pub journal: Arc<Journal>,
    pub prompts: Arc<Prompts>,
    pub asker: Asker,
    pub gate: Arc<Gate>,
    pub site: Site,
    /// A delegate has none: it is part of its parent's, as the sandbox is.
    pub session: Option<Session>,
    pub shares_budget: bool,
    pub masker: Arc<Masker>,
    pub verify: VerifySettings,
    pub parsers: Vec<Arc<dyn TestParser>>,
    pub stuck: StuckSettings,
    pub max_steps: u64,
    pub max_time: Option<Duration>,
    /// Whether a step has been taken, or cut off by a crash, that no checkpoint has looked at.
    pub has_unrecorded_step: bool,
}

/// How one run can be stopped from outside.
#[derive(Clone, Default)]
pub(super) struct Controls {
    pub interrupt: CancellationToken,
    pub pause: CancellationToken,
    pub extent: Extent,
}

/// One run, so far.
struct Run {
    controls: Controls,
    deadline: Option<Instant>,
    first_step: u64,
    failed_checks: u32,
    /// After how many steps a hook last blocked the answer, and how many times in a row.
    blocked_stops: (u64, u32),
    report: Report,
}

impl Runner {
    /// Takes steps until one says to stop.
    pub(super) async fn run(&mut self, controls: Controls) -> Result<Report> {
        let (interrupt, spent_before) = (controls.interrupt.clone(), self.journal.state().totals.spent);
        let deadline = self.max_time.and_then(|time| Instant::now().checked_add(time));
        let first_step = {
            let state = self.journal.state();
            let held = state.tool_state.get(HELD_RUN_KEY).filter(|_| !state.open_actions.is_empty());
            held.and_then(|step| step.as_u64()).unwrap_or(state.totals.last_step + 1)
        };
        let mut run = Run {
            controls,
            deadline,
            first_step,
            failed_checks: 0,
            blocked_stops: (0, 0),
            report: Report::default(),
        };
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
        let rollback = self.roll_back_if_unverified(&mut run, outcome.is_err()).await;
        let outcome = outcome.and(rollback).map_err(|error| match run.report.rolled_back {
            Some(_) => Error::new(error.kind(), format!("{error} The files were rolled back.")),
            None => error,
        });
        if let Err(error) = &outcome {
            let _ = self.site.checkpoints.settle(&interrupt).await;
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
        self.act(interrupt).await?;
        if interrupt.is_cancelled() && self.journal.state().answer.is_none() {
            return Err(Stop::Paused(StopReason::Interrupted).into());
        }

        if !self.journal.state().open_actions.is_empty() {
            let held = EventKind::ToolState { key: HELD_RUN_KEY.into(), value: run.first_step.into() };
            self.journal.append([held]).await?;
            return Err(Stop::Waiting.into());
        }

        // 2. Take in the user's messages, through their hooks.
        let blocked = self.deliver_messages(interrupt).await?;
        if let Some(reason) = blocked.filter(|_| run.report.steps == 0) {
            return Err(Stop::Blocked(reason).into());
        }

        // 3. Decide whether to ask.
        let next = agent::next(&self.journal.state(), &self.prompts, &self.stuck)?;
        match (next, self.reason_to_pause(run)) {
            (Next::Wait, _) => return Err(Stop::Idle.into()),
            (Next::Finish(answer), _) => {
                return if self.may_stop(&answer, run).await? && self.passes_check(run).await? {
                    Err(Stop::Finished(answer).into())
                } else {
                    Ok(())
                };
            }
            (Next::GiveUp(why), _) => return Err(Stop::Stuck(why).into()),
            (_, Some(reason)) => return Err(Stop::Paused(reason).into()),
            (Next::Nudge(text), None) => _ = self.journal.append([EventKind::Nudge { text }]).await?,
            (Next::Ask, None) => {}
        }

        // 4. Build the view, condensing if needed, and call the model.
        self.offer_loaded_tools().await?;
        let reply = self.asker.ask().await?;
        run.report.steps += 1;

        // 5. Dispatch the reply.
        let actions = agent::actions(&reply, &self.prompts.setup().tools);
        Ok(self.dispatch(reply, actions).await?)
    }

    /// Runs the open actions between two checkpoints. The second is taken while the model is asked.
    pub(super) async fn act(&mut self, interrupt: &CancellationToken) -> Result<()> {
        if !self.journal.state().open_actions.is_empty() {
            self.site.checkpoints.settle(interrupt).await?;
            self.has_unrecorded_step = true;
            self.gate.run_open_actions(interrupt).await?;
            // A step that is held at its very first action has yet to begin.
            let is_first = |open: &OpenAction| !open.started && open.action.index == 0;
            self.has_unrecorded_step = !self.journal.state().open_actions.values().any(is_first);
        }
        if std::mem::take(&mut self.has_unrecorded_step) {
            self.site.checkpoints.begin(self.journal.state().totals.last_step, Moment::After);
        }
        Ok(())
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

    async fn offer_loaded_tools(&self) -> Result<()> {
        let setup = {
            let state = self.journal.state();
            let is_current =
                self.gate.tools.offered(&state).filter(|&is| is).count() == state.setup.tools.len();
            (!is_current)
                .then(|| offered_setup(&self.prompts, &self.gate.tools, self.site.info.read_only, &state))
        };
        match setup.transpose()? {
            Some(setup) => self.journal.append([EventKind::Setup(setup)]).await.map(drop),
            None => Ok(()),
        }
    }

    pub(super) async fn set_planning(&mut self, is_planning: bool) -> Result<()> {
        if is_planning == self.site.info.read_only {
            return Ok(());
        }
        let setup = offered_setup(&self.prompts, &self.gate.tools, is_planning, &self.journal.state())?;
        self.site.workspace.change_reach(&Reach::ReadOnly(is_planning)).await?;
        self.site.info.read_only = is_planning;
        self.journal
            .append([EventKind::WorkspaceOpened(self.site.info.clone()), EventKind::Setup(setup)])
            .await
            .map(drop)
    }

    /// Plan mode binds the agent and not the user. No process of the agent's is alive while it is lifted.
    pub(super) async fn rewind(&mut self, rewind: Rewind) -> Result<RewindReport> {
        if !self.site.info.read_only {
            return self.site.rewind(rewind).await;
        }
        self.site.workspace.change_reach(&Reach::ReadOnly(false)).await?;
        let report = self.site.rewind(rewind).await;
        self.site.workspace.change_reach(&Reach::ReadOnly(true)).await?;
        report
    }

    pub(super) async fn close(mut self) {
        match self.session.take() {
            Some(session) => self.end_session(session).await,
            None => {
                let _ = self.site.workspace.call(&ShellClose { shell: self.gate.shell.clone() }, &[]).await;
                self.site.checkpoints.close().await;
            }
        }
    }

    fn reason_to_pause(&self, Run { controls, report, .. }: &Run) -> Option<StopReason> {
        let is_far_enough =
            controls.extent == Extent::Actions || controls.extent == Extent::Step && report.steps > 0;
        if controls.pause.is_cancelled() || is_far_enough {
            return Some(StopReason::Requested);
        }
        (report.steps >= self.max_steps).then_some(StopReason::StepLimit)
    }

    /// Records a reply together with its actions, so that no crash can part them.
    pub(super) async fn dispatch(&mut self, reply: Reply, actions: Vec<Action>) -> Result<()> {
        let actions = actions.into_iter().map(EventKind::ActionProposed);
        self.journal.append([EventKind::Reply(reply)].into_iter().chain(actions)).await?;
        self.has_unrecorded_step = true;
        Ok(())
    }

    pub(super) async fn begin(&mut self, controls: &Controls) -> Result<()> {
        if self.journal.state().totals.unfinished_rewind.is_some() {
            return Err(Error::config(
                "a rewind was cut short, so the files are half way. Rewind again to complete it, or undo it with `rewind --undo`",
            ));
        }
        self.asker.begin(controls.interrupt.clone());
        // An action is still open here if the last run could not record its result.
        let unfinished =
            agent::recover(&self.journal.state(), false).into_iter().map(EventKind::ActionResult);
        self.journal.append(unfinished.chain([status(Status::Running, None, None)])).await?;
        self.start_session(&controls.interrupt).await?;

        let (last_step, first_open) = {
            let state = self.journal.state();
            (state.totals.last_step, state.open_actions.values().next().cloned())
        };
        let has_not_begun = first_open.as_ref().map(|open| !open.started && open.action.index == 0);
        match (std::mem::take(&mut self.has_unrecorded_step) && last_step > 0, has_not_begun) {
            (_, Some(true)) => self.site.checkpoints.begin(last_step, Moment::Before),
            (true, _) | (_, Some(false)) => self.site.checkpoints.begin(last_step, Moment::After),
            _ => self.site.checkpoints.begin(last_step + 1, Moment::Before),
        }
        Ok(())
    }
}

/// The head of the next request. The user's choices stay as `state` has them.
pub(super) fn offered_setup(
    prompts: &Prompts,
    tools: &Toolbox,
    is_planning: bool,
    state: &State,
) -> Result<Setup> {
    let mut setup = prompts.setup().clone();
    let offered = setup.tools.iter().zip(tools.offered(state)).filter(|(_, is_offered)| *is_offered);
    setup.tools = offered.map(|(spec, _)| spec.clone()).collect();
    (setup.chosen_tools, setup.guards) = (state.setup.chosen_tools.clone(), state.setup.guards.clone());
    if is_planning {
        setup.system_prompt = prompts.for_planning().map_err(Error::config)?.into();
    }
    Ok(setup)
}
