//! The open conversation: starting it, running it, following it and closing it.

use std::path::Path;
use std::time::Instant;

use ironhand_sdk::events::{Decision, EventId, EventKind, Status};
use ironhand_sdk::{Config, Conversation, Preview, Report, Subscription, Update};

use super::{App, Flow, Request, Work};
use crate::prompt::Prompt;
use crate::style::FAINT;
use crate::units;
use crate::view::Activity;

pub(super) struct Session {
    pub conversation: Conversation,
    /// `None` once there can be no more.
    pub updates: Option<Subscription>,
    pub run: Option<Work<Report>>,
    /// Questions that the user has answered, although the log may not say so yet.
    pub answered: Vec<EventId>,
    /// Whether a message came during the run, which may have been too late to hear it.
    has_news: bool,
    /// The newest event when the run began.
    began_after: EventId,
}

impl App {
    /// The settings, with what the user has chosen here.
    pub(super) fn settings(&self) -> ironhand_sdk::Result<Config> {
        let config = self
            .chosen_model
            .iter()
            .try_fold(self.config.clone().on_progress(self.progress.reporter()), |config, it| {
                config.set("llm.model", it)
            })?;
        self.chosen_planning.iter().try_fold(config, |config, is_on| config.set("plan", is_on))
    }

    pub(super) fn conversation(&self) -> Option<Conversation> {
        self.session.as_ref().map(|session| session.conversation.clone())
    }

