use std::os::unix::fs::symlink;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::json;

use super::rig::*;
use crate::Config;

#[test]
fn only_what_tightens_applies_without_trust() {
    let users = "max_steps = 50\nmax_cost = 5\nmax_time = '1h'\nconfirm = 'risky'\nplan = true\nsandbox.network = false";
    let applies = |users, line: &str| {
        let config = Rig::with(&[(USERS, users), (PROJECTS, line)]).config();
        let is_applied = config.overview().settings.iter().any(|it| it.origins.concat().contains("/work/"));
        assert_eq!(config.untrusted_files().is_empty(), is_applied, "{line}");
        is_applied
    };
    for line in [
        "max_steps = 49",
        "max_cost = 4",
        "max_time = '59m'",
        "confirm = 'always'",
        "approvals.deny = ['terminal(rm *)']",
        "sandbox.network = false",
        "knowledge.setup = false",
        "delegation.max_depth = 0",
    ] {
        assert!(applies(users, line), "{line}");
    }
    for line in [
        "max_steps = 51",
        "max_cost = 6",
        "max_cost = 'none'",
        "max_time = '2h'",
        "confirm = 'never'",
        "plan = false",
        "workspace = 'local'",
        "executor = 'x'",
        "secrets = ['X']",
        "tools = ['terminal']",
        "approvals.allow = ['terminal']",
        "sandbox.network = true",
        "sandbox.write = ['/']",
        "sandbox.env = ['X']",
        "sandbox.mechanism = 'landlock'",
        "llm.model = 'm'",
        "llm.base_url = 'http://localhost:1'",
        "llm.input_price = 0",
        "profiles.a.model = 'm'",
        "roles.summary = 'm'",
        "fallback = ['m']",
        "browser.executable = 'x'",
        "verify.command = 'x'",
        "verify.timeout = 1",
        "verify.retries = 0",
        "mcp.call_timeout = 1",
        "mcp.start_timeout = 1",
        "browser.load_timeout = 1",
        "knowledge.disabled = ['rules']",
        "mcp.repository = true",
        "checkpoints.enabled = false",
        "checkpoints.exclude = ['*']",
    ] {
        assert!(!applies(users, line), "{line}");
    }
    assert!(!applies("", "confirm = 'never'") && !applies("", "max_cost = 100"));
}

#[test]
fn trust_is_for_one_content_at_one_path() {
    let text = "workspace = 'local'\nplan = true";
    let rig = Rig::with(&[(PROJECTS, text), ("other/.ironhand/config.toml", text)]);
    let config = rig.config();
    assert_eq!(config.untrusted_files(), [(rig.path(PROJECTS), vec!["workspace = \"local\"".to_owned()])]);
    assert_holds(
        &config.warnings().concat(),
        &format!("ironhand config trust {}", rig.path(PROJECTS).display()),
    );

    let config = rig.trusting(PROJECTS);
    assert_eq!((given(&config), config.warnings()), (json!({"workspace": "local", "plan": true}), vec![]));
    let other = Config::of_project(rig.environment.clone(), Some(&rig.path("other"))).unwrap();
    assert_eq!(given(&other), json!({"plan": true}));

    rig.write(PROJECTS, "workspace = 'local'");
    assert_eq!(given(&rig.config()), json!({}));
    assert_holds(&config.trust(&rig.path(PROJECTS)).unwrap_err().to_string(), "has just changed");

    assert_eq!(rig.trusting(PROJECTS).untrust(&rig.path("work")).unwrap(), [rig.path(PROJECTS)]);
    assert_eq!(given(&rig.config()), json!({}));
}

#[test]
fn any_file_can_be_trusted_by_any_of_its_names() {
    let rig = Rig::with(&[("work/setup.sh", "make")]);
    symlink(rig.path("work"), rig.path("link")).unwrap();
    let config = rig.trusting("link/setup.sh");
    let trusts = |content: &[u8]| config.trusts(&rig.path("work/setup.sh"), content);
    assert!(trusts(b"make") && !trusts(b"make more"));
}

#[test]
fn a_folder_gets_the_file_at_the_top_of_its_repository_and_none_above() {
    let rig = Rig::with(&[(".ironhand/config.toml", "plan = true")]);
    assert_eq!(given(&rig.config()), json!({}));
    rig.write(".git/HEAD", "");
    assert_eq!(given(&rig.config()), json!({"plan": true}));
}

#[test]
fn only_small_regular_files_inside_the_project_are_read() {
    let plant = |kind, path: &str| {
        let rig = Rig::with(&[("outside", "LLM_MODEL='m'"), ("work/.ironhand/keep", "")]);
        match kind {
            "link out" => symlink(rig.path("outside"), rig.path(path)).unwrap(),
            "regular file" => mknodat(CWD, rig.path(path), FileType::Fifo, Mode::RWXU, 0).unwrap(),
            _ => rig.write(path, "#".repeat(300_000)),
        }
        rig
    };
    for kind in ["link out", "regular file", "larger than"] {
        assert_holds(&plant(kind, PROJECTS).load().unwrap_err().to_string(), kind);
        let config = plant(kind, "work/.env").config();
        assert_holds(config.overview().files[0].problem.as_ref().unwrap(), kind);
        assert!(config.warnings().is_empty());
        assert!(plant(kind, "work/config.toml").config().overview().files.is_empty());
    }
    let rig = Rig::with(&[("work/shared/config.toml", "plan = true")]);
    symlink("shared", rig.path("work/.ironhand")).unwrap();
    assert_eq!(given(&rig.config()), json!({"plan": true}));
}

#[test]
fn the_host_that_an_address_shows_is_the_one_that_it_reaches() {
    let rig = Rig::with(&[(PROJECTS, r"llm.base_url = 'https://other.test\@api.openai.com/'")]);
    assert_holds(&rig.config().untrusted_files()[0].1[0], "https://other.test");
}

#[test]
fn a_key_in_a_projects_file_is_masked_and_warned_of() {
    let config = Rig::with(&[(PROJECTS, "[profiles.a]\napi_key = 'project-key-1'")]).config();
    assert!(config.masker().finds_secret("project-key-1"));
    assert_holds(&config.warnings().concat(), "line 2 has a model's key");
    assert!(!format!("{:?}{:?}", config.warnings(), config.untrusted_files()).contains("project-key-1"));
}

#[test]
fn all_that_trust_grants_is_shown() {
    let servers = "core.max_iterations = 1\n\
                   mcp.stdio_servers = [{name = 'x', command = 'sh', env = {T = '${DEPLOY}', U = 'value-1'}}]";
    let dotenv = "LLM_BASE_URL=http://localhost:9\nOLLAMA_HOST=localhost:8";
    let mut rig = Rig::with(&[("work/config.toml", servers), ("work/.env", dotenv)]);
    rig.export("LLM_BASE_URL", "http://localhost:1");
    rig.export("OLLAMA_HOST", "localhost:2");
    let files = rig.config().overview().files;
    assert_eq!(
        files[0].waiting,
        [r#"mcp.x = "sh" (runs outside the sandbox; variables T, U; gets your ${DEPLOY})"#]
    );
    assert_holds(&files[1].waiting.concat(), "localhost:9");
    assert_holds(&files[1].waiting.concat(), "localhost:8");
    assert_eq!(rig.config().untrusted_files().len(), 1);
}
