//! The browser and `fetch`, in the sandbox.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;

use ironhand_testkit::Answer;
use serde_json::json;

use crate::trial::{BINARY, TASK, Trial, assert_holds, wait, wait_until};

const NOBODY: u32 = 65534;
const PAGE: &str = "<button onclick=\"this.after(6 * 7, ' counted')\">Count</button>";
/// A version manager's Python needs the real home.
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const START_SERVER: &str =
    "python3 serve.py >url 2>/dev/null & until [ -s url ]; do sleep 0.1; done; cat url";
const SERVER: &str = "import http.server as h
server = h.ThreadingHTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)
print(f'url=http://127.0.0.1:{server.server_port}/ ', flush=True)
server.serve_forever()";

/// Answers every request with `name` and the request's first line.
fn echo_server(name: &'static str) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let line = head.first().map_or("", String::as_str);
            let _ = write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{name} got {line}");
        }
    });
    url
}

fn visit(tool: &str, url: &str) -> Answer {
    Answer::call(tool, json!({ "url": url }))
}

/// Visits the address that the dev server printed.
fn visit_dev_server(tool: &'static str) -> Answer {
    Answer::with(move |request| {
        let body = String::from_utf8_lossy(&request.body);
        visit(tool, body.split_once("url=").unwrap().1.split(' ').next().unwrap())
    })
}

fn works_on_a_dev_server(mechanism: &str, user: Option<u32>, network: &str) {
    let mut trial = Trial::new([
        Answer::shell(START_SERVER),
        visit_dev_server("fetch"),
        visit_dev_server("browser_navigate"),
        Answer::call("browser_click", json!({ "index": 1 })),
        Answer::call("browser_get_state", json!({ "include_screenshot": true })),
    ]);
    trial.set_env("PATH", SYSTEM_PATH);
    trial.write("index.html", PAGE);
    trial.write("serve.py", SERVER);
    let mut command = trial.program(BINARY);
    if let Some(user) = user {
        // That user may not be able to reach the build folder.
        trial.sh(&format!(
            "chown -R {user}:{user} .. && {{ ln \"$0\" ../ironhand || cp \"$0\" ../ironhand; }}"
        ));
        command = trial.program(trial.workspace.with_file_name("ironhand"));
        command.uid(user).gid(user);
    }
    command.args(["run", TASK, "--network", network, "--set", &format!("sandbox.mechanism={mechanism}")]);
    wait(command.spawn().unwrap()).expect(0);

    let results = trial.provider.results();
    assert_eq!(results[1], "Count");
    assert_holds(&results[2], "[1] button \"Count\"");
    assert_holds(&results[3], "42 counted");
    assert_holds(trial.bodies().last().unwrap(), "data:image/png;base64,");
    wait_until("Chromium to end with the run", || trial.processes().is_empty());
}

#[test]
#[ignore = "needs Chromium"]
fn a_dev_server_under_landlock() {
    works_on_a_dev_server("landlock", None, "on");
}

#[test]
#[ignore = "needs Chromium and root"]
fn a_dev_server_under_landlock_unprivileged() {
    works_on_a_dev_server("landlock", Some(NOBODY), "on");
}

#[test]
#[ignore = "needs Chromium and bubblewrap"]
fn a_dev_server_under_bubblewrap_with_the_network_off() {
    works_on_a_dev_server("bubblewrap", None, "off");
}

#[test]
#[ignore = "needs Chromium, root and bubblewrap"]
fn a_dev_server_under_bubblewrap_unprivileged() {
    works_on_a_dev_server("bubblewrap", Some(NOBODY), "on");
}

fn obeys_the_network_policy(tool: &str, mechanism: &str) {
    let (url, mechanism) = (echo_server("The site"), format!("sandbox.mechanism={mechanism}"));
    for (network, words) in [("on", "The site got GET /"), ("off", "The sandbox's network is off")] {
        let results = Trial::new([visit(tool, &url)]).play(&["--network", network, "--set", &mechanism]);
        assert_holds(&results[0], words);
    }
}

#[test]
fn fetch_obeys_the_network_policy() {
    obeys_the_network_policy("fetch", "landlock");
}

#[test]
#[ignore = "needs Chromium and bubblewrap"]
fn the_browser_obeys_the_network_policy() {
    obeys_the_network_policy("browser_navigate", "landlock");
    obeys_the_network_policy("browser_navigate", "bubblewrap");
    obeys_the_network_policy("fetch", "bubblewrap");
}

#[test]
fn fetch_uses_the_commands_proxy_except_on_loopback() {
    let mut trial =
        Trial::new([visit("fetch", "http://docs.test/a"), visit("fetch", &echo_server("The site"))]);
    trial.set_env("HTTP_PROXY", echo_server("The proxy"));
    assert_eq!(
        trial.play(&[]),
        ["The proxy got GET http://docs.test/a HTTP/1.1", "The site got GET / HTTP/1.1"]
    );
}

#[test]
fn without_chromium_the_run_goes_on() {
    let url = echo_server("The site");
    let mut trial = Trial::new([visit("browser_navigate", &url), visit("fetch", &url)]);
    trial.sh("mkdir bin && ln -s \"$(type -P bash)\" bin/");
    trial.set_env("PATH", trial.workspace.join("bin").display());
    let results = trial.play(&[]);
    assert_holds(&results[0], "Chromium is not on the sandbox's PATH");
    assert_holds(&results[1], "The site got");
}

#[test]
#[ignore = "needs OpenSSL"]
fn fetch_trusts_the_commands_certificates() {
    let secure = "import ssl
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('site.pem', 'site.key')
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(f'url=https";
    for (is_trusted, words) in [(true, "Count"), (false, "UnknownIssuer")] {
        let mut trial = Trial::new([Answer::shell(START_SERVER), visit_dev_server("fetch")]);
        trial.set_env("PATH", SYSTEM_PATH);
        trial.write("index.html", PAGE);
        trial.write("serve.py", SERVER.replace("print(f'url=http", secure));
        trial.sh("make='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
            $make -subj /CN=authority -keyout authority.key -out authority.pem
            $make -subj /CN=site -keyout site.key -out site.pem -CA authority.pem -CAkey authority.key \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE");
        if is_trusted {
            trial.set_env("REQUESTS_CA_BUNDLE", trial.workspace.join("authority.pem").display());
        }
        assert_holds(&trial.play(&[])[1], words);
    }
}
