//! Ordinary work needs no configuration.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::machine::{Machine, Setup, assert_succeeded};
use crate::trial::assert_holds;

in_every_setup!(cargo_builds_with_a_toolchain_under_the_home, a_tool_is_found_through_a_chain_of_links);
in_every_setup!("needs Node and npm": npm_installs_from_the_users_registry);
in_every_setup!("needs Python's venv and pip": pip_installs_into_a_venv);
in_every_setup!("needs Go": go_runs_under_the_default_limits);
in_every_setup!("needs Chromium": chromium_renders_under_the_default_limits);

fn cargo_builds_with_a_toolchain_under_the_home(setup: Setup) {
    let mut machine = Machine::new(setup);
    let path = std::env::var("PATH").unwrap();
    let programs = std::env::split_paths(&path).find(|folder| folder.join("cargo").exists()).unwrap();
    machine.bring(programs, &machine.home(".cargo/bin"));
    machine.put_on_path(&machine.home(".cargo/bin"));
    if let Some(rustup) = std::env::var_os("RUSTUP_HOME").map(PathBuf::from) {
        let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
        let name = Path::new(str::from_utf8(&sysroot).unwrap().trim()).file_name().unwrap().to_str().unwrap();
        machine.trial.set_env("RUSTUP_TOOLCHAIN", name);
        if setup.is_unprivileged() {
            std::fs::create_dir_all(machine.home(".rustup/update-hashes")).unwrap();
            // Hard links to all of it would be slow to make.
            for part in
                ["settings.toml", &format!("toolchains/{name}/bin"), &format!("toolchains/{name}/lib")]
            {
                machine.bring(rustup.join(part), &machine.home(".rustup").join(part));
            }
        } else {
            machine.bring(rustup, &machine.home(".rustup"));
        }
    }
    machine.trial.write(machine.home(".cargo/config.toml"), "[env]\nGREETING = \"from the settings\"\n");
    machine.trial.write("Cargo.toml", "[package]\nname = \"hello\"\nedition = \"2021\"\n[workspace]\n");
    machine.trial.write("src/main.rs", "fn main() { println!(env!(\"GREETING\")) }");
    assert_eq!(
        machine.shell(&[], "cargo build -q && target/debug/hello"),
        "from the settings\n[exit code 0]"
    );
}

fn a_tool_is_found_through_a_chain_of_links(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.write_program(&machine.outside.join("v2/bin/tool"), "echo it ran");
    // One link lies inside a granted tree, and leads through another that does not.
    machine.trial.write(machine.home("tools/README"), "");
    machine.on_host("ln -s v2 ../outside/latest; ln -s ~/../outside/latest ~/tools/current");
    machine.put_on_path(&machine.home("tools/current/bin"));
    assert_eq!(machine.shell(&["--set", "sandbox.read=~/tools"], "tool"), "it ran\n[exit code 0]");
}

/// Serves one archive, and `index(its URL)` at every other path. Returns the server's URL.
fn registry(archive: &Path, content_type: &'static str, index: fn(&str) -> String) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let (name, bytes) =
        (archive.file_name().unwrap().to_str().unwrap().to_owned(), std::fs::read(archive).unwrap());
    let index = index(&format!("{url}/{name}")).into_bytes();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            let body = if head.contains(&name) { &bytes } else { &index };
            let head = format!(
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = client.write_all(&[head.as_bytes(), body].concat());
        }
    });
    url
}

fn npm_installs_from_the_users_registry(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write("../outside/package/package.json", r#"{"name": "greeting", "version": "1.0.0"}"#);
    machine.trial.write("../outside/package/index.js", "console.log('hello from npm')");
    machine.on_host("cd ../outside; tar czf greeting.tgz package");
    let url = registry(&machine.outside.join("greeting.tgz"), "application/json", |tarball| {
        let version =
            serde_json::json!({ "name": "greeting", "version": "1.0.0", "dist": { "tarball": tarball } });
        serde_json::json!({ "name": "greeting", "versions": { "1.0.0": version } }).to_string()
    });
    machine
        .trial
        .write(machine.home(".npmrc"), format!("registry={url}/\naudit=false\nupdate-notifier=false\n"));
    machine.trial.write("package.json", r#"{"dependencies": {"greeting": "1.0.0"}}"#);
    // Without the user's settings, npm would turn to the public registry.
    let command = format!("npm config get registry | grep {url} && npm install && node -r greeting -e 0");
    assert_holds(&machine.shell(&[], &command), "hello from npm\n[exit code 0]");
}

fn pip_installs_into_a_venv(setup: Setup) {
    let mut machine = Machine::new(setup);
    for (name, text) in [
        ("greeting.py", "print('hello from pip')"),
        ("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n"),
        ("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("greeting-1.0.dist-info/RECORD", ""),
    ] {
        machine.trial.write(machine.outside.join(name), text);
    }
    let wheel = machine.outside.join("greeting-1.0-py3-none-any.whl");
    machine.on_host(&format!("cd ../outside; python3 -m zipfile -c {} greeting*", wheel.display()));
    let url =
        registry(&wheel, "text/html", |wheel| format!("<!DOCTYPE html><a href=\"{wheel}\">greeting</a>"));
    machine.trial.set_env("PIP_INDEX_URL", &url);
    let command = "[ $PIP_INDEX_URL ] && python3 -m venv .venv && . .venv/bin/activate && \
                   pip install --isolated -i $PIP_INDEX_URL --disable-pip-version-check greeting && python -m greeting";
    assert_holds(&machine.shell(&[], command), "hello from pip\n[exit code 0]");
}

fn go_runs_under_the_default_limits(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write("main.go", "package main\nfunc main() { println(\"hello from go\") }\n");
    assert_eq!(machine.shell(&[], "go run main.go"), "hello from go\n[exit code 0]");
}

fn chromium_renders_under_the_default_limits(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write("page.html", "<body><script>document.write(6 * 7, ' rendered')</script>");
    // Chromium's own sandbox refuses root, and cannot be set up under Landlock.
    let unsandboxed = if setup == Setup::BubblewrapUnprivileged { "" } else { "--no-sandbox" };
    let command = format!(
        "chromium --headless {unsandboxed} --disable-gpu --no-first-run --disable-background-networking \
         --disable-component-update --user-data-dir=$TMPDIR/profile --dump-dom file://$PWD/page.html"
    );
    let result = machine.shell(&["--network", "off"], &command);
    assert_holds(&result, "42 rendered");
    assert_succeeded(&result);
}
