//! The interface at work. Its flows read from top to bottom: whenever one waits, for the user or for the SDK,
//! it does so in [`App::pump`], which keeps the screen, the keys and the run going.

mod commands;
mod keys;
mod progress;
mod pump;
mod session;
mod setup;
mod timeline;

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::time::Instant;

use crossterm::event::Event;
use ironhand_sdk::{Config, Preview, Survey};
use tokio::sync::mpsc::UnboundedReceiver;

use self::progress::Progress;
use self::pump::Signals;
use self::session::Session;
use crate::Start;
use crate::dialog::Reply;
use crate::painter::Frame;
use crate::recall::Recall;
use crate::style::{FAINT, STRONG};
use crate::terminal::{self, Terminal};
use crate::text::Line;
use crate::view::View;

type Work<T> = Pin<Box<dyn Future<Output = ironhand_sdk::Result<T>>>>;
type Flow<T = ()> = Result<T, Halt>;

/// Why a flow goes no further.
pub(crate) enum Halt {
    /// The user has backed out of it.
    Cancelled,
    /// It failed, and the interface goes on.
    Failed(ironhand_sdk::Error),
    /// The interface is over.
    Leave,
    Broken(io::Error),
}

/// What the user has asked for. These are carried out one at a time, in order.
enum Request {
    Text(String),
    Decide(ironhand_sdk::events::EventId, ironhand_sdk::events::Decision),
    TogglePlanning,
    SearchHistory,
}

pub(crate) struct App {
    start: Start,
    config: Config,
    /// Where a new conversation would work.
    directory: PathBuf,
    /// The directory whose settings are in force. It differs after a fork.
    project: PathBuf,
    /// What `/model` and `/plan` have chosen, over the settings.
    chosen_model: Option<String>,
    chosen_planning: Option<bool>,
    /// There is none until the first message.
    session: Option<Session>,
    survey: Option<Work<Survey>>,
    /// `None` once it has failed.
    recall: Option<Recall>,
    requests: VecDeque<Request>,
    reply: Option<Reply>,
    /// Whether Esc has been pressed during the present wait.
    is_cancelled: bool,

    view: View,
    terminal: Terminal,
    input: UnboundedReceiver<(Event, Instant)>,
    signals: Signals,
    progress: Progress,
    is_dirty: bool,
    drawn_at: Instant,
    /// Keys that arrive before this were not meant for the dialog.
    dialog_opens_at: Instant,
    has_focus: bool,
}

impl App {
    pub(crate) fn open(start: Start, config: Config, directory: PathBuf) -> io::Result<Self> {
        let (signals, terminal, now) = (Signals::listen()?, Terminal::open()?, Instant::now());
        let mut view = View::default();
        view.transcript.width = Terminal::size().width;
        view.composer.offer(commands::completions(Vec::new()), Vec::new());
        Ok(Self {
            recall: Some(Recall::new(Preview::of(&config).data_folder(), &directory)),
            start,
            config,
            project: directory.clone(),
            directory,
            chosen_model: None,
            chosen_planning: None,
            session: None,
            survey: None,
            requests: VecDeque::new(),
            reply: None,
            is_cancelled: false,
            view,
            terminal,
            input: terminal::listen()?,
            signals,
            progress: Progress::new(),
            is_dirty: true,
            drawn_at: now,
            dialog_opens_at: now,
            has_focus: true,
        })
    }

    /// Returns why the interface is over.
    pub(crate) async fn serve(&mut self) -> Halt {
        if let Err(halt) = self.greet().await {
            return halt;
        }
        loop {
            let outcome = match self.requests.pop_front() {
                Some(request) => self.carry_out(request).await,
                None => self.pump_until(|app| !app.requests.is_empty()).await,
            };
            match outcome {
                Ok(()) | Err(Halt::Cancelled) => {}
                Err(Halt::Failed(error)) => self.view.transcript.error(&error),
                Err(halt) => return halt,
            }
            self.refresh();
        }
    }

    /// Closes the conversation, and leaves only the transcript on the screen.
    pub(crate) async fn leave(mut self) {
        (self.view.dialog, self.view.prompt) = (None, None);
        self.end_session().await;
        let _ =
            self.terminal.paint(&self.view.transcript.take_finished(), Frame::default(), Terminal::size());
    }

    /// Closes the conversation without drawing, after a panic.
    pub(crate) async fn abandon(self) {
        if let Some(session) = self.session {
            session.conversation.close().await;
        }
    }

    async fn greet(&mut self) -> Flow {
        let version = concat!(" ", env!("CARGO_PKG_VERSION"), " · /help lists the commands and keys");
        self.view.transcript.block(vec![Line::new(STRONG, "Ironhand").with(FAINT, version)]);
        self.with_recall(Recall::load).into_iter().for_each(|history| self.view.composer.history = history);
        self.ask_for_trust().await?;
        self.ensure_model().await?;
        self.refresh();
        match self.start.resume.take() {
            Some(name) => match self.resume(name.as_deref(), true).await {
                Err(Halt::Cancelled) => self.begin_survey(),
                resumed => resumed?,
            },
            // The conversation that is about to start will look for itself.
            None if self.start.task.as_ref().is_some_and(|task| !task.starts_with('/')) => {}
            None => self.begin_survey(),
        }
        self.refresh();
        if let Some(task) = self.start.task.take() {
            self.requests.push_front(Request::Text(task));
        }
        Ok(())
    }

    async fn carry_out(&mut self, request: Request) -> Flow {
        match request {
            Request::Text(text) if text.trim().is_empty() => {
                if self.view.can_go_on {
                    self.run();
                }
                Ok(())
            }
            Request::Text(text) => {
                let masked = Preview::of(&self.config).mask(&text);
                self.with_recall(|recall| recall.add(&masked));
                self.view
                    .composer
                    .history
                    .iter_mut()
                    .filter(|it| **it == text)
                    .for_each(|it| it.clone_from(&masked));
                self.obey(text).await
            }
            Request::Decide(request, decision) => self.decide(request, decision).await,
            Request::TogglePlanning => self.toggle_planning().await,
            Request::SearchHistory => self.search_history().await,
        }
    }

    fn with_recall<T>(&mut self, work: impl FnOnce(&Recall) -> io::Result<T>) -> Option<T> {
        let outcome = work(self.recall.as_ref()?);
        if let Err(error) = &outcome {
            let file = self.recall.take()?.file().display().to_string();
            self.view
                .transcript
                .warning(&format!("What you type is not remembered, because of {file}: {error}"));
        }
        outcome.ok()
    }
}

impl From<ironhand_sdk::Error> for Halt {
    fn from(error: ironhand_sdk::Error) -> Self {
        Self::Failed(error)
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}
