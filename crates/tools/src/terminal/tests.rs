use std::sync::Arc;

use ironhand_events::text_of;
use serde_json::json;

use super::*;
use crate::testing::{Bench, SECRET};

const READING: &str = "[waiting for input. Type with is_input, or send C-d or C-c]";

async fn send(bench: &Arc<Bench>, arguments: Value) -> String {
    let text = text_of(&bench.call(&Terminal, arguments).await.unwrap().content);
    text.replace(bench.root.to_str().unwrap(), "ROOT")
}

async fn run(bench: &Arc<Bench>, command: &str) -> String {
    send(bench, json!({"command": command, "timeout": 60})).await
}

async fn type_in(bench: &Arc<Bench>, keys: &str) -> String {
    send(bench, json!({"command": keys, "is_input": true, "timeout": 60})).await
}

/// Runs each command in one shell. In what is expected, `…` stands for any text.
async fn check(steps: &[(&str, &str)]) -> Arc<Bench> {
    let bench = Bench::new().await;
    for (command, expected) in steps {
        assert_like(&run(&bench, command).await, expected);
    }
    bench
}

#[track_caller]
fn assert_like(text: &str, pattern: &str) {
    let pieces: Vec<_> = pattern.split('…').collect();
    let in_order = pieces.iter().try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some();
    let is_like = in_order && text.starts_with(pieces[0]) && text.ends_with(pieces[pieces.len() - 1]);
    assert!(
        if pieces.len() == 1 { text == pattern } else { is_like },
        "\n     got: {text:?}\nexpected: {pattern:?}"
    );
}

/// Starts a command that goes on running, and waits until it has printed `ready`.
async fn start(bench: &Arc<Bench>, command: &str) -> String {
    let mut text = send(bench, json!({"command": command, "timeout": 0.05})).await;
    while !text.contains("ready") {
        assert!(text.contains("still running") && !text.contains("exit code"), "{text}");
        text += &send(bench, json!({"command": "", "timeout": 0.05})).await;
    }
    text
}

