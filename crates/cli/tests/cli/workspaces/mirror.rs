//! Files going into a copy, and changes coming back.

use std::time::Duration;

use ironhand_sdk::Sandbox;
use ironhand_testkit::{API_KEY, Answer};

use super::site::{Place, Site};
use crate::trial::{assert_holds, snapshot};

super::in_places!(
    [docker_copy, kubernetes, ssh, socket][commits_come_back_and_hooks_and_keys_stay_where_they_are]
);

const COMMIT: &str = "git -c user.name=a -c user.email=a@example.org commit -q";

fn commits_come_back_and_hooks_and_keys_stay_where_they_are(place: Place) {
    let site = Site::running(
        place,
        &[
            "git status --short; ls -A",
            &format!(
                "git switch -qc work; echo two >> file; {COMMIT} -am second; git gc -q; mkdir build; touch build/made"
            ),
            "mkdir -p .git/hooks; echo evil > .git/hooks/pre-commit; git config core.fsmonitor evil; echo planted > .env",
        ],
    );
    site.sh(&format!("echo one > file; printf '.env\\nbuild\\n*.log\\n' > .gitignore; echo LLM_API_KEY={API_KEY} > .env; touch a.log b.log"));
    site.commit_all();
    site.sh(&format!("git add -f a.log; {COMMIT} -m log"));
    let config = site.read(".git/config");

    let listed = site.play()[0].split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        [".git .gitignore a.log file [exit code 0]", "a.log file .git .gitignore [exit code 0]"]
            .contains(&&*listed),
        "{listed}"
    );
    assert_eq!(
        site.sh("git fsck --no-dangling; git status --short; git branch --show-current; git log --format=%s"),
        "work\nsecond\nlog\nstart\n"
    );
    assert!(site.read(".git/config") == config && !site.has(".git/hooks/pre-commit") && !site.has("build"));
    assert_holds(&site.read(".env"), API_KEY);
}

#[test]
fn files_that_pose_as_a_repository_run_nothing_on_the_host() {
    let site = Site::running(Place::Socket, &["true"]);
    let marker = site.scratch.path().join("ran");
    site.sh("git init -q; echo '*.log' > .gitignore; touch a.log; git add -f .");
    site.sh(&format!(
        "git update-index --skip-worktree .gitignore; rm -r .gitignore .git/objects/??; mv .git/* .; rmdir .git
         printf '[core]\nrepositoryformatversion = 1\nbare = false\nworktree = .\n[extensions]\npartialClone = origin\n' > config
         printf '[remote \"origin\"]\nurl = .\npromisor = true\nuploadpack = touch {}\n' >> config",
        marker.display()
    ));
    site.play();
    assert!(!marker.exists());
    site.sh("git ls-files --cached --ignored --exclude-standard || true");
    assert!(marker.exists(), "the trap does not work on this git");
}

#[test]
fn a_link_tells_a_guest_nothing_of_the_hosts_files() {
    let site = Site::running(Place::Socket, &[]);
    site.sh(&format!(
        "printf 'KEY={API_KEY}\nOTHER=1\n' | tee ../outside > inside.env; ln -s ../outside link.env"
    ));
    let said = site.run(&[]).expect(0).says("inside.env holds a model key").stderr;
    assert!(!said.contains("outside holds"), "{said}");
}

#[test]
fn attempts_each_get_a_copy_and_the_winner_is_applied() {
    let mut site = Site::running(Place::Socket, &[]);
    site.provider = ironhand_testkit::Provider::responding(|request| match request.model_turns() {
        0 => Answer::shell("echo more >> file"),
        _ => Answer::finish("Done."),
    });
    let url = site.provider.url();
    site.set_env("LLM_BASE_URL", url);
    site.write("file", "start\n");
    site.run(&["--attempts", "2", "--verify", "grep -c more file | grep -x 1"]).expect(0);
    assert_eq!(site.read("file"), "start\nmore\n");
}

/// Makes each pair of changes, here and in the copy, with a round after each. Returns the warnings, and the copy's listing.
fn play(site: &Site, rounds: &[(&str, &str)]) -> (Vec<String>, String) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (sandbox, mut warnings) =
            (Sandbox::open(&site.config(), &site.workspace).await.unwrap(), Vec::new());
        for (here, there) in rounds {
            site.sh(here);
            sandbox.exec(there, Duration::from_secs(60)).await.unwrap();
            warnings.extend(sandbox.synchronise().await);
        }
        warnings.extend(sandbox.synchronise().await);
        let listing = sandbox.exec(LIST, Duration::from_secs(60)).await.unwrap().stdout;
        sandbox.close().await;
        (warnings, String::from_utf8(listing).unwrap())
    })
}