    pub(super) fn is_running(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.run.is_some())
    }

    /// Follows a conversation from the latest event that has been shown.
    pub(super) fn attach(&mut self, conversation: Conversation) {
        let updates = Some(conversation.subscribe_after(self.view.transcript.seen));
        // From here on, the conversation keeps its own mode.
        (self.view.figures.model, self.chosen_planning) = (conversation.model(), None);
        self.session = Some(Session {
            conversation,
            updates,
            run: None,
            answered: Vec::new(),
            has_news: false,
            began_after: 0,
        });
        self.begin_survey();
        self.join_servers_run(Conversation::was_busy);
    }

    /// A message that cannot be sent goes back to the composer.
    pub(super) async fn send(&mut self, text: String) -> Flow {
        let sent = async {
            let conversation = match self.conversation() {
                Some(conversation) => conversation,
                None => self.begin().await?,
            };
            Ok(conversation.send(&text).await?)
        };
        let sent: Flow<_> = sent.await;
        if sent.is_err() && self.view.composer.is_empty() {
            self.view.composer.editor.set(&text);
        }
        sent.map(|_| self.run())
    }

    async fn begin(&mut self) -> Flow<Conversation> {
        let builder = Conversation::builder().config(self.settings()?).directory(&self.directory).attended();
        let builder = match &self.start.worktree {
            Some(Some(folder)) => builder.worktree_in(folder),
            Some(None) => builder.worktree(),
            None => builder,
        };
        let conversation = self.wait("Starting", builder.start()).await??;
        // Each later conversation gets a worktree too, and a folder can hold only one.
        self.start.worktree.iter_mut().for_each(|folder| *folder = None);
        self.attach(conversation.clone());
        Ok(conversation)
    }

    pub(super) fn run(&mut self) {
        let Some(session) = &mut self.session else { return };
        session.has_news = session.run.is_some();
        let conversation = session.conversation.clone();
        self.follow_run(Box::pin(async move { conversation.run().await }));
    }

    /// On a server, a run may be under way that somebody else has begun.
    fn join_servers_run(&mut self, is_busy: fn(&Conversation) -> bool) {
        if let Some(conversation) =
            self.conversation().filter(|it| self.config.server().is_some() && is_busy(it))
        {
            self.follow_run(Box::pin(async move { conversation.join_run().await }));
        }
    }

    fn follow_run(&mut self, run: Work<Report>) {
        let Some(session) = self.session.as_mut().filter(|session| session.run.is_none()) else { return };
        (session.began_after, session.run) = (session.conversation.glance().last_event, Some(run));
        self.view.activity =
            Some(Activity { label: "Working", since: Instant::now(), is_run: true, can_interrupt: true });
    }

    pub(super) fn interrupt(&mut self) {
        self.is_cancelled = true;
        if let Some(prompt) = self.view.prompt.as_ref().filter(|_| !self.is_running()) {
            self.requests.push_front(Request::Decide(prompt.id, Decision::Withdrawn));
        }
        if let Some(session) = self.session.as_mut().filter(|session| session.run.is_some()) {
            session.has_news = false;
            session.conversation.interrupt();
            self.view.activity.iter_mut().for_each(|it| (it.label, it.can_interrupt) = ("Stopping", false));
        }
    }

    pub(super) async fn decide(&mut self, request: EventId, decision: Decision) -> Flow {
        let Some(session) = &mut self.session else { return Ok(()) };
        let is_answer = decision != Decision::Withdrawn;
        let decided = session.conversation.decide(request, decision).await;
        session.answered.retain(|id| *id != request);
        // A question that an earlier run left open has no run waiting for it.
        if decided.is_ok() && is_answer && session.run.is_none() {
            self.run();
        }
        Ok(decided?)
    }

    pub(super) async fn run_ended(&mut self, report: ironhand_sdk::Result<Report>) -> Flow {
        let Some(session) = &mut self.session else { return Ok(()) };
        (session.run, self.view.activity) = (None, None);
        let (has_news, conversation) = (std::mem::take(&mut session.has_news), &session.conversation);
        let is_logged =
            conversation.status() == Status::Error && conversation.glance().last_event > session.began_after;
        self.catch_up().await?;
        match report {
            // The log has told of it, unless the log is what failed.
            Err(error) if !is_logged => self.view.transcript.error(&error),
            Ok(Report { rolled_back: Some(rollback), .. }) => self.tell_of_rewind(&rollback),
            _ => {}
        }
        match has_news && !self.view.transcript.queued.is_empty() {
            true => self.run(),
            false => self.call_user()?,
        }
        self.refresh();
        Ok(())
    }

    /// Takes in every event so far, so that what is said next comes after them.
    pub(super) async fn catch_up(&mut self) -> Flow {
        let last = self.conversation().map_or(0, |conversation| conversation.glance().last_event);
        while self.view.transcript.seen < last
            && let Some(updates) = self.session.as_mut().and_then(|session| session.updates.as_mut())
        {
            let update = updates.next().await;
            self.take_update(update)?;
        }
        Ok(())
    }

    pub(super) fn take_update(&mut self, update: ironhand_sdk::Result<Option<Update>>) -> Flow {
        let Some(session) = &mut self.session else { return Ok(()) };
        match update {
            Ok(Some(Update::Delta(delta))) => self.view.transcript.delta(&delta),
            Ok(Some(Update::Event(event))) => {
                self.view.transcript.event(&event);
                match event.kind {
                    EventKind::ModelSelected { .. } => self.view.figures.model = session.conversation.model(),
                    EventKind::Status { status: Status::Running, .. } => {
                        self.join_servers_run(|it| it.status() == Status::Running)
                    }
                    EventKind::ApprovalRequested(_) => self.call_user()?,
                    _ => {}
                }
                self.refresh();
            }
            Ok(Some(_)) => {}
            Ok(None) => session.updates = None,
            Err(error) => {
                session.updates = None;
                self.view
                    .transcript
                    .error(&format!("{error}. This screen no longer follows the conversation; /resume it."));
            }
        }
        Ok(())
    }

    /// Brings the figures, the to-do list and the open question up to date.
    pub(super) fn refresh(&mut self) {
        let directory =
            self.view.transcript.workspace.as_ref().map_or(&*self.directory, |it| Path::new(&it.directory));
        self.view.figures.directory =
            self.config.server().map_or(from_home(directory), |url| format!("{url} {}", directory.display()));
        let Some(Session { conversation, answered, run, .. }) = &self.session else {
            let Ok(config) = self.settings() else { return };
            let (preview, view) = (Preview::of(&config), &mut self.view);
            view.figures.model = preview.model().ok().flatten().unwrap_or_default();
            view.figures.is_planning = preview.is_planning();
            (view.figures.context_tokens, view.figures.spent, view.todo, view.can_go_on, view.prompt) =
                Default::default();
            return;
        };
        let (glance, view) = (conversation.glance(), &mut self.view);
        (view.figures.context_tokens, view.todo) = (Some(glance.context_tokens), glance.todo);
        (view.figures.spent, view.figures.is_planning) = (conversation.spent(), conversation.is_planning());

        let mut pending = conversation.pending_approvals();
        pending.retain(|(id, _)| *id <= view.transcript.seen && !answered.contains(id));
        let has_stopped_short =
            matches!(conversation.status(), Status::Paused | Status::Error | Status::WaitingForConfirmation);
        view.can_go_on =
            run.is_none() && pending.is_empty() && (has_stopped_short || !view.transcript.queued.is_empty());
        let others = pending.len().saturating_sub(1);
        view.prompt = pending.into_iter().next().map(|(id, approval)| {
            let mut prompt =
                view.prompt.take().filter(|it| it.id == id).unwrap_or_else(|| Prompt::new(id, approval));
            prompt.others = others;
            prompt
        });
    }

    /// In a task of its own, which ends its sandbox in order even if nobody waits for it.
    pub(super) fn begin_survey(&mut self) {
        let (conversation, config, directory) =
            (self.conversation(), self.config.clone(), self.directory.clone());
        if self.survey.is_some() && conversation.is_none() {
            return;
        }
        let task = tokio::spawn(async move {
            match conversation {
                // Whatever is wrong with its sandbox, its runs will say.
                Some(conversation) => Ok(conversation.survey().await.unwrap_or_default()),
                None => Preview::of(&config).survey(&directory).await,
            }
        });
        self.survey = Some(Box::pin(async { task.await.unwrap_or_else(|_| Ok(Default::default())) }));
    }

    /// Closes the conversation, and says how to get back to it.
    pub(super) async fn end_session(&mut self) {
        if let Some(conversation) = self.detach().await {
            let (id, spent) = (units::short_id(conversation.id()), conversation.spent());
            let server = self.config.server().map(|url| format!(" --server {url}")).unwrap_or_default();
            let lasting = if conversation.status() == Status::Running { " · still running" } else { "" };
            let text = format!(
                "{} · {}{lasting}\nGo on with: ironhand --resume {id}{server}",
                units::tokens(spent.usage),
                units::cost(&spent)
            );
            self.view.transcript.note(FAINT, &text);
        }
        self.view.transcript.reset();
    }

    /// Closes the conversation, and shows its last events. A signal cuts that short, which the log can take.
    pub(super) async fn detach(&mut self) -> Option<Conversation> {
        let conversation = self.conversation()?;
        tokio::select! {
            () = conversation.close() => drop(self.catch_up().await),
            () = self.signals.ending() => {}
        }
        (self.session, self.survey, self.view.activity) = (None, None, None);
        Some(conversation)
    }

    /// Rings the bell, if the user is in another window.
    fn call_user(&self) -> Flow {
        Ok(if self.has_focus { Ok(()) } else { self.terminal.ring() }?)
    }
}

pub(super) fn from_home(path: &Path) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let inside = home.and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    inside.as_deref().unwrap_or(path).display().to_string()
}
