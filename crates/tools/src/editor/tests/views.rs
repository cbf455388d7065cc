use std::fs;

use ironhand_events::{BlobId, Content};

use super::*;
use crate::testing::SECRET;

async fn shown(file: impl AsRef<[u8]>, call: Value) -> String {
    run(&bench_with(file).await, call).await.unwrap()
}

/// The parts of a PNG that the editor reads.
fn png(width: u32, height: u32, data_length: usize) -> Vec<u8> {
    let header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    [&header[..], &width.to_be_bytes(), &height.to_be_bytes(), &vec![0; data_length], b"IEND\xaeB`\x82"]
        .concat()
}

#[tokio::test]
async fn text_is_numbered_and_its_form_is_named() {
    let range = |first: i64, last: i64| with(view(), "view_range", [first, last]);
    let cases: [(&[u8], _, _); 8] = [
        (b"a\n\tb\n\n", view(), "f: lines 1-3 of 3\n1\ta\n2\t\tb\n3\t\n"),
        (b"a\nb\nc\n", range(2, 2), "f: lines 2-2 of 3\n2\tb\n"),
        (b"a\nb\nc\n", range(3, 99), "f: lines 3-3 of 3\n3\tc\n"),
        (b"a\r\nb", range(2, -1), "f: lines 2-2 of 2 (CRLF line ends, no final newline)\n2\tb\n"),
        (b"a\rb\r", view(), "f: lines 1-2 of 2 (CR line ends)\n1\ta\n2\tb\n"),
        (b"\xff\xfea\0\n\0", view(), "f: lines 1-1 of 1 (UTF-16LE, byte-order mark)\n1\ta\n"),
        (b"", view(), "f is empty."),
        (b"\x01\0\x02\0", view(), "f is a binary file of 4 bytes. Use the terminal to inspect it."),
    ];
    for (file, call, expected) in cases {
        assert_eq!(shown(file, call).await, expected);
    }
    check_refused("a\n", range(2, 3), &["starts at line 2, but f has 1 line."]).await;
    check_refused("a\n", with(view(), "path", "g"), &["g does not exist. Relative paths start at"]).await;
    check_refused("a\n", with(replace("a", "b"), "path", "."), &["is a directory"]).await;
}

#[tokio::test]
async fn a_long_file_is_cut_at_a_line_and_can_be_continued() {
    let file: String = (1..=3000).map(|number| format!("line {number}\n")).collect();
    let text = shown(&file, view()).await;
    assert!(text.len() < 16_200);
    let end = "1214\tline 1214\n[Lines 1215-3000 did not fit. To go on, use view_range [1215, 3000].]\n";
    assert!(text.ends_with(end), "{}", &text[15_900..]);

    let error = run(&bench_with(vec![b'a'; (10 << 20) + 1]).await, view()).await.unwrap_err();
    assert!(error.contains("too large"), "{error}");
}

#[tokio::test]
async fn a_long_line_is_masked_before_it_is_cut() {
    let text = shown(format!("{}{SECRET}{}\n", "é".repeat(1990), "x".repeat(500)), view()).await;
    assert!(text.contains("é<secret:KE [line cut: 502 more characters]\n"), "{text}");
}

#[tokio::test]
async fn a_directory_is_listed_two_deep() {
    let bench = bench_with("").await;
    for folder in
        [".git/objects", "node_modules/left", "pkg/only/lone/x", "pkg/only/lone/y", "src/deep/deeper"]
    {
        fs::create_dir_all(bench.root.join(folder)).unwrap();
    }
    fs::write(bench.root.join("src/a.rs"), "").unwrap();
    std::os::unix::fs::symlink("src", bench.root.join("link")).unwrap();
    let text = run(&bench, with(view(), "path", ".")).await.unwrap();
    let (_, entries) = text.split_once('\n').unwrap();
    assert_eq!(
        entries,
        ".git/...\nf\nlink -> src\nnode_modules/...\npkg/only/lone/\n  x/...\n  y/...\nsrc/\n  a.rs\n  deep/...\n"
    );

    for number in 0..400 {
        fs::write(bench.root.join(format!("src/{number:0>100}")), "").unwrap();
    }
    for (path, says) in [(".", "  [362 more]\n"), ("src", "[244 more not shown.")] {
        let text = run(&bench, with(view(), "path", path)).await.unwrap();
        assert!(text.len() < 16_200 && text.contains(says), "{text}");
    }
}

#[tokio::test]
async fn an_image_is_known_by_its_content() {
    let gif = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;".to_vec();
    let jpeg = b"\xff\xd8\xff\xc0\0\x0b\x08\0\x01\0\x01\x01\x01\x11\0\xff\xd9".to_vec();
    let webp = b"RIFF\x1a\0\0\0WEBPVP8L\r\0\0\0/\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0".to_vec();
    for (file, kind) in [(png(2000, 1, 9), "png"), (gif, "gif"), (jpeg, "jpeg"), (webp, "webp")] {
        let output = bench_with(&file).await.call(&FileEditor, view()).await.unwrap();
        let image = Content::Image { media_type: format!("image/{kind}"), blob: BlobId::of(&file) };
        assert_eq!(output.content.last(), Some(&image));
    }
    assert!(shown("GIF89a is a format\n", view()).await.contains("1\tGIF89a is"));
}

#[tokio::test]
async fn an_image_that_may_not_be_sent_is_refused() {
    for (file, says) in [
        (png(1, 8001, 9), "could not be scaled down"),
        (png(1, 1, 99)[..60].to_vec(), "incomplete"),
        ([png(1, 1, 9), SECRET.into()].concat(), "hold a secret"),
    ] {
        let bench = bench_with(file).await;
        let error = run(&bench, view()).await.unwrap_err();
        assert!(error.contains(says), "{error}");
        assert!(bench.blobs.lock().unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_large_image_is_scaled_down() {
    let encode = |image: image::RgbImage| {
        let mut file = Vec::new();
        image.write_to(&mut std::io::Cursor::new(&mut file), image::ImageFormat::Png).unwrap();
        file
    };
    let wide = encode(image::RgbImage::new(4000, 20));
    let heavy = [encode(image::RgbImage::new(10, 10)), vec![0; 4 << 20]].concat();
    for (file, caption, size) in
        [(wide, "4000x20 pixels, shown at 2000x10", (2000, 10)), (heavy, "10x10 pixels", (10, 10))]
    {
        let bench = bench_with(file).await;
        assert!(run(&bench, view()).await.unwrap().contains(caption));
        let shown = bench.blobs.lock().unwrap().values().next().unwrap().clone();
        assert!(shown.len() < 100_000);
        assert_eq!(image::load_from_memory(&shown).unwrap().to_rgb8().dimensions(), size);
    }
}
