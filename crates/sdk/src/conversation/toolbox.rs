//! Which tools a conversation has, and which of them its requests carry.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use ironhand_agent::DELEGATING_TOOL;
use ironhand_agent::agent_types::AgentType;
use ironhand_events::{State, ToolSpec};
use ironhand_tools::project::TestParser;
use ironhand_tools::{
    Context, FileEditor, Python, Terminal, Tool, ToolError, ToolOutput, ToolSet, finish, recall, think,
};
use serde_json::{Value, json};

use super::outside::OUTSIDE_TOOL;
use crate::config::Settings;
use crate::knowledge::{NOTES_TOOL, SKILL_COMMAND, SKILL_TOOL};
use crate::{Error, Result};

/// The longest name that every provider accepts.
const MAX_NAME_LENGTH: usize = 64;
/// Among the chosen tools, it stands for those of every MCP server.
const ALL_SERVERS: &str = "mcp";
const LOADER: &str = "load_tools";
/// Parts of the names of the models that were trained to edit with `apply_patch`.
const PATCHING_MODELS: [&str; 5] = ["gpt-4.1", "gpt-5", "gpt-6", "gpt-oss", "codex"];

pub(super) struct Toolbox(Vec<Slot>);

#[derive(Clone)]
pub(super) struct Slot {
    pub spec: ToolSpec,
    pub tool: Arc<dyn Tool>,
    /// Whether it is a custom tool or an MCP server's, which may act where no sandbox holds it.
    pub is_foreign: bool,
    set: Option<String>,
    offer: Offer,
}

/// When a tool's schema is in the request. The tool can be called in any case.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Offer {
    Always,
    OnceLoaded,
    Never,
}

/// What a toolbox is made from.
pub(super) struct Supplies<'a> {
    pub settings: &'a Settings,
    pub custom: &'a [Arc<dyn Tool>],
    pub parsers: &'a [Arc<dyn TestParser>],
    /// Those of MCP servers.
    pub sets: &'a [ToolSet],
    pub browser: ToolSet,
    pub outside: Option<ToolSet>,
    /// The built-in tools that not every conversation has.
    pub more: Vec<Arc<dyn Tool>>,
    pub model: &'a str,
    /// A delegate's kind, which can only narrow the user's choice.
    pub kind: Option<&'a AgentType>,
}

impl Toolbox {
    /// A custom tool replaces a built-in one of the same name, and is there whatever `tools` says.
    pub(super) fn new(
        Supplies { settings, custom, parsers, sets, browser, outside, more, model, kind }: Supplies<'_>,
    ) -> Self {
        let (chosen, narrowed) = (settings.tools.as_deref(), kind.and_then(|kind| kind.tools.as_deref()));
        let foreign = |slot: Slot| Slot { is_foreign: true, ..slot };
        let custom: Vec<_> = custom.iter().map(|tool| foreign(Slot::new(tool.clone()))).collect();
        let own_sets: Vec<_> = [browser].into_iter().chain(outside).collect();
        let mut slots: Vec<_> = built_in(parsers, more)
            .into_iter()
            .map(Slot::new)
            .chain(own_sets.iter().flat_map(Slot::of_set))
            .chain(sets.iter().flat_map(Slot::of_set).map(foreign))
            .collect();
        slots
            .retain(|slot| slot.is_among(chosen) && custom.iter().all(|own| own.spec.name != slot.spec.name));
        slots.extend(custom);
        slots.retain(|slot| slot.is_among(narrowed) || slot.spec.name == "finish");

        for slot in &mut slots {
            let is_named = narrowed.or(chosen).is_some();
            match slot.offer {
                _ if slot.spec.name == SKILL_COMMAND => slot.offer = Offer::Never,
                Offer::OnceLoaded
                    if narrowed.is_some() || chosen.is_some_and(|names| names.contains(&slot.spec.name)) =>
                {
                    slot.offer = Offer::Always
                }
                _ if slot.spec.name == "apply_patch"
                    && !is_named
                    && !PATCHING_MODELS.iter().any(|part| model.contains(part)) =>
                {
                    slot.offer = Offer::Never
                }
                _ => {}
            }
        }
        let members = |set: &ToolSet| -> Vec<_> {
            let waiting = slots
                .iter()
                .filter(|slot| slot.offer == Offer::OnceLoaded && slot.set.as_ref() == Some(&set.name));
            waiting.map(|slot| slot.spec.name.clone()).collect()
        };
        let loadable: Vec<_> = own_sets
            .iter()
            .chain(sets)
            .map(|set| (set.name.clone(), set.description.clone(), members(set)))
            .filter(|(.., tools)| !tools.is_empty())
            .collect();
        slots.extend((!loadable.is_empty()).then(|| Slot::new(Arc::new(Loader(loadable)))));
        Self(slots)
    }

