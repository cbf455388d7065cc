//! One conversation's task: it takes the editor's commands in order, and passes on what happens.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentBlock, Cost, CurrentModeUpdate,
    PromptResponse, SessionMode, SessionModeId, SessionModeState, SessionUpdate, SetSessionModeResponse,
    StopReason, UnstructuredCommandInput, UsageUpdate,
};
use agent_client_protocol::{RequestCancellation, Result};
use ironhand_sdk::events::{self, Approval, EventId, EventKind};
use ironhand_sdk::{Conversation, Subscription, Update};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{MissedTickBehavior, interval};

use crate::editor::{Editor, answer};
use crate::message::Message;
use crate::narrator::Narrator;
use crate::permission::Questions;
use crate::{ending, failure, invalid};

const WORK: &str = "work";
const PLAN: &str = "plan";
/// Each update repeats a call's output, so they are spaced.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) enum Command {
    Prompt(Vec<ContentBlock>, Responder),
    SetMode(SessionModeId, Responder),
    Cancel,
    Close,
}

pub(crate) struct Session {
    conversation: Conversation,
    editor: Editor,
    narrator: Narrator,
    /// About the request that opened it.
    warnings: Vec<String>,
    questions: Questions,
    updates: Subscription,
    /// The newest event that the editor has been told.
    told: EventId,
    commands: UnboundedReceiver<Command>,
    prompts: VecDeque<(Vec<ContentBlock>, Responder)>,
    mode_changes: Vec<(bool, Responder)>,
    /// Tells when the editor takes back the request of the current turn.
    withdrawal: Option<RequestCancellation>,
    is_cancelled: bool,
    is_closing: bool,
}

pub(crate) fn modes(conversation: &Conversation) -> SessionModeState {
    let modes = vec![
        SessionMode::new(WORK, "Work").description("Run commands and change files"),
        SessionMode::new(PLAN, "Plan").description("Read and plan; the workspace is read-only"),
    ];
    SessionModeState::new(if conversation.is_planning() { PLAN } else { WORK }, modes)
}

impl Session {
    pub(crate) fn new(
        conversation: Conversation,
        editor: Editor,
        narrator: Narrator,
        warnings: Vec<String>,
    ) -> (Self, UnboundedSender<Command>) {
        let (sender, commands) = unbounded_channel();
        let session = Self {
            updates: conversation.subscribe(),
            conversation,
            editor,
            narrator,
            warnings,
            questions: Questions::default(),
            told: 0,
            commands,
            prompts: VecDeque::new(),
            mode_changes: Vec::new(),
            withdrawal: None,
            is_cancelled: false,
            is_closing: false,
        };
        (session, sender)
    }

    pub(crate) fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub(crate) async fn serve(mut self) {
        self.offer_commands();
        self.editor
            .tell(self.warnings.iter().flat_map(|text| self.narrator.notice(events::Level::Warning, text)));
        while !self.is_closing {
            self.change_modes().await;
            // If the log cannot be read, the next prompt says so.
            let _ = self.catch_up().await;
            match self.prompts.pop_front() {
                Some((prompt, responder)) => {
                    self.is_cancelled = false;
                    self.withdrawal = Some(responder.cancellation());
                    let outcome = self.turn(prompt).await;
                    let outcome = if self.is_cancelled { Ok(StopReason::Cancelled) } else { outcome };
                    answer(responder, outcome.map(PromptResponse::new));
                }
                None => {
                    let command = self.commands.recv().await;
                    self.obey(command);
                }
            }
        }
        self.conversation.close().await;
    }

    fn obey(&mut self, command: Option<Command>) {
        match command.unwrap_or(Command::Close) {
            Command::Prompt(prompt, responder) => self.prompts.push_back((prompt, responder)),
            Command::SetMode(mode, responder) if [WORK, PLAN].contains(&&*mode.0) => {
                self.mode_changes.push((&*mode.0 == PLAN, responder));
                self.conversation.pause();
            }
            Command::SetMode(mode, responder) => {
                answer(
                    responder,
                    Err::<(), _>(invalid(format!("there is no mode `{mode}`; choose {WORK} or {PLAN}"))),
                );
            }
            Command::Cancel => self.cancel(),
            Command::Close => {
                self.is_closing = true;
                self.cancel();
            }
        }
    }

    fn cancel(&mut self) {
        self.is_cancelled = true;
        self.conversation.interrupt();
        for (_, responder) in self.prompts.drain(..) {
            answer(responder, Ok(PromptResponse::new(StopReason::Cancelled)));
        }
    }

