use ironhand_events::text_of;
use ironhand_tools::testing::SECRET;
use serde_json::json;

use crate::rig::{Rig, holds, html, lacks, response};

#[test]
fn its_spec_is_small_and_it_only_reads() {
    let fetch = &ironhand_browser::tools()[0];
    assert!(serde_json::to_string(&fetch.spec()).unwrap().len() < 450);
    assert!(fetch.is_read_only(&json!({})));
}

#[tokio::test]
async fn a_page_comes_as_markdown_from_where_it_moved_to() {
    let page = "<title>Unseen</title><style>p {}</style><h1>Guide</h1><p>Read <a href=next>on</a> now.</p>\
                <ul><li>one</ul><pre><code>a_b *c</code></pre><table><tr><td>x<td>y<tr><td>1<td>2</table>";
    let rig =
        Rig::new([response("/old", "302 Found\r\nLocation: /docs/new", ""), html("/docs/new", page)]).await;
    let origin = &rig.origin;
    assert_eq!(
        rig.text("fetch", json!({ "url": rig.url("/old") })).await,
        format!(
            "[Redirected to {origin}/docs/new]\n# Guide\n\nRead [on]({origin}/docs/next) now.\n\n- one\n\n\
             ```\na_b *c\n```\n\n| x | y |\n|---|---|\n| 1 | 2 |"
        )
    );
    holds(&rig.text("fetch", json!({ "url": rig.url("/old"), "raw": true })).await, &[page]);
}

#[tokio::test]
async fn charsets_are_taken_from_the_header_the_page_or_the_bytes() {
    let rig = Rig::new([
        response("/header", "200 OK\r\nContent-Type: text/plain; charset=\"KOI8-R\"", b"\xc4\xc1"),
        response("/meta", "200 OK\r\nContent-Type: text/html", b"<meta charset=shift_jis>\x93\xfa\x96\x7b"),
        response("/mark", "200 OK", b"\xff\xfeh\0i\0"),
        response("/bare", "200 OK", "café"),
    ])
    .await;
    for (path, text) in [("/header", "да"), ("/meta", "日本"), ("/mark", "hi"), ("/bare", "café")] {
        assert_eq!(rig.text("fetch", json!({ "url": rig.url(path) })).await, text);
    }
}

#[tokio::test]
async fn long_text_comes_in_pages_that_split_no_secret() {
    let body = format!("{}{SECRET} the end", "é".repeat(14_991));
    let rig = Rig::new([
        response("/long", "200 OK", &body),
        response("/huge", "200 OK", "word\n".repeat(1_100_000)),
    ])
    .await;
    let url = rig.url("/long");
    let first = rig.call("fetch", json!({ "url": url })).await.unwrap();
    let text = text_of(&first.content);
    let (shown, footer) = text.split_once('\n').unwrap();
    let next: u64 = footer.rsplit('=').next().unwrap().trim_end_matches(".]").parse().unwrap();
    let whole = shown.to_owned() + &rig.text("fetch", json!({ "url": url, "start_from_char": next })).await;
    assert_eq!(whole, body.replace(SECRET, "<secret:KEY>"));
    assert_eq!(first.value, Some(whole.into()));
    holds(&rig.error("fetch", json!({ "url": url, "start_from_char": 99_999 })).await, &["has only 15011"]);
    holds(
        &rig.text("fetch", json!({ "url": rig.url("/huge") })).await,
        &["The end is missing", "of 5000000"],
    );
}

#[tokio::test]
async fn what_cannot_be_fetched_is_explained() {
    let rig = Rig::new([
        response("/picture", "200 OK\r\nContent-Type: image/png", b"\x89PNG\0\0"),
        response("/loop", "302 Found\r\nLocation: /loop", ""),
        response("/broken", "200 OK\r\nContent-Length: 100", format!("key {}", &SECRET[..15])),
    ])
    .await;
    for (url, words) in [
        (rig.url("/missing"), "status 404.\nNo such page"),
        (rig.url("/picture"), "not text (6 bytes, image/png)"),
        (rig.url("/loop"), "too many redirects"),
        ("./notes.txt".into(), "only http and https"),
        ("two words".into(), "is not a URL"),
    ] {
        holds(&rig.error("fetch", json!({ "url": url })).await, &[words]);
    }
    let broken = rig.text("fetch", json!({ "url": rig.url("/broken") })).await;
    holds(&broken, &["The end is missing", "key"]);
    lacks(&broken, &SECRET[..5]);
}
