use serde_json::json;

use super::rig::*;
use crate::config::Providers;

const FILE: &str = "work/.env";

#[test]
fn it_is_read_as_people_write_it() {
    for text in [
        "LLM_MODEL=a/b#1",
        "\u{feff}export  LLM_MODEL = \"a/b#1\" # note\r\n",
        "  LLM_MODEL='a/b#1'\n# LLM_MODEL=old",
        "LLM_MODEL=old\nLLM_MODEL=a/b#1 # the last one wins",
        "if [ -z \"$X\" ]; then\nNAME=O'Brien\nP=C:\\x\nQ=\"open\nLLM_MODEL=\"a/b#1\"\nfi",
        "LLM_MODEL=a/b#1\nNOTE=\"first\nLLM_MODEL=inside\nlast\"\nLLM_BASE_URL=",
    ] {
        let config = Rig::with(&[(FILE, text)]).trusting(FILE);
        assert_eq!((given(&config), config.warnings()), (json!({"llm.model": "a/b#1"}), vec![]), "{text}");
    }
}

#[test]
fn a_doubtful_line_sets_the_file_aside_and_its_key_stays_masked() {
    for (line, expected) in [
        (&b"LLM_BASE_URL=${HOST}/v1"[..], "line 2: LLM_BASE_URL uses a variable"),
        (b"LLM_BASE_URL: http://a", "must be written as NAME=VALUE"),
        (b"LLM_BASE_URL=\"http://a", "no closing quote"),
        (b"LLM_BASE_URL='http://a' b", "more after its closing quote"),
        ("LLM_BASE_URL=“http://a”".as_bytes(), "curly quotes"),
        (b"# caf\xe9", "is not UTF-8"),
    ] {
        let rig = Rig::with(&[]);
        rig.write(FILE, [b"LLM_API_KEY=dotenv-key-1\n", line].concat());
        let config = rig.trusting(FILE);
        assert_holds(&config.warnings().concat(), expected);
        assert!(given(&config) == json!({}) && config.masker().finds_secret("dotenv-key-1"));
    }
}

#[test]
fn the_users_key_goes_to_its_address_only_once_it_is_trusted() {
    let mut rig = Rig::with(&[(FILE, "LLM_BASE_URL=http://localhost:1/v1\nOLLAMA_HOST=localhost:2")]);
    rig.export("LLM_MODEL", "ollama/qwen");
    rig.export("LLM_API_KEY", "users-key-1");
    assert_sends(&rig.config(), "localhost:11434", Some("users-key-1"));
    assert_sends(&rig.trusting(FILE), "localhost:1/", Some("users-key-1"));
    rig.export("LLM_BASE_URL", "http://localhost:3");
    assert_sends(&rig.config(), "localhost:3", Some("users-key-1"));
}

#[test]
fn a_vendors_key_is_masked_at_once_and_offered_only_to_who_lacks_a_model() {
    let text = "OPENAI_API_KEY=apps-key-1\nGROQ_API_KEY=your-key-here\nAWS_SECRET_ACCESS_KEY=minioadmin1";
    let mut rig = Rig::with(&[(FILE, text)]);
    let config = rig.config();
    assert_eq!(config.masker().values(), ["apps-key-1"]);
    assert_holds(&config.agent_model(&Providers::new()).unwrap_err().to_string(), "ironhand config trust");

    rig.export("LLM_MODEL", "openai/gpt-4o");
    assert!(rig.config().warnings().is_empty() && rig.config().untrusted_files().is_empty());
    let config = rig.trusting(FILE);
    assert_sends(&config, "api.openai.com", Some("apps-key-1"));
    assert!(!config.environment.contains_key("OPENAI_API_KEY"));
}

#[test]
fn a_stored_key_serves_its_model_and_gives_way_to_the_environment() {
    let mut rig = Rig::with(&[(USERS, "llm.model = 'anthropic/claude-haiku-4-5'")]);
    rig.store("OPENAI_API_KEY", "stored-openai-1");
    rig.store("LLM_API_KEY", "stored-main-1");
    assert_sends(&rig.config(), "api.anthropic.com", Some("stored-main-1"));
    rig.export("LLM_MODEL", "openai/gpt-4o");
    assert_sends(&rig.config(), "api.openai.com", Some("stored-openai-1"));
    rig.export("OPENAI_API_KEY", "exported-1");
    assert_sends(&rig.config(), "api.openai.com", Some("exported-1"));
    assert!(["stored-openai-1", "stored-main-1"].iter().all(|key| rig.config().masker().finds_secret(key)));
}
