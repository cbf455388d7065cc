//! `apply_patch`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use proptest::prelude::*;

use super::*;
use crate::editor::ApplyPatch;
use crate::testing::SECRET;

fn patch(body: &str) -> Value {
    json!({"patch": format!("*** Begin Patch\n{body}\n*** End Patch")})
}

pub(super) async fn apply(bench: &Arc<Bench>, body: &str) -> String {
    let result = bench.call(&ApplyPatch, patch(body)).await;
    result.map_or_else(|error| format!("error: {error}"), |output| text_of(&output.content))
}

async fn check_update(before: impl AsRef<[u8]>, hunks: &str, after: impl AsRef<[u8]>, says: &str) {
    let bench = bench_with(before).await;
    let reply = apply(&bench, &format!("*** Update File: f\n{hunks}")).await;
    assert_eq!(content(&bench), after.as_ref().escape_ascii().to_string(), "{hunks}: {reply}");
    assert!(reply.contains(says), "{hunks}: {reply}");
}

fn names(bench: &Bench) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(&bench.root)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[tokio::test]
async fn hunks_go_where_their_anchors_and_context_say() {
    const TWINS: &str = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n  def g():\n    y\n";
    let in_b = TWINS.replace("x\n  def g", "z\n  def g");
    check_update(TWINS, "@@ class B:\n@@   def f():\n-    x\n+    z", &in_b, "Edited f.").await;
    check_update(TWINS, "@@ class B\n class B:\n   def f():\n-    x\n+    z", &in_b, "Edited").await;
    check_update(
        TWINS,
        "@@ class B:\n-    x\n+    z\n\n@@ class B:\n-    y",
        in_b.replace("    y\n", ""),
        "Edited",
    )
    .await;
    check_update(TWINS, "-    x\n+    z", TWINS.replacen('x', "z", 1), "line 3 and also at line 6").await;
    check_update("a\nb\na\n", "@@ -3 +3 @@\n-a\n+c\n*** End of File", "a\nb\nc\n", "Edited").await;
    check_update("a\nb\n", "@@ a\n+1\n@@\n+2", "a\n1\nb\n2\n", "Edited").await;
    check_update("a\n\nb\n", " a\n\n-b", "a\n\n", "Edited").await;
    check_update("a\n", "-a\n+b\n*** Update File: ./f\n-b\n+c", "c\n", "Edited").await;
    check_update("a\n", "-a\n+a", "a\n", "makes no difference").await;
}

#[tokio::test]
async fn only_the_changed_bytes_change() {
    check_update("a\r\nb\nc", " a\n-b\n+B\n c\n+d", "a\r\nB\nc\nd", "Edited").await;
    check_update("\ta  \nb\n", "     a\n-b\n+c", "\ta  \nc\n", "indentation is ignored").await;
    check_update("“a”\nb\n", " \"a\"\n-b\n+c", "“a”\nc\n", "curly quotes").await;
    let wide = |text| utf16(text, u16::to_le_bytes);
    check_update(wide("\u{feff}a\r\nb\r\n"), "-b\n+é\n+ü", wide("\u{feff}a\r\né\r\nü\r\n"), "Edited").await;
    let latin = b"# coding: latin-1\ncaf\xe9\n";
    check_update(latin, "-café\n+中", latin, "cannot hold").await;
}

