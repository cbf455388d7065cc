//! A server for many people. Its OpenID provider is a stand-in here; the web app's tests have a real one.

mod chats;
mod people;
mod policy;
mod privacy;
pub(crate) mod provider;

use std::ops::{Deref, DerefMut};

use ironhand_testkit::{Answer, Provider, Received, Tokens};
use serde_json::{Value, json};

use self::provider::{CLIENT, SECRET};
use crate::server::served::{Caller, Served, answer};
use crate::workspaces::site::{Place, Site};

pub(crate) const URL: &str = "https://ironhand.example.org";
/// It begins a task's command, which ends with the line.
const RUN: &str = "RUN: ";
/// The same for a delegate's prompt.
const DELEGATE: &str = "DELEGATE: ";

/// `acme` has everybody at acme.test, and `other` only whom its admin invites.
struct Office(Site);

impl Office {
    /// No conversation can begin in it.
    fn without_engine() -> Self {
        let mut site = Site::new(Place::Native, []);
        let absent = format!("unix://{}/no-engine", site.scratch.path().display());
        site.set("workspace", "docker").set("docker.host", absent).set("image.name", "none.test/none:1");
        Self::of(site)
    }

    fn new() -> Self {
        Self::of(Site::new(Place::Docker, []))
    }

    fn of(mut site: Site) -> Self {
        site.provider = Provider::responding(obey);
        let (url, folder) = (site.provider.url(), site.home.with_file_name("people"));
        site.set_env("LLM_BASE_URL", url);
        site.set_env("IRONHAND_OIDC_SECRET", SECRET);
        site.configure(&format!(
            r#"
            llm = {{ input_price = 0, output_price = 100 }}
            [team]
            issuer = "{}"
            client_id = "{CLIENT}"
            url = "{URL}"
            folder = {folder:?}
            organisations.acme = {{ admins = ["Admin@acme.test"], domains = ["acme.test"] }}
            organisations.other = {{ admins = ["admin@other.test"] }}
            "#,
            provider::start()
        ));
        Self(site)
    }

    fn serve(&self) -> Served<'_> {
        Served::start(self, &self.flags().iter().map(String::as_str).collect::<Vec<_>>())
    }
}

/// Runs the command of the latest message, and answers with what it last heard. Each call costs ten cents.
fn obey(request: &Received) -> Answer {
    let heard = request.latest_text();
    let line_after = |mark| heard.split_once(mark).map(|(_, rest)| rest.lines().next().unwrap());
    let answer = match (line_after(DELEGATE), line_after(RUN)) {
        (Some(prompt), _) => Answer::call("task", json!({"prompt": prompt})),
        (_, Some(command)) => Answer::shell(command),
        _ => Answer::say(format!("Heard: {}", heard.replace("[exit code 0]", "").trim())),
    };
    answer.usage(Tokens::new(2_000, 1_000))
}

/// With these claims laid over the usual ones, and `more` over the request that finishes it.
fn try_sign_in(server: &Caller, claims: Value, more: Value) -> (u16, Value) {
    let (_, departure) = answer(server.bare("POST", "/api/v1/sign-in"));
    let mut back = provider::authorise(departure["url"].as_str().unwrap(), claims);
    back["proof"] = departure["proof"].clone();
    back.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    answer(server.bare("PUT", "/api/v1/sign-in").body(back.to_string()))
}

#[track_caller]
pub(crate) fn sign_in(server: &Caller, email: &str) -> Caller {
    let (status, issued) = try_sign_in(server, json!({"sub": email, "email": email}), json!({}));
    assert_eq!(status, 200, "{issued}");
    holding(server, &issued)
}

fn holding(server: &Caller, issued: &Value) -> Caller {
    Caller { url: server.url.clone(), token: issued["token"].as_str().unwrap().into() }
}

/// Begins a conversation that runs `command`.
fn begin(person: &Caller, command: &str, mut more: Value) -> String {
    more["message"] = format!("{RUN}{command}").into();
    person.create(more)
}

/// What the model makes of the command's output.
#[track_caller]
fn outcome(person: &Caller, conversation: &str) -> String {
    let run = person.settle(conversation);
    run["report"]["answer"].as_str().unwrap_or_else(|| panic!("{run}")).into()
}

fn set_policy(admin: &Caller, policy: Value) {
    admin.ok("PUT", "/organisation/policy", policy);
}

fn column(list: &Value, field: &str) -> Vec<Value> {
    list["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

impl Deref for Office {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.0
    }
}

impl DerefMut for Office {
    fn deref_mut(&mut self) -> &mut Site {
        &mut self.0
    }
}
