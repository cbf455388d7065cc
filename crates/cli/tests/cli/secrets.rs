//! `ironhand secret`, and what commands, the model and the disk get to see of a secret.

use std::io::Write;
use std::process::Stdio;

use ironhand_testkit::{API_KEY, Answer};
use serde_json::json;

use crate::trial::{BINARY, Ended, Trial, assert_holds, snapshot, wait};

const TOKEN: &str = "dummy-token-0123456789";

fn store(trial: &Trial, name: &str, value: &str) -> Ended {
    let mut child =
        trial.program(BINARY).args(["secret", "set", name]).stdin(Stdio::piped()).spawn().unwrap();
    // A wrong name is refused before anything is read.
    let _ = child.stdin.take().unwrap().write_all(value.as_bytes());
    wait(child)
}

fn list(trial: &Trial) -> String {
    trial.ironhand(&["secret", "list"]).expect(0).stdout
}

/// In no request, no export, and no file that Ironhand keeps.
#[track_caller]
fn assert_nowhere(trial: &Trial, part: &str) {
    assert!(
        !(trial.bodies().concat() + &trial.ironhand(&["export", "last"]).expect(0).stdout).contains(part)
    );
    for (path, (_, bytes)) in snapshot(&trial.home) {
        assert!(!String::from_utf8_lossy(&bytes).contains(part), "{}", path.display());
    }
}

#[test]
fn commands_can_use_a_secret_that_nobody_sees() {
    for workspace in ["native", "local"] {
        let mut trial = Trial::new([
            Answer::shell("echo $STORED ${#STORED} $EXPORTED \"[$UNNAMED]\"; export COPY=x$STORED"),
            Answer::shell("printf %s ${STORED:0:9}; sleep 0.1; echo ${STORED:9}; echo me:$STORED | base64"),
            Answer::shell("seq 9000; echo $STORED; seq 9000; echo $STORED > kept.txt"),
            Answer::call("file_editor", json!({"command": "view", "path": "kept.txt"})),
            Answer::finish("done"),
        ]);
        store(&trial, "STORED", &format!("{TOKEN}\n")).expect(0);
        store(&trial, "UNNAMED", "dummy-unnamed-0123").expect(0);
        trial.set_env("EXPORTED", "dummy-exported-0123");
        trial.configure("secrets = ['STORED']");
        let flags = ["--secret", "EXPORTED", "--workspace", workspace, "--confirm", "never"];
        let (ended, results) = (trial.run(&flags).expect(0), trial.provider.results());

        assert_holds(&results[0], "<secret:STORED> 22 <secret:EXPORTED> []");
        assert_holds(&results[1], "<secret:STORED>\nbWU6<secret:STORED>");
        assert_holds(&results[2], "The whole output is in");
        assert_holds(&results[3], "<secret:STORED>");
        assert_eq!(trial.read("kept.txt").trim(), TOKEN);
        for value in [TOKEN, "dummy-exported-0123", "dummy-unnamed-0123"] {
            assert_nowhere(&trial, value);
            assert!(!ended.stderr.contains(value));
        }
    }
}

#[test]
fn a_secret_of_several_lines_or_with_quotes_is_not_saved_with_the_shell() {
    let trial = Trial::new([
        Answer::shell(
            "export A=\"$PEM\" B=\"$ODD\" PLAIN=kept; echo \"$PEM\" | sed -n 2p; echo \"$PEM\"; export -p",
        ),
        Answer::finish("done"),
        Answer::shell("echo \"[${A-}${B-}] $PLAIN ${#PEM}\""),
        Answer::finish("done"),
    ]);
    let pem = "-----BEGIN-----\nMIIdummy0123456789abcdefghij\n-----END-----\n";
    store(&trial, "PEM", pem).expect(0);
    store(&trial, "ODD", "dummy$\"odd'\\pass`word").expect(0);
    trial.configure("secrets = ['PEM', 'ODD']");
    assert_holds(&trial.play(&[])[0], "<secret:PEM>\n<secret:PEM>\n");
    trial.resume(&["Again."]).expect(0);
    assert_holds(trial.provider.results().last().unwrap(), &format!("[] kept {}", pem.len()));
    for part in ["MIIdummy", "odd'"] {
        assert_nowhere(&trial, part);
    }
}

#[test]
fn a_command_that_holds_a_placeholder_is_not_run() {
    let mut trial =
        Trial::new([Answer::shell("echo 'TOKEN=<secret:TOKEN>' > settings"), Answer::finish("done")]);
    trial.set_env("TOKEN", TOKEN);
    assert_holds(&trial.play(&["--secret", "TOKEN"])[0], "Nothing was run");
    assert!(!trial.has("settings"));
}

