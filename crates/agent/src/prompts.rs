//! The prompts, as Jinja templates that users can replace.

use std::collections::BTreeMap;

use ironhand_events::{Setup, ToolSpec};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

const SYSTEM: (&str, &str) = ("system.md", include_str!("../prompts/system.md"));
const EMPTY_REPLY: (&str, &str) = ("empty_reply.md", include_str!("../prompts/empty_reply.md"));
const CUT_REPLY: (&str, &str) = ("cut_reply.md", include_str!("../prompts/cut_reply.md"));

/// What templates can refer to, besides `tools` and `default`. There is no clock, so that caches keep hitting.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Surroundings {
    pub workspace: String,
    pub platform: String,
    pub sandboxed: bool,
    pub network: bool,
}

/// Every prompt of one conversation, rendered.
#[derive(Debug, Clone)]
pub struct Prompts {
    setup: Setup,
    empty_reply: String,
    cut_reply: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the prompt {file} cannot be rendered: {cause}. It can use workspace, platform, sandboxed, network, tools and default"
)]
pub struct PromptError {
    file: String,
    cause: String,
}

#[derive(Serialize)]
struct Variables<'a> {
    #[serde(flatten)]
    surroundings: &'a Surroundings,
    tools: &'a [String],
    /// The text that a user's template replaces.
    default: &'a str,
}

impl Prompts {
    /// The files that a user can supply, given these tools.
    pub fn file_names(tools: &[ToolSpec]) -> impl Iterator<Item = String> {
        [SYSTEM, EMPTY_REPLY, CUT_REPLY]
            .into_iter()
            .map(|(file, _)| file.into())
            .chain(tools.iter().map(tool_file))
    }

    /// `replacements` holds the user's templates, by file name.
    pub fn render(
        replacements: &BTreeMap<String, String>,
        surroundings: &Surroundings,
        mut tools: Vec<ToolSpec>,
    ) -> Result<Self, PromptError> {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        let names: Vec<_> = tools.iter().map(|tool| tool.name.clone()).collect();
        let render = |file: &str, template: &str, default: &str| {
            let rendered = jinja.render_named_str(
                file,
                template,
                Serde(Variables { surroundings, tools: &names, default }),
            );
            rendered
                .map(|text| text.trim().to_owned())
                .map_err(|error| PromptError { file: file.into(), cause: error.to_string() })
        };
        let replaced = |file: &str, default: String| match replacements.get(file) {
            Some(template) => render(file, template, &default),
            None => Ok(default),
        };
        let built_in = |(file, template)| replaced(file, render(file, template, "")?);

        for tool in &mut tools {
            tool.description = replaced(&tool_file(tool), tool.description.clone())?;
        }
        Ok(Self {
            setup: Setup::new(built_in(SYSTEM)?, tools),
            empty_reply: built_in(EMPTY_REPLY)?,
            cut_reply: built_in(CUT_REPLY)?,
        })
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub(crate) fn empty_reply(&self) -> &str {
        &self.empty_reply
    }

    pub(crate) fn cut_reply(&self) -> &str {
        &self.cut_reply
    }
}

fn tool_file(tool: &ToolSpec) -> String {
    format!("tools/{}.md", tool.name)
}
