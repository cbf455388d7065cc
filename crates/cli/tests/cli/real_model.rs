//! A real model behind llama.cpp's server and behind Ollama. It tests the plumbing, not the model's skill.

use ironhand_testkit::Answer;

use crate::trial::{Ended, Trial};

const TASK: &str = "Run this command in the terminal: echo hi > hello.txt";

/// Points the trial at the server whose address is in `variable`.
fn use_server(trial: &mut Trial, variable: &str) {
    let url = std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set: use scripts/test-real-model"));
    trial.set_env("LLM_BASE_URL", url);
    trial.env.remove("LLM_API_KEY");
}

fn run(trial: &Trial, args: &[&str], steps: u32) -> Ended {
    // A CPU reads some twenty tokens a second, so every word counts.
    let prompts = trial.home.join(".config/ironhand/prompts");
    trial.write(prompts.join("system.md"), "You are a helpful assistant.");
    trial.write(prompts.join("tools/terminal.md"), "Run a bash command.");
    let settings = ["--set", "llm.temperature=0", "--set", "llm.max_output_tokens=60"];
    trial.ironhand(
        &[&["run", "--tools", "terminal", "--max-steps", &steps.to_string()], args, &settings].concat(),
    )
}

fn creates_a_file(server: &str, flags: &[&str]) {
    let mut trial = Trial::new([]);
    use_server(&mut trial, server);
    let ended = run(&trial, &[&[TASK], flags].concat(), 3).expect(0).says("[1] $ echo ").says(" tokens in");
    assert!(!ended.stderr.contains("warning"), "{}", ended.stderr);
    assert_eq!(trial.read("hello.txt"), "hi\n");
}

/// A scripted step prints numbers, which take three times the tokens that their length suggests. The real model
/// has to go on from there, in a window of 2,048.
fn recovers_from_an_overflow(server: &str, flags: &[&str]) {
    let mut trial = Trial::new([Answer::shell("seq 1000 1850")]);
    run(&trial, &["Count."], 1).expect(3);
    use_server(&mut trial, server);
    let ended =
        run(&trial, &[&["--resume", "last", TASK], flags].concat(), 1).says("Cut long output up to step 1");
    assert!(trial.events_of("reply").len() == 2 && ended.code != Some(1), "{}", ended.stderr);
}

#[test]
#[ignore = "needs llama.cpp and a model: scripts/test-real-model"]
fn through_chat_completions() {
    creates_a_file("LLAMA_URL", &["--model", "openai/local"]);
}

#[test]
#[ignore = "needs llama.cpp and a model: scripts/test-real-model"]
fn through_responses() {
    creates_a_file("LLAMA_URL", &["--model", "openai/local", "--set", "llm.api=responses"]);
}

#[test]
#[ignore = "needs llama.cpp and a model: scripts/test-real-model"]
fn through_messages() {
    creates_a_file("LLAMA_URL", &["--model", "anthropic/local"]);
}

#[test]
#[ignore = "needs llama.cpp and a model: scripts/test-real-model"]
fn after_an_overflow_of_llama_cpp() {
    recovers_from_an_overflow("LLAMA_URL", &["--model", "openai/local"]);
}

#[test]
#[ignore = "needs Ollama and a model: scripts/test-real-model"]
fn through_ollama() {
    creates_a_file("OLLAMA_URL", &["--model", "ollama/smol", "--set", "llm.context_window=2048"]);
}

#[test]
#[ignore = "needs Ollama and a model: scripts/test-real-model"]
fn after_an_overflow_of_ollama() {
    recovers_from_an_overflow("OLLAMA_URL", &["--model", "ollama/smol", "--set", "llm.context_window=2048"]);
}
