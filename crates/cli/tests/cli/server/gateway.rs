//! Previews, on host names of their own.

use ironhand_testkit::Answer;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::served::{Served, answer};
use crate::trial::{Trial, assert_holds, wait_until};

/// It answers with the headers that it got, and writes its port to a file.
const ECHO: &str = "
import http.server, os
class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(self.path.encode() + bytes(self.headers))
server = http.server.HTTPServer(('127.0.0.1', 0), Echo)
print(server.server_port, file=open('next', 'w'), end='', flush=True); os.rename('next', 'port')
server.serve_forever()
";

fn serving(trial: &Trial, server: &Served) -> (String, Value) {
    trial.write("echo.py", ECHO);
    let at = server.play(json!({}));
    wait_until("the port", || trial.has("port"));
    (at, json!({"port": trial.read("port").parse::<u16>().unwrap()}))
}

/// It goes to the server's address, as a browser would have it.
pub(crate) fn visit(server: &Served, host: &str, path: &str) -> RequestBuilder {
    let client = Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    client.get(format!("{}{path}", server.url)).header("Host", host)
}

pub(crate) fn parts(link: &Value) -> (&str, &str) {
    let rest = link["url"].as_str().unwrap().split_once("://").unwrap().1;
    rest.split_at(rest.find('/').unwrap())
}

#[test]
fn a_ticket_opens_one_port_and_nothing_of_the_servers_reaches_it() {
    let trial = Trial::new([Answer::shell("python3 echo.py 2>/dev/null &")]);
    let server = Served::start(&trial, &[]);
    let (at, port) = serving(&trial, &server);
    let link = server.post(&format!("{at}/previews"), port.clone());
    let (host, entrance) = parts(&link);
    let status = |request: RequestBuilder| request.send().unwrap().status().as_u16();
    assert_eq!(status(visit(&server, host, "/")), 403);

    let enter = |path: &str| visit(&server, host, &format!("{entrance}&path={path}")).send().unwrap();
    assert_eq!(
        ["/a%3Fb", "//elsewhere", "/%5Celsewhere", "/%09/elsewhere"]
            .map(|path| enter(path).headers()["location"].clone()),
        ["/a?b", "/", "/", "/"]
    );
    let cookie = enter("/").headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
    let with_cookie =
        |host: &str, path: &str| visit(&server, host, path).header("Cookie", format!("a=1; {cookie}; b=2"));
    let echoed = with_cookie(host, "/api/v1/settings").send().unwrap().text().unwrap();
    assert!(echoed.starts_with("/api/v1/settings") && !echoed.contains("ironhand-"), "{echoed}");
    assert_holds(&echoed, "cookie: a=1; b=2\n");

    let editor = host.replacen(&port["port"].to_string(), "code", 1);
    assert_eq!(
        [
            visit(&server, &editor, entrance),
            with_cookie(&editor, "/"),
            with_cookie(host, "/").header("Origin", "http://other.localhost")
        ]
        .map(status),
        [403; 3]
    );
    assert_eq!(status(server.bare("GET", "/api/v1/settings").header("Cookie", &cookie)), 401);

    server.ok("DELETE", &format!("{at}/sandbox"), Value::Null);
    assert_holds(&with_cookie(host, "/").send().unwrap().text().unwrap(), "the sandbox has ended");
}

#[test]
fn from_another_machine_it_needs_a_domain() {
    let trial = Trial::new([Answer::shell("python3 echo.py 2>/dev/null &")]);
    let ask = |server: &Served, at: &str, port: &Value| {
        answer(
            server
                .request("POST", &format!("{at}/previews"))
                .header("Host", "192.0.2.1")
                .body(port.to_string()),
        )
    };
    let server = Served::start(&trial, &["--set", "server.previews=https://*.preview.example"]);
    let (at, port) = serving(&trial, &server);
    let (_, link) = ask(&server, &at, &port);
    let (host, entrance) = parts(&link);
    assert!(link["url"].as_str().unwrap().starts_with("https://") && host.ends_with(".preview.example"));
    assert_eq!(visit(&server, host, entrance).send().unwrap().status(), 303);

    assert_holds(&ask(&Served::start(&trial, &[]), &at, &port).1.to_string(), "server.previews");
    trial
        .ironhand(&["serve", "--set", "server.previews=https://example.com/*"])
        .expect(2)
        .says("server.previews");
}

#[test]
fn without_code_server_the_fix_is_named() {
    let mut trial = Trial::new([]);
    let folders =
        std::env::split_paths(&trial.env["PATH"]).filter(|folder| !folder.join("code-server").exists());
    trial.set_env("PATH", std::env::join_paths(folders.collect::<Vec<_>>()).unwrap().display());
    let server = Served::start(&trial, &[]);
    server.refuses(
        "POST",
        &format!("{}/editor", server.create(json!({}))),
        Value::Null,
        404,
        "code-server is not on the sandbox's PATH",
    );
}
