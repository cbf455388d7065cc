//! The scraper example, with a model that takes its edits from what the browser showed.

use ironhand_testkit::{Answer, Provider};
use serde_json::json;

use crate::examples::run_example;

/// Replaces the class `old` with the one that the browser found on the element holding `text`.
fn replace_class(old: &'static str, text: &'static str) -> Answer {
    Answer::with(move |request| {
        let body = String::from_utf8_lossy(&request.body);
        let before = body.split_once(&format!("\\\">{text}<")).unwrap().0;
        let new = before.rsplit('"').next().unwrap();
        let edit = json!({ "command": "str_replace", "path": "scraper.py", "old_str": old, "new_str": new });
        Answer::call("file_editor", edit)
    })
}

#[test]
#[ignore = "needs Chromium"]
fn the_scraper_is_repaired_and_half_a_repair_is_sent_back() {
    let provider = Provider::start([
        Answer::with(|request| {
            let body = String::from_utf8_lossy(&request.body);
            let url = body.split_once("`python3 scraper.py ").unwrap().1.split('`').next().unwrap();
            Answer::call("browser_navigate", json!({ "url": url }))
        }),
        Answer::call("browser_evaluate", json!({ "script": "document.querySelector('article')" })),
        Answer::call("file_editor", json!({ "command": "view", "path": "scraper.py" })),
        replace_class("product-price", "24.00"),
        Answer::finish("Half done."),
        replace_class("product-name", "Kettle"),
        Answer::finish("Repaired."),
    ]);
    let (printed, _) = run_example("repair_scraper", &provider);
    assert!(provider.results()[0].contains("## Kettle\n24.00"), "{:?}", provider.results());
    assert!(printed.starts_with("Repaired.") && printed.contains("NAME_CLASS = \"card-title\""), "{printed}");
}
