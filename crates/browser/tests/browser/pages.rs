use ironhand_events::{Content, text_of};
use ironhand_tools::testing::SECRET;
use serde_json::json;

use crate::rig::{Rig, holds, html, index, lacks, response};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_script_rendered_page_is_shown_with_what_went_wrong_in_it() {
    let page = r#"<div id=app></div><p style="display: none">Unseen</p><img src=/logo.png><script>
        console.log('started'); console.error('bad state', { code: 7 }, '😀'.slice(0, 1));
        fetch('/items').then(answer => answer.json()).then(items => {
            app.attachShadow({ mode: 'open' }).innerHTML =
                `<h2>${items[0]}</h2><a href=/more>More</a><button onclick="missing()">Break</button>`;
        })</script>"#;
    let rig = Rig::new([html("/", page), response("/items", "200 OK", r#"["Kettle"]"#)]).await;
    rig.open("/").await;
    let page = rig.open("/").await;
    let failed = format!("Failed request: status 404, GET {}", rig.url("/logo.png"));
    holds(&page, &["Console error: bad state {code: 7} \u{fffd}", &failed]);
    lacks(&page, "started");
    rig.text("wait_for", json!({ "text": "## Kettle" })).await;
    holds(&rig.error("wait_for", json!({ "text": "Unseen", "seconds": 0 })).await, &["did not appear"]);

    let state = rig.call("get_state", json!({ "include_screenshot": true })).await.unwrap().content;
    let [Content::Text { text: page }, Content::Image { blob, .. }] = &state[..] else { panic!("{state:?}") };
    assert!(rig.bench.blobs.lock().unwrap()[blob].starts_with(b"\x89PNG"));
    holds(page, &["Console log: started"]);
    lacks(page, "bad state");
    holds(&rig.click(page, "button").await, &["ReferenceError: missing is not defined", "has not changed"]);

    assert_eq!(rig.text("get_content", json!({})).await, "## Kettle\n\nMoreBreak");
    holds(
        &rig.text("get_content", json!({ "extract_links": true })).await,
        &[&format!("[More]({}/more)", rig.origin)],
    );
    rig.text("resize", json!({ "width": 400, "height": 300 })).await;
    let script = "const h = app.shadowRoot.firstChild; [h, await Promise.resolve(innerWidth)]";
    let value = rig.call("evaluate", json!({ "script": script })).await.unwrap().value;
    assert_eq!(value, Some(json!(["<h2>Kettle</h2>", 400])));
    holds(&rig.error("evaluate", json!({ "script": "nothing" })).await, &["nothing is not defined"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_frame_from_another_site_is_read_and_used() {
    let page = r#"Outside<iframe title=Payment id=pay style="display: block; margin: 2000px 200px"></iframe>
        <iframe sandbox srcdoc="<p>Boxed"></iframe><script>pay.src = `http://localhost:${location.port}/inner`</script>"#;
    let inner = r#"<input aria-label=Card id=card><button onclick="this.after(`Paid by ${card.value}`)">Pay</button>"#;
    let rig = Rig::new([html("/", page), html("/inner", inner)]).await;
    let page = rig.open("/").await;
    holds(&page, &["Outside\n<iframe \"Payment\">\n[1] textbox \"Card\"", "Boxed"]);
    rig.text("type", json!({ "index": 1, "text": "42" })).await;
    holds(&rig.click(&page, "button").await, &["Paid by 42"]);
    holds(&rig.text("get_content", json!({})).await, &["Outside", "/inner]", "Paid by 42"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn tabs_open_switch_and_close() {
    let first = "<title>First</title><a href=/second target=_blank>Popup</a> <a href=/second>Link</a>";
    let second = "<title>Second</title><button onclick=window.close()>Close</button>";
    let rig = Rig::new([html("/", first), html("/second", second)]).await;
    let page = rig.open("/").await;
    holds(&rig.error("go_back", json!({})).await, &["no earlier page"]);
    let popup = rig.click(&page, "link \"Popup").await;
    holds(&popup, &["Tab 2: \"Second\"", "2 tabs open"]);
    holds(&rig.error("click", json!({ "index": 1 })).await, &["[1] is in tab 1"]);
    holds(&rig.click(&popup, "button").await, &["Tab 1: \"First\""]);

    holds(
        &rig.text("click", json!({ "index": index(&page, "link \"Link"), "new_tab": true })).await,
        &["Tab 3: \"Second"],
    );
    holds(&rig.text("switch_tab", json!({ "tab_id": "1" })).await, &["[1] link \"Popup\""]);
    let origin = &rig.origin;
    assert_eq!(
        rig.text("list_tabs", json!({})).await,
        format!("Tab 1: \"First\" {origin}/ (current)\nTab 3: \"Second\" {origin}/second")
    );
    holds(&rig.error("close_tab", json!({ "tab_id": "2" })).await, &["There is no tab"]);
    holds(&rig.text("close_tab", json!({ "tab_id": 1 })).await, &["Tab 3"]);
    holds(&rig.text("close_tab", json!({ "tab_id": "3" })).await, &["Tab 4", "blank"]);
    holds(&rig.text("navigate", json!({ "url": origin, "new_tab": true })).await, &["Tab 5: \"First\""]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_long_page_is_shown_around_the_viewport_and_masked_before_it_is_cut() {
    let rows: String = (0..1500).map(|row| format!("<p>Row {row}.</p>")).collect();
    let page = format!("<button>{}{SECRET}</button>{rows}", "x".repeat(185));
    let rig = Rig::new([html("/", &page)]).await;
    let opened = rig.call("navigate", json!({ "url": rig.origin })).await.unwrap();
    let top = text_of(&opened.content);
    holds(&top, &["x<secret:KEY>", "Row 0.", "more lines]"]);
    lacks(&top, "Row 1499.");
    holds(opened.value.unwrap()["outline"].as_str().unwrap(), &["Row 1499."]);
    holds(&rig.text("scroll", json!({})).await, &["showing pixels 800-1600"]);
    let bottom = rig.text("scroll", json!({ "direction": "down", "pages": 100 })).await;
    holds(&bottom, &["Row 1499."]);
    lacks(&bottom, "Row 0.");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn files_downloads_and_pages_without_scripts_work() {
    let rig = Rig::new([
        response(
            "/",
            "200 OK\r\nContent-Type: text/html\r\nContent-Security-Policy: sandbox",
            "<a href=/a>On</a>",
        ),
        response("/a", "200 OK\r\nContent-Type: text/plain", "Plain"),
        response("/data.csv", "200 OK\r\nContent-Disposition: attachment", "1,2"),
    ])
    .await;
    let page = rig.open("/").await;
    assert_eq!(rig.text("get_content", json!({})).await, "On");
    holds(&rig.click(&page, "link").await, &["Plain"]);
    holds(&rig.open("/data.csv").await, &["Download: data.csv"]);
    std::fs::write(rig.bench.root.join("page.html"), "<p>From disk").unwrap();
    holds(&rig.text("navigate", json!({ "url": "./page.html" })).await, &["From disk"]);
    holds(&rig.error("navigate", json!({ "url": "./gone.html" })).await, &["ERR_FILE_NOT_FOUND"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_page_too_large_to_outline_can_still_be_read() {
    let rig = Rig::new([html("/", &format!("<p>Start{}", "<p>x".repeat(21_000)))]).await;
    holds(&rig.open("/").await, &["may be too large"]);
    holds(&rig.text("get_content", json!({})).await, &["Start", "start_from_char="]);
}