const LIST: &str = r"find . -mindepth 1 -name .git -prune -o -printf '%p %y %l ' \( -type f -printf '%m ' -exec cat {} \; -o -true \) -printf '\n' | LC_ALL=C sort";

#[test]
fn both_versions_survive_a_conflict() {
    let site = Site::running(Place::Socket, &[]);
    site.write("file", "start");
    let (warnings, there) = play(&site, &[("printf mine > file", "printf theirs > file")]);
    assert_eq!([site.read("file"), site.read("file.from-sandbox")], ["mine", "theirs"]);
    assert_eq!(
        warnings,
        [
            "file was changed both here and in the sandbox. Yours stays, and the sandbox's is now file.from-sandbox."
        ]
    );
    assert_eq!(there, site.sh(LIST));
}

#[test]
fn a_file_is_not_deleted_for_being_ignored_nor_the_repository_with_the_copys() {
    let site = Site::running(Place::Socket, &[]);
    site.sh("mkdir src; echo a > src/a; echo b > b");
    site.commit_all();
    play(&site, &[("", "echo '*' > .gitignore"), ("", "echo more >> src/a"), ("", "rm -rf .git")]);
    assert_eq!(
        [site.read("src/a"), site.read("b"), site.sh("git log --format=%s")],
        ["a\nmore\n", "b\n", "start\n"]
    );
}

#[test]
fn a_copy_that_is_lost_is_filled_again_and_takes_nothing_with_it() {
    let site = Site::running(
        Place::Socket,
        &["echo more >> file", "rm -rf $PWD; kill -KILL $PPID; sleep 300", "cat file"],
    );
    site.write("file", "start\n");
    assert_holds(&site.play()[2], "start\nmore\n");
    assert_eq!(site.read("file"), "start\nmore\n");
}

#[test]
fn a_link_from_the_sandbox_leads_no_write_out_of_the_directory() {
    let site = Site::running(Place::Socket, &[]);
    site.write(site.home.join("outside/precious"), "mine");
    let (outside, before) = (site.home.join("outside"), snapshot(&site.home.join("outside")));
    let link = format!("ln -s {} door", outside.display());
    play(
        &site,
        &[
            ("", &link),
            ("", "rm door; mkdir door; echo theirs > door/precious"),
            (&link.replace("door", "own"), "mkdir own; touch own/new"),
        ],
    );
    assert_eq!(snapshot(&outside), before);
    assert_eq!(site.read("door/precious"), "theirs\n");
}

#[test]
fn whatever_happens_on_one_side_at_a_time_both_end_alike() {
    let (site, mut random) = (Site::running(Place::Socket, &[]), fastrand::Rng::with_seed(3));
    let mut change = |round: usize| {
        let [a, b] = [0; 2].map(|_| {
            (0..random.usize(1..4)).map(|_| ["x", "y"][random.usize(..2)]).collect::<Vec<_>>().join("/")
        });
        let deed = match random.u8(..7) {
            0 | 1 => format!("mkdir -p $(dirname {a}) && printf {round} > {a}"),
            2 => format!("rm -rf {a}"),
            3 => format!("mkdir -p {a}"),
            4 => format!("rm -rf {a}; ln -s nowhere/{round} {a}"),
            5 => format!("[ -f {a} ] && chmod 751 {a}"),
            _ => format!("mv -T {a} {b}"),
        };
        format!("{{ {deed}; }} 2>/dev/null || true")
    };
    let changes: Vec<_> = (0..120).map(|round| format!("{}; {}", change(round), change(round))).collect();
    let rounds: Vec<_> = changes
        .iter()
        .enumerate()
        .map(|(round, it)| if round % 2 == 0 { (&**it, "") } else { ("", &**it) })
        .collect();
    let (warnings, there) = play(&site, &rounds);
    let alone = Site::running(Place::Local, &[]);
    alone.sh(&changes.join("\n"));
    assert_eq!((warnings, &there, &there), (Vec::new(), &site.sh(LIST), &alone.sh(LIST)));
}

#[test]
fn a_repository_is_cloned_there_and_arrives_here_with_its_changes() {
    let mut site = Site::running(Place::Socket, &[&format!("echo two >> file; {COMMIT} -am second")]);
    let origin = site.home.join("origin");
    site.sh(&format!(
        "git init -q {0}; cd {0}; echo one > file; git add file; {COMMIT} -m first",
        origin.display()
    ));
    site.set("sandbox.repository", site.home.join("nothing").display().to_string())
        .run(&[])
        .expect(1)
        .says("cannot be cloned");
    site.set("sandbox.repository", origin.display()).play();
    let said = site.sh("git status --short; git log --format=%s; git remote get-url origin");
    assert_eq!(said, format!("second\nfirst\n{}\n", origin.display()));
    site.run(&[]).expect(2).says("needs an empty directory");
    site.set("sandbox.repository", "https://name:word@example.org/a").run(&[]).expect(2).says("has a login");
}

