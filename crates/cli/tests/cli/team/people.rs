//! Signing in, tokens, roles, and what each person saves.

use serde_json::{Value, json};

use super::{Office, column, holding, set_policy, sign_in, try_sign_in};
use crate::server::served::{Caller, answer};
use crate::trial::{assert_holds, snapshot, wait};

const NULL: Value = Value::Null;

fn role(person: &Caller) -> Value {
    person.get("/me")["account"]["role"].clone()
}

#[test]
fn only_an_id_token_that_holds_in_every_way_signs_in() {
    let office = Office::without_engine();
    let server = office.serve();
    for (claims, more, status, says) in [
        (json!({"signed": "none"}), json!({}), 401, "no ID token that is signed"),
        (json!({"signed": "foreign"}), json!({}), 401, "InvalidSignature"),
        (json!({"aud": "another"}), json!({}), 401, "InvalidAudience"),
        (json!({"azp": "another"}), json!({}), 401, "made for another"),
        (json!({"iss": "https://else.test"}), json!({}), 401, "InvalidIssuer"),
        (json!({"exp": 1}), json!({}), 401, "Expired"),
        (json!({"nonce": "old"}), json!({}), 401, "made for another"),
        (json!({"challenge": "another browser's"}), json!({}), 401, "invalid_grant"),
        (json!({}), json!({"proof": "another browser's"}), 401, "another tab or browser"),
        (json!({"email_verified": false}), json!({}), 401, "does not say that a@acme.test is verified"),
        (json!({"email_verified": null}), json!({}), 401, "team.trust_emails"),
        (json!({"email": "a@not-acme.test"}), json!({}), 403, "in no organisation"),
        (json!({"email": "a@acme.test@else.test"}), json!({}), 401, "no e-mail address"),
        (json!({"email": "a@else.test"}), json!({"organisation": "acme"}), 403, "in no organisation"),
    ] {
        let mut whole = json!({"sub": "1", "email": "a@acme.test"});
        whole.as_object_mut().unwrap().extend(claims.as_object().unwrap().clone());
        let (given, said) = try_sign_in(&server, whole, more);
        assert_eq!(given, status, "{claims}: {said}");
        assert_holds(said["error"]["message"].as_str().unwrap(), says);
    }
    assert_eq!(
        (role(&sign_in(&server, "A@Acme.test")), role(&sign_in(&server, "admin@acme.test"))),
        (json!("member"), json!("admin"))
    );
    assert_eq!(server.get("/me"), json!({"account": null}));
    assert_eq!(answer(server.bare("GET", "/api/v1/sign-in").header("Host", "ironhand.example.org")).0, 200);
}

#[test]
fn settings_that_would_be_unsafe_or_incomplete_keep_a_team_from_starting() {
    let office = Office::without_engine();
    let inside = format!("team.folder={}/people", office.workspace.display());
    for (setting, says) in [
        ("workspace=native", "only in containers"),
        ("server.outside_sandbox=true", "only in containers"),
        ("team.issuer=http://provider.test", "team.issuer must start with https://"),
        ("team.url=https://a.test/ironhand", "can have no path"),
        ("team.folder=people", "the full path"),
        (&inside, "overlaps the root"),
        ("team.organisations.Big.admins=a@b.test", "lower-case"),
        ("team.organisations.new.domains=b.test", "`admins` must list"),
        ("team.organisations.acme.domains=*.b.test", "`domains`"),
        ("team.addresses=https://a.test/", "team.addresses"),
        ("team.jira.url=https://a.test", "IRONHAND_JIRA_SECRET"),
    ] {
        wait(office.command(&["serve", "--port", "0"]).args(["--set", setting]).spawn().unwrap())
            .expect(2)
            .says(says);
    }
    let shared = ["--set", "workspace=kubernetes", "--set", "kubernetes.volume_claim=work"];
    wait(office.command(&["serve", "--port", "0"]).args(shared).spawn().unwrap())
        .expect(2)
        .says("everybody's files");
}

