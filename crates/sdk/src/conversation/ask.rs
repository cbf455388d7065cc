//! Gets one reply from a model, through as many attempts, adaptations and other models as that takes.
//!
//! Whatever changes a step's request between attempts is logged first.

mod condense;
mod exchange;
mod vision;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use ironhand_agent::condense::{Cause, Condenser, TokenRate, largest_part};
use ironhand_agent::{Prompts, text_actions};
use ironhand_events::{BlobId, EventKind, Reply, Request, SideCall, Usage};
use ironhand_llm::{Bytes, ErrorKind as Failure, Images, LlmError, Model};
use tokio_util::sync::CancellationToken;

use self::exchange::Audience;
use super::journal::{Entry, Journal, warning};
use super::purse::Purse;
use super::roster::{Role, Roster};
use super::stop::{Halt, Stop};
use crate::hosting::Meter;
use crate::{Config, Error, ErrorKind, Result, lock, log};

/// No tokeniser packs this many bytes into a token, over a long text.
const IMPLAUSIBLE_BYTES_PER_TOKEN: u64 = 12;

pub(super) struct Asker {
    pub journal: Arc<Journal>,
    pub prompts: Arc<Prompts>,
    pub roster: Roster,
    pub condenser: Arc<dyn Condenser>,
    pub max_overflows: u8,
    pub purse: Option<Arc<Purse>>,
    meter: Option<Arc<dyn Meter>>,
    /// The model that the user has switched to, until it is taken up.
    pub next_model: Arc<Mutex<Option<Model>>>,
    /// That of the current run.
    pub interrupt: CancellationToken,
    pub images: Images,
    /// What the user has been told already.
    pub warned: HashSet<String>,
}

impl Asker {
    pub(super) fn new(
        journal: Arc<Journal>,
        prompts: Arc<Prompts>,
        roster: Roster,
        config: &Config,
        purse: Option<Arc<Purse>>,
    ) -> Self {
        let (next_model, interrupt, images, warned) = Default::default();
        let (condenser, max_overflows) =
            (Arc::new(config.settings.condenser), config.settings.stuck.overflows);
        Self {
            journal,
            prompts,
            roster,
            condenser,
            max_overflows,
            purse,
            meter: config.meter(),
            next_model,
            interrupt,
            images,
            warned,
        }
    }

    pub(super) fn begin(&mut self, interrupt: CancellationToken) {
        self.interrupt = interrupt;
        self.roster.return_to_first_choices();
    }

    /// The reply that opens the next step.
    pub(super) async fn ask(&mut self) -> Result<Reply, Halt> {
        let (mut overflows, mut has_dropped_reasoning) = (0_u8, false);
        loop {
            self.announce_model().await?;
            self.describe_unseen_images().await?;
            self.condense_as_wanted().await?;
            // A side request may have adapted the model, or fallen back from it.
            self.announce_model().await?;

            let request = ironhand_agent::request(&self.journal.state());
            let body = self.encode(Role::Agent, &request).await?;
            let error = match self.exchange(Role::Agent, body.clone(), Audience::User).await? {
                Ok(reply) => return Ok(self.complete(reply, &body).await?),
                Err(error) => error,
            };
            match error.kind() {
                _ if self.adapt(Role::Agent, &error).await? => {}
                Failure::ReasoningRejected if !std::mem::replace(&mut has_dropped_reasoning, true) => {
                    self.journal.append([EventKind::ReasoningDropped]).await?;
                }
                Failure::ImageRejected if self.replace_rejected_image(&error).await? => {}
                Failure::ContextOverflow => {
                    overflows = overflows.saturating_add(1);
                    self.recover_from_overflow(&error, overflows).await?;
                }
                _ => self.fall_back(Role::Agent, &error).await?,
            }
        }
    }

    /// Asks a question that is not a step. The inner error says that the question itself is at fault.
    pub(super) async fn ask_aside(
        &mut self,
        role: Role,
        purpose: &str,
        request: &Request,
    ) -> Result<Result<String, LlmError>, Halt> {
        loop {
            let body = self.encode(role, request).await?;
            let error = match self.exchange(role, body.clone(), Audience::Nobody).await? {
                Ok(reply) => {
                    let (blob, name) = (BlobId::of(&body), &self.roster.seat(role).model.spec().name);
                    let call = SideCall::new(purpose, name, blob.clone(), reply.usage, reply.cost);
                    let entry =
                        Entry { events: vec![EventKind::SideCall(call)], blobs: vec![(blob, body.into())] };
                    self.journal.append_if(entry, |_| true).await?;
                    return Ok(Ok(reply.text()));
                }
                Err(error) => error,
            };
            match error.kind() {
                _ if self.adapt(role, &error).await? => {}
                Failure::ContextOverflow | Failure::ImageRejected => return Ok(Err(error)),
                _ => self.fall_back(role, &error).await?,
            }
        }
    }

