use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1252};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::testing::seeded;

/// A way to store text, with a first line that makes it recognisable.
#[derive(Debug, Clone)]
struct Form {
    heading: &'static str,
    /// What `*` in a generated line stands for.
    special: &'static str,
    encode: fn(&str) -> Vec<u8>,
}

fn forms() -> Vec<Form> {
    let form = |heading, special, encode| Form { heading, special, encode };
    let damaged: fn(&str) -> Vec<u8> =
        |text| text.split('?').map(str::as_bytes).collect::<Vec<_>>().join(&0xff);
    vec![
        form("plain", "😀", |text| text.into()),
        form("\u{feff}marked", "é", |text| text.into()),
        form("éééééééé", "?é", damaged),
        form("\u{feff}little", "😀", |text| utf16(text, u16::to_le_bytes)),
        form("\u{feff}big", "\u{a0d}", |text| utf16(text, u16::to_be_bytes)),
        form("café crème, déjà vu", "é", |text| WINDOWS_1252.encode(text).0.into()),
        form("这是一个中文注释，用来说明程序", "丂", |text| GBK.encode(text).0.into()),
        form("これは日本語のコメントです", "表", |text| SHIFT_JIS.encode(text).0.into()),
    ]
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

proptest! {
    #![proptest_config(seeded(192))]

    #[test]
    fn an_edit_leaves_every_other_byte_and_undo_restores_all(
        form in select(forms()),
        lines in vec(("[ab@\\\\ \t*]{0,6}", select(vec!["\n", "\r\n"])), 1..8),
        chosen: Index,
        has_final_newline: bool,
        command in 0..3,
    ) {
        let chosen = chosen.index(lines.len());
        let (line, own_end) = (lines[chosen].0.replace('*', form.special), lines[chosen].1);
        let file = |mark: &str| {
            let mut text = format!("{}\n", form.heading);
            for (index, (line, end)) in lines.iter().enumerate() {
                text.extend([line.as_str(), if index == chosen { mark } else { "" }, end]);
            }
            text += if has_final_newline { "" } else { "last" };
            (form.encode)(&text.replace('*', form.special))
        };
        let (line, number) = (line.replace('?', "\u{fffd}"), chosen as i64 + 2);
        let (call, expected) = match command {
            0 => (replace(&format!("{line}<X>"), &format!("{line}<Y\nZ>")), format!("<Y{own_end}Z>")),
            1 => (replace_lines(number, number, &format!("{line}<Y>")), "<Y>".into()),
            _ => (replace("<X>", ""), String::new()),
        };
        block_on(async {
            let bench = bench_with(file("<X>")).await;
            run(&bench, call).await.unwrap();
            assert_eq!(bytes(&bench), file(&expected));
            run(&bench, undo()).await.unwrap();
            assert_eq!(bytes(&bench), file("<X>"));
        });
    }

    #[test]
    fn any_call_on_any_bytes_fails_cleanly_or_can_be_undone(
        mark in select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe"]),
        body in vec(prop_oneof![any::<u8>(), select(b"ab \r\n\n".to_vec())], 0..24),
        old in "[ab \r\n\u{fffd}]{1,3}",
        new in "[ab \r\né\u{fffd}]{0,8}",
        line in 0..4_i64,
        command in 0..4_usize,
    ) {
        let before = [mark, &body].concat();
        let calls = [replace(&old, &new), insert(line, &new), replace_lines(1, line, &new), create(&new)];
        block_on(async {
            let bench = bench_with(&before).await;
            run(&bench, view()).await.unwrap();
            if run(&bench, calls[command].clone()).await.is_ok() && bytes(&bench) != before {
                run(&bench, undo()).await.unwrap();
            }
            assert_eq!(bytes(&bench), before);
        });
    }

    #[test]
    fn an_overwrite_gives_exactly_the_new_text(old in "[abé\n]{0,30}\n", new in "[abè\n]{0,30}") {
        block_on(async {
            let bench = bench_with(old.replace('\n', "\r\n")).await;
            run(&bench, view()).await.unwrap();
            run(&bench, create(&new)).await.unwrap();
            assert_eq!(bytes(&bench), new.replace('\n', "\r\n").as_bytes());
        });
    }
}
