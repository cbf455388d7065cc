//! Which model is asked: formats, fallbacks, roles and switches.

use ironhand_testkit::{API_KEY, AWS_KEY_ID, Answer, FORMATS, Format, Provider};
use serde_json::json;

use crate::models::{PNG, refusal};
use crate::sdk::{builder, start};
use crate::trial::{Trial, assert_holds};

fn profile(name: &str, model: &str, provider: &Provider) -> String {
    format!("[profiles.{name}]\nmodel = '{model}'\nbase_url = '{}'\napi_key = '{API_KEY}'\n", provider.url())
}

fn view_image() -> Answer {
    Answer::call("file_editor", json!({"command": "view", "path": "dot.png"}))
}

#[test]
fn one_conversation_passes_through_every_format() {
    let turn = || [Answer::shell("echo turn >> turns").thinking("hm"), Answer::say("Done.")];
    let mut trial = Trial::new(FORMATS.iter().flat_map(|_| turn()));
    for (index, format) in FORMATS.iter().enumerate() {
        trial = trial.speaking(format);
        let ended = if index == 0 { trial.run(&[]) } else { trial.resume(&["Again."]) };
        ended.expect(0).says(&format!("Model: {}", format.model));
    }
    assert_eq!(trial.read("turns").lines().count(), FORMATS.len());
}

#[test]
fn a_failing_model_gives_way_to_the_next_until_the_run_ends() {
    let busy = || refusal(429, "rate_limit_error", "Slow down").header("Retry-After", 600);
    let second = Provider::start([refusal(429, "insufficient_quota", "You exceeded your current quota")]);
    let third = Provider::start([Answer::shell("touch rescued")]);
    let trial = Trial::new([Answer::shell("true"), busy(), Answer::say("Back.")]);
    let profiles =
        profile("second", "other", &second) + &profile("third", "anthropic/claude-scripted", &third);
    trial.configure(&format!("fallback = ['second', 'third']\n{profiles}"));

    trial.run(&[]).expect(0).says("Falling back to other.").says("Model: anthropic/claude-scripted");
    assert!(trial.has("rescued") && third.requests().len() == 2);
    assert_eq!(
        trial.ironhand(&["show", "last", "--request", "2"]).stdout.as_bytes(),
        third.requests()[0].body
    );
    assert_eq!(trial.resume(&["Again."]).expect(0).stdout, "Back.\n");
}

#[test]
fn a_name_that_is_neither_profile_nor_model_is_refused_at_the_start() {
    let trial = Trial::new([]);
    trial
        .run(&["--set", "roles.summary=chaep"])
        .expect(2)
        .says("roles.summary names `chaep`, which is no profile");
    trial
        .run(&["--set", "profiles.p.temperature=1", "--model", "p"])
        .expect(2)
        .says("profiles.p.model is not set");
}

#[test]
fn the_key_of_a_profile_is_masked_too() {
    let trial = Trial::new([Answer::shell("cat keys")]);
    trial.configure("[profiles.spare]\nmodel = 'openai/gpt-4o'\napi_key = 'spare-key-0123456789'");
    trial.write("keys", "spare-key-0123456789\n");
    assert_holds(&trial.play(&[])[0], "<secret:profiles.spare.api_key>");
}

#[tokio::test]
async fn the_model_can_be_switched_in_mid_conversation() {
    let (trial, other) =
        (Trial::new([Answer::shell("echo first")]), Provider::start([Answer::say("From the other.")]));
    trial.configure(&profile("other", "anthropic/claude-scripted", &other));
    let conversation = start(builder(&trial)).await;
    conversation.step().await.unwrap();
    assert!(conversation.switch_model("nonsense/x").await.is_err());
    conversation.switch_model("other").await.unwrap();
    assert_eq!(conversation.run().await.unwrap().answer.as_deref(), Some("From the other."));
    assert_holds(&other.requests()[0].latest_text(), "first");
}

#[test]
fn a_vision_model_describes_images_for_an_agent_that_cannot_see() {
    let eyes = Provider::start([Answer::say("A single dot.")]);
    let trial = Trial::new([view_image(), Answer::shell("true"), Answer::say("One."), view_image()]);
    trial.write("dot.png", PNG);
    trial.configure(&format!("llm.vision = false\n{}", profile("eyes", "seer", &eyes)));
    assert_holds(&trial.play(&["--set", "roles.vision=eyes"])[0], "A single dot.");
    assert!(
        eyes.requests().len() == 1
            && String::from_utf8_lossy(&eyes.requests()[0].body).contains("iVBORw0KGgo")
    );

    trial.resume(&["Again."]).expect(0).says("cannot see images. Set roles.vision");
    assert!(trial.bodies().iter().all(|body| !body.contains("iVBORw0KGgo")));
}

#[test]
fn a_rejected_image_or_parameter_is_left_out_and_the_run_goes_on() {
    let trial = Trial::new([
        refusal(
            400,
            "invalid_request_error",
            "Unsupported parameter: 'temperature' is not supported with this model.",
        ),
        view_image(),
        refusal(400, "invalid_request_error", "Could not process image"),
    ]);
    trial.write("dot.png", PNG);
    trial
        .run(&["--set", "llm.temperature=0.5"])
        .expect(0)
        .says("rejected the temperature")
        .says("without that image");
    let last = trial.bodies().pop().unwrap();
    assert!(
        last.contains("the provider rejected it")
            && !last.contains("iVBORw0KGgo")
            && !last.contains("temperature")
    );
    assert_eq!(trial.ironhand(&["show", "last", "--request", "2"]).stdout, last);
}

#[test]
fn text_actions_give_tools_to_a_model_without_them() {
    let call =
        |command| format!("<function=terminal>\n<parameter=command>\n{command}\n</parameter>\n</function>");
    let quoted = format!("It is written like this:\n```\n{}\n```", call("touch quoted"));
    let trial =
        Trial::new([Answer::say(format!("Let me see.\n{}", call("echo $((6*7))"))), Answer::say(&quoted)]);
    let ended = trial.run(&["--actions", "text"]).expect(0).says("Let me see.\n\n[1] $ echo $((6*7))");
    assert_eq!((ended.stdout.trim(), trial.has("quoted")), (quoted.as_str(), false));
    assert_holds(&trial.provider.results()[0], "42\n[exit code 0]");
    assert!(trial.provider.requests().iter().all(|request| !request.offers_tools()));

    let trial = Trial::new((0..4).map(|_| Answer::say(call("touch stray"))));
    trial.run(&[]).expect(3).says("try --actions text");
    assert!(!trial.has("stray"));
}

#[test]
fn a_key_from_a_credentials_file_is_masked_too() {
    let mut trial = Trial::new([Answer::shell("cat leaked")]).speaking(Format::named("converse"));
    trial.env.retain(|name, _| !name.starts_with("AWS_") || name == "AWS_REGION");
    let credentials =
        format!("[default]\naws_access_key_id = {AWS_KEY_ID}\naws_secret_access_key = {API_KEY}\n");
    trial.write(trial.home.join(".aws/credentials"), credentials);
    trial.write("leaked", API_KEY);
    assert_holds(&trial.play(&[])[0], "<secret:MODEL_CREDENTIAL>");
}
