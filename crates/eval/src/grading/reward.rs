//! Harbor's grading: `/tests/test.sh` runs in the agent's own container, and writes a reward to a file.

use std::collections::BTreeMap;
use std::time::Duration;

use ironhand_sdk::Result;

use super::Grade;
use crate::files::Files;
use crate::record::Outcome;
use crate::shell::{Shell, failure, quote};

/// The folders that Harbor gives every task.
pub(crate) const PREPARE: &str = "mkdir -p /logs/agent /logs/verifier /logs/artifacts";
/// Prints the form of the reward on one line, and then the reward.
const READ: &str = "for form in json txt; do
    if [ -f /logs/verifier/reward.$form ]; then echo $form; head -c 65536 /logs/verifier/reward.$form; break; fi
done";

pub(crate) async fn grade(
    shell: &Shell,
    tests: &Files,
    variables: &BTreeMap<String, String>,
    timeout: Duration,
) -> Result<Grade> {
    // The agent could have written a reward of its own.
    shell.chore("clearing the reward", &format!("rm -rf /logs/verifier && {PREPARE}"), &[]).await?;
    shell.put(tests, "/tests").await?;
    let exports: String =
        variables.iter().map(|(name, value)| format!("export {name}={}\n", quote(value))).collect();
    let ran = shell.run(&format!("{exports}chmod +x /tests/test.sh && /tests/test.sh"), &[], timeout).await?;
    if ran.timed_out {
        return Ok(Grade::unresolved("the tests timed out").with_log(ran.stdout));
    }
    let grade = match shell.chore("reading the reward", READ, &[]).await?.split_once('\n') {
        Some((form, text)) => judge(form, text),
        None if ran.exit_code == 0 => {
            Grade::new(Outcome::Error, "the tests wrote no reward to /logs/verifier")
        }
        None => Grade::new(Outcome::Error, format!("the tests wrote no reward, and {}", failure(&ran))),
    };
    Ok(grade.with_log(ran.stdout))
}

fn judge(form: &str, text: &str) -> Grade {
    let reward = match form {
        "json" => serde_json::from_str::<BTreeMap<String, f64>>(text)
            .ok()
            .and_then(|rewards| rewards.get("reward").copied().or(rewards.into_values().reduce(f64::min))),
        _ => text.trim().parse().ok(),
    };
    let grade = match reward.filter(|reward| reward.is_finite()) {
        Some(1.0..) => Grade::resolved(),
        Some(reward) => Grade::unresolved(format!("the reward is {reward}")),
        None => {
            let start: String = text.chars().take(60).collect();
            return Grade::new(Outcome::Error, format!("reward.{form} holds no reward, but {start:?}"));
        }
    };
    Grade { reward, ..grade }
}

#[cfg(test)]
mod tests {
    use crate::Outcome::{Error, Resolved, Unresolved};

    #[test]
    fn only_a_full_reward_resolves_and_an_unreadable_one_is_no_verdict() {
        for (form, text, expected) in [
            ("txt", "1\n", (Resolved, Some(1.0))),
            ("txt", "0.5", (Unresolved, Some(0.5))),
            ("txt", "", (Error, None)),
            ("txt", "inf", (Error, None)),
            ("json", r#"{"reward": 1, "style": 0}"#, (Resolved, Some(1.0))),
            ("json", r#"{"speed": 1, "style": 0.25}"#, (Unresolved, Some(0.25))),
            ("json", r#"{"reward": "1"}"#, (Error, None)),
            ("json", "{}", (Error, None)),
        ] {
            let grade = super::judge(form, text);
            assert_eq!((grade.outcome, grade.reward), expected, "{text}");
        }
    }
}
