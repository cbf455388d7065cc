//! The manual's commands, settings and links hold, and the command line is as it was published.

mod compiled;

use std::fs;
use std::path::{Path, PathBuf};

use ironhand_testkit::Answer;

use crate::server::openhands::python;
use crate::server::served::Served;
use crate::trial::{BINARY, Trial, assert_holds, wait};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn pages() -> Vec<(PathBuf, String)> {
    let all = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let all = all.chain([Path::new(ROOT).join("README.md")]).filter(|path| path.extension().unwrap() == "md");
    all.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

fn help(trial: &Trial, words: &[&str]) -> String {
    let own = trial.ironhand(&[words, &["--help"]].concat()).expect(0).stdout;
    let listed = own
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let below: String =
        listed.filter(|name| *name != "help").map(|name| help(trial, &[words, &[name]].concat())).collect();
    format!("=== {}\n\n{own}\n{below}", [&["ironhand"], words].concat().join(" "))
}

#[test]
fn the_command_line_is_as_published() {
    let (file, present) = (format!("{ROOT}/docs/command-line.txt"), help(&Trial::new([]), &[]));
    if std::env::var_os("UPDATE_HELP").is_some() {
        fs::write(&file, &present).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == present,
        "if nothing was taken away, run this test with UPDATE_HELP=1"
    );
}

#[test]
fn getting_started_can_be_followed() {
    let trial = Trial::new([
        Answer::say("To the doctor."),
        Answer::shell("echo 'A parser.' > README"),
        Answer::say("Done."),
        Answer::shell("echo Use it. >> README"),
    ]);
    let page = fs::read_to_string(format!("{ROOT}/docs/getting-started.md")).unwrap();
    let script = blocks(page.split_once("## A first task").unwrap().1, "sh").concat();
    let printed = trial.sh(&format!("PATH=$(dirname \"$0\"):$PATH\n{script}"));
    assert_holds(&printed, "+A parser.");
    assert!(!trial.has("README"));
}

/// A server with the folder `parser`, and the page's first example in that language, aimed at it.
fn try_on_a_server(page: &str, language: &str, run: impl FnOnce(&Trial, String) -> String) -> String {
    let mut trial = Trial::new([Answer::shell("echo mended > test"), Answer::say("It passes.")]);
    trial.set_env("SESSION_API_KEY", "dummy-server-token");
    trial.write("parser/test", "broken\n");
    let (server, page) =
        (Served::start(&trial, &[]), fs::read_to_string(format!("{ROOT}/docs/{page}")).unwrap());
    let (before, after) = blocks(&page, language)[0].split_once("http://127.0.0.1:8000").unwrap();
    let printed = run(&trial, format!("{before}{}{after}", server.url));
    assert_eq!(trial.read("parser/test"), "mended\n");
    printed
}

#[test]
#[ignore = "needs curl and jq"]
fn the_example_of_the_api_can_be_followed() {
    let printed = try_on_a_server("api.md", "sh", |trial, script| trial.sh(&script));
    ["It passes.", "-broken\n+mended"].iter().for_each(|part| assert_holds(&printed, part));
}

#[test]
#[ignore = "needs the clients' rig"]
fn the_example_in_python_can_be_followed() {
    try_on_a_server("openhands.md", "python", |trial, script| {
        python(trial, &["-c", &format!("TOKEN = 'dummy-server-token'\n{script}")])
    });
}

#[test]
fn every_example_in_rust_compiles() {
    let dense = |code: &str| code.replace(char::is_whitespace, "");
    let (compiled, mut count) = (dense(include_str!("docs/compiled.rs")), 0);
    for (path, page) in pages() {
        for block in blocks(&page, "rust") {
            assert!(
                compiled.contains(&dense(block)),
                "{}: add this to compiled.rs:\n{block}",
                path.display()
            );
            count += 1;
        }
    }
    assert!(count > 4, "{count}");
}

#[test]
fn every_command_in_the_manual_is_one() {
    let (trial, mut count) = (Trial::new([]), 0);
    for (path, page) in pages() {
        for line in blocks(&page, "sh").concat().replace("\\\n", "").lines() {
            let Some(rest) = line.trim_start_matches("$ ").strip_prefix("ironhand ") else { continue };
            let rest = [" #", " |", " >", " <", " &", " -- "]
                .iter()
                .fold(rest, |rest, end| rest.split(end).next().unwrap());
            // A mistake in what comes before `--help` is reported first.
            let ended = wait(
                trial
                    .program("bash")
                    .args(["-fc", &format!("\"$0\" {rest} --help"), BINARY])
                    .spawn()
                    .unwrap(),
            );
            assert_eq!(ended.code, Some(0), "{}: {line}\n{}", path.display(), ended.stderr);
            count += 1;
        }
    }
    trial.ironhand(&["run", "--no-such-flag", "--help"]).expect(2);
    assert!(count > 40, "{count}");
}

#[test]
fn every_example_of_settings_is_valid() {
    let (trial, mut count) = (Trial::new([]), 0);
    for (path, page) in pages() {
        for block in blocks(&page, "toml").into_iter().filter(|block| !block.starts_with("[dependencies]")) {
            trial.configure(block);
            let ended = trial.ironhand(&["config"]);
            assert_eq!(ended.code, Some(0), "{}: {}", path.display(), ended.stderr);
            count += 1;
        }
    }
    assert!(count > 10, "{count}");
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for target in page
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|it| !it.contains("://"))
        {
            let (name, heading) = target.split_once('#').unwrap_or((target, ""));
            let file = if name.is_empty() { path.clone() } else { path.with_file_name(name) };
            let has_heading = || {
                fs::read_to_string(&file)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !file.exists() || !heading.is_empty() && !has_heading() {
                broken.push(format!("{}: {target}", path.file_name().unwrap().display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_test_that_a_failure_case_names_exists() {
    let trial = Trial::new([]);
    let sources = trial.sh(&format!("find '{ROOT}/crates' -name '*.rs' -exec cat {{}} +"));
    let page = fs::read_to_string(format!("{ROOT}/docs/failure-cases.md")).unwrap();
    let cells = page.lines().filter_map(|line| line.strip_suffix('|')?.rsplit('|').next());
    let names: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(names.len() > 60);
    assert_eq!(
        names.into_iter().filter(|name| !sources.contains(&format!("fn {name}("))).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let trial = Trial::new([]);
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(ironhand rew) COMP_CWORD=1; _ironhand ironhand rew ironhand; echo "${COMPREPLY[@]}"
        COMP_WORDS=(ironhand rewind --un) COMP_CWORD=2; _ironhand ironhand --un rewind; echo "${COMPREPLY[@]}""#;
    assert_eq!(trial.sh(script), "rewind\n--undo\n");
}
