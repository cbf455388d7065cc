//! What each release has stored still opens, and gives the answers that it gave then.
//!
//! A fixture is a home, a project and those answers. `fixtures/` only ever gains files: before a release, run the last
//! test here with `KEEP_FIXTURE` set to the new one's full path.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Mutex;

use ironhand_testkit::rigs::PostgresServer;
use ironhand_testkit::{API_KEY, Answer, Provider, stand_in};
use serde_json::{Value, json};

use crate::server::served::{Caller, Served};
use crate::team::{self, provider};
use crate::trial::{Trial, assert_holds, json_lines};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// A fixture has its paths in it.
const FOLDER: &str = "ironhand-fixture";
static IN_USE: Mutex<()> = Mutex::new(());

/// By their questions: a command's words, `own` and a route, or `team` and a route.
type Answers = BTreeMap<String, Value>;

fn trial(script: impl IntoIterator<Item = Answer>) -> Trial {
    let _ = fs::remove_dir_all(Path::new("/tmp").join(FOLDER));
    let scratch = tempfile::Builder::new().prefix(FOLDER).rand_bytes(0).tempdir_in("/tmp").unwrap();
    let mut trial = Trial::in_folder(Provider::start(script), scratch);
    trial.set_env("PATH", "/usr/bin:/bin");
    trial.set_env("IRONHAND_OIDC_SECRET", provider::SECRET);
    trial
}

fn serve_team<'a>(trial: &'a Trial, issuer: &str) -> Served<'a> {
    let settings = [
        "workspace=docker".into(),
        format!("team.issuer={issuer}"),
        format!("team.client_id={}", provider::CLIENT),
        format!("team.url={}", team::URL),
        format!("team.folder=/tmp/{FOLDER}/people"),
        "team.organisations.acme.admins=admin@acme.test".into(),
    ];
    Served::start(trial, &settings.iter().flat_map(|setting| ["--set", setting]).collect::<Vec<_>>())
}

fn ask<'a>(trial: &Trial, questions: impl Iterator<Item = &'a String>) -> Answers {
    let (own, team) = (Served::start(trial, &[]), serve_team(trial, "https://provider.test"));
    let admin = Caller { url: team.url.clone(), token: trial.read("../token") };
    let answer = |question: &str| match question.split(' ').collect::<Vec<_>>()[..] {
        ["own", route] => own.get(route),
        ["team", route] => admin.get(route),
        ref words @ ["export" | "list", ..] => json_lines(&trial.ironhand(words).expect(0).stdout).into(),
        ref words => {
            let ended = trial.ironhand(words).expect(0);
            json!([ended.stdout, ended.stderr])
        }
    };
    questions.map(|question| (question.clone(), answer(question))).collect()
}

/// A later version may add fields.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(name, value)| is_within(value, &new[name])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        _ => old == new,
    }
}

fn check(fixture: &Path, database: Option<&PostgresServer>) {
    let mut trial = trial([Answer::shell("echo $KEPT ${#BROUGHT}; cat notes")]);
    trial.sh(&format!("tar -xzf '{}' -C ..", fixture.display()));
    if let Some(database) = database {
        trial.sh(&format!("psql -q -v ON_ERROR_STOP=1 '{}' < ../postgres.sql; rm -r ~/.local/share/ironhand/{{ironhand.db*,checkpoints}}", database.url));
        trial.set_env("IRONHAND_STORE_URL", &database.url);
    }
    let then: Answers = serde_json::from_str(&trial.read("../answers.json")).unwrap();
    for (question, now) in ask(&trial, then.keys()) {
        assert!(
            is_within(&then[&question], &now),
            "{}: {question}\nthen: {}\nnow: {now}",
            fixture.display(),
            then[&question]
        );
    }

    let (id, server) = (trial.read("../served"), Served::start(&trial, &[]));
    trial.ironhand(&["rewind", &trial.read("../first"), "--step", "1"]).expect(0);
    server.post(&format!("/conversations/{id}/messages"), json!({"text": "Go on."}));
    assert_eq!(server.settle(&format!("/conversations/{id}"))["status"], "finished");
    assert_holds(trial.provider.results().last().unwrap(), "KEPT> 16\nfirst");
}

fn check_all(has_database: bool) {
    let (_alone, fixtures) = (IN_USE.lock(), fs::read_dir(FIXTURES).unwrap().collect::<Vec<_>>());
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        check(&fixture.unwrap().path(), has_database.then(PostgresServer::start).as_ref());
    }
}

