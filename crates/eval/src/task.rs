//! A task, whatever format it came in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ironhand_sdk::events::BlobId;
use serde::Serialize;

use crate::files::Files;
use crate::grading::{Expected, Suite};

#[derive(Debug, Serialize)]
pub struct Task {
    pub id: String,
    pub prompt: String,
    pub(crate) environment: Environment,
    /// Nothing in it reaches the sandbox before the agent has ended.
    pub(crate) grader: Grader,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) solution: Option<Solution>,
}

/// What the agent starts with.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Environment {
    pub image: Option<Image>,
    /// A directory of the image's to work in. Without one, the workspace is a new folder.
    pub directory: Option<String>,
    pub files: Files,
    pub setup: Option<String>,
    pub variables: BTreeMap<String, String>,
    /// Whether commands need the variables that the image's `.bashrc` sets.
    pub uses_bashrc: bool,
    /// The variables that only the user can give.
    pub secrets: Vec<String>,
    /// If set, the only hosts that commands may reach.
    pub hosts: Option<Vec<String>>,
    pub cpus: Option<f64>,
    pub memory_mb: Option<u64>,
    pub time_limit: Option<Duration>,
}

#[derive(Debug, Serialize)]
pub(crate) enum Image {
    Named(String),
    Built {
        #[serde(skip)]
        dockerfile: PathBuf,
        /// Only so that a change to it changes the task's digest.
        context: Files,
    },
}

#[derive(Debug, Serialize)]
pub(crate) enum Grader {
    /// The files are added to the workspace, and the script has to succeed.
    Check {
        files: Files,
        script: String,
        timeout: Duration,
    },
    /// Harbor's: the tests write a reward to a file.
    Reward {
        tests: Files,
        variables: BTreeMap<String, String>,
        timeout: Duration,
    },
    /// SWE-bench's: the changes are tested in a new container. The error says why only its own harness can do that.
    Patch(Result<Suite, String>),
    Answer(Expected),
}

/// The task's own right answer, for trying the task and its grading with no model.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Solution {
    /// They go to `/solution`.
    pub files: Files,
    pub script: String,
    pub input: String,
}

impl Task {
    /// Changes with anything that could change a result.
    pub(crate) fn digest(&self) -> String {
        BlobId::of(&serde_json::to_vec(self).unwrap_or_default()).as_str()[..16].into()
    }

    /// Where it runs, in words.
    pub fn image(&self) -> Option<String> {
        self.environment.image.as_ref().map(|image| match image {
            Image::Named(name) => name.clone(),
            Image::Built { dockerfile, .. } => dockerfile.display().to_string(),
        })
    }

    /// Why its attempts get no grade, if they get none.
    pub(crate) fn why_ungraded(&self) -> Option<&str> {
        match &self.grader {
            Grader::Patch(Err(why)) => Some(why),
            _ => None,
        }
    }
}

impl Solution {
    pub(crate) fn running(script: impl Into<String>, input: impl Into<String>) -> Self {
        Self { files: Files::default(), script: script.into(), input: input.into() }
    }
}
