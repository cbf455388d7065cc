//! Which tools a conversation has.

use std::sync::Arc;

use ironhand_events::ToolSpec;
use ironhand_tools::{FileEditor, Terminal, Tool, finish, recall, think};

use crate::{Error, Result};

/// The longest name that every provider accepts.
const MAX_NAME_LENGTH: usize = 64;

pub(super) struct Toolbox(Vec<(ToolSpec, Arc<dyn Tool>)>);

impl Toolbox {
    /// The built-in tools that `wanted` names, or all of them, and every custom tool. A custom tool replaces a
    /// built-in one of the same name.
    pub(super) fn new(wanted: Option<&[String]>, custom: Vec<Arc<dyn Tool>>) -> Result<Self> {
        let custom: Vec<_> = custom.into_iter().map(|tool| (tool.spec(), tool)).collect();
        for (index, (spec, _)) in custom.iter().enumerate() {
            check_custom(spec, custom[..index].iter().any(|(earlier, _)| earlier.name == spec.name))?;
        }
        let mut tools = built_in();
        tools.retain(|(spec, _)| custom.iter().all(|(own, _)| own.name != spec.name));
        if let Some(wanted) = wanted {
            let known: Vec<_> = tools.iter().chain(&custom).map(|(spec, _)| spec.name.as_str()).collect();
            if let Some(unknown) = wanted.iter().find(|name| !known.contains(&name.as_str())) {
                return Err(Error::config(format!(
                    "there is no tool `{unknown}`; the tools are {}",
                    known.join(", ")
                )));
            }
            tools.retain(|(spec, _)| wanted.contains(&spec.name));
        }
        tools.extend(custom);
        Ok(Self(tools))
    }

    pub(super) fn built_in_specs() -> Vec<ToolSpec> {
        Self(built_in()).specs()
    }

    pub(super) fn specs(&self) -> Vec<ToolSpec> {
        self.0.iter().map(|(spec, _)| spec.clone()).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<Arc<dyn Tool>> {
        self.0.iter().find(|(spec, _)| spec.name == name).map(|(_, tool)| tool.clone())
    }
}

fn built_in() -> Vec<(ToolSpec, Arc<dyn Tool>)> {
    let mut tools: Vec<Arc<dyn Tool>> = vec![Arc::new(Terminal), Arc::new(FileEditor)];
    tools.extend(ironhand_tools::project::tools().into_iter().chain(ironhand_browser::tools()));
    tools.extend([Arc::new(recall()) as Arc<dyn Tool>, Arc::new(think()), Arc::new(finish())]);
    tools.into_iter().map(|tool| (tool.spec(), tool)).collect()
}

fn check_custom(spec: &ToolSpec, is_duplicate: bool) -> Result<()> {
    let ToolSpec { name, parameters, .. } = spec;
    let is_legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let problem = if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.chars().all(is_legal) {
        "needs a name of 1 to 64 letters, digits, _ or -"
    } else if parameters["type"] != "object" {
        "must take its arguments as a struct with named fields"
    } else if is_duplicate {
        "was added twice"
    } else {
        return Ok(());
    };
    Err(Error::config(format!("the tool `{name}` {problem}")))
}
