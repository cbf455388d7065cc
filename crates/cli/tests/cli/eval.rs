//! `ironhand eval`: reading tasks, running and grading them, and reporting.

mod containers;
mod formats;
mod mistakes;
mod reports;
mod runs;

use std::path::{Path, PathBuf};

use ironhand_testkit::{Answer, Provider, Received, Tokens};
use serde_json::{Value, json};

use crate::trial::{Ended, Trial};

/// With these, each reply of [`agent`] costs ten cents.
const PRICES: &str = "[llm]\ninput_price = 10\noutput_price = 100";

fn sample(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/eval").join(path).canonicalize().unwrap()
}

/// The task that a request is about.
fn prompt_of(request: &Received) -> String {
    let content = request.json()["messages"][1]["content"].take();
    content.as_str().or(content[0]["text"].as_str()).unwrap().into()
}

/// Runs the command that `decide` has for a task's prompt, and then says what that printed.
fn agent(decide: impl Fn(&str) -> String + Send + Sync + 'static) -> Provider {
    Provider::responding(move |request| {
        let answer = match request.model_turns() {
            0 => Answer::shell(decide(&prompt_of(request))),
            _ => Answer::say(request.latest_text()),
        };
        answer.usage(Tokens::new(2_000, 800))
    })
}

/// Tasks whose prompt is a command, which has to make the file `done`.
fn chores(commands: &[(&str, &str)]) -> Vec<Value> {
    commands
        .iter()
        .map(|(id, command)| json!({"id": id, "prompt": command, "check": "[ -e done ]"}))
        .collect()
}

impl Trial {
    /// With a model that takes each prompt for a command, and these in `tasks.jsonl`.
    fn obeying(tasks: &[Value]) -> Self {
        let trial = Self::evaluating(agent(str::to_owned));
        trial.write_tasks(tasks);
        trial
    }

    fn evaluating(provider: Provider) -> Self {
        let mut trial = Self::with_provider(provider);
        std::fs::create_dir(trial.temp()).unwrap();
        trial.set_env("TMPDIR", trial.temp().display());
        // A version manager's Python needs the real home.
        trial.set_env("PATH", format!("/usr/local/bin:/usr/bin:/bin:{}", trial.env["PATH"]));
        trial.configure(PRICES);
        trial
    }

    /// Where attempts have their workspaces.
    fn temp(&self) -> PathBuf {
        self.home.with_file_name("temp")
    }

    fn switch_to(&mut self, provider: Provider) {
        self.set_env("LLM_BASE_URL", provider.url());
        self.provider = provider;
    }

    fn write_tasks(&self, tasks: &[Value]) {
        self.write("tasks.jsonl", tasks.iter().map(|task| format!("{task}\n")).collect::<String>());
    }

    /// Runs a set into the folder `run`.
    fn eval(&self, tasks: impl AsRef<Path>, flags: &[&str]) -> Ended {
        self.ironhand(&[&["eval", tasks.as_ref().to_str().unwrap(), "-o", "run"], flags].concat())
    }

    fn report(&self) -> Value {
        serde_json::from_str(&self.read("run/report.json")).unwrap()
    }

    /// One field of each attempt in the report.
    fn each(&self, field: &str) -> Vec<Value> {
        let report = self.report();
        let attempts =
            report["tasks"].as_array().unwrap().iter().flat_map(|task| task["attempts"].as_array().unwrap());
        attempts.map(|attempt| attempt[field].clone()).collect()
    }

    #[track_caller]
    fn assert_outcomes(&self, expected: &[&str]) {
        assert_eq!(self.each("outcome"), expected, "{:#?}", self.each("detail"));
    }

    /// The prompt of each conversation that the model has seen begin.
    fn prompts(&self) -> Vec<String> {
        self.provider.requests().iter().filter(|request| request.model_turns() == 0).map(prompt_of).collect()
    }
}
