//! All that is on the screen, and how the live region is laid out. It does no I/O and reads no clock.

mod status;
#[cfg(test)]
mod tests;

use std::time::Instant;

use ironhand_sdk::{Todo, TodoStatus};

pub(crate) use self::status::{Activity, Figures};
use crate::composer::Composer;
use crate::dialog::Dialog;
use crate::painter::{Frame, Size};
use crate::prompt::Prompt;
use crate::style::{ACCENT, CAUTION, FAINT, PLAIN, STRONG};
use crate::text::Line;
use crate::transcript::Transcript;
use crate::units;

const MOST_COMPLETIONS: usize = 8;
/// Two gaps, the composer and the status line.
const ROWS_AROUND_QUESTION: usize = 5;
const MOST_QUEUED: usize = 3;

#[derive(Default)]
pub(crate) struct View {
    pub transcript: Transcript,
    pub composer: Composer,
    pub dialog: Option<Dialog>,
    pub prompt: Option<Prompt>,
    pub activity: Option<Activity>,
    pub figures: Figures,
    pub todo: Vec<Todo>,
    /// Whether Enter alone would have the agent go on.
    pub can_go_on: bool,
    /// Stands in for the status line until the next key.
    pub hint: Option<&'static str>,
}

impl View {
    /// Whether the next frame may differ only because time has passed.
    pub(crate) fn is_moving(&self, drawn_at: Instant) -> bool {
        match &self.prompt {
            _ if self.dialog.is_some() => false,
            Some(prompt) => !prompt.is_ready(drawn_at),
            None => self.activity.is_some(),
        }
    }

    /// The lines that are new to the scrollback, and the live region.
    pub(crate) fn draw(&mut self, size: Size, now: Instant) -> (Vec<Line>, Frame) {
        self.transcript.width = size.width;
        if let Some(subject) = self.prompt.as_mut().and_then(|prompt| prompt.take_overflow(size)) {
            self.transcript.block(subject);
        }
        let (finished, mut frame) = (self.transcript.take_finished(), self.controls(size, now));

        // A question has the screen to itself, so that nothing parts it from a subject in the scrollback.
        let mut above = Vec::new();
        if self.prompt.is_none() && self.dialog.is_none() {
            above = self.transcript.live((size.height / 4).clamp(2, 12));
            above.extend(self.todo_rows((size.height / 4).max(1)));
        }
        above.drain(..above.len().saturating_sub(size.height.saturating_sub(frame.rows.len() + 1)));
        prepend(&mut frame, above);
        (finished, frame)
    }

    fn controls(&mut self, size: Size, now: Instant) -> Frame {
        let (mut above, queued) = (vec![Line::default()], self.queued_rows());
        let mut frame = match (&self.dialog, &mut self.prompt) {
            (Some(dialog), prompt) => {
                prompt.iter_mut().for_each(Prompt::hide);
                dialog.draw(size)
            }
            (None, Some(prompt)) => {
                let has_draft = !self.composer.is_empty();
                let question = prompt.draw(size.width, now, has_draft);
                // Nothing may be approved while the question is off the screen.
                if question.len() > size.height && prompt.reason.is_none() {
                    prompt.hide();
                    return Frame {
                        rows: vec![Line::new(CAUTION, "Enlarge the window to answer")],
                        cursor: None,
                    };
                }
                if question.len() + queued.len() + ROWS_AROUND_QUESTION > size.height
                    && prompt.has_keys(now, has_draft)
                    && prompt.reason.is_none()
                {
                    return Frame { rows: question, cursor: None };
                }
                above.extend(question.into_iter().chain([Line::default()]).chain(queued));
                match (
                    prompt.reason.as_ref().map(|dialog| dialog.draw(size)),
                    prompt.has_keys(now, has_draft),
                ) {
                    (Some(reason), _) => reason,
                    (None, true) => Frame { cursor: None, ..self.input(size, 2) },
                    (None, false) => self.input(size, 2),
                }
            }
            (None, None) => {
                above.extend(queued);
                above.extend(self.activity.as_ref().map(|activity| activity.draw(now)));
                above.extend((above.len() > 1).then(Line::default));
                self.input(size, (size.height / 3).max(1))
            }
        };
        prepend(&mut frame, above);
        frame
    }

    fn input(&self, size: Size, most_rows: usize) -> Frame {
        let placeholder = match &self.activity {
            _ if self.prompt.is_some() => "",
            Some(activity) if activity.is_run => "Type to steer the agent",
            Some(_) => "",
            None if self.can_go_on => "Enter goes on, or say what to do instead",
            None => "Say what to do · @ for files · / for commands",
        };
        let mut frame =
            self.composer.editor.draw(&Line::new(ACCENT.bold(), "› "), placeholder, size.width, most_rows);
        let completions = self.composer.draw_completions(size.width, MOST_COMPLETIONS.min(size.height / 3));
        match self.hint {
            Some(hint) => frame.rows.push(Line::new(FAINT, "  ").with(PLAIN, hint)),
            None if completions.is_empty() => frame.rows.push(self.figures.draw(size.width)),
            None => frame.rows.extend(completions),
        }
        frame
    }

    fn queued_rows(&self) -> Vec<Line> {
        let queued = &self.transcript.queued;
        let row = |text: &String| {
            Line::new(FAINT, "Queued: ").with(PLAIN, &units::clipped(text, self.transcript.width))
        };
        let more = queued.len().saturating_sub(MOST_QUEUED);
        let count = (more > 0).then(|| Line::new(FAINT, &format!("Queued: {more} earlier")));
        count.into_iter().chain(queued.values().skip(more).map(row)).collect()
    }

    /// The items around the one at hand, until all are done.
    fn todo_rows(&self, most: usize) -> Vec<Line> {
        let first_with = |status| self.todo.iter().position(|it| it.status == status);
        let Some(open) = first_with(TodoStatus::Started).or(first_with(TodoStatus::Open)) else {
            return Vec::new();
        };
        let done = self.todo.iter().filter(|it| it.status == TodoStatus::Done).count();
        let title = Line::new(FAINT, &format!("To do · {done} of {} done", self.todo.len()));
        let row = |todo: &Todo| match todo.status {
            TodoStatus::Done => Line::new(FAINT, "  [x] ").with(FAINT, &todo.title),
            TodoStatus::Started => Line::new(ACCENT, "  [>] ").with(STRONG, &todo.title),
            _ => Line::new(FAINT, "  [ ] ").with(PLAIN, &todo.title),
        };
        let first = open.saturating_sub(most / 3).min(self.todo.len().saturating_sub(most));
        [Line::default(), title].into_iter().chain(self.todo.iter().skip(first).take(most).map(row)).collect()
    }
}

fn prepend(frame: &mut Frame, rows: Vec<Line>) {
    frame.cursor = frame.cursor.map(|(row, column)| (row + rows.len(), column));
    frame.rows.splice(..0, rows);
}