#[test]
fn every_releases_files_open() {
    check_all(false);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_releases_database_opens() {
    check_all(true);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn this_version_makes_a_fixture_that_opens() {
    let (_alone, archive) = (IN_USE.lock(), tempfile::NamedTempFile::new().unwrap());
    let kept = std::env::var_os("KEEP_FIXTURE").map_or(archive.path().to_owned(), Into::into);
    make(&kept);
    check(&kept, None);
}

fn make(archive: &Path) {
    let mut trial = trial([
        Answer::shell("echo first > notes; ln -s notes link; printf '\\377\\0' > binary; chmod +x binary")
            .thinking("Hmm."),
        Answer::call(
            "file_editor",
            json!({"command": "str_replace", "path": "notes", "old_str": "first", "new_str": "zwölf"}),
        ),
        Answer::call(
            "task_tracker",
            json!({"command": "plan", "task_list": [{"title": "Look", "status": "todo"}]}),
        ),
        Answer::call("task", json!({"prompt": "Look around."})),
        Answer::say("Nothing there."),
        Answer::finish("Done."),
        Answer::say("A summary."),
        Answer::shell("rm binary"),
    ]);
    trial.set_env("LLM_MODEL", "anthropic/claude-sonnet-5-5");
    trial.configure("# The user's own.\nmax_steps = 40\n");
    trial.write(".ironhand/config.toml", "stuck.repeats = 7\n");
    let forge = stand_in(|_| (200, json!({"login": "somebody"})));
    trial.sh(r#""$0" config trust .ironhand/config.toml; printf kept-0123456789 | "$0" secret set KEPT
        "$0" mcp add notes --transport http --disabled https://notes.test/mcp"#);
    trial.run(&["--verify", "test -e notes"]).expect(0);
    trial.resume(&["Remove it.", "--condense", "--confirm", "always"]).expect(3);
    trial.resume(&["--approve"]).expect(0);
    trial.ironhand(&["rewind", "last", "--step", "2"]).expect(0);
    let first = trial.events()[0]["conversation"].as_str().unwrap().to_owned();

    let served = {
        let server = Served::start(&trial, &[]);
        server.ok("PUT", "/forges", json!({"kind": "gitea", "url": forge, "token": "forge-0123456789"}));
        server.ok("PUT", "/profiles/other", json!({"model": "openai/gpt-5.5", "api_key": API_KEY}));
        server.play(json!({"secrets": {"KEPT": null, "BROUGHT": "brought-01234567"}, "title": "Served"}))
    };
    let month = {
        let server = serve_team(&trial, &provider::start());
        let admin = team::sign_in(&server, "admin@acme.test");
        trial
            .write("../token", admin.post("/tokens", json!({"name": "For ever"}))["token"].as_str().unwrap());
        admin.ok(
            "PUT",
            "/organisation/policy",
            json!({"budget": 50, "models": ["anthropic/*"], "network": false}),
        );
        admin.ok("PUT", "/organisation/members/new@acme.test", json!({"role": "viewer"}));
        admin.ok("PUT", "/secrets/MINE", json!({"value": "mine-0123456789"}));
        admin.ok("PUT", "/skills/style", json!({"value": "Be brief."}));
        admin.post("/models/trial", json!({}));
        admin.get("/organisation/usage")["month"].as_str().unwrap().to_owned()
    };
    let questions = format!(
        "list --json,export {first},diff {first},diff {first} --step 1,show {first} --request 2,show {first} --request 5,secret list,\
         own {served}/events,own {served}/cost,own /forges,own /profiles,own /mcp-servers,team /organisation/policy,\
         team /organisation/members,team /organisation/audit,team /organisation/usage?month={month},team /secrets,team /skills/style"
    );
    let questions: Vec<_> = questions.split(',').map(String::from).collect();
    trial.write("../answers.json", format!("{:#}", json!(ask(&trial, questions.iter()))));
    trial.write("../first", first);
    trial.write("../served", served.rsplit('/').next().unwrap());

    let database = PostgresServer::start();
    trial.sh(&format!(
        r#""$0" store migrate --set 'store.url={0}'; pg_dump --no-owner --exclude-table-data holders --exclude-table-data leases '{0}' > ../postgres.sql
        rm -rf ~/.cache ~/server.log ~/.local/share/ironhand/reserve; tar -czf '{1}' --owner 0 --group 0 -C .. ."#,
        database.url,
        archive.display()
    ));
}
