//! The commands that look back or go back: `/diff`, `/rewind`, `/fork` and `/resume`.

use std::time::{SystemTime, UNIX_EPOCH};

use ironhand_sdk::events::{Event, EventKind, text_of};
use ironhand_sdk::{Conversation, Fork, History, Rewind, RewindReport, Summary};

use super::session::from_home;
use super::{App, Flow};
use crate::menu::Item;
use crate::style::{FAINT, STRONG};
use crate::transcript::headline;
use crate::{diff, units};

/// How much of a resumed conversation is printed again.
const REPLAYED_LINES: usize = 1000;

impl App {
    pub(super) fn require_conversation(&mut self) -> Flow<Conversation> {
        self.conversation()
            .map_or_else(|| self.refuse("There is no conversation yet. Say what to do, or /resume one."), Ok)
    }

    pub(super) async fn diff(&mut self, step: Option<&str>) -> Flow {
        let (step, (history, summary)) = (self.step(step)?, self.record().await?);
        let patch = self.wait("Comparing", history.diff(&summary, step)).await??;
        let transcript = &mut self.view.transcript;
        transcript.block(diff::render(&String::from_utf8_lossy(&patch.bytes), transcript.width));
        if patch.bytes.is_empty() {
            transcript.note(FAINT, "No recorded file changed.");
        }
        patch.warnings.iter().for_each(|warning| transcript.warning(warning));
        Ok(())
    }

    pub(super) async fn rewind(&mut self, argument: Option<&str>) -> Flow {
        self.require_rest()?;
        let conversation = self.require_conversation()?;
        let words: Vec<_> = argument.unwrap_or_default().split_whitespace().collect();
        let (target, part) = match words[..] {
            [] => (None, None),
            [part @ ("files" | "history")] => (None, Some(part)),
            [target] => (Some(target), None),
            [target, part @ ("files" | "history")] => (Some(target), Some(part)),
            _ => {
                return self
                    .refuse("Use /rewind STEP or /rewind undo, with `files` or `history` for only that.");
            }
        };
        let rewind = match target {
            Some("undo") => Rewind::undo(),
            _ if let Some(step) = self.step(target)? => Rewind::to_step(step),
            _ => Rewind::to_step(self.pick_step().await?),
        };
        let rewind = match part {
            Some("files") => rewind.files_only(),
            Some(_) => rewind.history_only(),
            None => rewind,
        };
        let report = self.see_through("Rewinding", conversation.rewind(rewind)).await??;
        self.catch_up().await?;
        self.tell_of_rewind(&report);
        Ok(())
    }

    pub(super) fn tell_of_rewind(&mut self, report: &RewindReport) {
        let (transcript, changed) =
            (&mut self.view.transcript, units::counted(report.files_changed as u64, "file"));
        report.warnings.iter().for_each(|warning| transcript.warning(warning));
        report.left_out.iter().for_each(|text| transcript.note(FAINT, text));
        transcript.note(FAINT, &format!("{changed} changed. /rewind undo takes this back."));
    }

    pub(super) async fn fork(&mut self, step: Option<&str>) -> Flow {
        self.require_rest()?;
        let (step, (history, summary)) = (self.step(step)?, self.record().await?);
        let fork = history.fork(&summary, step.map_or(Fork::latest(), Fork::at_step));
        let created = self.see_through("Copying the files", fork).await??.conversation;
        self.keep_mode();
        self.open_stored(&history, &created, false, 0).await?;
        let text = format!(
            "This is now the fork {}, in {}.",
            units::short_id(&created.id),
            from_home(&created.directory)
        );
        self.view.transcript.note(STRONG, &text);
        Ok(())
    }

    /// `is_first` is for the conversation that the command line names, which `-C` can move.
    pub(super) async fn resume(&mut self, name: Option<&str>, is_first: bool) -> Flow {
        self.require_rest()?;
        let history = History::open(&self.settings()?).await?;
        let summary = match name {
            Some(name) => history.find(name, &self.directory).await?,
            None => self.pick_conversation(&history).await?,
        };
        if !is_first && !self.is_of_project(&summary) {
            let (id, directory) = (units::short_id(&summary.id), summary.directory.display());
            return self.refuse(&format!("That one works in {directory}, which has its own settings. Open it with: ironhand --resume {id}"));
        }
        self.open_stored(&history, &summary, is_first && self.start.directory.is_some(), REPLAYED_LINES).await
    }

    /// Worktrees and forks lie beside the project, under its name and their own id.
    fn is_of_project(&self, summary: &Summary) -> bool {
        let beside = format!("{}-", self.project.display());
        let ids = summary.directory.to_str().and_then(|directory| directory.strip_prefix(&beside));
        self.config.server().is_some()
            || [&self.directory, &self.project].contains(&&summary.directory)
            || ids.is_some_and(|ids| ids.rsplit('-').next() == Some(units::short_id(&summary.id)))
    }

