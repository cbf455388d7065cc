//! The terminal interface, used through tmux. How its screens look is tested in its own crate.

pub(crate) mod pane;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ironhand_testkit::{API_KEY, Answer};
use rustix::process::{Signal, kill_process};
use serde_json::json;

use self::pane::Pane;
use crate::trial::{Trial, assert_holds, snapshot, wait_until};

const READY: &str = "› Say what to do";
const ASKING: &str = "❯ y  Yes";
const ENDLESS: &str = "echo $((6 * 7)) so far; sleep 600";

#[test]
fn without_a_terminal_it_points_to_run() {
    Trial::new([]).ironhand(&["Do it."]).expect(2).says("use: ironhand run");
}

#[test]
#[ignore = "needs tmux"]
fn a_task_is_approved_interrupted_and_rewound() {
    let trial = Trial::new([
        Answer::shell("echo one > first.txt"),
        Answer::shell("rm first.txt"),
        Answer::shell(format!("echo two > second.txt; {ENDLESS}")),
        Answer::say("**All** done. \x1b]2;owned\x07"),
    ]);
    let pane = Pane::start(&trial, "--confirm always");
    pane.shows(READY);
    pane.enter("Write the files.");

    assert_holds(&pane.shows(ASKING), "│ echo one > first.txt\n");
    assert!(!trial.has("first.txt"));
    pane.enter("y");
    pane.until("the second question", |text| text.contains("│ rm first.txt\n") && text.contains(ASKING));
    pane.press("n");
    pane.enter("Keep that file.");
    pane.until("the third question", |text| text.contains("│ echo two") && text.contains(ASKING));
    assert_holds(&trial.provider.results()[1], "Keep that file.");
    pane.press("Enter");

    pane.shows("│ 42 so far");
    pane.press("Escape");
    pane.rests_on("Interrupted.");
    assert_eq!([trial.read("first.txt"), trial.read("second.txt")], ["one\n", "two\n"]);

    pane.enter("/diff");
    pane.shows("1 +two");
    pane.enter("/rewind");
    pane.shows("after which step?");
    pane.enter("echo one");
    pane.rests_on("1 file changed.");
    assert!(trial.has("first.txt") && !trial.has("second.txt"));

    pane.enter("Stop there.");
    pane.rests_on("All done. ␛]2;owned␇");
    assert!(!trial.bodies()[3].contains("second.txt"));
    assert_ne!(pane.tmux(&["display", "-p", "#{pane_title}"]), "owned\n");
    pane.press("C-d");
    assert_holds(&pane.is_back_at_the_shell(), "Go on with: ironhand --resume");
}

#[test]
#[ignore = "needs tmux"]
fn typing_steers_a_run_and_a_resize_leaves_no_litter() {
    let trial = Trial::new([
        Answer::shell("echo $((6 * 7)) so far; until [ -e go ]; do sleep 0.05; done"),
        Answer::say("Heard."),
    ]);
    trial.write("src/parser.rs", "");
    let pane = Pane::start(&trial, "'Wait for it.'");
    pane.shows("│ 42 so far");
    pane.write("Then read @pars");
    pane.shows("❯ src/parser.rs");
    pane.press("Tab");
    pane.tmux(&["set-buffer", "and\nthis", ";", "paste-buffer", "-p"]);
    pane.press("Enter");
    pane.shows("Queued: Then read @src/parser.rs and…");

    pane.tmux(&["resize-window", "-x", "36", "-y", "24"]);
    pane.shows("Queued: Then read @src/parser.rs an…");
    pane.tmux(&["resize-window", "-x", "200", "-y", "50"]);
    pane.shows("Queued: Then read @src/parser.rs and…");
    trial.write("go", "");
    let text = pane.rests_on("Heard.");
    assert_holds(&trial.bodies()[1], "Then read @src/parser.rs and\\nthis");
    let counts = ["› Wait for it.", "● $", "│ 42 so far", "Queued", "Esc interrupts"]
        .map(|it| text.matches(it).count());
    assert_eq!(counts, [1, 1, 1, 0, 0], "{text}");
}

