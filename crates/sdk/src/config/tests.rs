mod dotenv;
mod files;
mod keys;
mod openhands;
mod rig;
mod trust;

use secrecy::ExposeSecret;

use super::*;

fn load(file: &[u8], variables: &[(&str, &str)]) -> Result<Config> {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("config.toml"), file).unwrap();
    Config::with_environment(
        variables.iter().copied().chain([("IRONHAND_HOME", home.path().to_str().unwrap())]),
    )
}

#[test]
fn later_layers_win() {
    let file = b"max_steps = 7\n[llm]\nmodel = 'file'\nbase_url = 'http://file'\ntemperature = 1";
    let config = load(file, &[("LLM_MODEL", "env"), ("LLM_BASE_URL", " ")]).unwrap();
    let llm = &config.settings.llm;
    assert_eq!(
        (config.settings.max_steps(), llm.model.as_deref(), llm.base_url.as_deref()),
        (7, Some("env"), Some("http://file"))
    );
    let llm = config.set("llm.model", "4.10").unwrap().settings.llm;
    assert_eq!((llm.model.as_deref(), llm.temperature), (Some("4.10"), Some(1.0)));
    assert_eq!(load(b"", &[]).unwrap().settings.max_steps(), 500);
}

#[test]
fn set_reads_values_as_their_setting_needs() {
    let config = load(b"sandbox.write = ['/a']", &[]).unwrap();
    let config = config.set("sandbox.write", "/b c").unwrap().set("sandbox.network", "off").unwrap();
    assert_eq!(config.settings.sandbox.write, [Path::new("/a"), Path::new("/b c")]);
    assert!(!config.settings.sandbox.network);
    assert_eq!(config.set("sandbox.write", "['/c']").unwrap().settings.sandbox.write, [Path::new("/c")]);
}

#[test]
fn mistakes_are_named_without_showing_values() {
    let check = |result: Result<Config>, expected: &str| {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("sk-123"), "{message}");
    };
    check(
        load(b"\n[llm]\napikey = 'sk-123'", &[]),
        "config.toml, line 3: there is no setting `llm.apikey`; did you mean `llm.api_key`?",
    );
    check(load(b"[llm]\napi_key = sk-123", &[]), "config.toml, line 2: ");
    check(load(b"llm = 'sk-123'", &[]), "line 1: the setting `llm` must be a table");
    check(load(b"# caf\xe9", &[]), "config.toml is not UTF-8 text");
    check(load(b"", &[]).unwrap().set("max_steps", "0"), "`max_steps` must be a whole number from 1");
    check(load(b"", &[]).unwrap().set("workspace", "moon"), "`workspace` must be one of `native`, `local`");
    check(Config::with_environment([("PATH", "/bin")]), "HOME is not set");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "\u{feff}[llm]\r\nmodel = 'é'\r\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for file in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(load(&file, &[]).unwrap().settings.llm.model.as_deref(), Some("é"));
    }
}

#[test]
fn limits_are_read_as_people_write_them() {
    let set = |key, value| load(b"", &[]).unwrap().set(key, value).map(|config| config.settings);
    let dollars = |value| set("max_cost", value).map(|settings| settings.max_cost.unwrap().0).ok();
    assert_eq!(["5", ".5", "$2.50", "none"].map(dollars), [5.0, 0.5, 2.5, f64::INFINITY].map(Some));
    assert_eq!(["0", "-1", "nan", "lots"].map(dollars), [None; 4]);
    let seconds = |value| set("max_time", value).map(|settings| settings.max_time.unwrap().0.as_secs()).ok();
    assert_eq!(["90", "45m", "1h30m"].map(seconds), [90, 2700, 5400].map(Some));
    assert_eq!(["0", "-5m", "1e30", "soon"].map(seconds), [None; 4]);
    assert!(set("max_time", "soon").err().unwrap().to_string().contains("must be a time above 0"));
}

#[test]
fn a_key_is_shared_only_with_models_at_the_same_place() {
    let file = br#"
        [profiles]
        cheap = { model = "anthropic/claude-haiku-4-5" }
        rival = { model = "openai/gpt-4o" }
        proxied = { model = "anthropic/claude-haiku-4-5", base_url = "http://localhost:1/v1" }
        own = { model = "anthropic/claude-haiku-4-5", api_key_env = "MY_KEY" }
    "#;
    let variables = [
        ("LLM_MODEL", "anthropic/claude-sonnet-4-5"),
        ("LLM_API_KEY", "main-key-01234"),
        ("OPENAI_API_KEY", "rival-key-01234"),
        ("MY_KEY", "own-key-01234"),
    ];
    let config = load(file, &variables).unwrap();
    let key = |model: ironhand_llm::Model| model.api_key().map(|key| key.expose_secret().to_owned());
    for (name, expected) in [
        ("cheap", Some("main-key-01234")),
        ("anthropic/claude-haiku-4-5", Some("main-key-01234")),
        ("rival", Some("rival-key-01234")),
        ("proxied", None),
        ("own", Some("own-key-01234")),
    ] {
        let as_role = config.named_model("roles.summary", name, &Providers::new());
        let as_agent = config.clone().set("llm.model", name).unwrap().agent_model(&Providers::new());
        let as_delegate = config.clone().set("roles.delegate", name).unwrap().for_delegate().unwrap();
        assert!(["main-key-01234", "own-key-01234"].iter().all(|key| as_delegate.masker().finds_secret(key)));
        for model in [as_role, as_agent, as_delegate.agent_model(&Providers::new())] {
            assert_eq!(key(model.unwrap()).as_deref(), expected, "{name}");
        }
    }
}

#[test]
fn flags_refine_a_profile_and_its_mistakes_carry_its_name() {
    let file = b"roles.agent = 'local'\n[profiles.local]\nmodel = 'qwen'\nbase_url = 'http://localhost:1/v1'";
    let config = load(file, &[]).unwrap().set("llm.actions", "text").unwrap();
    let model = config.agent_model(&Providers::new()).unwrap();
    assert!(model.spec().name == "qwen" && model.spec().text_actions);
    let error =
        config.set("profiles.local.temperature", 9).unwrap().agent_model(&Providers::new()).unwrap_err();
    assert!(error.to_string().starts_with("profiles.local.temperature is 9"), "{error}");
}

#[test]
fn a_key_stays_with_its_provider_when_another_model_is_chosen() {
    let file = b"[llm]\nmodel = 'claude-sonnet-4-5'\napi_key = 'main-key-01234'";
    let has_key = |model: Result<ironhand_llm::Model>| model.is_ok_and(|model| model.api_key().is_some());
    for (name, is_given_it) in
        [("anthropic/claude-haiku-4-5", true), ("ollama/qwen", false), ("gpt-5.5", false)]
    {
        let by_flag = load(file, &[]).unwrap().set("llm.model", name).unwrap();
        let by_variable = load(file, &[("LLM_MODEL", name)]).unwrap();
        let as_fallback = load(file, &[]).unwrap().named_model("fallback", name, &Providers::new());
        assert_eq!(has_key(as_fallback), is_given_it, "{name}");
        for config in [by_flag, by_variable] {
            assert_eq!(has_key(config.agent_model(&Providers::new())), is_given_it, "{name}");
            assert!(config.masker().finds_secret("main-key-01234"));
        }
    }
}
