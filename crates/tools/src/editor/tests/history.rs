use super::*;
use crate::testing::SECRET;

async fn play(bench: &Arc<Bench>, calls: impl IntoIterator<Item = Value>) {
    for call in calls {
        run(bench, call).await.unwrap();
    }
}

async fn refuses(bench: &Arc<Bench>, call: Value, says: &str) {
    let before = content(bench);
    let error = run(bench, call).await.unwrap_err();
    assert!(error.contains(says), "{error}");
    assert_eq!(content(bench), before);
}

#[tokio::test]
async fn edits_apply_in_order_and_are_undone_in_reverse() {
    let bench = bench_with("a\nb\n").await;
    play(&bench, [replace("a", "A"), replace("A\nb", "A\nB"), insert(2, "c")]).await;
    for expected in ["A\nB\nc\n", "A\nB\n", "A\nb\n"] {
        assert_eq!(bytes(&bench), expected.as_bytes());
        play(&bench, [undo()]).await;
    }
    assert_eq!(bytes(&bench), b"a\nb\n");
    refuses(&bench, undo(), "no edit to undo").await;
}

#[tokio::test]
async fn ten_edits_are_kept() {
    let bench = bench_with("0").await;
    play(&bench, (1..=12).map(|number| replace_lines(1, 1, &number.to_string()))).await;
    assert!(bench.state.lock().unwrap().values().all(|value| value.to_string().len() < 1400));
    play(&bench, vec![undo(); 10]).await;
    assert_eq!(bytes(&bench), b"2");
    refuses(&bench, undo(), "no edit to undo").await;
}

#[tokio::test]
async fn create_makes_folders_and_its_undo_removes_the_file() {
    let bench = Bench::new().await;
    let path = bench.root.join("new (2)/深/a.bat");
    play(&bench, [with(create("a\r\nb\n"), "path", "new (2)/深/a.bat")]).await;
    assert_eq!(std::fs::read(&path).unwrap(), b"a\r\nb\n");
    play(&bench, [with(undo(), "path", path.to_str())]).await;
    assert!(!path.exists());
    assert!(bench.state.lock().unwrap().values().all(Value::is_null));
}

#[tokio::test]
async fn an_overwrite_needs_a_view_and_keeps_the_form_of_the_file() {
    let encoded = |text| utf16(text, u16::to_le_bytes);
    let bench = bench_with(encoded("\u{feff}a\r\nb\nc\r\n")).await;
    refuses(&bench, create("x"), "not viewed").await;
    play(&bench, [replace("a", "A")]).await;
    refuses(&bench, create("x"), "not viewed").await;
    play(&bench, [view(), replace("A", "é"), create("é\nb\nc\nd\n"), create("x\né\nb\nc\nd\n")]).await;
    assert_eq!(bytes(&bench), encoded("\u{feff}x\r\né\r\nb\nc\r\nd\r\n"));
    check("", create("a\r\n"), "a\r\n", &["Overwrote"]).await;
}

#[tokio::test]
async fn a_change_by_someone_else_is_not_overwritten() {
    let bench = Bench::new().await;
    play(&bench, [create("a\nb\n")]).await;
    put(&bench, "theirs\na\nb\n");
    refuses(&bench, undo(), "has changed since").await;
    play(&bench, [replace("b", "B")]).await;
    for call in [create("x"), insert(1, "x"), replace_lines(1, 1, "x")] {
        refuses(&bench, call, "has changed since").await;
    }
    play(&bench, [view(), replace_lines(2, 2, "A")]).await;
    assert_eq!(bytes(&bench), b"theirs\nA\nB\n");
}

#[tokio::test]
async fn an_edit_that_changes_nothing_says_so_and_is_not_remembered() {
    let bench = bench_with("a\r\n").await;
    assert!(run(&bench, replace("a\r\n", "a\n")).await.unwrap().contains("was not changed"));
    assert!(bench.state.lock().unwrap().is_empty());
}

#[tokio::test]
async fn no_part_of_a_secret_is_stored() {
    let text = format!("\u{feff}a=1\nkey={SECRET}\nb=2\n");
    for before in [text.as_bytes().to_vec(), utf16(&text, u16::to_le_bytes)] {
        let bench = bench_with(&before).await;
        play(&bench, [replace("a=1", "a=3"), replace("b=2\n", ""), undo(), undo()]).await;
        assert_eq!(bytes(&bench), before);

        for call in [replace_lines(2, 2, ""), replace_lines(2, 2, "key=dummy-other")] {
            let bench = bench_with(&before).await;
            assert!(run(&bench, call).await.unwrap().contains("cannot be undone"));
            refuses(&bench, undo(), "held a secret").await;
            assert!(bench.blobs.lock().unwrap().is_empty());
        }
    }
}

#[tokio::test]
async fn an_undo_without_its_blob_changes_nothing() {
    let bench = bench_with("a\n").await;
    play(&bench, [replace("a", "b")]).await;
    bench.blobs.lock().unwrap().clear();
    refuses(&bench, undo(), "no longer stored").await;
}
