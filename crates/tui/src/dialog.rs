//! A question that stands in for the composer until it is answered: a list that typing filters, or a line of text.

use crossterm::event::{KeyCode, KeyEvent};

use crate::editor::Editor;
use crate::menu::{self, Item};
use crate::painter::{Frame, Size};
use crate::style::{ACCENT, FAINT, PLAIN, STRONG};
use crate::text::{Line, paragraph};

const MOST_ROWS: usize = 14;

pub(crate) struct Dialog {
    title: String,
    editor: Editor,
    kind: Kind,
}

enum Kind {
    List { items: Vec<Item>, selected: usize },
    Text { placeholder: String },
    Secret,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Reply {
    Chosen(usize),
    Typed(String),
    Cancelled,
}

impl Dialog {
    pub(crate) fn list(title: &str, items: Vec<Item>) -> Self {
        Self::new(title, Kind::List { items, selected: 0 })
    }

    pub(crate) fn text(title: &str, placeholder: &str) -> Self {
        Self::new(title, Kind::Text { placeholder: placeholder.into() })
    }

    pub(crate) fn secret(title: &str) -> Self {
        Self::new(title, Kind::Secret)
    }

    fn new(title: &str, kind: Kind) -> Self {
        Self { title: title.into(), editor: Editor::default(), kind }
    }

    pub(crate) fn paste(&mut self, text: &str) {
        self.editor.insert(text.trim());
        if let Kind::List { selected, .. } = &mut self.kind {
            *selected = 0;
        }
    }

    pub(crate) fn key(&mut self, key: KeyEvent) -> Option<Reply> {
        let fitting = self.fitting();
        match (key.code, &mut self.kind) {
            (KeyCode::Esc, _) => return Some(Reply::Cancelled),
            (KeyCode::Enter, Kind::List { selected, .. }) => {
                return fitting.get(*selected).copied().map(Reply::Chosen);
            }
            (KeyCode::Enter, _) => return Some(Reply::Typed(self.editor.text().trim().into())),
            (_, Kind::List { selected, .. }) if let Some(step) = menu::step(key) => {
                *selected = menu::moved(*selected, step, fitting.len());
            }
            (_, Kind::List { selected, .. }) => {
                *selected = 0;
                self.editor.key(key);
            }
            _ => self.editor.key(key),
        }
        None
    }

    pub(crate) fn draw(&self, Size { width, height }: Size) -> Frame {
        let mut rows = paragraph(&Line::default(), STRONG, &self.title, width);
        let (mark, typed) = (Line::new(ACCENT.bold(), "› "), self.editor.text());
        let field = match &self.kind {
            Kind::Text { placeholder } => self.editor.draw(&mark, placeholder, width, 3),
            Kind::Secret => {
                let count = typed.chars().count().min(width.saturating_sub(3));
                Frame { rows: vec![mark.with(PLAIN, &"•".repeat(count))], cursor: Some((0, 2 + count)) }
            }
            Kind::List { items, selected } => {
                let fitting: Vec<_> = self.fitting().into_iter().map(|index| &items[index]).collect();
                let most = height.saturating_sub(rows.len() + 4).clamp(1, MOST_ROWS);
                rows.extend(menu::rows(&fitting, *selected, width, most));
                rows.extend(fitting.is_empty().then(|| Line::new(FAINT, "  Nothing matches.")));
                rows.push(match typed {
                    "" => Line::new(FAINT, "  ↑↓ move · Enter choose · Esc cancel · type to filter"),
                    _ => Line::new(FAINT, "  Filter: ").with(PLAIN, typed),
                });
                return Frame { rows, cursor: None };
            }
        };
        let cursor = field.cursor.map(|(row, column)| (rows.len() + row, column));
        rows.extend(field.rows);
        rows.push(Line::new(FAINT, "  Enter go on · Esc back"));
        Frame { rows, cursor }
    }

    fn fitting(&self) -> Vec<usize> {
        let Kind::List { items, .. } = &self.kind else { return Vec::new() };
        let typed = self.editor.text().to_lowercase();
        let fits = |item: &Item| {
            let text = format!("{} {}", item.label, item.detail).to_lowercase();
            typed.split_whitespace().all(|word| text.contains(word))
        };
        (0..items.len()).filter(|&index| fits(&items[index])).collect()
    }
}