    /// Has the next opening keep the present mode, whatever the flags said.
    pub(super) fn keep_mode(&mut self) {
        self.chosen_planning = self.conversation().map(|open| open.is_planning()).or(self.chosen_planning);
    }

    /// The present conversation stays open if the other cannot be opened.
    async fn open_stored(
        &mut self,
        history: &History,
        summary: &Summary,
        is_moved: bool,
        most_lines: usize,
    ) -> Flow {
        if self.conversation().is_some_and(|open| open.id() == summary.id) {
            self.detach().await;
            self.view.transcript.reset();
        }
        let builder = Conversation::builder().config(self.settings()?).attended();
        let builder = if is_moved { builder.directory(&self.directory) } else { builder };
        let open = async {
            // Read first, so that what opening it records comes through the subscription.
            let events = history.transcript(summary).await?.events;
            Ok::<_, ironhand_sdk::Error>((builder.resume(&summary.id).await?, events))
        };
        let (conversation, events) = self.wait("Opening the conversation", open).await??;
        self.end_session().await;
        let notice =
            format!("Earlier steps are left out. `ironhand show {}` has them.", units::short_id(&summary.id));
        self.view.transcript.replay(&active_branch(&events), most_lines, &notice);
        self.attach(conversation);
        self.catch_up().await
    }

    async fn pick_conversation(&mut self, history: &History) -> Flow<Summary> {
        let (mut all, open) = (history.list().await?, self.conversation());
        all.retain(|it| self.is_of_project(it) && open.as_ref().is_none_or(|open| open.id() != it.id));
        if all.is_empty() {
            return self.refuse(
                "There is no other conversation in this directory. `ironhand list` shows those of all.",
            );
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        let item = |it: &Summary| {
            let (age, steps) = (units::age(now - it.updated.as_second()), units::counted(it.steps, "step"));
            Item::new(&it.title, format!("{age} · {steps} · {} · {}", it.status, units::short_id(&it.id)))
        };
        let chosen = self.choose("Which conversation?", all.iter().map(item).collect()).await?;
        Ok(all.swap_remove(chosen))
    }

    async fn pick_step(&mut self) -> Flow<u64> {
        let (history, summary) = self.record().await?;
        let root = self.view.transcript.workspace.as_ref().map_or("", |workspace| workspace.root());
        let steps = steps(&history.transcript(&summary).await?.events, root);
        let items = steps.iter().map(|(step, did, next)| Item::new(format!("{step:>3}  {did}"), next));
        let chosen = self.choose("Go back to just after which step?", items.collect()).await?;
        Ok(steps[chosen].0)
    }

    /// The open conversation, as the store has it.
    async fn record(&mut self) -> Flow<(History, Summary)> {
        let (conversation, history) = (self.require_conversation()?, History::open(&self.settings()?).await?);
        let summary = history.find(conversation.id(), &self.directory).await?;
        Ok((history, summary))
    }

    fn step(&mut self, argument: Option<&str>) -> Flow<Option<u64>> {
        let Some(argument) = argument else { return Ok(None) };
        match argument.parse() {
            Ok(step) => Ok(Some(step)),
            Err(_) => {
                self.refuse(&format!("`{argument}` is no step. Steps have numbers, shown in [brackets]."))
            }
        }
    }
}

/// The newest event and its ancestors, oldest first.
fn active_branch(events: &[Event]) -> Vec<&Event> {
    let mut wanted = u64::MAX;
    let is_ancestor =
        |event: &&Event| event.id <= wanted && std::mem::replace(&mut wanted, event.parent.unwrap_or(0)) > 0;
    let mut branch: Vec<_> = events.iter().rev().filter(is_ancestor).collect();
    branch.reverse();
    branch
}

/// Newest first: each step's number, what it did, and what the user said after it.
fn steps(events: &[Event], root: &str) -> Vec<(u64, String, String)> {
    let mut steps = vec![(0, "the start, with only your first message".to_owned(), String::new())];
    for event in active_branch(events) {
        match (&event.kind, steps.last_mut()) {
            (EventKind::Reply(reply), _) => {
                steps.push((reply.step, units::clipped(reply.text().trim(), 100), String::new()))
            }
            (EventKind::ActionProposed(action), Some((_, did, _))) if action.parent.is_none() => {
                let this = match headline(action, root) {
                    ("finish", _) => {
                        units::clipped(action.arguments["message"].as_str().unwrap_or("finish"), 100)
                    }
                    (verb @ ("to-do" | "think"), _) => verb.into(),
                    (verb, subject) => format!("{verb} {}", units::clipped(&subject, 100)),
                };
                *did = if action.index == 0 { this } else { format!("{did}, {this}") };
            }
            (EventKind::UserMessage { content, .. }, Some((1.., _, next))) if next.is_empty() => {
                *next = format!("before you said: {}", units::clipped(&text_of(content), 100));
            }
            _ => {}
        }
    }
    steps.reverse();
    steps
}
