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
    let Settings { max_steps, llm, .. } = &config.settings;
    assert_eq!(
        (max_steps.get(), llm.model.as_deref(), llm.base_url.as_deref()),
        (7, Some("env"), Some("http://file"))
    );
    let llm = config.set("llm.model", "4.10").unwrap().settings.llm;
    assert_eq!((llm.model.as_deref(), llm.temperature), (Some("4.10"), Some(1.0)));
    assert_eq!(load(b"", &[]).unwrap().settings.max_steps.get(), 500);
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
        "config.toml, line 3: there is no setting `llm.apikey`; use one of `model`",
    );
    check(load(b"[llm]\napi_key = sk-123", &[]), "config.toml, line 2: ");
    check(load(b"llm = 'sk-123'", &[]), "line 1: the setting `llm` must be a table");
    check(load(b"# caf\xe9", &[]), "config.toml is not UTF-8 text");
    check(load(b"", &[]).unwrap().set("max_steps", "0"), "`max_steps` must be a whole number from 1");
    check(load(b"", &[]).unwrap().set("workspace", "moon"), "`workspace` must be `native` or `local`");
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
