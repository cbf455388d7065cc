//! The one place where the interface waits.

use std::future::pending;
use std::io;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use ironhand_sdk::hosting;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{App, Flow, Halt, Work, commands};
use crate::dialog::{Dialog, Reply};
use crate::menu::Item;
use crate::terminal::Terminal;
use crate::view::Activity;

/// A flood of output is drawn no more often than this.
const FRAME: Duration = Duration::from_millis(16);
const TICK: Duration = Duration::from_millis(100);

pub(super) struct Signals {
    ending: hosting::Signals,
    resize: Signal,
}

impl Signals {
    pub(super) fn listen() -> io::Result<Self> {
        Ok(Self { ending: hosting::Signals::listen()?, resize: signal(SignalKind::window_change())? })
    }

    /// Returns whether it asks the program to end.
    async fn next(&mut self) -> bool {
        tokio::select! {
            () = self.ending.next() => true,
            _ = self.resize.recv() => false,
        }
    }

    pub(super) async fn ending(&mut self) {
        while !self.next().await {}
    }
}

impl App {
    /// Deals with the next thing that happens. Returns the outcome of `work`, if that was it.
    pub(super) async fn pump<T>(&mut self, work: Pin<&mut impl Future<Output = T>>) -> Flow<Option<T>> {
        let is_due = self.is_dirty || self.view.is_moving(self.drawn_at);
        let next_frame = self.drawn_at + if self.is_dirty { FRAME } else { TICK };
        let (run, updates) =
            self.session.as_mut().map(|it| (it.run.as_mut(), it.updates.as_mut())).unwrap_or_default();
        let update = async {
            match updates {
                Some(updates) => updates.next().await,
                None => pending().await,
            }
        };
        tokio::select! {
            // The run comes before the keys, because it cannot be interrupted until it has been polled.
            biased;
            is_ending = self.signals.next() => if is_ending { return Err(Halt::Leave) },
            report = finish(run) => self.run_ended(report).await?,
            () = tokio::time::sleep_until(next_frame.into()), if is_due => return self.draw().map(|()| None),
            outcome = work => return Ok(Some(outcome)),
            input = self.input.recv() => self.take_input(input.ok_or(Halt::Leave)?)?,
            survey = finish(self.survey.as_mut()) => {
                self.survey = None;
                match survey {
                    Ok(survey) => self.view.composer.offer(commands::completions(survey.commands), survey.files),
                    Err(error) => self.view.transcript.warning(&error.to_string()),
                }
            }
            Some(line) = self.progress.next() => self.view.transcript.note(crate::style::FAINT, &line),
            update = update => self.take_update(update)?,
        }
        self.is_dirty = true;
        Ok(None)
    }

    pub(super) async fn pump_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Flow {
        self.is_dirty = true;
        while !is_done(self) {
            self.pump(pin!(pending::<()>())).await?;
        }
        Ok(())
    }

    /// Waits for work that Esc may cut off.
    pub(super) async fn wait<T>(&mut self, label: &'static str, work: impl Future<Output = T>) -> Flow<T> {
        self.wait_for(label, true, work).await
    }

    /// Waits for work that should not be left half done.
    pub(super) async fn see_through<T>(
        &mut self,
        label: &'static str,
        work: impl Future<Output = T>,
    ) -> Flow<T> {
        self.wait_for(label, false, work).await
    }

    async fn wait_for<T>(
        &mut self,
        label: &'static str,
        can_interrupt: bool,
        work: impl Future<Output = T>,
    ) -> Flow<T> {
        let activity = Activity { label, since: Instant::now(), is_run: false, can_interrupt };
        // During a run, that is what the user is shown.
        self.view.activity.get_or_insert(activity);
        (self.is_cancelled, self.is_dirty) = (false, true);
        let mut work = pin!(work);
        let outcome = loop {
            match self.pump(work.as_mut()).await {
                Ok(None) if can_interrupt && self.is_cancelled => break Err(Halt::Cancelled),
                Ok(None) => {}
                Ok(Some(outcome)) => break Ok(outcome),
                Err(halt) => break Err(halt),
            }
        };
        self.view.activity.take_if(|activity| !activity.is_run);
        outcome
    }

    pub(super) async fn choose(&mut self, title: &str, items: Vec<Item>) -> Flow<usize> {
        match self.ask(Dialog::list(title, items)).await? {
            Reply::Chosen(index) => Ok(index),
            _ => Err(Halt::Cancelled),
        }
    }

    pub(super) async fn read(&mut self, dialog: Dialog) -> Flow<String> {
        match self.ask(dialog).await? {
            Reply::Typed(text) => Ok(text),
            _ => Err(Halt::Cancelled),
        }
    }

    async fn ask(&mut self, dialog: Dialog) -> Flow<Reply> {
        self.view.dialog = Some(dialog);
        self.pump_until(|app| app.reply.is_some()).await?;
        self.view.dialog = None;
        self.reply.take().ok_or(Halt::Cancelled)
    }

    pub(super) fn draw(&mut self) -> Flow {
        (self.is_dirty, self.drawn_at) = (false, Instant::now());
        let size = Terminal::size();
        let (finished, frame) = self.view.draw(size, self.drawn_at);
        Ok(self.terminal.paint(&finished, frame, size)?)
    }
}

async fn finish<T>(work: Option<&mut Work<T>>) -> ironhand_sdk::Result<T> {
    match work {
        Some(work) => work.await,
        None => pending().await,
    }
}
