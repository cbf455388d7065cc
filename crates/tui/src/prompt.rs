//! Asks for an approval. Only a key that was meant for the question can answer it.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use ironhand_sdk::events::{Approval, Decision, EventId};

use crate::dialog::{Dialog, Reply};
use crate::painter::Size;
use crate::style::{ACCENT, CAUTION, FAINT, PLAIN, STRONG};
use crate::text::{Breaks, Line, paragraph};
use crate::words::{self, Exhibit};
use crate::{diff, menu, units};

/// How long a question must have been on the screen, with the keyboard still, before it takes keys.
pub(crate) const READING_TIME: Duration = Duration::from_millis(600);
/// A letter that follows `n` this soon is the rest of a word, such as "never".
const TYPING_TIME: Duration = Duration::from_millis(300);
/// The rows that the composer, the status line and the gaps need beside a question.
const OTHER_ROWS: usize = 6;

pub(crate) struct Prompt {
    pub id: EventId,
    approval: Approval,
    /// How many more are waiting.
    pub others: usize,
    selected: usize,
    /// The letter that has just chosen an option, and may turn out to begin a message.
    letter: Option<char>,
    /// Set while the user says why they reject it.
    pub reason: Option<Dialog>,
    /// Since when it has been shown and nothing typed.
    quiet_since: Option<Instant>,
    /// Whether Tab has moved the keys here from a draft.
    is_preferred: bool,
    is_in_scrollback: bool,
    /// When `n` opened `reason`, until the next key.
    rejected_at: Option<Instant>,
    /// Whether a message has been sent in place of an answer. One more Enter is then no approval.
    needs_choice: bool,
}

pub(crate) enum Response {
    Decided(Decision),
    Handled,
    /// The key is for the composer, and so was the letter before it, if there is one.
    Passed(Option<char>),
}

impl Prompt {
    pub(crate) fn new(id: EventId, approval: Approval) -> Self {
        let (reason, quiet_since, is_preferred, is_in_scrollback) = Default::default();
        Self {
            id,
            approval,
            others: 0,
            selected: 0,
            letter: None,
            reason,
            quiet_since,
            is_preferred,
            is_in_scrollback,
            rejected_at: None,
            needs_choice: false,
        }
    }

    pub(crate) fn is_ready(&self, now: Instant) -> bool {
        self.quiet_since.is_some_and(|since| now >= since + READING_TIME)
    }

    /// Someone with a draft may only have paused for thought.
    pub(crate) fn has_keys(&self, now: Instant, has_draft: bool) -> bool {
        self.is_ready(now) && (self.is_preferred || !has_draft)
    }

    /// The reading time starts again when it is next drawn.
    pub(crate) fn hide(&mut self) {
        (self.quiet_since, self.is_preferred) = (None, false);
    }

    /// After the screen has been cleared.
    pub(crate) fn show_again(&mut self) {
        self.is_in_scrollback = false;
    }

    /// `at` is when the key arrived, which may be before the question was drawn.
    pub(crate) fn key(&mut self, key: KeyEvent, at: Instant, has_draft: bool) -> Response {
        if let Some(dialog) = &mut self.reason {
            let is_same_word = self.rejected_at.take().is_some_and(|then| at < then + TYPING_TIME);
            if is_same_word && matches!(key.code, KeyCode::Char(letter) if letter.is_lowercase()) {
                dialog.paste("n");
            }
            match dialog.key(key) {
                Some(Reply::Typed(text)) => {
                    return Response::Decided(Decision::Reject {
                        reason: Some(text).filter(|it| !it.is_empty()),
                    });
                }
                Some(_) => self.reason = None,
                None => {}
            }
            return Response::Handled;
        }
        if key.code == KeyCode::Tab && self.quiet_since.is_some_and(|since| at >= since) {
            self.is_preferred = !self.is_preferred;
            return Response::Handled;
        }
        let (options, letter) = (self.options(), self.letter.take());
        let pressed = match key.code {
            _ if !self.has_keys(at, has_draft) => None,
            _ if let Some(step) = menu::step(key) => {
                (self.selected, self.needs_choice) = (menu::moved(self.selected, step, options.len()), false);
                return Response::Handled;
            }
            KeyCode::Enter if self.needs_choice && letter.is_none() => return Response::Handled,
            KeyCode::Enter if key.modifiers.is_empty() => Some(self.selected),
            KeyCode::Char(typed) if key.modifiers.is_empty() && letter.is_none() => {
                options.iter().position(|(key, _)| *key == typed)
            }
            _ => None,
        };
        let Some(pressed) = pressed else {
            self.hide();
            self.selected = 0;
            self.needs_choice |= has_draft && key.code == KeyCode::Enter;
            return Response::Passed(letter.filter(|_| matches!(key.code, KeyCode::Char(_))));
        };
        self.selected = pressed;
        match options[pressed].0 {
            // "You should not" must approve nothing.
            letter @ ('y' | 'a') if key.code != KeyCode::Enter => self.letter = Some(letter),
            'y' => return Response::Decided(Decision::Approve),
            'a' => return Response::Decided(Decision::ApproveAlways),
            _ => {
                self.rejected_at = (key.code != KeyCode::Enter).then_some(at);
                self.reason =
                    Some(Dialog::text("Why not, or what instead?", "Enter alone rejects it without a reason"))
            }
        }
        Response::Handled
    }

