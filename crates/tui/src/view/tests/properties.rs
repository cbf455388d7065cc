use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use fastrand::Rng;
use ironhand_sdk::events::Delta;

use super::Rig;
use crate::menu::Item;
use crate::text::{Breaks, Line};
use crate::{diff, style};

/// No joined emoji: the emulator measures those differently, and lacks the mode that makes that harmless.
const PARTS: [&str; 32] = [
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "    ",
    "\t",
    "word",
    "a longer run of words",
    "日本語",
    "e\u{301}",
    "🙂",
    "\x1b",
    "- ",
    "1. ",
    "> ",
    "# ",
    "```\n",
    "```diff\n",
    "`",
    "**",
    "|",
    "|-|-|\n",
    "---\n",
    "[a](b)",
    "<div>",
    "\\",
    "@",
    "/",
    "+",
    "-",
    "@@ -1 +1 @@\n",
    "diff --git ",
];

fn text(random: &mut Rng) -> String {
    (0..random.usize(..30)).map(|_| random.choice(PARTS).unwrap()).collect()
}

#[test]
fn wrapping_fits_and_loses_nothing() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let (text, width) = (text(random), random.usize(10..40));
        let line = Line::new(style::PLAIN, &text);
        let (exact, by_words) = (line.wrap(width, Breaks::Anywhere), line.wrap(width, Breaks::BetweenWords));
        let all = [&exact[..], &by_words, &diff::render(&text, width)].concat();
        assert!(all.iter().all(|row| row.width() <= width), "seed {seed}");
        assert_eq!(exact.iter().fold(Line::default(), Line::then), line, "seed {seed}");
    }
}

#[test]
fn any_text_looks_the_same_streamed_as_whole() {
    for seed in 0..300 {
        let text = text(&mut Rng::with_seed(seed));
        let (mut whole, mut streamed) = (Rig::new(40, 60), Rig::new(40, 60));
        for line in text.split_inclusive(['\n', '`']) {
            streamed.delta(Delta::Text { text: line.into() });
        }
        [&mut whole, &mut streamed].into_iter().for_each(|rig| rig.reply(&text));
        assert_eq!(streamed.text(), whole.text(), "seed {seed}: {text:?}");
    }
}

#[test]
fn any_keys_leave_the_cursor_in_the_message_and_nothing_in_the_scrollback() {
    use KeyCode::{Backspace, Char, Delete, Down, End, Enter, Esc, Home, Left, Right, Tab, Up};
    let codes = [Backspace, Delete, Down, End, Enter, Esc, Home, Left, Right, Tab, Up];
    let modifiers = [KeyModifiers::NONE, KeyModifiers::NONE, KeyModifiers::CONTROL, KeyModifiers::ALT];
    for seed in 0..40 {
        let (random, mut rig) = (&mut Rng::with_seed(seed), Rig::new(20, 12));
        rig.view.composer.offer(vec![Item::new("/diff", "Show")], vec!["日本語.txt".into(), "a b".into()]);
        for _ in 0..60 {
            let code = if random.bool() {
                random.choice(codes)
            } else {
                random.choice("@/ abdefjkuwy語".chars().collect::<Vec<_>>()).map(Char)
            };
            rig.press([KeyEvent::new(code.unwrap(), random.choice(modifiers).unwrap())]);
            if random.usize(..10) == 0 {
                rig.view.composer.paste(&text(random));
            }
            rig.draw();
            let screen = rig.terminal.screen();
            assert!(screen.cursor_position().1 >= 2 && screen.scrollback_len() == 0, "seed {seed}");
        }
    }
}