    /// Answers a question of the user's about the work so far.
    pub(super) async fn answer_user(mut self, question: String) -> Result<String> {
        let room = self.roster.seat(Role::Agent).room();
        let request = ironhand_agent::aside(&self.prompts, &self.journal.state(), &question, room);
        match self.ask_aside(Role::Agent, "question", &request.map_err(Error::config)?).await {
            Ok(answer) => answer.map_err(|error| Error::new(ErrorKind::Model, error)),
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::Stop(Stop::OverBudget(why))) => Err(Error::new(ErrorKind::Forbidden, why)),
            Err(Halt::Stop(_)) => Err(Error::config("one more call would pass max_cost; raise that to ask")),
        }
    }

    async fn announce_model(&mut self) -> Result<()> {
        if let Some(model) = lock(&self.next_model).take() {
            self.roster.replace_agent(model);
        }
        let spec = self.roster.seat(Role::Agent).model.spec();
        if self.journal.state().model.as_ref() != Some(spec) {
            self.journal.append([EventKind::ModelSelected { model: spec.clone() }]).await?;
        }
        Ok(())
    }

    async fn encode(&mut self, role: Role, request: &Request) -> Result<Bytes> {
        self.journal.store().ensure_room().await?;
        log::load_images(self.journal.store(), self.journal.id(), request, &mut self.images).await?;
        let spec = self.roster.seat(role).model.spec();
        Ok(ironhand_llm::encode(spec, request, &self.images).map_err(Error::internal)?.into())
    }

    async fn complete(&mut self, mut reply: Reply, request: &[u8]) -> Result<Reply> {
        let spec = self.roster.seat(Role::Agent).model.spec();
        (reply.author, reply.request_digest) = (spec.author(), Some(BlobId::of(request)));
        reply.step = self.journal.state().totals.last_step + 1;
        match reply.calls().count() {
            0 if spec.code_actions => text_actions::read_cells(&mut reply),
            0 if spec.text_actions => text_actions::read_calls(&mut reply),
            _ => {}
        }

        let bytes = self.journal.state().request_bytes() as u64;
        let is_implausible =
            |usage: Usage| usage.input > 0 && bytes / IMPLAUSIBLE_BYTES_PER_TOKEN > usage.input.max(1_000);
        if reply.usage.is_some_and(is_implausible) {
            let text = format!(
                "{} counts far fewer tokens than it was sent, so its server may be cutting the conversation \
                 short without saying so. Raise the server's context size, and set llm.context_window to it.",
                spec.name
            );
            self.warn_once(text).await?;
        }
        Ok(reply)
    }

    /// Returns whether the request will now be different.
    async fn adapt(&mut self, role: Role, error: &LlmError) -> Result<bool> {
        let model = &mut self.roster.seat(role).model;
        let Some(change) = model.adapt(error) else { return Ok(false) };
        self.journal.append([warning(format!("{} {change}.", model.spec().name))]).await.map(|_| true)
    }

    async fn fall_back(&mut self, role: Role, error: &LlmError) -> Result<()> {
        if !self.roster.can_fall_back(role) {
            return Err(Error::new(ErrorKind::Model, error));
        }
        self.roster.fall_back(role);
        let name = &self.roster.seat(role).model.spec().name;
        self.journal.append([warning(format!("{error} Falling back to {name}."))]).await.map(drop)
    }

    async fn recover_from_overflow(&mut self, error: &LlmError, in_a_row: u8) -> Result<(), Halt> {
        let tokens = {
            let state = self.journal.state();
            TokenRate::of(&state).tokens(state.request_bytes())
        };
        let seat = self.roster.seat(Role::Agent);
        let believed = seat.window;
        seat.overflowed(tokens, error.context_limit());
        let is_looping = self.max_overflows > 0 && in_a_row >= self.max_overflows;
        if !is_looping && self.condense(Cause::Overflow).await? {
            return Ok(());
        }
        self.roster.seat(Role::Agent).window = error.context_limit().or(believed);
        if self.roster.can_fall_back(Role::Agent) {
            return Ok(self.fall_back(Role::Agent, error).await?);
        }
        let outcome = if is_looping {
            format!("It overflowed {in_a_row} times in a row")
        } else {
            "The condenser cannot free more".into()
        };
        let largest = largest_part(&self.journal.state());
        Err(Stop::Stuck(format!("{}{outcome}. The largest part is {largest}.", sentence(error))).into())
    }

    async fn warn_once(&mut self, text: String) -> Result<()> {
        if self.warned.insert(text.clone()) {
            self.journal.append([warning(text)]).await?;
        }
        Ok(())
    }
}

/// The error with a capital letter, and room for another sentence.
fn sentence(error: &LlmError) -> String {
    let mut text = format!("{error} ");
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}