    /// A subject that does not fit on the screen goes whole into the scrollback, once.
    pub(crate) fn take_overflow(&mut self, size: Size) -> Option<Vec<Line>> {
        if self.is_in_scrollback {
            return None;
        }
        let (subject, choices) = (self.subject(size.width), self.choices(size.width, false, false));
        self.is_in_scrollback = subject.len() + choices.len() + OTHER_ROWS > size.height;
        self.is_in_scrollback.then_some(subject)
    }

    pub(crate) fn draw(&mut self, width: usize, now: Instant, has_draft: bool) -> Vec<Line> {
        self.quiet_since.get_or_insert(now);
        let mut rows = self.subject(width);
        if self.is_in_scrollback {
            let count = units::counted(rows.len() as u64, "line");
            rows = self.question(width);
            rows.extend(paragraph(
                &Line::default(),
                CAUTION,
                &format!("It is above, in {count}. Scroll up to read it all."),
                width,
            ));
        }
        if self.reason.is_none() {
            rows.extend(self.choices(width, self.has_keys(now, has_draft), has_draft));
        }
        rows
    }

    fn question(&self, width: usize) -> Vec<Line> {
        let more = if self.others > 0 { format!("  ({} more waiting)", self.others) } else { String::new() };
        Line::new(CAUTION.bold(), &words::question(&self.approval))
            .with(FAINT, &more)
            .wrap(width, Breaks::BetweenWords)
    }

    /// The bar keeps the subject from passing for a part of the interface.
    fn subject(&self, width: usize) -> Vec<Line> {
        let (mut rows, bar) = (self.question(width), Line::new(CAUTION, "│ "));
        let verbatim =
            |line| Line::new(STRONG, line).hang(&bar, &Line::new(CAUTION, "┆ "), width, Breaks::Anywhere);
        for exhibit in &words::exhibits(&self.approval.subject) {
            match exhibit {
                Exhibit::Text(text) => rows.extend(text.lines().flat_map(verbatim)),
                Exhibit::Diff { path, diff } => {
                    rows.extend(verbatim(path));
                    rows.extend(
                        diff::render(diff, width.saturating_sub(2)).iter().map(|row| bar.clone().then(row)),
                    );
                }
            }
        }
        rows.extend(paragraph(&Line::default(), FAINT, &words::grounds(&self.approval), width));
        rows
    }

    fn choices(&self, width: usize, has_keys: bool, has_draft: bool) -> Vec<Line> {
        let mut rows = Vec::new();
        for (index, (key, label)) in self.options().into_iter().enumerate() {
            let (mark, style) = match has_keys {
                true if index == self.selected && (!self.needs_choice || self.letter.is_some()) => {
                    ('❯', ACCENT.bold())
                }
                true => (' ', PLAIN),
                false => (' ', FAINT),
            };
            rows.extend(paragraph(&Line::new(style, &format!("{mark} {key}  ")), style, &label, width));
        }
        let hint = match has_keys {
            false if has_draft => "  Tab moves from your message to this question",
            true if self.letter.is_some() => "  Now press Enter",
            _ if self.needs_choice => {
                "  Your message waits until this is answered · a letter chooses · Esc interrupts"
            }
            _ => "  ↑↓ or a letter chooses · Enter confirms · Esc interrupts",
        };
        rows.push(Line::new(FAINT, hint));
        rows
    }

    fn options(&self) -> Vec<(char, String)> {
        let rules: Vec<_> = self.approval.remember.iter().map(|rule| words::name(rule)).collect();
        let always = (!rules.is_empty())
            .then(|| ('a', format!("Yes, and in this project always allow {}", rules.join(", "))));
        [Some(('y', "Yes".into())), always, Some(('n', "No, and say why".into()))]
            .into_iter()
            .flatten()
            .collect()
    }
}
