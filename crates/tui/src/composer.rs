//! Where messages are written: an editor with history, and completion of `/commands` and `@files`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::editor::Editor;
use crate::menu::{self, Item};
use crate::text::Line;

const MOST_MATCHES: usize = 50;

#[derive(Default)]
pub(crate) struct Composer {
    pub editor: Editor,
    /// Oldest first.
    pub history: Vec<String>,
    /// The entry that is shown, and the draft that it stands in for.
    browsing: Option<(usize, String)>,
    /// With their slashes.
    commands: Vec<Item>,
    files: Vec<String>,
    completion: Option<Completion>,
    /// Whether an `@` has been typed, for which the list of files should be fresh.
    wants_survey: bool,
}

struct Completion {
    /// Where the `/` or `@` is.
    start: usize,
    matches: Vec<Item>,
    selected: usize,
}

impl Composer {
    pub(crate) fn offer(&mut self, commands: Vec<Item>, files: Vec<String>) {
        (self.commands, self.files) = (commands, files);
        let Some(old) = self.completion.take() else { return };
        self.complete();
        // The user may have chosen already.
        if let Some((new, chosen)) = self.completion.as_mut().zip(old.matches.get(old.selected)) {
            new.selected = new.matches.iter().position(|it| it.label == chosen.label).unwrap_or(0);
        }
        self.wants_survey = false;
    }

    pub(crate) fn commands(&self) -> &[Item] {
        &self.commands
    }

    pub(crate) fn take_wish_for_survey(&mut self) -> bool {
        std::mem::take(&mut self.wants_survey)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.editor.text().is_empty()
    }

    pub(crate) fn is_completing(&self) -> bool {
        self.completion.as_ref().is_some_and(|it| !it.matches.is_empty())
    }

    /// Ctrl-Y brings it back. An entry of the history gives way to the draft that it stood in for.
    pub(crate) fn clear(&mut self) {
        self.editor.cut_all();
        self.editor.set(&self.browsing.take().map(|(_, draft)| draft).unwrap_or_default());
        self.completion = None;
    }

    pub(crate) fn paste(&mut self, text: &str) {
        self.editor.insert(text);
        self.completion = None;
    }

    /// Returns the text, if the key sends it.
    pub(crate) fn key(&mut self, key: KeyEvent, width: usize) -> Option<String> {
        let is_enter = key.code == KeyCode::Enter && key.modifiers.is_empty();
        if let Some(completion) = self.completion.as_mut().filter(|it| !it.matches.is_empty()) {
            match key.code {
                _ if let Some(step) = menu::step(key) => {
                    completion.selected = menu::moved(completion.selected, step, completion.matches.len());
                }
                KeyCode::Esc => self.completion = None,
                KeyCode::Tab => _ = self.accept(),
                _ if is_enter => return self.accept().then(|| self.send()),
                _ => return self.edit(key, width),
            }
            return None;
        }
        self.edit(key, width)
    }

    fn edit(&mut self, key: KeyEvent, width: usize) -> Option<String> {
        let is_enter = key.code == KeyCode::Enter && key.modifiers.is_empty();
        match (key.code, key.modifiers) {
            _ if is_enter && self.editor.before_cursor().ends_with('\\') => {
                self.editor.replace_from(self.editor.before_cursor().len() - 1, "\n")
            }
            _ if is_enter => return Some(self.send()),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => self.editor.insert("\n"),
            _ if let Some(step) = menu::step(key) => {
                if !self.editor.move_by_row(step, width) {
                    self.browse(step);
                }
                self.completion = None;
                return None;
            }
            _ => self.editor.key(key),
        }
        self.complete();
        None
    }

    pub(crate) fn draw_completions(&self, width: usize, most: usize) -> Vec<Line> {
        let rows =
            |it: &Completion| menu::rows(&it.matches.iter().collect::<Vec<_>>(), it.selected, width, most);
        self.completion.as_ref().map(rows).unwrap_or_default()
    }

    fn send(&mut self) -> String {
        (self.completion, self.browsing) = (None, None);
        let text = self.editor.take().trim_end().to_owned();
        if !text.is_empty() && self.history.last() != Some(&text) {
            self.history.push(text.clone());
        }
        text
    }

    /// Returns whether the text is now ready to send: a command, or a path that was already typed in full.
    fn accept(&mut self) -> bool {
        let Some(Completion { start, matches, selected }) = self.completion.take() else { return false };
        let (typed, label) = (&self.editor.before_cursor()[start..], &matches[selected].label);
        let word = match typed.starts_with('@') {
            true if label.contains(char::is_whitespace) => format!("@\"{label}\""),
            true => format!("@{label}"),
            false => label.clone(),
        };
        let is_ready = typed == word || typed.starts_with('/');
        self.editor.replace_from(start, &(word + " "));
        is_ready
    }

    fn browse(&mut self, step: isize) {
        let now = self.browsing.as_ref().map_or(self.history.len(), |(index, _)| *index);
        let Some(next) = now.checked_add_signed(step).filter(|&next| next <= self.history.len()) else {
            return;
        };
        let draft = self.browsing.take().map_or_else(|| self.editor.take(), |(_, draft)| draft);
        self.editor.set(self.history.get(next).unwrap_or(&draft));
        self.browsing = (next < self.history.len()).then_some((next, draft));
    }

    fn complete(&mut self) {
        let before = self.editor.before_cursor();
        let start = before.trim_end_matches(|it: char| !it.is_whitespace()).len();
        let matches = match before[start..].split_at_checked(1) {
            Some(("/", _)) if start == 0 => {
                let mut fitting: Vec<_> =
                    self.commands.iter().filter(|it| it.label.starts_with(before)).collect();
                fitting.sort_by_key(|it| it.label != before);
                fitting.into_iter().cloned().collect()
            }
            Some(("@", typed)) => best_files(&self.files, typed),
            _ => return self.completion = None,
        };
        self.wants_survey |= self.completion.is_none() && before[start..].starts_with('@');
        self.completion = Some(Completion { start, matches, selected: 0 });
    }
}

/// Among equals, the shorter path comes first; with nothing typed, the order stays.
fn best_files(files: &[String], typed: &str) -> Vec<Item> {
    let typed = typed.to_lowercase();
    let rank = |path: &str| {
        let path = path.to_lowercase();
        let (name, mut letters) = (path.rsplit('/').next().unwrap_or_default(), path.chars());
        let is_spelt_out = typed.chars().all(|letter| letters.any(|it| it == letter));
        let fits = [name.starts_with(&typed), path.starts_with(&typed), path.contains(&typed), is_spelt_out];
        fits.iter().position(|&fits| fits)
    };
    let length = |path: &str| if typed.is_empty() { 0 } else { path.len() };
    let mut ranked: Vec<_> =
        files.iter().filter_map(|path| Some(((rank(path)?, length(path)), path))).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(MOST_MATCHES).map(|(_, path)| Item::new(path, "")).collect()
}
