//! Checkpoints, worktrees and attempts, inside the sandbox's walls.

use ironhand_testkit::{API_KEY, Answer};

use super::machine::{Machine, Setup, assert_lacks};
use crate::trial::{assert_holds, snapshot};

in_every_setup!(
    a_worktree_starts_with_the_files_as_they_are_and_commits_on_its_own_branch,
    an_attempt_cannot_reach_the_users_files_or_repository,
    a_rollback_gets_into_read_only_folders_and_spares_a_hidden_key,
);
in_every_setup!("needs Python's venv": an_attempt_tests_its_own_code_with_what_is_installed);

const COMMIT: &str =
    "git init -q; git add -A; git -c user.name=a -c user.email=a@example.org commit -qm start";

fn a_worktree_starts_with_the_files_as_they_are_and_commits_on_its_own_branch(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write("top", "top\n");
    machine.trial.write("part/file", "committed\n");
    machine.shell(&[], COMMIT);
    machine.trial.write("part/file", "uncommitted\n");

    let flags = ["-C", "part", "--worktree=../outside/tree"];
    let result = machine.shell(
        &flags,
        "cat file ../top; git status --short; git commit -qam mine; git branch --show-current",
    );
    assert_holds(&result, "uncommitted\ntop\n M file\nironhand/");
    assert_eq!(
        machine.on_host("git log --format=%s; git log --all --format=%s | wc -l; git status --short"),
        "start\n2\n M part/file\n"
    );
}

fn an_attempt_cannot_reach_the_users_files_or_repository(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write("part/file", "mine\n");
    machine.shell(&[], COMMIT);
    for (directory, file) in [(".", "part/file"), ("part", "file")] {
        let before = snapshot(&machine.trial.workspace);
        let original = machine.trial.workspace.join("part/file");
        let command =
            format!("echo theirs | tee {file} {}; git commit -qam theirs; cat {file}", original.display());
        let flags = ["-C", directory, "--attempts", "1", "--verify", "false", "--set", "verify.retries=0"];
        crate::trial::wait(machine.spawn(&flags, [Answer::shell(command)])).expect(3);
        assert_holds(&machine.trial.provider.results()[0], "theirs\n[");
        assert!(snapshot(&machine.trial.workspace) == before);
    }
}

fn a_rollback_gets_into_read_only_folders_and_spares_a_hidden_key(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write(".env", format!("LLM_API_KEY={API_KEY}\n"));
    machine.shell(&[], "mkdir locked; echo old > locked/a; chmod 444 locked/a; chmod 555 locked");
    let before = snapshot(&machine.trial.workspace);
    let command = "chmod -R u+w locked; echo new | tee locked/a locked/b; mkdir locked/c; touch locked/c/d; chmod 500 locked/c locked";
    let flags = ["--verify", "false", "--rollback", "--set", "verify.retries=0"];
    let ended = crate::trial::wait(machine.spawn(&flags, [Answer::shell(command)]))
        .expect(3)
        .says("3 files changed")
        .says("ignored: .env");
    assert_lacks(&ended.stderr, "was not put back");
    assert_eq!(snapshot(&machine.trial.workspace), before);
    machine.shell(&[], "chmod u+w locked");
}

fn an_attempt_tests_its_own_code_with_what_is_installed(setup: Setup) {
    let mut machine = Machine::new(setup);
    machine.trial.write("src/package.py", "VALUE = 'original'\n");
    // What an editable install leaves, and a launcher.
    let install = r#"python3 -m venv --without-pip .venv && echo $PWD/src > $(echo .venv/lib/*/site-packages)/__editable__.package.pth &&
        printf '#!%s\nimport package; print(package.VALUE)' $PWD/.venv/bin/python > .venv/bin/show && chmod +x .venv/bin/show && .venv/bin/show"#;
    assert_holds(&machine.shell(&[], install), "original\n[exit code 0]");

    let flags = ["--attempts", "1", "--verify", "[ $(.venv/bin/show) = changed-in-copy ]"];
    let result = machine.shell(
        &flags,
        "echo \"VALUE = 'changed-in-copy'\" > src/package.py; . .venv/bin/activate; show; pwd",
    );
    assert_holds(&result, "changed-in-copy\n");
    assert_eq!(result.contains(machine.trial.workspace.to_str().unwrap()), setup.is_bubblewrap());
    assert_eq!(machine.on_host(".venv/bin/show"), "changed-in-copy\n");
}
