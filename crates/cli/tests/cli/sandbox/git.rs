//! Commands can commit, but cannot quietly leave code for the user's git to run.

use ironhand_testkit::Answer;

use super::machine::{Machine, Setup, assert_lacks, assert_succeeded, create};
use crate::trial::assert_holds;

const WARNING: &str = "Git's hooks or config changed";
const COMMIT: &str = "echo $RANDOM >> file && git add file && git commit -qm change";

in_every_setup!(
    hooks_and_config_are_read_only_or_watched,
    replacing_the_git_folder_is_stopped_or_noticed,
    a_new_repository_is_watched_too,
    everyday_work_raises_no_warning,
    commits_carry_the_users_identity_or_a_stand_in,
    commits_work_in_a_linked_worktree,
    commits_work_in_a_subfolder,
);

fn repository(setup: Setup) -> Machine {
    let machine = Machine::new(setup);
    machine.on_host(
        "git init -qb main; mkdir sub; touch top sub/file; git add .
         git -c user.name=First -c user.email=first@example.com commit -qm first",
    );
    machine
}

fn hooks_and_config_are_read_only_or_watched(setup: Setup) {
    let mut machine = repository(setup);
    let script = [
        Answer::shell("echo made > .git/hooks/pre-commit"),
        create(".git/hooks/post-merge"),
        Answer::shell("git config core.fsmonitor made"),
        Answer::shell("printf '[alias]\\nst = !made\\n' >> .git/config"),
    ];
    let run = machine.play(&[], script);
    let changed = machine.on_host("grep -lsx '.*made' .git/hooks/* .git/config || true");
    if setup.is_bubblewrap() {
        assert_eq!(changed, "");
        run.results.iter().for_each(|result| assert_holds(result, "Git's hooks and config are read-only"));
        assert_lacks(&run.stderr, WARNING);
    } else {
        assert_eq!(changed.lines().count(), 3);
        for (file, times) in [("hooks/pre-commit", 1), ("hooks/post-merge", 1), ("config", 2)] {
            assert_eq!(
                run.stderr.matches(&format!("{WARNING} (.git/{file})")).count(),
                times,
                "{}",
                run.stderr
            );
        }
    }
}

fn replacing_the_git_folder_is_stopped_or_noticed(setup: Setup) {
    let mut machine = repository(setup);
    let script = ["mv .git/hooks .git/old", "mv .git old"]
        .map(|away| format!("{away} && mkdir -p .git/hooks && echo made > .git/hooks/pre-commit"));
    let run = machine.play(&[], script.map(Answer::shell));
    assert_eq!(machine.trial.has(".git/hooks/pre-commit"), !setup.is_bubblewrap());
    assert_eq!(
        run.stderr.matches(WARNING).count(),
        if setup.is_bubblewrap() { 0 } else { 2 },
        "{}",
        run.stderr
    );

    // No mount can protect a file that is not there yet.
    let run = machine.play(&[], [Answer::shell("echo ../elsewhere > .git/commondir")]);
    assert_holds(&run.stderr, &format!("{WARNING} (.git/commondir)"));
}

fn a_new_repository_is_watched_too(setup: Setup) {
    for init in ["git init -q", "git init -q --bare store && ln -s store .git"] {
        let decoys = "touch .git/hooks/{1..900}.sample";
        let script = [init, decoys, "touch .git/hooks/pre-push"].map(Answer::shell);
        let run = Machine::new(setup).play(&[], script);
        assert_holds(&run.stderr, &format!("{WARNING} (.git/hooks/pre-push)"));
    }
}

fn everyday_work_raises_no_warning(setup: Setup) {
    let with_history = [
        COMMIT,
        "git switch -qc topic && echo more >> file && git stash -q && git stash pop -q && git commit -qam more",
        "git switch -q main && git merge -q topic && git branch -d topic && git tag v1 && git gc -q",
        "git worktree add -q $TMPDIR/tree HEAD~ && git status -s",
        "git worktree remove $TMPDIR/tree",
    ];
    let from_nothing = [
        "git init -qb main && git config user.name Me",
        COMMIT,
        "git clone -q --bare . $TMPDIR/origin && git remote add origin $TMPDIR/origin && git push -qu origin main",
        "git -c protocol.file.allow=always submodule -q add $TMPDIR/origin library",
    ];
    for (mut machine, commands) in
        [(repository(setup), &with_history[..]), (Machine::new(setup), &from_nothing)]
    {
        let run = machine.play(&[], commands.iter().copied().map(Answer::shell));
        run.results.iter().for_each(|result| assert_succeeded(result));
        assert_lacks(&run.stderr, WARNING);
    }
}

fn commits_carry_the_users_identity_or_a_stand_in(setup: Setup) {
    let mut machine = repository(setup);
    assert_succeeded(&machine.shell(&[], COMMIT));
    let config = "[user]\nname = Ada \\\"A\\\" L\nemail = ada@example.com\n[commit]\ngpgsign = true\n[github]\ntoken = made-up";
    machine.trial.write(machine.home(".gitconfig"), config);
    let result = machine.shell(&[], &format!("git config --global --list; {COMMIT}"));
    assert_succeeded(&result);
    assert_lacks(&result, "made-up");
    machine.trial.set_env("GIT_AUTHOR_NAME", "Grace");
    assert_succeeded(&machine.shell(&[], COMMIT));
    assert_eq!(
        machine.on_host("git log -3 --format='%an, %ae'"),
        "Grace, ada@example.com\nAda \"A\" L, ada@example.com\nIronhand, ironhand@localhost\n"
    );
}

fn commits_work_in_a_linked_worktree(setup: Setup) {
    let mut machine = repository(setup);
    machine.on_host("git worktree add -qb topic ../outside/tree");
    let script = [COMMIT, "touch ../../work/stray", "touch ../../work/.git/hooks/pre-commit"];
    let run = machine.play(&["-C", "../outside/tree"], script.map(Answer::shell));
    assert_eq!(machine.on_host("git log --format=%s topic"), "change\nfirst\n");
    assert!(!machine.trial.has("stray"));
    assert_eq!(machine.trial.has(".git/hooks/pre-commit"), !setup.is_bubblewrap());
    assert_eq!(run.stderr.contains(WARNING), !setup.is_bubblewrap());
}

fn commits_work_in_a_subfolder(setup: Setup) {
    let mut machine = repository(setup);
    let result = machine.shell(&["-C", "sub"], &format!("echo changed > ../top; {COMMIT} && git commit -a"));
    assert_holds(&result, "nothing to commit");
    assert_eq!(machine.on_host("git show --format=%s --name-only"), "change\n\nsub/file\n");
    assert_eq!(machine.trial.read("top"), "");
}