    /// The names that no other tool may take.
    pub(super) fn reserved_names() -> &'static [String] {
        const OTHERS: [&str; 8] = [
            DELEGATING_TOOL,
            LOADER,
            OUTSIDE_TOOL,
            SKILL_TOOL,
            SKILL_COMMAND,
            NOTES_TOOL,
            ALL_SERVERS,
            "browser",
        ];
        static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
            let (browser, _) = ironhand_browser::browser(&Default::default());
            let tools = built_in(&[], Vec::new()).into_iter().chain(browser.tools);
            tools.map(|tool| tool.spec().name).chain(OTHERS.map(String::from)).collect()
        });
        &NAMES
    }

    pub(super) fn specs(&self) -> Vec<ToolSpec> {
        self.0.iter().map(|slot| slot.spec.clone()).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Slot> {
        self.0.iter().find(|slot| slot.spec.name == name)
    }

    /// For each of [`specs`](Self::specs), whether the next request carries it.
    pub(super) fn offered<'a>(&'a self, state: &'a State) -> impl Iterator<Item = bool> + 'a {
        self.0.iter().map(|slot| {
            slot.offer == Offer::Always
                || slot.key_when_loaded().is_some_and(|key| state.tool_state.contains_key(&key))
        })
    }
}

impl Slot {
    fn new(tool: Arc<dyn Tool>) -> Self {
        Self { spec: tool.spec(), tool, is_foreign: false, set: None, offer: Offer::Always }
    }

    fn of_set(set: &ToolSet) -> impl Iterator<Item = Self> {
        let offer = if set.is_on_demand { Offer::OnceLoaded } else { Offer::Always };
        set.tools.iter().map(move |tool| Self {
            set: Some(set.name.clone()),
            offer,
            ..Self::new(tool.clone())
        })
    }

    /// The key in the tools' state that puts it on offer. Calling it does so too.
    pub(super) fn key_when_loaded(&self) -> Option<String> {
        self.set.as_deref().filter(|_| self.offer == Offer::OnceLoaded).map(loaded_key)
    }

    fn is_among(&self, names: Option<&[String]>) -> bool {
        let is_servers = self.is_foreign && self.set.is_some();
        names.is_none_or(|names| {
            names.iter().any(|name| {
                *name == self.spec.name
                    || Some(name) == self.set.as_ref()
                    || is_servers && name == ALL_SERVERS
            })
        })
    }
}

fn built_in(parsers: &[Arc<dyn TestParser>], more: Vec<Arc<dyn Tool>>) -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<Arc<dyn Tool>> =
        vec![Arc::new(Terminal), Arc::new(FileEditor), Arc::new(Python::default())];
    tools.extend(
        ironhand_tools::project::tools(parsers).into_iter().chain(ironhand_browser::tools()).chain(more),
    );
    tools.extend([Arc::new(recall()) as Arc<dyn Tool>, Arc::new(think()), Arc::new(finish())]);
    tools
}

fn loaded_key(set: &str) -> String {
    format!("{LOADER}:{set}")
}

/// Each set's name, description and tools.
struct Loader(Vec<(String, String, Vec<String>)>);

#[async_trait]
impl Tool for Loader {
    fn spec(&self) -> ToolSpec {
        let sets: String =
            self.0.iter().map(|(name, description, _)| format!("\n- {name}: {description}")).collect();
        let parameters =
            json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
        ToolSpec {
            name: LOADER.into(),
            description: format!("Get more tools, from your next reply on.{sets}"),
            parameters,
        }
    }

    fn is_read_only(&self, _: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let Some((name, _, tools)) = self.0.iter().find(|(name, ..)| arguments["name"] == **name) else {
            let names: Vec<_> = self.0.iter().map(|(name, ..)| name.as_str()).collect();
            return Err(ToolError::new(format!("`name` must be one of: {}.", names.join(", "))));
        };
        context.host().set_state(&loaded_key(name), true.into());
        Ok(format!("You now have: {}.", tools.join(", ")).into())
    }
}

pub(super) fn check_custom(tools: &[Arc<dyn Tool>]) -> Result<()> {
    let specs: Vec<_> = tools.iter().map(|tool| tool.spec()).collect();
    for (index, ToolSpec { name, parameters, .. }) in specs.iter().enumerate() {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let problem = if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.chars().all(is_legal) {
            "needs a name of 1 to 64 letters, digits, _ or -"
        } else if parameters["type"] != "object" {
            "must take its arguments as a struct with named fields"
        } else if specs[..index].iter().any(|earlier| earlier.name == *name) {
            "was added twice"
        } else if [DELEGATING_TOOL, LOADER, OUTSIDE_TOOL].contains(&name.as_str()) {
            "has a name that Ironhand itself needs"
        } else {
            continue;
        };
        return Err(Error::config(format!("the tool `{name}` {problem}")));
    }
    Ok(())
}
