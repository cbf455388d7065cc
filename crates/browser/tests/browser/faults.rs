use ironhand_browser::BrowserSettings;
use ironhand_events::{Outcome, TimeLimit};
use ironhand_tools::Context;
use serde_json::json;

use crate::rig::{Rig, holds, html, lacks};

#[tokio::test]
async fn a_browser_that_cannot_start_is_explained_and_fetch_still_works() {
    for (executable, words) in
        [("no such 'browser", "browser.executable is no such 'browser"), ("false", "exit code 1")]
    {
        let settings = BrowserSettings { executable: Some(executable.into()), ..Default::default() };
        let rig = Rig::with(settings, [html("/", "Hello")]).await;
        holds(&rig.error("navigate", json!({ "url": rig.origin })).await, &[words, "`fetch`"]);
        assert_eq!(rig.text("fetch", json!({ "url": rig.origin })).await, "Hello");
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_page_that_never_loads_is_stopped_and_the_tab_goes_on() {
    let settings = BrowserSettings { load_timeout: Some(TimeLimit::seconds(5)), ..Default::default() };
    let routes =
        [html("/", "<a href=/never>Stall</a><img src=/never>"), html("/busy", "<script>for (;;);</script>")];
    let rig = Rig::with(settings, routes).await;
    let waiting = format!("waiting for GET {}", rig.url("/never"));
    holds(&rig.error("navigate", json!({ "url": rig.url("/never") })).await, &["within 5 s", &waiting]);
    holds(&rig.open("/").await, &["[1] link \"Stall\"", &waiting]);
    holds(&rig.error("click", json!({ "index": 1 })).await, &["within 5 s", &waiting]);
    holds(&rig.error("navigate", json!({ "url": rig.url("/busy") })).await, &["A script kept it busy"]);
    holds(&rig.open("/missing").await, &["status 404", "No such page"]);
    holds(&rig.error("navigate", json!({ "url": "javascript:1" })).await, &["not javascript"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_endless_loop_is_stopped() {
    let rig = Rig::new([html("/", "<button onclick='for (;;);'>Spin</button>")]).await;
    rig.open("/").await;
    holds(&rig.error("click", json!({ "index": 1 })).await, &["endless loop"]);
    holds(&rig.text("get_state", json!({})).await, &["[1] button \"Spin\""]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn it_restarts_with_a_notice_after_the_sandbox_has_stopped() {
    let rig = Rig::new([html("/", "<button>Go</button>")]).await;
    lacks(&rig.open("/").await, "afresh");
    rig.bench.workspace.stop().await;
    holds(&rig.open("/").await, &["started afresh", "[2] button"]);
    holds(&rig.error("click", json!({ "index": 1 })).await, &["no longer"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_interrupt_ends_a_wait() {
    let rig = Rig::new([]).await;
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let interrupt = async {
        let connection = silent.accept().await;
        rig.bench.interrupt.cancel();
        connection
    };
    let navigate = rig.call("navigate", json!({ "url": silent.local_addr().unwrap().to_string() }));
    assert_eq!(tokio::join!(navigate, interrupt).0.unwrap().outcome, Outcome::Interrupted);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn browsers_in_one_sandbox_share_nothing() {
    let page = "<script>document.write(`[${document.cookie}]`); document.cookie = 'a=1; max-age=99'</script>";
    let first = Rig::new([html("/", page)]).await;
    let tools = ironhand_browser::browser(&BrowserSettings::default()).0.tools;
    let second = Rig { bench: first.bench.clone(), origin: first.origin.clone(), tools };
    first.open("/").await;
    holds(&second.open("/").await, &["\n[]"]);
    holds(&first.open("/").await, &["\n[a=1]"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn it_restarts_with_a_notice_after_chromium_was_killed() {
    let settings = BrowserSettings { executable: Some("./noting".into()), ..Default::default() };
    let rig = Rig::with(settings, [html("/", "Hello")]).await;
    let sandbox = Context::new(rig.bench.clone());
    sandbox.write_file("noting", "#!/bin/sh\necho $$ >pid\nexec chromium \"$@\"\n").await.unwrap();
    sandbox.exec("chmod +x noting").await.unwrap();
    rig.open("/").await;
    assert_eq!(sandbox.exec("kill -9 $(<pid)").await.unwrap().exit_code, 0);
    holds(&rig.open("/").await, &["started afresh", "Hello"]);
}
