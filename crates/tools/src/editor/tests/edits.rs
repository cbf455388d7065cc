use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use encoding_rs::{BIG5, Encoding, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use ironhand_events::Details;

use super::*;
use crate::testing::SECRET;

#[tokio::test]
async fn line_ends_and_tabs_survive() {
    for (before, call, after) in [
        ("a\r\nb\r\nc\r\n", replace("a\nb", "A\nx\nB"), "A\r\nx\r\nB\r\nc\r\n"),
        ("a\r\nb\r\n", replace("a\r\nb", "a\r\nx\r\nb"), "a\r\nx\r\nb\r\n"),
        ("a\r\nb\nc\r\n", replace("a\nb\nc\n", "A\nB\nC\n"), "A\r\nB\nC\r\n"),
        ("a\r\nb\nc\r\n", replace("b", "b\nx"), "a\r\nb\nx\nc\r\n"),
        ("a\r\nb\n", replace("a\n", "a"), "ab\n"),
        ("a\r\nb", replace("b", "b\nc"), "a\r\nb\r\nc"),
        ("a\rb\r", replace("a\nb", "a\nx\nb"), "a\rx\rb\r"),
        ("1%\r9%\nb\n", replace("b", "B"), "1%\r9%\nB\n"),
        ("all:\n\tcc a.c\n\tstrip a \n", replace("cc a.c", "cc\tb.c"), "all:\n\tcc\tb.c\n\tstrip a \n"),
    ] {
        check(before, call, after, &[]).await;
    }
}

#[tokio::test]
async fn line_edits_work_in_whole_lines() {
    for (before, call, after) in [
        ("a\nb\n", insert(0, "x"), "x\na\nb\n"),
        ("a\r\nb\r\n", insert(2, "x\ny\n"), "a\r\nb\r\nx\r\ny\r\n"),
        ("a\nb\n", insert(1, ""), "a\n\nb\n"),
        ("a", insert(1, "x\n"), "a\nx"),
        ("a", insert(1, ""), "a\n\n"),
        ("", insert(0, "x"), "x\n"),
        ("\u{feff}a\n", insert(0, "x"), "\u{feff}x\na\n"),
        ("a\nb\nc\n", replace_lines(2, 2, "x\ny"), "a\nx\ny\nc\n"),
        ("a\nb\nc", replace_lines(2, -1, "x\n"), "a\nx"),
        ("a\r\na\nc\n", replace_lines(1, 1, ""), "a\nc\n"),
        ("a\nb\n", replace_lines(1, -1, ""), ""),
    ] {
        check(before, call, after, &[]).await;
    }
    check_refused("a\n", insert(2, "x"), &["from 0 (the top) to 1"]).await;
    check_refused("a\n", insert(-1, "x"), &["from 0 (the top) to 1"]).await;
    check_refused("a\n", replace_lines(1, 2, "x"), &["has 1 line."]).await;
}

#[tokio::test]
async fn encodings_survive() {
    let encodings: [(&Encoding, _, _, _); 6] = [
        (WINDOWS_1252, "# café crème, déjà vu, £5\nx = 1\n", "x = 1", "x = 'été'"),
        (WINDOWS_1251, "# coding: cp1251\nя = 1\n", "я", "ю"),
        (GBK, "// 这是一个中文注释，用来说明程序\nx = 1\n", "中文", "简体中文的"),
        (BIG5, "// 這是一個中文註解，用來說明程式的功能\nx = 1\n", "功能", "許可"),
        (SHIFT_JIS, "// これは日本語の表示です\nx = 1\n", "表示", "ソース"),
        // The second byte of 表 and of ソ is that of a backslash.
        (SHIFT_JIS, "// これはソースの表示です\nx = '\\'\n", "\\", "/"),
    ];
    for (encoding, text, old, new) in encodings {
        check(encoding.encode(text).0, replace(old, new), encoding.encode(&text.replace(old, new)).0, &[])
            .await;
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        for mark in ["\u{feff}", ""] {
            let [before, after] =
                ["😀 x = 1\r\n", "😀 x = 2\r\n→\r\n"].map(|text| utf16(&format!("{mark}{text}"), to_bytes));
            check(before, replace("1", "2\n→"), after, &[]).await;
        }
    }
    check("\u{feff}x = 1\n", replace("x", "y"), "\u{feff}y = 1\n", &[]).await;
}

#[tokio::test]
async fn invalid_bytes_survive_even_within_the_match() {
    let file = |line: &[u8]| ["é ü ñ\n".as_bytes(), b"a \xff b \xe2\x82 ", line].concat();
    check(file(b"c\n"), replace("c", "→"), file("→\n".as_bytes()), &[]).await;
    check(file(b"c\n"), replace("a \u{fffd} b \u{fffd} c", "a \u{fffd} b \u{fffd} d"), file(b"d\n"), &[])
        .await;
}

#[tokio::test]
async fn a_character_that_the_encoding_lacks_is_refused() {
    let western = WINDOWS_1252.encode("# café crème, déjà vu\nx = 1\n").0;
    check_refused(western, replace("1", "'→'"), &["windows-1252", "U+2192"]).await;
    let japanese = SHIFT_JIS.encode("// これは日本語の表示です\nx = 1\n").0;
    check_refused(japanese, replace("1", "¥"), &["Shift_JIS", "U+00A5"]).await;
    check_refused(b"\x7fELF\0\0\x01 a", replace("a", "b"), &["binary"]).await;
}

#[tokio::test]
async fn duplicates_are_named_and_none_is_chosen() {
    check_refused("x\nsame\ny\nsame\n", replace("same", "z"), &["2 times, at lines 2, 4."]).await;
    check_refused("ééé\n", replace("éé", "z"), &["2 times, at line 1."]).await;
    check_refused("a\r\nb\na\nb\n", replace("a\nb", "z"), &["at lines 1, 3."]).await;
    check_refused("a\n".repeat(50), replace("a", "z"), &["over 20 times", "19, 20 and later"]).await;
    check_refused("a\n", replace("", "z"), &["`old_str` is empty"]).await;
}

#[tokio::test]
async fn a_miss_shows_the_nearest_lines_and_names_the_difference() {
    let file = "def total(items):\n\tprice = 0 \n\tlabel = “net\u{a0}sum”\n\n\treturn\u{200b} price\nprint(total([]),  1)\n";
    for (old, says) in [
        ("def total(items):\n    price = 0", "the indentation of line 2 is 1 tab; `old_str` has 4 spaces"),
        ("price = 0\n\tlabel", "the trailing space of line 2 is 1 space; `old_str` has none"),
        ("“net sum”", "line 3 has a non-breaking space (U+00A0)"),
        ("label = \"net\u{a0}sum\"", "line 3 has a curly quote (U+201C)"),
        ("return price", "line 5 has a zero-width space (U+200B)"),
        ("def\u{a0}total", "`old_str` has a non-breaking space (U+00A0); line 1 does not"),
        ("     1\tdef total(items):\n     2\t\tprice = 0 ", "starts its lines with line numbers"),
        ("sum”\n\treturn", "blank lines differ"),
        ("total([]), 1)", "the spaces or tabs within line 6 differ"),
        ("def total(things):", "1\tdef total(items):\nDifferences:\n- the text of line 1 differs"),
        ("import os", "No lines that resemble it"),
        (" \n \n", "No lines that resemble it"),
    ] {
        check_refused(file, replace(old, "x"), &["was not found", says]).await;
    }
    check_refused("", replace("anything", "x"), &["was not found"]).await;
}

#[tokio::test]
async fn placeholders_are_not_written() {
    let file = format!("key={SECRET}\n");
    check_refused(&file, insert(1, "copy=<secret:KEY>"), &["new text holds <secret:KEY>"]).await;
    check_refused(&file, with(create("<secret:KEY>"), "path", "new"), &["new text holds <secret:KEY>"]).await;
    check_refused(&file, replace("key=<secret:KEY>", "x"), &["Match the text beside it"]).await;
    check("<secret:KEY>\n", insert(1, "<secret:KEY>"), "<secret:KEY>\n<secret:KEY>\n", &[]).await;
}

#[tokio::test]
async fn a_link_stays_a_link_and_a_script_executable() {
    let bench = bench_with("echo one\n").await;
    let [script, link] = ["f", "link"].map(|name| bench.root.join(name));
    fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
    symlink("f", &link).unwrap();
    run(&bench, with(replace("one", "two"), "path", link.to_str())).await.unwrap();
    assert_eq!(bytes(&bench), b"echo two\n");
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(script).unwrap().permissions().mode() & 0o777, 0o755);

    run(&bench, undo()).await.unwrap();
    assert_eq!(bytes(&bench), b"echo one\n");
}

