//! Forks and worktrees.

use std::path::Path;

use ironhand_testkit::Answer;

use crate::rewind::shell_steps;
use crate::trial::{Trial, assert_holds, snapshot};

#[test]
fn a_fork_has_its_own_files_dependencies_and_history() {
    let trial = Trial::new([
        Answer::shell(
            "echo one > a; mkdir node_modules; echo installed > node_modules/x; export TOOLS=$PWD/tools",
        ),
        Answer::shell("echo two > a; echo only-original"),
        Answer::say("Done."),
        Answer::shell("echo $TOOLS; cat a node_modules/x; git log --format=%s; echo forked > a"),
    ]);
    trial.commit_all();
    trial.sh("git config core.worktree $PWD");
    trial.run(&[]).expect(0);
    let (original, events) = (snapshot(&trial.workspace), trial.events());
    let id = trial.ironhand(&["fork", "last", "--step", "1"]).expect(0).says("Forked after step 1").stdout;
    let (id, copy) = (id.trim(), format!("{}-{}", trial.workspace.display(), &id[..8]));

    trial.ironhand(&["run", "--resume", id, "Try another way."]).expect(0);
    assert_holds(&trial.provider.results()[3], &format!("{copy}/tools\none\ninstalled\nstart\n"));
    assert!(
        !trial.bodies()[3].contains("only-original") && trial.bodies()[3].contains("the workspace is now")
    );
    assert!(snapshot(&trial.workspace) == original && trial.events() == events);

    assert_eq!(trial.sh(&format!("git -C {copy} rev-parse --show-toplevel")).trim(), copy);
    trial.ironhand(&["delete", "last"]).expect(0);
    trial.ironhand(&["rewind", id, "--step", "0"]).expect(0);
    assert!(!Path::new(&copy).join("a").exists() && trial.has("a"));
}

#[test]
fn a_fork_goes_only_into_an_empty_folder_elsewhere_and_needs_no_original() {
    let mut trial = shell_steps(["echo one > a"]);
    trial.run(&[]).expect(0);
    trial.write("../taken/file", "");
    trial.ironhand(&["fork", "last", "--into", "../taken"]).expect(2).says("is not empty");
    trial.ironhand(&["fork", "last", "--into", "inside"]).expect(2).says("is inside the original");
    trial.ironhand(&["fork", "last", "--worktree"]).expect(2).says("not in a git repository");
    assert!(!trial.has("inside"));

    let id = trial.events()[0]["conversation"].as_str().unwrap().to_owned();
    std::fs::remove_dir_all(std::mem::replace(&mut trial.workspace, trial.home.clone())).unwrap();
    trial.ironhand(&["fork", &id, "--into", "rescued"]).expect(0);
    assert_eq!(trial.read("rescued/a"), "one\n");
}

#[test]
fn a_fork_into_a_worktree_shares_the_repository_and_nothing_else() {
    let trial = shell_steps(["echo one > a", "echo two > a"]);
    trial.commit_all();
    trial.run(&[]).expect(0);
    let id =
        trial.ironhand(&["fork", "last", "--step", "1", "--worktree", "--into", "../tree"]).expect(0).stdout;
    assert_eq!(
        trial.sh("cd ../tree; git branch --show-current; git status --short; cat a"),
        format!("ironhand/{}\n?? a\none\n", &id[..8])
    );
    assert_eq!(trial.read("a"), "two\n");
}