#[test]
#[ignore = "needs tmux"]
fn a_suspension_and_a_signal_both_give_the_terminal_back() {
    for signal in [Signal::TERM, Signal::HUP] {
        let trial = Trial::new([Answer::shell(ENDLESS)]);
        let pane = Pane::start(&trial, "Wait.");
        pane.shows("│ 42 so far");
        pane.press("C-z");
        pane.is_back_at_the_shell();
        pane.enter("fg");
        pane.shows("› Type to steer");

        kill_process(pane.program(), signal).unwrap();
        assert_holds(&pane.is_back_at_the_shell(), "Interrupted.");
        assert_eq!(trial.events_of("status").last().unwrap()["reason"], "interrupted");
        wait_until("the sandbox to end", || trial.processes().iter().all(|it| !it.contains("sleep")));
    }
}

#[test]
#[ignore = "needs tmux"]
fn nothing_is_recorded_before_a_message_and_history_is_private() {
    let trial = Trial::new([Answer::say("First answer."), Answer::say("Second answer.")]);
    let pane = Pane::start(&trial, "");
    pane.shows(READY);
    pane.enter("/hepl");
    pane.rests_on("There is no command /hepl.");
    trial.ironhand(&["list"]).expect(0).says("There are no conversations");
    pane.enter(&format!("Remember {API_KEY}."));
    pane.rests_on("First answer.");
    pane.enter("/quit");
    pane.is_back_at_the_shell();
    drop(pane);

    let file = trial.home.join(".local/share/ironhand/input-history.jsonl");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!fs::read_to_string(file).unwrap().contains(API_KEY));

    let pane = Pane::start(&trial, "--resume");
    pane.shows("Which conversation?");
    pane.press("Enter");
    pane.rests_on("First answer.");
    pane.press("C-r");
    pane.shows("What you have sent before");
    pane.enter("remember");
    pane.until("the message", |text| text.matches("› Remember <secret:").count() == 2);
    pane.press("Enter");
    pane.rests_on("Second answer.");
    assert_holds(&trial.bodies()[1], "First answer.");
}

