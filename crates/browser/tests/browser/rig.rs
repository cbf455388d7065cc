//! A site on loopback, and the tools to visit it with.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use ironhand_browser::BrowserSettings;
use ironhand_events::text_of;
use ironhand_tools::testing::Bench;
use ironhand_tools::{Tool, ToolError, ToolOutput};
use serde_json::{Value, json};

pub(crate) struct Rig {
    pub bench: Arc<Bench>,
    pub origin: String,
    pub tools: Vec<Arc<dyn Tool>>,
}

/// A path, and the whole response to it. `/never` gets none, and any other path gets 404.
pub(crate) type Route = (&'static str, Vec<u8>);

pub(crate) fn response(path: &'static str, head: &str, body: impl AsRef<[u8]>) -> Route {
    (path, [format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n").as_bytes(), body.as_ref()].concat())
}

pub(crate) fn html(path: &'static str, body: &str) -> Route {
    response(path, "200 OK\r\nContent-Type: text/html; charset=utf-8", format!("<!doctype html>{body}"))
}

impl Rig {
    pub(crate) async fn new(routes: impl Into<Vec<Route>>) -> Self {
        Self::with(BrowserSettings::default(), routes).await
    }

    pub(crate) async fn with(settings: BrowserSettings, routes: impl Into<Vec<Route>>) -> Self {
        let tools = [ironhand_browser::tools(), ironhand_browser::browser(&settings).0.tools].concat();
        Self { bench: Bench::new().await, origin: serve(routes.into()), tools }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// `name` may leave out `browser_`.
    pub(crate) async fn call(&self, name: &str, arguments: Value) -> Result<ToolOutput, ToolError> {
        let tool = self.tools.iter().find(|tool| tool.spec().name.trim_start_matches("browser_") == name);
        self.bench.call(&**tool.unwrap(), arguments).await
    }

    pub(crate) async fn text(&self, name: &str, arguments: Value) -> String {
        text_of(&self.call(name, arguments).await.unwrap().content)
    }

    pub(crate) async fn error(&self, name: &str, arguments: Value) -> String {
        self.call(name, arguments).await.unwrap_err().to_string()
    }

    pub(crate) async fn open(&self, path: &str) -> String {
        self.text("navigate", json!({ "url": self.url(path) })).await
    }

    /// Clicks what `outline` numbers and calls `label`.
    pub(crate) async fn click(&self, outline: &str, label: &str) -> String {
        self.text("click", json!({ "index": index(outline, label) })).await
    }
}

fn serve(routes: Vec<Route>) -> String {
    let (server, routes) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(routes));
    let origin = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let routes = routes.clone();
            std::thread::spawn(move || {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                let path = head.split([' ', '?']).nth(1).unwrap_or_default();
                let _ = match routes.iter().find(|route| route.0 == path) {
                    Some((_, bytes)) => client.write_all(bytes),
                    None if path == "/never" => client.read(&mut [0]).map(drop),
                    None => client.write_all(&response("", "404 Not Found", "No such page").1),
                };
            });
        }
    });
    origin
}

#[track_caller]
pub(crate) fn index(outline: &str, label: &str) -> u64 {
    let end = outline.find(&format!("] {label}")).unwrap_or_else(|| panic!("no {label} in:\n{outline}"));
    outline[..end].rsplit('[').next().unwrap().parse().unwrap()
}

#[track_caller]
pub(crate) fn holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[track_caller]
pub(crate) fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}