#[test]
fn a_stored_model_key_serves_the_model_and_never_a_command() {
    let mut trial = Trial::new([Answer::shell("echo \"[$LLM_API_KEY]\""), Answer::finish("done")]);
    trial.env.remove("LLM_API_KEY");
    store(&trial, "LLM_API_KEY", API_KEY).expect(0);
    assert_holds(&trial.play(&[])[0], "[]");
    assert_nowhere(&trial, API_KEY);
    trial.set_env("COPY", format!("Bearer {API_KEY}"));
    trial.set_env("OPENAI_API_KEY", API_KEY);
    for name in ["LLM_API_KEY", "OPENAI_API_KEY", "COPY"] {
        trial.run(&["--secret", name]).expect(2).says("commands never get one");
    }
}

#[test]
fn mistakes_are_refused_without_repeating_the_value() {
    let mut trial = Trial::new([]);
    trial.set_env("PIN", "1234");
    let pair = format!("TOKEN={TOKEN}");
    for (ended, expected) in [
        (trial.run(&["--secret", "ABSENT"]), "there is no secret ABSENT"),
        (trial.run(&["--secret", "PIN"]), "too short"),
        (trial.run(&["--secret", &pair]), "with no value after it"),
        (trial.ironhand(&["secret", "set", "TOKEN", TOKEN]), "give only the name"),
        (trial.ironhand(&["secret", "remove", "TOKEN"]), "there is no secret TOKEN"),
        (store(&trial, &pair, ""), "with no value after it"),
        (store(&trial, "PATH", TOKEN), "cannot be a secret"),
        (store(&trial, "TOKEN", "\n"), "is empty"),
        (store(&trial, "TOKEN", &TOKEN.repeat(4000)), "is larger than"),
    ] {
        assert!(!ended.expect(2).says(expected).stderr.contains(TOKEN));
    }
    assert_eq!(list(&trial), "");
}

#[test]
fn writers_at_once_lose_nothing_and_the_files_are_private() {
    let (trial, names) = (Trial::new([]), ["A", "B", "C", "D", "E", "F"]);
    std::thread::scope(|scope| {
        for name in names {
            scope.spawn(|| store(&trial, name, TOKEN).expect(0));
        }
    });
    trial.ironhand(&["secret", "remove", "C"]).expect(0);
    assert_eq!(list(&trial), "A\nB\nD\nE\nF\n");
    let modes =
        trial.sh("cd ~; stat -c %a .config/ironhand/secrets.key .local/share/ironhand/secrets/sealed");
    assert_eq!(modes, "600\n600\n");
}

#[test]
fn secrets_that_cannot_be_read_are_never_overwritten() {
    let trial = Trial::new([Answer::finish("done")]);
    store(&trial, "TOKEN", TOKEN).expect(0);
    trial.sh("mv ~/.config/ironhand/secrets.key ~/moved");
    store(&trial, "OTHER", TOKEN).expect(1).says("secrets.key is missing");
    trial.run(&["--secret", "TOKEN"]).expect(1).says("secrets.key is missing");
    trial.run(&[]).expect(0);

    trial.sh("mv ~/moved ~/.config/ironhand/secrets.key");
    assert_eq!(list(&trial), "TOKEN\n");
    trial.sh("echo >> ~/.local/share/ironhand/secrets/sealed");
    trial.ironhand(&["secret", "list"]).expect(1).says("damaged");
}

#[test]
fn a_secret_that_the_settings_name_must_exist() {
    let trial = Trial::new([Answer::say("ready")]);
    trial.configure("secrets = ['TOKEN']");
    trial.run(&[]).expect(2).says("there is no secret TOKEN");
    store(&trial, "TOKEN", TOKEN).expect(0);
}

#[test]
fn a_short_key_can_be_stored_for_a_model_and_not_passed() {
    let trial = Trial::new([]);
    store(&trial, "LLM_SERVER_API_KEY", "none").expect(0);
    store(&trial, "OTHER", "none").expect(2).says("too short");
    trial.run(&["--secret", "LLM_SERVER_API_KEY"]).expect(2).says("too short");
}

#[test]
fn a_vendors_key_that_no_model_uses_can_be_passed() {
    let mut trial =
        Trial::new([Answer::shell("mkdir a; echo $GOOGLE_API_KEY | tee a/kept"), Answer::finish("done")]);
    trial.set_env("GOOGLE_API_KEY", TOKEN);
    trial.run(&["--secret", "GOOGLE_API_KEY"]).expect(0).says("hold a model key or a secret: a/kept.");
    assert_holds(&trial.provider.results()[0], "<secret:GOOGLE_API_KEY>");
}
