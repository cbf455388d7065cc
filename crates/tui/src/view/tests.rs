//! Screens, as a terminal emulator shows them once it has been sent our bytes.

mod approvals;
mod input;
mod output;
mod properties;

use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ironhand_sdk::events::{Delta, Event, EventId};
use serde_json::{Value, json};

use super::View;
use crate::painter::{Painter, Size};

struct Rig {
    view: View,
    painter: Painter,
    terminal: vt100::Parser,
    size: Size,
    now: Instant,
    /// All that the terminal was sent.
    bytes: String,
}

impl Rig {
    fn new(width: u16, height: u16) -> Self {
        let [columns, rows] = [width, height].map(|it| NonZeroU16::new(it).unwrap());
        let mut view = View::default();
        view.transcript.width = width.into();
        view.figures.model.name = "vendor/model".into();
        view.figures.model.context_window = Some(200_000);
        view.figures.directory = "~/project".into();
        Self {
            view,
            painter: Painter::new(true),
            terminal: vt100::Parser::new(rows, columns, 10_000),
            size: Size { width: width.into(), height: height.into() },
            now: Instant::now(),
            bytes: String::new(),
        }
    }

    fn draw(&mut self) {
        let (finished, frame) = self.view.draw(self.size, self.now);
        let bytes = self.painter.paint(&finished, frame, self.size);
        self.terminal.process(bytes.as_bytes());
        self.bytes += &bytes;
    }

    fn wait(&mut self, time: Duration) {
        self.now += time;
        self.draw();
    }

    /// The scrollback, then the screen.
    fn text(&mut self) -> String {
        self.draw();
        let (screen, width) = (self.terminal.screen_mut(), self.size.width as u16);
        let mut rows = Vec::new();
        for offset in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(offset);
            rows.extend(screen.rows(0, width).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, width));
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n").trim_matches('\n').into()
    }

    fn event(&mut self, kind: &str, mut fields: Value) -> EventId {
        let id = self.view.transcript.seen + 1;
        for (name, value) in [
            ("v", json!(1)),
            ("id", json!(id)),
            ("time", json!("2026-01-01T00:00:00Z")),
            ("kind", json!(kind)),
        ] {
            fields[name] = value;
        }
        self.view.transcript.event(&Event::decode(fields.to_string().as_bytes()).unwrap());
        self.draw();
        id
    }

    fn delta(&mut self, delta: Delta) {
        self.view.transcript.delta(&delta);
        self.draw();
    }

    fn reply(&mut self, text: &str) {
        let blocks = json!([{ "type": "text", "text": text }]);
        self.event(
            "reply",
            json!({ "step": 1, "author": "chat:model", "blocks": blocks, "stop": "complete" }),
        );
    }

    fn start(&mut self, tool: &str, arguments: Value) -> EventId {
        let action = self
            .event("action_proposed", json!({ "step": 1, "index": 0, "tool": tool, "arguments": arguments }));
        self.event("action_started", json!({ "action": action }));
        action
    }

    fn finish(&mut self, action: EventId, text: &str, details: Value) {
        let content = json!([{ "type": "text", "text": text }]);
        self.event(
            "action_result",
            json!({ "action": action, "outcome": "done", "content": content, "details": details }),
        );
    }

    /// Types into the composer, and returns what that sends.
    fn press(&mut self, keys: impl IntoIterator<Item = KeyEvent>) -> Vec<String> {
        keys.into_iter().filter_map(|key| self.view.composer.key(key, self.size.width)).collect()
    }
}

fn letters(text: &str) -> Vec<KeyEvent> {
    text.chars().map(|letter| KeyCode::Char(letter).into()).collect()
}

fn control(letter: char) -> KeyEvent {
    KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL)
}
