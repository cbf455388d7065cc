//! Where each key goes: to a dialog, to an approval, or to the composer.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::{App, Flow, Halt, Request};
use crate::dialog::Reply;
use crate::prompt::{Prompt, Response};

const ONCE_MORE: &str = "Press Ctrl-C again to leave";

impl App {
    pub(super) fn take_input(&mut self, (event, at): (Event, Instant)) -> Flow {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key, at)?,
            Event::Paste(text) => self.paste(&text),
            Event::FocusGained | Event::FocusLost => self.has_focus = event == Event::FocusGained,
            _ => {}
        }
        if self.view.composer.take_wish_for_survey() {
            self.begin_survey();
        }
        Ok(())
    }

    fn paste(&mut self, text: &str) {
        let reason = self.view.prompt.as_mut().and_then(|prompt| prompt.reason.as_mut());
        match self.view.dialog.as_mut().or(reason) {
            Some(dialog) => dialog.paste(text),
            None => {
                self.view.prompt.iter_mut().for_each(Prompt::hide);
                self.view.composer.paste(text);
            }
        }
    }

    fn key(&mut self, key: KeyEvent, at: Instant) -> Flow {
        let hint = self.view.hint.take();
        let control = match key.code {
            KeyCode::Char(letter) if key.modifiers == KeyModifiers::CONTROL => Some(letter),
            _ => None,
        };
        match (control, self.view.dialog.is_some()) {
            (Some('z'), _) => return Ok(self.terminal.suspend()?),
            (Some('l'), _) => {
                self.view.prompt.iter_mut().for_each(Prompt::show_again);
                self.terminal.clear()?
            }
            (Some('c'), true) => self.reply = Some(Reply::Cancelled),
            (_, true) if at < self.dialog_opens_at => {}
            (_, true) => self.reply = self.view.dialog.as_mut().and_then(|dialog| dialog.key(key)),
            (Some('c'), false) if self.view.activity.is_some() => self.interrupt(),
            (Some('c'), false) if !self.view.composer.is_empty() => self.view.composer.clear(),
            (Some('c'), false) if hint == Some(ONCE_MORE) => return Err(Halt::Leave),
            (Some('c'), false) => self.view.hint = Some(ONCE_MORE),
            (Some('o'), false) => self.view.transcript.expand(),
            (_, false) if self.offer_to_prompt(key, at) => {}
            (Some('d'), false) if self.view.composer.is_empty() => return Err(Halt::Leave),
            (Some('r'), false) => self.requests.push_back(Request::SearchHistory),
            _ if key.code == KeyCode::BackTab => self.requests.push_back(Request::TogglePlanning),
            _ if key.code == KeyCode::Esc && !self.view.composer.is_completing() => self.interrupt(),
            _ => self
                .requests
                .extend(self.view.composer.key(key, self.view.transcript.width).map(Request::Text)),
        }
        Ok(())
    }

    /// Returns whether an approval has taken the key.
    fn offer_to_prompt(&mut self, key: KeyEvent, at: Instant) -> bool {
        let (Some(prompt), composer) = (&mut self.view.prompt, &self.view.composer) else { return false };
        if composer.is_completing() {
            prompt.hide();
            return false;
        }
        match prompt.key(key, at, !composer.is_empty()) {
            Response::Decided(decision) => {
                self.requests.push_front(Request::Decide(prompt.id, decision));
                self.session.iter_mut().for_each(|session| session.answered.push(prompt.id));
                self.view.prompt = None;
                true
            }
            Response::Handled => true,
            Response::Passed(letter) => {
                self.view.composer.editor.insert(&String::from_iter(letter));
                false
            }
        }
    }
}