#[tokio::test]
async fn a_bad_patch_is_explained_and_changes_nothing() {
    let text = format!("alpha one\nbeta\nkey {SECRET}\n");
    for (body, says) in [
        ("*** Update File: f\n-alpha once", "1\talpha one"),
        ("*** Update File: f\n-beta\n@@\n-alpha one", "file order"),
        ("*** Update File: f\n@@ gamma\n-beta", "after `@@` in hunk 1"),
        ("*** Update File: f\nbeta", "Line 5 of the patch must start with"),
        ("*** Update File: f", "no change follows"),
        ("*** Update File: f\n-key <secret:KEY>", "only shown in place of a secret"),
        ("*** Update File: f\n+<secret:KEY>", "only shown in place of a secret"),
        ("*** Add File: g\n+<secret:KEY>", "only shown in place of a secret"),
        ("*** Add File: g\nx", "must start with `+`"),
        ("*** Add File: f\n+x", "you have not viewed it"),
        ("*** Add File: \n+x", "needs a file's path"),
        ("*** Delete File: gone", "gone does not exist"),
        ("*** Delete File: .", "is a directory"),
        ("*** Rename File: f", "must be `*** Add File"),
        ("*** Update File: f\n*** Move to: new", "both affect"),
        ("*** Update File: f\n-beta\n*** Delete File: link", "both affect"),
        ("*** Update File: f\n*** Move to: link", "which exists"),
    ] {
        let bench = bench_with(&text).await;
        symlink("f", bench.root.join("link")).unwrap();
        let reply = apply(&bench, &format!("*** Add File: new\n+x\n{body}")).await;
        assert!(reply.starts_with("error: No file was changed.") && reply.contains(says), "{body}: {reply}");
        assert!(
            !reply.contains(SECRET) && bytes(&bench) == text.as_bytes() && names(&bench) == ["f", "link"],
            "{body}"
        );
    }
    let cut_short = json!({"input": "*** Begin Patch\n*** Add File: g\n+x"});
    assert!(
        Bench::new().await.call(&ApplyPatch, cut_short).await.unwrap_err().to_string().contains("cut short")
    );
}

#[tokio::test]
async fn modes_and_links_stay_and_a_late_failure_takes_everything_back() {
    const BODY: &str = "*** Update File: link\n-a\n+b\n*** Update File: it's $(x)\n*** Move to: moved\n-run\n+ran\n\
                        *** Delete File: old\n*** Add File: new\n+n";
    let bench = bench_with("a\n").await;
    let at = |name| bench.root.join(name);
    fs::write(at("it's $(x)"), "run\n").unwrap();
    fs::set_permissions(at("it's $(x)"), fs::Permissions::from_mode(0o751)).unwrap();
    fs::write(at("kept"), SECRET).unwrap();
    symlink("f", at("link")).unwrap();
    symlink("kept", at("old")).unwrap();
    let start = names(&bench);

    // Only the write can tell that `new` is by then a file, and not a folder.
    let reply = apply(&bench, &format!("{BODY}\n*** Add File: new/inner\n+x")).await;
    assert!(reply.starts_with("error: No file was changed. new/inner cannot be written"), "{reply}");
    assert_eq!(
        (names(&bench), bytes(&bench), fs::read(at("it's $(x)")).unwrap()),
        (start, "a\n".into(), "run\n".into())
    );
    assert!(at("old").is_symlink());

    let output = bench.call(&ApplyPatch, patch(BODY)).await.unwrap();
    assert_eq!(
        text_of(&output.content),
        "Edited link.\nMoved it's $(x) to moved.\nDeleted old.\nCreated new."
    );
    assert_eq!(output.details.as_ref().unwrap().edited_paths(), ["link", "it's $(x)", "moved", "old", "new"]);
    assert!(!format!("{output:?}").contains(SECRET) && at("link").is_symlink());
    assert_eq!(names(&bench), ["f", "kept", "link", "moved", "new"]);
    assert_eq!(
        (fs::read(at("moved")).unwrap(), at("moved").metadata().unwrap().mode() & 0o777),
        ("ran\n".into(), 0o751)
    );

    assert_eq!(content(&bench), "b\\n");
    run(&bench, undo()).await.unwrap();
    assert_eq!(content(&bench), "a\\n");
}

#[tokio::test]
async fn a_file_can_be_replaced_on_purpose() {
    let bench = bench_with("a\r\n").await;
    assert_eq!(apply(&bench, "*** Delete File: f\n*** Add File: f\n+b\n+c").await, "Edited f.");
    assert_eq!(bytes(&bench), b"b\r\nc\r\n");
}

proptest! {
    #![proptest_config(crate::testing::seeded(40))]

    #[test]
    fn a_patch_of_the_whole_file_gives_its_new_side(lines in prop::collection::vec("[ +-](a|é| |@@|\\*\\*\\* ){0,2}", 1..9)) {
        let side = |without| lines.iter().filter(|line| !line.starts_with(without)).map(|line| format!("{}\n", &line[1..])).collect::<String>();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(check_update(side('+'), &lines.join("\n"), side('-'), "f"));
    }
}