#[tokio::test]
async fn an_edit_reports_a_masked_snippet_and_diff() {
    let bench = bench_with(format!("a\nb\nc\nd\n{SECRET}\ne\nf\ng\nh\ni\n")).await;
    let output = bench.call(&FileEditor, replace("\ne\n", "\nE\n")).await.unwrap();
    let snippet = "Edited f. It has 10 lines.\n3\tc\n4\td\n5\t<secret:KEY>\n6\tE\n7\tf\n8\tg\n9\th\n";
    assert_eq!(text_of(&output.content), snippet);
    let diff = "--- f\n+++ f\n@@ -3,7 +3,7 @@\n c\n d\n <secret:KEY>\n-e\n+E\n f\n g\n h\n";
    assert_eq!(output.details, Some(Details::Edit { path: "f".into(), diff: diff.into() }));
}

#[tokio::test]
async fn the_report_of_a_large_edit_is_bounded() {
    let output = Bench::new().await.call(&FileEditor, create(&"some words\n".repeat(9000))).await.unwrap();
    let text = text_of(&output.content);
    assert!(text.len() < 400 && text.contains("[lines 8-8993 not shown]"), "{text}");
    let Some(Details::Edit { diff, .. }) = output.details else { panic!("no diff") };
    assert!(diff.len() < 33_000 && diff.starts_with("--- /dev/null\n") && diff.ends_with("more lines]\n"));
}
