//! A real model behind llama.cpp's server. It tests the plumbing, not the model's skill.

use crate::trial::Trial;

fn creates_a_file(model: &str) {
    let mut trial = Trial::new([]);
    trial.set_env(
        "LLM_BASE_URL",
        std::env::var("LLAMA_URL").expect("LLAMA_URL is not set: use scripts/test-real-model"),
    );
    trial.env.remove("LLM_API_KEY");
    // A CPU reads some twenty tokens a second, so every word counts.
    let prompts = trial.home.join(".config/ironhand/prompts");
    trial.write(prompts.join("system.md"), "You are a helpful assistant.");
    trial.write(prompts.join("tools/terminal.md"), "Run a bash command.");

    let task = "Run this command in the terminal: echo hi > hello.txt";
    let settings = ["--set", "llm.temperature=0", "--set", "llm.max_output_tokens=100"];
    let ended = trial.ironhand(
        &[&["run", task, "--model", model, "--tools", "terminal", "--max-steps", "3"][..], &settings]
            .concat(),
    );
    ended.expect(0).says("$ echo hi > hello.txt").says(" tokens in");
    assert_eq!(trial.read("hello.txt"), "hi\n");
}

#[test]
#[ignore = "needs llama.cpp and a model: scripts/test-real-model"]
fn through_chat_completions() {
    creates_a_file("openai/local");
}

#[test]
#[ignore = "needs llama.cpp and a model: scripts/test-real-model"]
fn through_messages() {
    creates_a_file("anthropic/local");
}
