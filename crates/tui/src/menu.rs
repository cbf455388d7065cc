//! Lists to choose from.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::style::{ACCENT, FAINT, PLAIN};
use crate::text::{self, Line, spaces};

#[derive(Clone)]
pub(crate) struct Item {
    pub label: String,
    pub detail: String,
}

impl Item {
    pub(crate) fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into() }
    }
}

/// Whether the key means up or down.
pub(crate) fn step(key: KeyEvent) -> Option<isize> {
    match (key.code, key.modifiers) {
        (KeyCode::Up, _) | (KeyCode::Char('p'), KeyModifiers::CONTROL) => Some(-1),
        (KeyCode::Down, _) | (KeyCode::Char('n'), KeyModifiers::CONTROL) => Some(1),
        _ => None,
    }
}

pub(crate) fn moved(selected: usize, step: isize, count: usize) -> usize {
    (selected as isize + step).rem_euclid(count.max(1) as isize) as usize
}

/// At most `most` rows, around the selected one.
pub(crate) fn rows(items: &[&Item], selected: usize, width: usize, most: usize) -> Vec<Line> {
    let first = selected.saturating_sub(most / 2).min(items.len().saturating_sub(most));
    let with_details = items.iter().filter(|item| !item.detail.is_empty());
    let column = with_details.map(|item| text::width(&item.label)).max().unwrap_or(0).min(width * 3 / 5);
    let row = |(index, item): (usize, &&Item)| {
        let (mark, style) = match index {
            _ if index == selected => (Line::new(ACCENT.bold(), "❯ "), ACCENT.bold()),
            _ if index == first && first > 0 => (Line::new(FAINT, "↑ "), PLAIN),
            _ if index + 1 == first + most && index + 1 < items.len() => (Line::new(FAINT, "↓ "), PLAIN),
            _ => (spaces(2), PLAIN),
        };
        if item.detail.is_empty() {
            return mark.with(style, &item.label);
        }
        let label = Line::new(style, &item.label).clip(column);
        mark.then(&label).then(&spaces(column.saturating_sub(label.width()) + 2)).with(FAINT, &item.detail)
    };
    items.iter().enumerate().skip(first).take(most).map(row).collect()
}