    async fn turn(&mut self, prompt: Vec<ContentBlock>) -> Result<StopReason> {
        let (message, conversation) = (Message::read(prompt)?, self.conversation.clone());
        let words: Vec<_> = message.text.split_whitespace().take(3).collect();
        match words[..] {
            ["/condense"] => {
                self.follow(conversation.condense()).await?;
                return Ok(StopReason::EndTurn);
            }
            ["/model", ref name @ ..] => {
                if !name.is_empty() {
                    conversation.switch_model(&name.join(" ")).await.map_err(failure)?;
                }
                self.editor.tell(self.narrator.say(&format!("The model is {}.", conversation.model().name)));
                return Ok(StopReason::EndTurn);
            }
            _ => {}
        }
        conversation.send_with_images(message.text, message.images).await.map_err(failure)?;
        // An earlier run may have ended on a question.
        conversation.pending_approvals().iter().for_each(|(id, approval)| self.ask(*id, approval));
        loop {
            let report = self.follow(conversation.run()).await?;
            // The mode can change only between runs, so a change pauses this one.
            if report.reason != Some(events::StopReason::Requested) || self.is_cancelled {
                self.editor.tell(ending::remarks(&report).iter().flat_map(|text| self.narrator.say(text)));
                return Ok(ending::stop_reason(&report, self.narrator.last_stop()));
            }
            self.change_modes().await;
        }
    }

    /// Returns once `work` is done and all of it has been told.
    async fn follow<T>(&mut self, work: impl Future<Output = ironhand_sdk::Result<T>>) -> Result<T> {
        let (mut work, mut ticks) = (pin!(work), interval(OUTPUT_INTERVAL));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let outcome = loop {
            tokio::select! {
                // Work that has not begun could not be interrupted.
                biased;
                outcome = &mut work => break outcome.map_err(failure),
                command = self.commands.recv(), if !self.is_closing => self.obey(command),
                (request, decision) = self.questions.next_answer() => match decision {
                    Some(decision) => match self.conversation.decide(request, decision).await {
                        Err(error) if error.kind() != ironhand_sdk::ErrorKind::NotFound => break Err(failure(error)),
                        // The question may have been withdrawn meanwhile.
                        _ => {}
                    },
                    None => self.cancel(),
                },
                _ = ticks.tick() => {
                    self.editor.tell(self.narrator.outputs());
                    if self.withdrawal.take_if(|request| request.is_cancelled()).is_some() {
                        self.is_cancelled = true;
                        self.conversation.interrupt();
                    }
                }
                update = self.updates.next() => match update {
                    Ok(Some(update)) => self.pass_on(&update),
                    Ok(None) => break work.await.map_err(failure),
                    Err(error) => break Err(failure(error)),
                },
            }
        };
        let told = self.catch_up().await;
        self.questions = Questions::default();
        told.and(outcome)
    }

    pub(crate) async fn catch_up(&mut self) -> Result<()> {
        let last = self.conversation.glance().last_event;
        while self.told < last
            && let Some(update) = self.updates.next().await.map_err(failure)?
        {
            self.pass_on(&update);
        }
        Ok(())
    }

    fn pass_on(&mut self, update: &Update) {
        self.editor.tell(self.narrator.update(update));
        let Update::Event(event) = update else { return };
        self.told = event.id;
        match &event.kind {
            EventKind::ApprovalRequested(approval) => self.ask(event.id, approval),
            EventKind::ApprovalDecided { request, .. } => self.questions.withdraw(*request),
            EventKind::Reply(_) | EventKind::Condensed(_) => self.tell_usage(),
            _ => {}
        }
    }

    fn ask(&mut self, request: EventId, approval: &Approval) {
        self.questions.ask(&self.editor, request, approval, self.narrator.question(request, approval));
    }

    async fn change_modes(&mut self) {
        for (is_planning, responder) in std::mem::take(&mut self.mode_changes) {
            let outcome = self.conversation.set_planning(is_planning).await;
            let mode = modes(&self.conversation).current_mode_id;
            self.editor.tell([SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode))]);
            answer(responder, outcome.map(|()| SetSessionModeResponse::new()).map_err(failure));
        }
    }

    fn offer_commands(&self) {
        let input = |hint| AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint));
        let own = [
            AvailableCommand::new("condense", "Make the model's view of the conversation smaller"),
            AvailableCommand::new("model", "Show or change the model")
                .input(input("a profile, or provider/name")),
        ];
        let skills = self
            .conversation
            .slash_commands()
            .into_iter()
            .filter(|skill| own.iter().all(|it| it.name != skill.name));
        let skills = skills
            .map(|skill| AvailableCommand::new(skill.name, skill.description).input(input("more words")));
        let all = own.iter().cloned().chain(skills).collect();
        self.editor.tell([SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(all))]);
    }

    fn tell_usage(&self) {
        let Some(window) = self.conversation.model().context_window else { return };
        let cost = self.conversation.spent().cost().map(|dollars| Cost::new(dollars, "USD"));
        let usage = UsageUpdate::new(self.conversation.glance().context_tokens, window).cost(cost);
        self.editor.tell([SessionUpdate::UsageUpdate(usage)]);
    }
}