#[test]
fn a_token_is_shown_once_stored_as_a_digest_and_ends_when_it_is_revoked_or_expires() {
    let mut office = Office::without_engine();
    {
        let server = office.serve();
        let (one, two) = (sign_in(&server, "one@acme.test"), sign_in(&server, "two@acme.test"));
        let issued = one.post("/tokens", json!({"name": "CI", "days": 30}));
        let (program, path) =
            (holding(&server, &issued), format!("/tokens/{}", issued["id"].as_str().unwrap()));
        assert_eq!(column(&program.get("/tokens"), "name"), [json!("CI"), NULL]);
        program.refuses("POST", "/tokens", json!({"name": "More"}), 403, "sign in to the web app");
        program.refuses("POST", "/links", NULL, 403, "sign in to the web app");
        assert_eq!(answer(program.bare("GET", "/metrics").bearer_auth(&program.token)).0, 403);
        let (start, secret) = program.token.rsplit_once('_').unwrap();
        assert!(
            snapshot(&office.home)
                .values()
                .all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains(secret))
        );
        for forged in [
            format!("{start}_{}", issued["id"].as_str().unwrap()),
            format!("{}_{secret}", two.token.rsplit_once('_').unwrap().0),
        ] {
            holding(&server, &json!({"token": forged})).refuses("GET", "/me", NULL, 401, "unknown");
        }

        two.refuses("DELETE", &path, NULL, 404, "no such token");
        one.ok("DELETE", &path, NULL);
        program.refuses("GET", "/conversations", NULL, 401, "revoked");
    }
    office.set("team.session_time", 0.000001);
    sign_in(&office.serve(), "one@acme.test").refuses("GET", "/me", NULL, 401, "expired");
}

#[test]
fn admins_decide_who_is_what_in_their_own_organisation_and_it_is_all_in_its_log() {
    let office = Office::without_engine();
    let server = office.serve();
    let [admin, others_admin, one] =
        ["admin@acme.test", "admin@other.test", "one@acme.test"].map(|it| sign_in(&server, it));
    let member = |email: &str| format!("/organisation/members/{email}");
    for (method, path, body) in [
        ("PUT", member("one@acme.test"), json!({"role": "admin"})),
        ("DELETE", member("admin@acme.test"), NULL),
        ("PUT", "/organisation/policy".into(), json!({})),
        ("GET", "/organisation/usage".into(), NULL),
        ("GET", "/organisation/audit".into(), NULL),
    ] {
        one.refuses(method, &path, body, 403, "only an admin");
    }
    admin.refuses("DELETE", &member("admin@acme.test"), NULL, 409, "only its operator");
    others_admin.refuses("DELETE", &member("one@acme.test"), NULL, 404, "nobody with that address");

    others_admin.ok("PUT", &member("One@acme.test"), json!({"role": "viewer"}));
    assert_eq!(
        (role(&one), &one.get("/me")["account"]["organisations"]),
        (json!("member"), &json!(["other", "acme"]))
    );
    let claims = json!({"sub": "one@acme.test", "email": "one@acme.test"});
    let guest = holding(&server, &try_sign_in(&server, claims.clone(), json!({"organisation": "other"})).1);
    guest.refuses("POST", "/conversations", json!({}), 403, "is a viewer");
    guest.refuses("PUT", "/secrets/A", json!({"value": "long enough 1"}), 403, "is a viewer");
    assert_eq!(answer(guest.bare("GET", "/api/git/changes?path=app").bearer_auth(&guest.token)).0, 403);
    assert_eq!(column(&guest.get("/organisation/members"), "role"), ["admin", "viewer"]);

    one.ok("PUT", "/secrets/MINE", json!({"value": "a secret value 1"}));
    admin.ok("DELETE", &member("one@acme.test"), NULL);
    one.refuses("GET", "/me", NULL, 401, "revoked");
    let again = holding(&server, &try_sign_in(&server, claims.clone(), json!({"organisation": "acme"})).1);
    assert_eq!(again.get("/me")["account"]["organisations"], json!(["other"]));
    admin.ok("PUT", &member("one@acme.test"), json!({"role": "admin"}));
    let back = holding(&server, &try_sign_in(&server, claims, json!({"organisation": "acme"})).1);
    assert_eq!((role(&back), back.get("/secrets")), (json!("admin"), json!({"items": []})));
    one.refuses("GET", "/me", NULL, 401, "revoked");
    // Whoever gets the address next is somebody else.
    let heir = try_sign_in(&server, json!({"sub": "heir", "email": "one@acme.test"}), json!({})).1;
    assert_eq!(role(&holding(&server, &heir)), "member");

    let first = admin.get("/organisation/audit?limit=4");
    let rest = admin.get(&format!("/organisation/audit?cursor={}", first["next"].as_str().unwrap()));
    let line = |it: &Value| {
        format!("{} {} {} {}", it["email"], it["action"], it["detail"], it["is_refused"]).replace('"', "")
    };
    let lines: Vec<_> =
        [&first, &rest].iter().flat_map(|page| page["items"].as_array().unwrap()).map(line).collect();
    assert_eq!(
        lines,
        [
            "one@acme.test sign-in null false",
            "one@acme.test sign-in null false",
            "admin@acme.test PUT /api/v1/organisation/members/one@acme.test admin false",
            "admin@acme.test DELETE /api/v1/organisation/members/one@acme.test null false",
            "one@acme.test PUT /api/v1/secrets/MINE null false",
            "one@acme.test PUT /api/v1/organisation/policy null true",
            "one@acme.test DELETE /api/v1/organisation/members/admin@acme.test null true",
            "one@acme.test PUT /api/v1/organisation/members/one@acme.test null true",
            "one@acme.test sign-in null false",
            "admin@acme.test sign-in null false",
        ]
    );
}