#[test]
#[ignore = "needs tmux"]
fn the_model_the_mode_and_the_branch_can_be_changed() {
    let trial = Trial::new([
        Answer::shell("touch planned"),
        Answer::say("A plan."),
        Answer::shell("touch done"),
        Answer::say("Carried out."),
        Answer::shell("touch forked"),
        Answer::say("In the fork."),
    ]);
    let pane = Pane::start(&trial, "");
    pane.shows(READY);
    pane.enter("/plan Think first.");
    assert_holds(&pane.rests_on("A plan."), "plan mode · openai/scripted");
    pane.enter("/plan");
    pane.rests_on("Plan mode is over");
    pane.enter("/model openai/other");
    pane.enter("Do it.");
    pane.rests_on("Carried out.");
    assert_holds(&trial.bodies()[2], r#""model":"other""#);

    pane.enter("/fork");
    pane.rests_on("This is now the fork");
    pane.enter("Go on.");
    pane.rests_on("In the fork.");
    assert_eq!(["planned", "done", "forked"].map(|name| trial.has(name)), [false, true, false]);
    assert!(snapshot(trial.scratch.path()).keys().any(|path| path.ends_with("forked")));
}

#[test]
#[ignore = "needs tmux"]
fn the_first_run_saves_only_a_model_that_answers() {
    let mut trial = Trial::new([
        Answer::error(404, json!({ "error": { "message": "no such model" } })),
        Answer::say("ready"),
        Answer::say("Hello."),
    ]);
    trial.env.retain(|name, _| !name.starts_with("LLM_"));
    let (pane, file) = (Pane::start(&trial, ""), trial.home.join(".config/ironhand/config.toml"));
    let describe = |model| {
        let answers = ["another server", &trial.provider.url(), model, API_KEY];
        for (question, answer) in
            ["Where does your model run?", "address?", "call the model?", "Its key"].iter().zip(answers)
        {
            pane.shows(question);
            pane.enter(answer);
        }
    };
    describe("missing");
    assert_holds(&pane.shows("Nothing was saved."), "no such model");
    assert!(!file.exists());
    describe("scripted");
    assert!(!pane.rests_on("Saved in").contains(API_KEY));
    assert!(!fs::read_to_string(file).unwrap().contains(API_KEY));
    assert_eq!(trial.run(&[]).expect(0).stdout, "Hello.\n");
}

#[test]
#[ignore = "needs tmux"]
fn a_project_is_trusted_on_request_and_its_skills_are_commands() {
    let mut trial = Trial::new([Answer::say("Released.")]);
    let address = trial.env.remove("LLM_BASE_URL").unwrap();
    trial.write(".env", format!("LLM_BASE_URL={address}\n"));
    trial.write(
        ".agents/skills/release/SKILL.md",
        "---\nname: release\ndescription: Cut a release\n---\nTag it first.\n",
    );
    let pane = Pane::start(&trial, "");
    assert_holds(&pane.shows("Trust it?"), &address);
    // Keys that come too soon are ignored.
    pane.until("the choice", |text| {
        let is_chosen = text.contains("Filter: y");
        pane.press(if is_chosen { "Enter" } else { "C-u" });
        if !is_chosen {
            pane.press("y");
        }
        is_chosen
    });
    pane.rests_on("Trusted.");
    pane.write("/rel");
    pane.shows("Cut a release");
    pane.press("Enter");
    pane.rests_on("Released.");
    assert_holds(&trial.bodies()[0], "Tag it first.");
}

#[test]
fn run_and_show_tell_of_questions_and_of_plan_mode() {
    let trial = Trial::new([Answer::shell("ls\recho hidden"), Answer::say("Left it.")]);
    let question = "Run this command?\n  │ ls␍echo hidden\nRisk: ";
    trial.run(&["--plan", "--confirm", "always"]).expect(3).says("Plan mode: ").says(question);
    trial.resume(&["--reject", "Not now."]).expect(0);
    let story = trial.ironhand(&["show", "last"]).expect(0).stdout;
    assert_holds(&story, question);
    assert_holds(&story, "Rejected: Not now.\n");
}

#[test]
#[ignore = "needs tmux"]
fn a_new_conversation_and_a_fork_keep_the_worktree_and_the_mode() {
    let answers = ["First.", "Second."].map(Answer::say);
    let trial = Trial::new(answers.into_iter().chain([Answer::shell("touch made"), Answer::say("Third.")]));
    trial.commit_all();
    let pane = Pane::start(&trial, "--worktree --plan Begin.");
    pane.rests_on("First.");
    pane.enter("/new");
    pane.rests_on("Go on with:");
    pane.enter("Again.");
    pane.rests_on("Second.");
    pane.enter("/plan");
    pane.rests_on("Plan mode is over");
    pane.enter("/fork");
    pane.rests_on("This is now the fork");
    pane.enter("Make it.");
    pane.rests_on("Third.");
    assert_eq!(trial.sh("git worktree list | wc -l; ls ../work-*/made | wc -l; ls"), "3\n1\n");
    pane.enter("/resume");
    assert_holds(&pane.shows("Which conversation?"), "Begin.  ");
}

#[test]
#[ignore = "needs tmux"]
fn escape_withdraws_a_question_that_an_earlier_run_left_open() {
    let trial = Trial::new([Answer::shell("touch a")]);
    trial.run(&["--confirm", "always"]).expect(3);
    let pane = Pane::start(&trial, "--last");
    pane.shows(ASKING);
    pane.press("Escape");
    pane.shows("Enter goes on");
    assert!(trial.events_of("approval_decided")[0]["decision"]["answer"] == "withdrawn" && !trial.has("a"));
}

#[test]
#[ignore = "needs tmux"]
fn run_asks_at_a_terminal_and_takes_words_for_a_rejection() {
    let trial = Trial::new([Answer::shell("touch a"), Answer::shell("touch b")]);
    let pane = Pane::start(&trial, "run Go. --confirm always");
    for (number, answer) in [(1, "y"), (2, "Not b.")] {
        pane.until("the question", |text| {
            text.contains(["touch a", "touch b"][number - 1]) && text.trim_end().ends_with("instead:")
        });
        // A line that comes at once counts as typed ahead.
        std::thread::sleep(std::time::Duration::from_millis(500));
        pane.enter(answer);
    }
    pane.shows("Finished");
    assert!(trial.has("a") && !trial.has("b"));
    assert_holds(&trial.provider.results()[1], "saying: Not b.");
}
