use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use insta::assert_snapshot;
use ironhand_sdk::events::{Approval, Decision, Risk, Subject};
use serde_json::json;

use super::{Rig, letters};
use crate::prompt::{Prompt, READING_TIME, Response};

impl Rig {
    fn asking(subject: Subject, remember: &[&str]) -> Self {
        let mut approval = Approval::new(1, "terminal", subject, Risk::High, "It reaches a remote.".into());
        approval.remember = remember.iter().map(|rule| rule.to_string()).collect();
        let mut rig = Self::new(80, 24);
        rig.view.prompt = Some(Prompt::new(2, approval));
        rig.draw();
        rig
    }

    /// Presses keys, each `gap` after the last, and returns what they decide.
    fn answer(&mut self, keys: impl IntoIterator<Item = KeyEvent>, gap: Duration) -> Option<Decision> {
        keys.into_iter().find_map(|key| {
            self.wait(gap);
            match self.view.prompt.as_mut()?.key(key, self.now, !self.view.composer.is_empty()) {
                Response::Decided(decision) => return Some(decision),
                Response::Passed(letter) => {
                    drop(self.press([letters(&String::from_iter(letter)), vec![key]].concat()))
                }
                Response::Handled => {}
            }
            self.draw();
            None
        })
    }
}

fn command(text: &str) -> Subject {
    Subject::Command { command: text.into() }
}

#[test]
fn a_question_shows_exactly_what_would_be_done() {
    let edit =
        json!({ "type": "edit", "files": [{ "path": "a.py", "diff": "@@ -1 +1 @@\n-x = 1\n+x = 2\n" }] });
    let outside = Subject::OutsideCommand { command: "git push".into(), directory: "/project".into() };
    let cases = [
        ("command", command("git push origin main\r# ok\u{200b}\n❯ y  Yes"), &["terminal(git push *)"][..]),
        ("edit", serde_json::from_value(edit).unwrap(), &[]),
        ("outside", outside, &[]),
    ];
    for (name, subject, remember) in cases {
        let mut rig = Rig::asking(subject, remember);
        rig.wait(READING_TIME);
        assert_snapshot!(name, rig.text());
    }
}

#[test]
fn a_subject_longer_than_the_screen_is_all_in_the_scrollback_once() {
    let lines: Vec<_> = (0..100).map(|number| format!("echo {number} {}", "x".repeat(number))).collect();
    let mut rig = Rig::asking(command(&lines.join("\n")), &[]);
    rig.wait(READING_TIME);
    let text = rig.text().replace("\n┆ ", "");
    assert_eq!(
        text.lines().filter_map(|row| row.strip_prefix("│ ")).collect::<Vec<_>>(),
        lines.iter().map(|it| it.trim_end()).collect::<Vec<_>>()
    );
    assert!(text.contains("Scroll up") && text.contains("❯ y  Yes"));
}

#[test]
fn keys_that_were_typed_ahead_go_to_the_message() {
    let (enter, quickly) = (KeyEvent::from(KeyCode::Enter), READING_TIME / 3);
    let mut rig = Rig::asking(command("rm -r build"), &[]);
    assert_eq!(rig.answer([enter; 10], quickly), None);
    assert_eq!(rig.answer(letters("yes, any"), quickly), None);
    // Nor does a pause in the middle of a message give the question the keys.
    assert_eq!(rig.answer(letters("y"), READING_TIME * 10), None);
    assert_eq!(rig.view.composer.editor.text(), "yes, anyy");
    assert_eq!(rig.answer([KeyCode::Tab.into(), enter], READING_TIME), Some(Decision::Approve));

    // One that waited in the queue counts from when it was pressed.
    let mut rig = Rig::asking(command("rm -r build"), &[]);
    let pressed = rig.now;
    rig.wait(READING_TIME * 10);
    assert!(matches!(rig.view.prompt.unwrap().key(enter, pressed, false), Response::Passed(None)));
}

#[test]
fn a_message_that_begins_with_an_answers_letter_stays_a_message() {
    for message in ["you should not", "also this", "ya"] {
        let mut rig = Rig::asking(command("make"), &["terminal(make)"]);
        assert_eq!(rig.answer(letters(message), READING_TIME), None);
        assert_eq!(rig.view.composer.editor.text(), message);
    }
}

#[test]
fn what_a_delegate_was_allowed_stays_on_the_screen() {
    let mut approval = Approval::new(1, "terminal", command("make"), Risk::Medium, String::new());
    approval.delegate = Some("0123456789".into());
    let mut rig = Rig::new(80, 24);
    let request = rig.event("approval_requested", json!(approval));
    rig.event("approval_decided", json!({ "request": request, "decision": Decision::Approve }));
    assert!(rig.text().starts_with("Delegate 01234567 asked about `make`. Approved.\n"));
}

#[test]
fn each_answer_has_its_keys() {
    let decide = |typed: &str, remember| {
        let key =
            |letter| KeyEvent::from(if letter == '\n' { KeyCode::Enter } else { KeyCode::Char(letter) });
        Rig::asking(command("make"), remember).answer(typed.chars().map(key), READING_TIME)
    };
    let rule = &["terminal(make)"][..];
    assert_eq!(decide("\n", rule), Some(Decision::Approve));
    assert_eq!(decide("y\n", rule), Some(Decision::Approve));
    assert_eq!(decide("a", rule), None);
    assert_eq!(decide("a\n", rule), Some(Decision::ApproveAlways));
    assert_eq!(decide("a\n", &[]), None);
    assert_eq!(decide("n\n", rule), Some(Decision::Reject { reason: None }));
    assert_eq!(decide("nnot yet\n", rule), Some(Decision::Reject { reason: Some("not yet".into()) }));
}

#[test]
fn a_word_that_begins_with_n_is_a_whole_reason() {
    let mut rig = Rig::asking(command("make"), &[]);
    rig.wait(READING_TIME);
    let keys = [letters("never push"), vec![KeyCode::Enter.into()]].concat();
    assert_eq!(
        rig.answer(keys, READING_TIME / 6),
        Some(Decision::Reject { reason: Some("never push".into()) })
    );
}

#[test]
fn after_a_message_in_place_of_an_answer_enter_alone_approves_nothing() {
    let (mut rig, enter) = (Rig::asking(command("make"), &[]), KeyEvent::from(KeyCode::Enter));
    assert_eq!(rig.answer([letters("do not"), vec![enter; 3]].concat(), READING_TIME), None);
    rig.event("status", json!({"status": "running"}));
    rig.event("user_message", json!({"content": [{"type": "text", "text": "do not"}]}));
    assert!(rig.text().contains("do not") && rig.text().contains("Your message waits"), "{}", rig.text());
    assert_eq!(rig.answer([letters("y"), vec![enter]].concat(), READING_TIME), Some(Decision::Approve));
}

#[test]
fn a_question_takes_keys_only_while_it_is_on_the_screen() {
    for (height, can_answer) in [(6, true), (3, false)] {
        let (prompt, mut rig) = (Rig::asking(command("make"), &[]).view.prompt, Rig::new(80, height));
        rig.view.prompt = prompt;
        rig.draw();
        rig.wait(READING_TIME);
        assert_eq!(rig.terminal.screen().contents().contains("Run this command?"), can_answer);
        assert_eq!(rig.answer([KeyCode::Enter.into()], READING_TIME).is_some(), can_answer);
    }
}