fn is_alive(bench: &Bench, pid_file: &str) -> bool {
    let pid = std::fs::read_to_string(bench.root.join(pid_file)).unwrap();
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

#[tokio::test]
async fn the_shell_keeps_its_state_and_reports_exactly() {
    check(&[
        ("mkdir sub; cd sub; declare N=4; twice() { echo $(($1 * 2)); }", "[exit code 0; now in ROOT/sub]"),
        ("twice $N; echo oops >&2; (exit 7)", "8\noops\n[exit code 7]"),
        ("echo $? 'a\tb' \"wow!\" é # comment", "7 a\tb wow! é\n[exit code 0]"),
        ("printf 'no end'", "no end\n[exit code 0]"),
        ("test -t 0 && test -t 1 && echo terminal > /dev/stderr", "terminal\n[exit code 0]"),
        ("sh -c 'kill -9 $$'", "…[exit code 137]"),
    ])
    .await;
}

#[tokio::test]
async fn nothing_that_a_command_does_hides_its_end() {
    check(&[
        (
            "PS1='$ ' PROMPT_COMMAND='echo noise'; trap 'true' DEBUG; printf '\\036\\0371\\0000\\000'",
            "␞␟1␀0␀\n[exit code 0]",
        ),
        ("trap - DEBUG; break; continue; return", "…[exit code 2]"),
        ("echo 'unclosed", "…[exit code 2]"),
        ("echo $(if", "…[exit code …"),
        ("if true; then", "…[exit code 2]"),
        ("cat <<END\nno terminator", "…no terminator\n[exit code 0]"),
        ("exec >/dev/null 2>&1 3>&- 59>&- </dev/null; stty raw </dev/tty; PATH=/nowhere", "[exit code 0]"),
        (
            "unset -f __ironhand_report; alias eval=false; set -u; echo $UNSET; echo not reached",
            "…unbound variable\n[exit code 1]",
        ),
        ("echo still here", "still here\n[exit code 0]"),
    ])
    .await;
}

#[tokio::test]
async fn a_dead_shell_is_replaced_with_its_directory_and_exports() {
    check(&[
        (
            "mkdir sub; cd sub; export KEEP=$'a \"b\"\\n$c'; unset LANG; set -euo pipefail",
            "[exit code 0; now in ROOT/sub]",
        ),
        ("false; echo not reached", "[exit code 1. The shell itself ended …new one in ROOT/sub…"),
        (
            "pwd; echo \"$KEEP\" ${LANG-unset}; false; echo reached",
            "ROOT/sub\na \"b\"\n$c unset\nreached\n[exit code 0]",
        ),
        ("exit 3", "…[exit code 3. The shell itself ended…"),
        ("exec echo replaced", "replaced\n[exit code 0. The shell itself ended…"),
        ("echo ${#KEEP}", "8\n[exit code 0]"),
    ])
    .await;
}

#[tokio::test]
async fn a_restarted_executor_is_announced() {
    let bench = check(&[("mkdir sub; cd sub; export KEEP=1", "…")]).await;
    start(&bench, "echo ready; sleep 300").await;
    bench.workspace.stop().await;
    let expected = "[This is a new shell.…]\n[The earlier command is over (it was cut off…)…]\nROOT/sub 1\n[exit code 0]";
    assert_like(&run(&bench, "echo $PWD $KEEP").await, expected);
}

#[tokio::test]
async fn git_opens_no_pager_and_no_editor() {
    let git = "git -c user.name=a -c user.email=a@b";
    check(&[
        (&format!("git init -q; {git} commit -q --allow-empty -m \"$(seq 200)\""), "…[exit code 0]"),
        (&format!("{git} commit -q --amend --allow-empty; git log"), "…200\n[exit code 0]"),
    ])
    .await;
}

#[tokio::test]
async fn background_jobs_hold_nothing_up() {
    check(&[
        ("sleep 300 & setsid sleep 300 & echo started", "…started\n[exit code 0]"),
        ("(while :; do echo flood; done) & sleep 0.05", "…[exit code 0]"),
        ("kill $!; wait $!; jobs -r | grep -c sleep", "…[exit code 0]"),
        ("kill -0 %1", "[exit code 0]"),
    ])
    .await;
}

#[tokio::test]
async fn large_commands_arrive_whole() {
    let text = format!("{}\tend\\\n", "é$x".repeat(500)).repeat(150);
    let bench = check(&[(&format!("cat > big <<'END'\n{text}END"), "[exit code 0]")]).await;
    assert_eq!(std::fs::read_to_string(bench.root.join("big")).unwrap(), text);
    assert_like(&run(&bench, "echo \0").await, "[failed: a command cannot hold a NUL…");
}

#[tokio::test]
async fn a_deleted_directory_is_left_with_a_notice() {
    check(&[
        ("mkdir sub; cd sub; rmdir ../sub; mkdir $PWD", "[exit code 0; now in ROOT/sub]"),
        ("touch here; rm -r $PWD", "[exit code 0]"),
        ("pwd", "[ROOT/sub no longer exists, so this ran in the workspace root.]\nROOT\n[exit code 0; now in ROOT]"),
    ])
    .await;
}

#[tokio::test]
async fn a_timeout_leaves_the_command_running_and_ctrl_c_ends_its_whole_tree() {
    let bench = check(&[("sleep 300 & echo $! > older", "…")]).await;
    let server = "sh -c 'setsid sleep 300 & echo $! > stray; sleep 300 & echo $! > child; echo ready; wait'; touch after";
    assert_like(&start(&bench, server).await, "…ready\n[still running.…");
    assert_like(&run(&bench, "touch refused").await, "[Your command was NOT run…]\n[still running.…");
    assert!(is_alive(&bench, "child"));
    assert_like(&run(&bench, "C-c").await, "…[exit code 130]");
    assert_eq!(["older", "child", "stray"].map(|job| is_alive(&bench, job)), [true, false, false]);
    assert_eq!(run(&bench, "ls").await, "child  older  stray\n[exit code 0]");
}

#[tokio::test]
async fn a_reset_ends_everything() {
    let bench = check(&[("export GONE=1; cd /; (setsid sleep 300 & echo $! > $OLDPWD/daemon)", "…")]).await;
    start(&bench, "trap '' INT; echo ready; sleep 300").await;
    let text = send(&bench, json!({"command": "echo $PWD $GONE", "reset": true})).await;
    assert_like(&text, "[The shell was reset…]\nROOT\n[exit code 0]");
    assert!(!is_alive(&bench, "daemon"));
}

#[tokio::test]
async fn the_user_can_interrupt_a_command_that_ignores_ctrl_c() {
    let bench = Bench::new().await;
    start(&bench, "trap '' INT; sh -c 'echo $$ > stubborn; echo ready; exec sleep 300'; touch after").await;
    bench.interrupt.cancel();
    let output = bench.call(&Terminal, json!({"command": "", "timeout": 60})).await.unwrap();
    assert_eq!(output.outcome, Outcome::Interrupted);
    assert!(!is_alive(&bench, "stubborn") && !bench.root.join("after").exists());
}

#[tokio::test]
async fn a_command_that_ended_unwatched_is_reported_with_the_next() {
    let bench = Bench::new().await;
    start(&bench, "echo ready; until [ -e go ]; do sleep 0.01; done; echo late; (exit 4)").await;
    std::fs::write(bench.root.join("go"), "").unwrap();
    let mut text = run(&bench, "echo next").await;
    while text.contains("NOT run") {
        text = run(&bench, "echo next").await;
    }
    assert_like(
        &text,
        "…[The earlier command is over (exit code 4). The new one's output follows.]\nnext\n[exit code 0]",
    );
}

#[tokio::test]
async fn prompts_are_noticed_however_they_wait() {
    let prompts = [
        "read -p 'name? ' x; echo got $x",
        "python3 -c \"import getpass; print('got', getpass.getpass('name? '))\" < /dev/null",
        "python3 -c \"import select; print('name? '); select.select([0], [], []); print('got', input())\"",
        "python3 -c \"import select; print('name? '); p = select.poll(); p.register(0, 1); p.poll(); print('got', input())\"",
        "python3 -c \"import select; print('name? '); p = select.epoll(); p.register(0, 1); p.poll(); print('got', input())\"",
    ];
    let answered = prompts.map(|command| {
        tokio::spawn(async move {
            let bench = check(&[(command, "name? …waiting for input…")]).await;
            assert_like(&type_in(&bench, "bob").await, "…got bob\n[exit code 0]");
        })
    });
    for task in answered {
        task.await.unwrap();
    }
}

#[tokio::test]
async fn silence_is_neither_an_end_nor_a_prompt() {
    check(&[("sleep 1.5 | cat; echo late", "late\n[exit code 0]")]).await;
}

#[tokio::test]
async fn long_lines_of_input_arrive_and_unread_input_reaches_no_later_command() {
    let bench = check(&[("stty -echo; wc -c", READING)]).await;
    assert_eq!(type_in(&bench, &"x".repeat(10_000)).await, READING);
    assert_eq!(type_in(&bench, "C-d").await, "10001\n[exit code 0]");
    assert_eq!(run(&bench, "read first").await, READING);
    assert_like(&type_in(&bench, "one\ntouch leaked").await, "…[exit code 0]");
    assert_eq!(run(&bench, "read second").await, READING);
    assert_like(&type_in(&bench, "C-c").await, "…[exit code 130]");
    assert_like(&type_in(&bench, "ls").await, "[Nothing was typed…]\n[no command is running]");
}

#[tokio::test]
async fn long_output_keeps_both_ends_and_is_saved_whole() {
    let bench = Bench::new().await;
    let text = run(&bench, "yes 日本語の行 | head -200000; echo error: last").await;
    assert_like(
        &text,
        "日本語の行\n…行\n[... 3176016 bytes left out, lines 501-199001. The whole output is in …]\n日…error: last\n[exit code 0]",
    );
    assert!(text.len() < 25_000);
    let saved =
        std::fs::read_to_string(bench.workspace.description().temp.join("output-main-1.txt")).unwrap();
    assert!(
        saved == "日本語の行\n".repeat(200_000) + "error: last\n" && saved == *bench.streamed.lock().unwrap()
    );

    let one_line = run(&bench, "yes 語 | head -100000 | tr -d '\\n'").await;
    assert_like(&one_line, "語…語\n[... 276003 bytes left out, lines 1-1. …]\n語…語\n[exit code 0]");
}

#[tokio::test]
async fn a_secret_is_masked_before_it_is_streamed_saved_or_remembered() {
    let (start, end) = SECRET.split_at(9);
    let command = format!(
        "export A={start}; export B=${{A}}{end}; printf $A; sleep 0.05; echo {end}; yes $B | head -9999"
    );
    let bench = check(&[(&command, "<secret:KEY>\n<secret:KEY>\n…")]).await;
    let saved =
        std::fs::read_to_string(bench.workspace.description().temp.join("output-main-1.txt")).unwrap();
    assert!(saved == "<secret:KEY>\n".repeat(10_000) && saved == *bench.streamed.lock().unwrap());
    assert_eq!(bench.state(NAME).unwrap()["exports"], json!({"A": format!("declare -x A=\"{start}\"")}));
}
