//! Streamable HTTP, with headers and with OAuth.

use std::io::{BufRead, BufReader};

use ironhand_testkit::Answer;
use serde_json::json;

use super::{Web, call};
use crate::trial::{Ended, Trial, assert_holds, snapshot, wait};

/// Comes back once with the wrong state, as a stale tab would, and then follows the login page.
const BROWSER: &str = "
import sys, urllib.error, urllib.parse, urllib.request
back = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(sys.argv[1]).query))['redirect_uri']
try:
    urllib.request.urlopen(back + '?code=stale&state=stale')
    sys.exit('a wrong state was accepted')
except urllib.error.HTTPError:
    urllib.request.urlopen(sys.argv[1]).read()
";

fn log_in(trial: &Trial, more_query: &str) -> Ended {
    let mut login = trial.spawn(&["mcp", "login", "web"]);
    let lines = BufReader::new(login.stdout.as_mut().unwrap()).lines();
    if let Some(url) = lines.map(Result::unwrap).find(|line| line.starts_with("http")) {
        wait(trial.program("python3").args(["-c", BROWSER, &(url + more_query)]).spawn().unwrap()).expect(0);
    }
    wait(login)
}

#[test]
fn headers_are_sent_and_masked_and_a_lost_connection_is_made_again() {
    let mut trial =
        Trial::new([call("web__forget"), call("web__whoami"), call("web__whoami"), Answer::finish("Done.")]);
    let web = Web::notes(&trial);
    trial.set_env("WEB", "dummy-fixed-key");
    trial.set_servers(json!({"web": {"url": web.url(), "headers": {"Authorization": "Bearer ${WEB}"}}}));
    let results = trial.play(&[]);

    assert_eq!(results[0], "Bearer <secret:mcp.web>");
    assert_holds(&results[1], "it has forgotten this connection");
    assert_holds(&results[2], "Bearer <secret:mcp.web>");
    assert_eq!([trial.noted("initialize"), trial.noted("tools/call whoami")], [2, 1]);
}

#[test]
fn failures_name_the_cause_and_no_key() {
    let trial = Trial::new([]);
    let web = Web::notes(&trial);
    trial.set_servers(json!({
        "web": {"url": web.url() + "?k=hush"},
        "moved": {"url": format!("{}/moved", web.origin), "auth": "dummy-fixed-key"},
    }));
    let check = |name| trial.ironhand(&["mcp", "check", name]).expect(1);
    check("web").says("run `ironhand mcp login web`");
    check("moved").says("it redirects elsewhere");
    drop(web);
    assert!(!check("web").says("cannot be reached: Connection refused").stderr.contains("hush"));
}

#[test]
fn a_login_is_kept_privately_and_renewed() {
    let calls = ["expire", "whoami", "revoke", "whoami"].map(|tool| call(&format!("web__{tool}")));
    let trial = Trial::new(calls.into_iter().chain([Answer::finish("Done.")]));
    let web = Web::notes(&trial);
    trial.ironhand(&["mcp", "add", "web", "--auth", "oauth", &web.url()]).expect(0);
    log_in(&trial, "&deny=1").expect(1).says("it was refused: access_denied");
    assert_holds(&log_in(&trial, "").expect(0).stdout, "Logged in");
    assert_holds(&trial.ironhand(&["mcp", "list"]).stdout, "logged in");

    let stderr = trial.run(&[]).expect(0).stderr;
    let results = trial.provider.results();
    assert_eq!(results[..3], ["Bearer <secret:mcp.web>"; 3]);
    assert_holds(&results[3], "ironhand mcp login web");
    assert_eq!([trial.noted("authorization_code"), trial.noted("refresh_token")], [1, 1]);

    assert!(!stderr.contains("dummy-access"));
    let modes_of_holders = || {
        let files = snapshot(&trial.home).into_values();
        let holders = files.filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains("dummy-access-"));
        holders.map(|(mode, _)| mode & 0o777).collect::<Vec<_>>()
    };
    assert_eq!(modes_of_holders(), [0o600]);
    trial.ironhand(&["mcp", "remove", "web"]).expect(0);
    assert!(modes_of_holders().is_empty());
}

#[test]
fn tokens_go_only_to_the_address_that_they_are_for() {
    let trial = Trial::new([]);
    let web = Web::notes(&trial);
    trial.set_servers(json!({"web": {"url": web.url()}}));
    log_in(&trial, "").expect(0);
    trial.ironhand(&["mcp", "check", "web"]).expect(0);
    // The mock would take them at any path.
    trial.set_servers(json!({"web": {"url": format!("{}/other", web.origin)}}));
    trial.ironhand(&["mcp", "check", "web"]).expect(1).says("ironhand mcp login web");
}