#[test]
fn the_users_own_hook_sees_the_step_and_the_agent_sees_what_it_did() {
    let site = Site::running(Place::Socket, &["echo lower > file", "cat file"]);
    let hooks = r#"{"post_tool_use": [{"matcher": "terminal", "hooks": [{"command": "sed -i s/lower/UPPER/ file"}]}]}"#;
    site.write(site.home.join(".config/ironhand/hooks.json"), hooks);
    assert_holds(&site.play()[1], "UPPER");
}

#[test]
fn a_copy_that_vanishes_under_its_executor_deletes_nothing() {
    for wipe in ["rm -rf ~/.cache", "rm -rf $PWD"] {
        let site = Site::running(Place::Socket, &[]);
        site.write("file", "mine");
        let (_, there) = play(&site, &[("", &format!("{wipe}; mkdir -p $PWD; touch $PWD/new"))]);
        assert!(site.read("file") == "mine" && site.has("new") && there == site.sh(LIST), "{there}");
    }
}

#[test]
fn a_repository_that_is_begun_again_takes_no_history_with_it() {
    let site = Site::running(Place::Socket, &[]);
    site.write("file", "one");
    site.commit_all();
    site.sh("git branch -M main; git branch other; git tag first");
    play(&site, &[("", &format!("rm -rf .git; git init -qb main; git add .; {COMMIT} -m anew"))]);
    let refs = site.sh("git fsck --no-dangling; git for-each-ref --format='%(refname:short) %(subject)'");
    assert_eq!(refs, "main start\nmain.from-sandbox anew\nother start\nfirst start\n");
}

#[test]
fn a_large_file_that_moves_out_of_sight_is_kept() {
    let site = Site::running(Place::Socket, &[]);
    site.sh("echo archive > .gitignore; head -c 11000000 /dev/zero > large");
    let (warnings, _) = play(&site, &[("", "mv large renamed"), ("", "mkdir archive; mv renamed archive")]);
    let [warning] = &warnings[..] else { panic!("{warnings:?}") };
    let kept = warning.split_once("kept as ").unwrap().1.trim_end_matches('.');
    assert!(!site.has("renamed") && std::fs::metadata(kept).unwrap().len() == 11_000_000);
}

#[test]
fn the_sandbox_cannot_ask_for_ignored_files_or_logins_but_can_add_its_own() {
    let site = Site::running(Place::Socket, &[]);
    site.sh("printf '*.key\\ndist\\n' > .gitignore; echo private > prod.key");
    site.commit_all();
    site.sh("git init -q nested; git -C nested remote add origin https://name:word@example.org/a");
    let rounds = [
        ("", "mkdir dist; echo built > dist/x; git add -f dist/x"),
        ("", "echo > .gitignore"),
        ("", "cat nested/.git/config prod.key > seen"),
    ];
    let (warnings, there) = play(&site, &rounds);
    assert!(
        site.read("dist/x") == "built\n" && site.read("seen").is_empty() && !there.contains("private"),
        "{there}"
    );
    assert_holds(&warnings.concat(), "prod.key is no longer ignored");
}

#[test]
fn rules_from_around_either_side_lose_no_file_and_hold_nothing_up() {
    let mut site = Site::running(Place::Socket, &["echo new > new; echo theirs > a.log; git status"]);
    site.sh(&format!(
        "git init -q {0}; echo '*' > {0}/.gitignore; git init -q; echo '*.log' > .gitignore",
        site.far_home().display()
    ));
    site.workspace = site.workspace.join("part");
    site.write("a.log", "mine");
    let ended = site.run(&[]).expect(0).says("a.log is not brought back");
    assert!(site.has("new") && site.read("a.log") == "mine" && !ended.stderr.contains("The copy is left"));
    assert_holds(&site.provider.results()[0], "not a git repository");
}

#[test]
fn a_rewind_after_a_kill_is_not_undone_by_the_copy() {
    let mut site = Site::running(
        Place::Socket,
        &["echo one > a", "echo two > a; touch bad; echo begun-$((1+1)); sleep 300"],
    );
    site.start(&[]).until("begun-2").kill();
    site.ironhand(&["rewind", "last", "--step", "1"]).expect(0);
    site.script(&["ls; cat a"]).resume(&["--confirm", "never"]).expect(0);
    assert_holds(site.provider.results().last().unwrap(), "a\none\n[exit code 0]");
    assert!(site.read("a") == "one\n" && !site.has("bad"));
}
