//! The prompts, as Jinja templates that users can replace.

use std::collections::BTreeMap;

use ironhand_events::{Setup, ToolSpec};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;
use serde_json::{Value, json};

/// What templates can refer to, besides `tools` and `default`. There is no clock, so that caches keep hitting.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Surroundings {
    /// A server's client's words, in place of those on who the agent is and how it works.
    pub opening: Option<String>,
    pub workspace: String,
    pub platform: String,
    pub sandboxed: bool,
    /// Whether commands run in an image, and not among the user's own programs.
    pub contained: bool,
    /// Whether they can install system packages.
    pub can_install: bool,
    /// Whether they run on another machine than the user's.
    pub elsewhere: bool,
    /// Whether the workspace is a copy, whose changes go back to the user.
    pub mirrored: bool,
    pub network: bool,
    /// If there are any, the network leads only to these.
    pub allowed_hosts: Vec<String>,
    /// The command that has to pass.
    pub verify: Option<String>,
    /// A delegate's own instructions.
    pub role: Option<String>,
    /// Whether a person can answer questions.
    pub attended: bool,
    /// The names of the variables that hold secrets.
    pub secrets: Vec<String>,
    /// What the user and the project always want known, each with its source.
    pub instructions: Vec<Passage>,
    /// The descriptions of the skills that the model can load, by name.
    pub skills: Vec<Passage>,
    /// The agent's own, from earlier conversations.
    pub notes: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Passage {
    pub name: String,
    pub text: String,
}

