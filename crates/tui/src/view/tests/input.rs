use crossterm::event::{KeyCode, KeyEvent};
use insta::assert_snapshot;

use super::{Rig, control, letters};
use crate::dialog::{Dialog, Reply};
use crate::menu::Item;
use crate::recall::Recall;

fn keys<const N: usize>(codes: [KeyCode; N]) -> [KeyEvent; N] {
    codes.map(KeyEvent::from)
}

#[test]
fn the_cursor_follows_wide_characters_and_wrapped_rows() {
    let mut rig = Rig::new(20, 24);
    rig.view.composer.paste("日本語 e\u{301} and some more words\r\nlast");
    assert_eq!(rig.text(), "› 日本語 e\u{301} and some\n  more words\n  last\n  vendor/model");
    let mut after = |code| {
        rig.press(keys([code]));
        rig.draw();
        rig.terminal.screen().cursor_position()
    };
    let places = [KeyCode::Up, KeyCode::Up, KeyCode::Right, KeyCode::Right, KeyCode::Right, KeyCode::Down]
        .map(&mut after);
    assert_eq!(places, [(2, 6), (1, 6), (1, 8), (1, 9), (1, 10), (2, 10)]);
}

#[test]
fn a_message_has_several_lines_and_a_shells_keys() {
    let mut rig = Rig::new(80, 24);
    let enter = keys([KeyCode::Enter]).to_vec();
    let typing = [
        letters("one two"),
        vec![control('w'), control('a'), control('y'), control('j'), control('e')],
        letters("\\"),
        enter.clone(),
        letters("end👩‍💻"),
        keys([KeyCode::Backspace]).into(),
        enter,
    ];
    assert_eq!(rig.press(typing.concat()), ["two\none \nend"]);
}

#[test]
fn going_through_history_keeps_the_draft() {
    let mut rig = Rig::new(80, 24);
    rig.view.composer.history = vec!["/diff".into(), "newer".into()];
    rig.press(letters("draft"));
    let shown =
        [KeyCode::Up, KeyCode::Up, KeyCode::Up, KeyCode::Down, KeyCode::Down, KeyCode::Down].map(|code| {
            rig.press(keys([code]));
            rig.view.composer.editor.text().to_owned()
        });
    assert_eq!(shown, ["newer", "/diff", "/diff", "newer", "draft", "draft"]);
}

#[test]
fn files_and_commands_are_completed() {
    let mut rig = Rig::new(80, 24);
    let files = ["docs/sparse.md", "src/parser.rs", "my parts.txt", "README.md", "p/a/r.c"].map(String::from);
    rig.view
        .composer
        .offer(vec![Item::new("/diff", "Show changes"), Item::new("/deploy", "A skill")], files.into());
    rig.press(letters("See @PAR"));
    assert_snapshot!("file_completion", rig.text());
    assert!(rig.press(keys([KeyCode::Down, KeyCode::Enter])).is_empty());
    assert_eq!(
        rig.press([letters("a@b /d @README.md"), keys([KeyCode::Enter]).into()].concat()),
        ["See @\"my parts.txt\" a@b /d @README.md"]
    );

    rig.press(letters("/d"));
    assert_snapshot!("command_completion", rig.text());
    assert_eq!(rig.press(keys([KeyCode::Up, KeyCode::Enter])), ["/deploy"]);
}

#[test]
fn a_list_is_filtered_and_a_key_is_hidden() {
    let mut rig = Rig::new(60, 12);
    let items = (1..=30).map(|number| Item::new(format!("Task {number}"), format!("{number} min ago")));
    rig.view.dialog = Some(Dialog::list("Which conversation?", items.collect()));
    assert_snapshot!("list", rig.text());
    let typing = [letters("task 2"), keys([KeyCode::Down, KeyCode::Enter]).into()].concat();
    let dialog = rig.view.dialog.as_mut().unwrap();
    assert_eq!(typing.into_iter().find_map(|key| dialog.key(key)), Some(Reply::Chosen(11)));

    rig.view.dialog.insert(Dialog::secret("Your key")).paste("sk-hidden\n");
    assert!(rig.text().contains("› •••••••••\n") && !rig.bytes.contains("hidden"));
}

#[test]
fn stored_history_is_for_one_directory_and_stays_bounded() {
    let folder = tempfile::tempdir().unwrap();
    let [here, there] = ["/here", "/there"].map(|directory| Recall::new(folder.path(), directory.as_ref()));
    std::fs::write(here.file(), b"\xff damaged\n").unwrap();
    here.add("two\nlines").unwrap();
    there.add("elsewhere").unwrap();
    assert_eq!(here.load().unwrap(), ["two\nlines"]);
    (0..2500).for_each(|number| here.add(&number.to_string()).unwrap());
    let kept: Vec<_> = (1500..2500).map(|number| number.to_string()).collect();
    assert_eq!([here.load().unwrap(), here.load().unwrap()], [kept.clone(), kept]);
    assert!(there.load().unwrap().is_empty());
}

#[test]
fn leaving_the_history_brings_the_draft_back() {
    let mut rig = Rig::new(80, 24);
    rig.view.composer.history.push("earlier".into());
    rig.press([letters("draft"), vec![KeyCode::Up.into()]].concat());
    rig.view.composer.clear();
    assert_eq!(rig.view.composer.editor.text(), "draft");
}
