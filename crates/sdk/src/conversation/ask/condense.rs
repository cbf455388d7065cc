//! Carries out the condenser's plans.

use ironhand_agent::condense::{self, Cause, Outline, Plan, Summariser};
use ironhand_events::{Condensation, EventKind, Level};

use super::{Asker, sentence};
use crate::conversation::roster::Role;
use crate::conversation::stop::{Halt, Stop};
use crate::{Error, Result};

impl Asker {
    pub(in crate::conversation) async fn condense_as_wanted(&mut self) -> Result<(), Halt> {
        if !self.journal.state().wants_condensing {
            self.condense(Cause::Routine).await?;
        } else if !self.condense(Cause::Requested).await? {
            let text = "The condenser found nothing to condense.".into();
            self.journal.append([EventKind::Notice { level: Level::Info, text }]).await?;
        }
        Ok(())
    }

    /// Returns whether the view got smaller.
    pub(super) async fn condense(&mut self, cause: Cause) -> Result<bool, Halt> {
        let mut has_shrunk = false;
        loop {
            let room = self.roster.seat(Role::Agent).room();
            let cause = if has_shrunk { Cause::Routine } else { cause };
            let plan = self.condenser.plan(&Outline::of(&self.journal.state(), room, cause));
            let Some(plan) = plan else { return Ok(has_shrunk) };
            let change = self.carry_out(plan, room).await?;
            if !condense::makes_progress(&self.journal.state(), &change) {
                return Ok(has_shrunk);
            }
            self.journal.append([EventKind::Condensed(change)]).await?;
            has_shrunk = true;
        }
    }

    async fn carry_out(&mut self, plan: Plan, room: Option<u64>) -> Result<Condensation, Halt> {
        // A plan of the user's may name steps that have not happened.
        let last_step = self.journal.state().totals.last_step;
        let (span, notes) = match plan {
            Plan::Clear { through_step, keep_bytes } => {
                return Ok(condense::clearing(&self.prompts, through_step.min(last_step), keep_bytes)?);
            }
            Plan::Summarise { after_step, through_step } => {
                let span = (after_step, through_step.min(last_step));
                (span, self.summarise(span, room).await?)
            }
            Plan::Replace { after_step, through_step, text } => {
                ((after_step, through_step.min(last_step)), text)
            }
            _ => return Err(Error::internal("a plan is of an unknown kind").into()),
        };
        Ok(condense::summary(&self.journal.state(), &self.prompts, span, &notes, room)?)
    }

    async fn summarise(&mut self, span: (u64, u64), room: Option<u64>) -> Result<String, Halt> {
        let window = self.roster.seat(Role::Summary).window;
        let mut summariser = Summariser::new(&self.journal.state(), span, room, window);
        while let Some(question) = summariser.question(&self.prompts)? {
            match self.ask_aside(Role::Summary, "summary", &question).await? {
                Ok(notes) if summariser.answer(&notes) => {}
                Ok(_) => {
                    self.warn_once("A summary came back empty, so an excerpt stands in for it.".into())
                        .await?
                }
                Err(error) => {
                    let seat = self.roster.seat(Role::Summary);
                    seat.window = seat.window.into_iter().chain(error.context_limit()).min();
                    if !summariser.shrink(seat.window) {
                        let why = format!("{}Not even a small piece can be summarised.", sentence(&error));
                        return Err(Stop::Stuck(why).into());
                    }
                }
            }
        }
        Ok(summariser.notes())
    }
}
