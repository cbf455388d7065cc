//! What a pod's status comes to.

use serde_json::Value;

/// Waiting does not cure these.
const HOPELESS: [&str; 7] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// With what it waits for.
    Starting(String),
    Running,
    /// With why.
    Over(String),
}

pub(super) fn stage(pod: &Value) -> Stage {
    let (status, containers) = (&pod["status"], pod["status"]["containerStatuses"].as_array());
    // A cluster may have added containers of its own.
    let own =
        containers.into_iter().flatten().find(|container| container["name"] == super::manifest::CONTAINER);
    let state = own.map_or(&Value::Null, |container| &container["state"]);
    let (waiting, terminated) = (&state["waiting"], &state["terminated"]);
    match () {
        () if !pod["metadata"]["deletionTimestamp"].is_null() => Stage::Over("it is being deleted".into()),
        () if status["reason"] == "DeadlineExceeded" => Stage::Over("it reached kubernetes.deadline".into()),
        () if status["phase"] == "Failed" && status["reason"].is_string() => Stage::Over(in_words(status)),
        () if terminated["reason"] == "OOMKilled" => {
            Stage::Over("it ran out of memory; see sandbox.max_memory_mb".into())
        }
        () if terminated["message"]
            .as_str()
            .is_some_and(|it| it.contains("\"bash\": executable file not found")) =>
        {
            Stage::Over("the image has no bash on its PATH; use one that has".into())
        }
        () if terminated.is_object() => {
            Stage::Over(format!("exit code {}, {}", terminated["exitCode"], in_words(terminated)))
        }
        () if status["phase"] == "Failed" || status["phase"] == "Succeeded" => {
            Stage::Over("it has stopped".into())
        }
        () if state["running"].is_object() => Stage::Running,
        () if HOPELESS.iter().any(|reason| waiting["reason"] == *reason) => Stage::Over(in_words(waiting)),
        () if waiting.is_object() => Stage::Starting(in_words(waiting)),
        () => {
            let unmet = status["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|condition| condition["status"] == "False");
            Stage::Starting(unmet.map_or("it has no node yet".into(), in_words))
        }
    }
}

fn in_words(part: &Value) -> String {
    ["reason", "message"]
        .iter()
        .filter_map(|key| part[key].as_str())
        .map(str::trim)
        .collect::<Vec<_>>()
        .join(": ")
}