#[test]
fn what_a_person_saves_is_theirs_alone_and_encrypted() {
    let mut office = Office::without_engine();
    office.set_env("GITHUB_TOKEN", "the-operators-token-1");
    let server = office.serve();
    let [admin, one, two] =
        ["admin@acme.test", "one@acme.test", "two@acme.test"].map(|it| sign_in(&server, it));
    let forge = ironhand_testkit::stand_in(|_| (200, json!({"login": "one"})));
    set_policy(&admin, json!({"addresses": [forge.trim_start_matches("http://")]}));
    server.ok("PUT", "/secrets/OPERATORS", json!({"value": "the operator's 1"}));
    let (before, settings) = (snapshot(&office.home.join(".config")), two.get("/settings"));

    one.ok("PUT", "/secrets/MINE", json!({"value": "private-1 secret"}));
    one.ok("PUT", "/profiles/own", json!({"model": "anthropic/claude-x", "api_key": "private-1-key"}));
    one.ok("PUT", "/settings/llm.model", json!({"value": "own"}));
    one.ok("PUT", "/mcp-servers/notes", json!({"command": "notes", "env": {"KEY": "private-1-variable"}}));
    one.ok("PUT", "/skills/style", json!({"value": "Write private-1 prose."}));
    one.ok("PUT", "/forges", json!({"kind": "gitea", "url": forge, "token": "private-1-token"}));
    for path in ["/secrets", "/profiles", "/mcp-servers", "/skills", "/forges"] {
        assert_eq!([&one, &two].map(|it| it.get(path)["items"].as_array().unwrap().len()), [1, 0], "{path}");
    }
    assert_eq!(
        [&one, &two].map(|it| it.get("/models")["usual"].clone()),
        ["anthropic/claude-x", "openai/scripted"]
    );
    assert_eq!(
        (one.get("/skills/style")["text"].as_str(), &one.get("/skills")["items"][0]["stored_as"]),
        (Some("Write private-1 prose."), &json!("style"))
    );
    assert_eq!((snapshot(&office.home.join(".config")), two.get("/settings")), (before, settings.clone()));
    assert!(
        snapshot(&office.home)
            .values()
            .all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains("private-1"))
    );
    assert!(
        !["other.test", "no-engine", "config.toml"].iter().any(|word| settings.to_string().contains(word))
    );

    for name in ["MINE", "OPERATORS"] {
        two.refuses("POST", "/conversations", json!({"secrets": {name: null}}), 400, "no stored secret");
        two.refuses("DELETE", &format!("/secrets/{name}"), NULL, 404, "no secret");
    }
    two.refuses(
        "POST",
        "/conversations",
        json!({"repository": "https://github.com/a/b"}),
        400,
        "you have no account",
    );
    one.refuses("DELETE", "/profiles/own", NULL, 400, "`llm.model` names this profile");
    for (key, value) in [
        ("workspace", json!("native")),
        ("docker.files", json!("mount")),
        ("docker.mounts", json!(["/:/host"])),
        ("llm.output_price", json!(0)),
    ] {
        one.refuses("PUT", &format!("/settings/{key}"), json!({"value": value}), 403, "a client cannot set");
        two.refuses("POST", "/conversations", json!({"settings": {key: value}}), 403, "a client cannot set");
    }
}