/// Something to say to a model, with the variables that are its own.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(untagged)]
pub(crate) enum Prompt<'a> {
    System {},
    Plan {},
    TextActions {},
    CodeActions {},
    EmptyReply {},
    CutReply {},
    StrayCall { text_actions: bool, code_actions: bool },
    Stuck { pattern: &'a str },
    Cleared {},
    Summarise { words: usize },
    Summary { summary: &'a str, through_step: u64, edited_files: &'a [&'a str], to_do: Option<&'a Value> },
    GoOn {},
    DescribeImage {},
    CheckFailed { exit_code: i32, timed_out: bool, output: &'a str },
    Judge {},
    Aside {},
}

impl Prompt<'_> {
    /// One of each, to try users' templates on.
    const SAMPLES: [Prompt<'static>; 16] = [
        Prompt::System {},
        Prompt::Plan {},
        Prompt::TextActions {},
        Prompt::CodeActions {},
        Prompt::EmptyReply {},
        Prompt::CutReply {},
        Prompt::StrayCall { text_actions: false, code_actions: false },
        Prompt::Stuck { pattern: "a pattern" },
        Prompt::Cleared {},
        Prompt::Summarise { words: 100 },
        Prompt::Summary { summary: "notes", through_step: 1, edited_files: &["a file"], to_do: None },
        Prompt::GoOn {},
        Prompt::DescribeImage {},
        Prompt::CheckFailed { exit_code: 1, timed_out: false, output: "output" },
        Prompt::Judge {},
        Prompt::Aside {},
    ];

    /// Its file's name, and the built-in text.
    fn template(self) -> (&'static str, &'static str) {
        macro_rules! file {
            ($name:literal) => {
                ($name, include_str!(concat!("../prompts/", $name)))
            };
        }
        match self {
            Self::System {} => file!("system.md"),
            Self::Plan {} => file!("plan.md"),
            Self::TextActions {} => file!("text_actions.md"),
            Self::CodeActions {} => file!("code_actions.md"),
            Self::EmptyReply {} => file!("empty_reply.md"),
            Self::CutReply {} => file!("cut_reply.md"),
            Self::StrayCall { .. } => file!("stray_call.md"),
            Self::Stuck { .. } => file!("stuck.md"),
            Self::Cleared {} => file!("cleared.md"),
            Self::Summarise { .. } => file!("summarise.md"),
            Self::Summary { .. } => file!("summary.md"),
            Self::GoOn {} => file!("go_on.md"),
            Self::DescribeImage {} => file!("describe_image.md"),
            Self::CheckFailed { .. } => file!("check_failed.md"),
            Self::Judge {} => file!("judge.md"),
            Self::Aside {} => file!("aside.md"),
        }
    }
}

/// Every prompt of one conversation.
#[derive(Debug)]
pub struct Prompts {
    jinja: Environment<'static>,
    replacements: BTreeMap<String, String>,
    /// The variables that every template has.
    common: Value,
    setup: Setup,
}

#[derive(Debug, thiserror::Error)]
#[error("the prompt {file} cannot be rendered: {cause}. It can use {variables}")]
pub struct PromptError {
    file: String,
    cause: String,
    variables: String,
}

impl Prompts {
    /// The files that a user can supply, given these tools.
    pub fn file_names(tools: &[ToolSpec]) -> impl Iterator<Item = String> {
        Prompt::SAMPLES
            .into_iter()
            .map(|prompt| prompt.template().0.into())
            .chain(tools.iter().map(tool_file))
    }

    /// `replacements` holds the user's templates, by file name. Each is tried now, and not hours into a run.
    pub fn new(
        replacements: BTreeMap<String, String>,
        surroundings: &Surroundings,
        mut tools: Vec<ToolSpec>,
    ) -> Result<Self, PromptError> {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        let mut common = json!(surroundings);
        common["tools"] = tools.iter().map(|tool| tool.name.as_str()).collect();
        let mut prompts = Self { jinja, replacements, common, setup: Setup::default() };

        for tool in &mut tools {
            tool.description = prompts.replaced(&tool_file(tool), tool.description.clone(), &json!({}))?;
        }
        for sample in
            Prompt::SAMPLES.into_iter().filter(|it| prompts.replacements.contains_key(it.template().0))
        {
            prompts.render(sample)?;
        }
        prompts.setup = Setup::new(prompts.render(Prompt::System {})?, tools);
        prompts.setup.text_actions_prompt = prompts.render(Prompt::TextActions {})?.into();
        prompts.setup.code_actions_prompt = prompts.render(Prompt::CodeActions {})?.into();
        prompts.setup.verify.clone_from(&surroundings.verify);
        Ok(prompts)
    }

    /// It has every tool, whether or not that is on offer yet.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The system prompt in plan mode.
    pub fn for_planning(&self) -> Result<String, PromptError> {
        Ok(format!("{}\n\n{}", self.setup.system_prompt, self.render(Prompt::Plan {})?))
    }

    pub(crate) fn render(&self, prompt: Prompt<'_>) -> Result<String, PromptError> {
        let ((file, built_in), own) = (prompt.template(), json!(prompt));
        self.replaced(file, self.fill(file, built_in, &own, "")?, &own)
    }

    fn replaced(&self, file: &str, default: String, own: &Value) -> Result<String, PromptError> {
        match self.replacements.get(file) {
            Some(template) => self.fill(file, template, own, &default),
            None => Ok(default),
        }
    }

    fn fill(&self, file: &str, template: &str, own: &Value, default: &str) -> Result<String, PromptError> {
        let given = [&self.common, own].into_iter().filter_map(Value::as_object).flatten();
        let default = Value::from(default);
        let variables: BTreeMap<_, _> =
            given.map(|(name, value)| (name.as_str(), value)).chain([("default", &default)]).collect();
        match self.jinja.render_named_str(file, template, Serde(&variables)) {
            Ok(text) => Ok(text.trim().to_owned()),
            Err(error) => Err(PromptError {
                file: file.into(),
                cause: error.to_string(),
                variables: variables.into_keys().collect::<Vec<_>>().join(", "),
            }),
        }
    }
}

fn tool_file(tool: &ToolSpec) -> String {
    format!("tools/{}.md", tool.name)
}
