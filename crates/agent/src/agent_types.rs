//! The kinds of delegate. Each is Markdown: settings in YAML between `---` lines, and then its instructions.

use std::sync::LazyLock;

use ironhand_events::Risk;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub const GENERAL: &str = "general-purpose";
const BUILT_IN: [&str; 4] = [
    include_str!("../prompts/agents/general-purpose.md"),
    include_str!("../prompts/agents/code-explorer.md"),
    include_str!("../prompts/agents/web-researcher.md"),
    include_str!("../prompts/agents/manager.md"),
];
const READING_TOOLS: [&str; 6] = ["read", "grep", "glob", "ls", "webfetch", "websearch"];
/// Other agents' names for our tools.
pub(crate) const TOOL_ALIASES: [(&str, &str); 10] = [
    ("browser_tool_set", "browser"),
    ("task_tool_set", "task"),
    ("bash", "terminal"),
    ("execute_bash", "terminal"),
    ("str_replace_editor", "file_editor"),
    ("read", "file_editor"),
    ("edit", "file_editor"),
    ("write", "file_editor"),
    ("webfetch", "fetch"),
    ("todowrite", "task_tracker"),
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct AgentType {
    pub name: String,
    pub description: String,
    pub instructions: String,
    /// `None` is the delegate role's.
    pub model: Option<String>,
    /// Tools and sets. `None` is all.
    pub tools: Option<Vec<String>>,
    pub is_read_only: bool,
    pub max_steps: Option<u64>,
    /// The least risk that the user is asked about, where that is stricter than their own policy.
    pub asks_from: Option<Risk>,
    /// The skills that it starts with.
    pub skills: Vec<String>,
    /// Its settings that have no effect here.
    pub unsupported: Vec<&'static str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frontmatter {
    name: Option<String>,
    description: Option<String>,
    model: Option<String>,
    tools: Option<Names>,
    read_only: bool,
    max_iteration_per_run: Option<u64>,
    skills: Option<Names>,
    mcp_servers: Option<IgnoredAny>,
    hooks: Option<IgnoredAny>,
    permission_mode: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of names")]
enum Names {
    List(Vec<String>),
    Line(String),
}

impl AgentType {
    pub fn built_in() -> &'static [Self] {
        static KINDS: LazyLock<Vec<AgentType>> =
            LazyLock::new(|| BUILT_IN.iter().filter_map(|text| AgentType::parse("", text).ok()).collect());
        &KINDS
    }

    /// `stem` is its name unless it gives one. The error completes a sentence about the file.
    pub fn parse(stem: &str, text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("is empty".into());
        }
        let text = text.replace("\r\n", "\n");
        let (front, body): (Frontmatter, _) = crate::frontmatter::parse(&text)?;
        let asks_from = match front.permission_mode.as_deref() {
            None | Some("never_confirm") => None,
            Some("confirm_risky") => Some(Risk::Unknown),
            Some("always_confirm") => Some(Risk::Low),
            Some(_) => {
                return Err(
                    "needs never_confirm, confirm_risky or always_confirm as its `permission_mode`".into()
                );
            }
        };
        let name = front.name.as_deref().unwrap_or(stem).trim();
        if !(1..=64).contains(&name.len()) || name.contains(char::is_control) {
            return Err("needs a `name` of one short line".into());
        }
        let written = front.tools.map(Names::into_list);
        // `Read` is our editor, which can also write.
        let only_reads = |name: &String| READING_TOOLS.contains(&name.trim().to_lowercase().as_str());
        let is_read_only =
            front.read_only || written.as_ref().is_some_and(|names| names.iter().all(only_reads));
        let tools = written.map(|names| names.iter().map(|name| tool_name(name)).collect());
        let others = [("mcp_servers", front.mcp_servers), ("hooks", front.hooks)];
        Ok(Self {
            name: name.into(),
            description: front
                .description
                .unwrap_or_default()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
            instructions: body.trim().into(),
            model: front.model.filter(|model| model != "inherit"),
            tools,
            is_read_only,
            asks_from,
            skills: front.skills.map(Names::into_list).unwrap_or_default(),
            max_steps: front.max_iteration_per_run.filter(|&steps| steps > 0),
            unsupported: others.into_iter().filter_map(|(key, value)| value.map(|_| key)).collect(),
        })
    }

    /// Also by the shorter names that models guess.
    pub fn find<'a>(all: &'a [Self], name: &str) -> Option<&'a Self> {
        let usual = match name.to_lowercase().as_str() {
            "general" | "default" | "bash-runner" => GENERAL,
            "explorer" | "explore" => "code-explorer",
            "browsing" | "browser" => "web-researcher",
            _ => name,
        };
        [name, usual].iter().find_map(|name| all.iter().find(|kind| kind.name == *name))
    }
}

impl Names {
    fn into_list(self) -> Vec<String> {
        match self {
            Self::List(names) => names,
            Self::Line(line) => line.split(',').map(|name| name.trim().into()).collect(),
        }
    }
}

fn tool_name(name: &str) -> String {
    let (name, lower) = (name.trim(), name.trim().to_lowercase());
    let alias = TOOL_ALIASES.iter().find(|(alias, _)| *alias == lower).map(|(_, ours)| *ours);
    alias.unwrap_or(if ["grep", "glob", "task"].contains(&lower.as_str()) { &lower } else { name }).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_read_as_people_write_them() {
        assert_eq!(AgentType::built_in().len(), BUILT_IN.len());
        let text = "---\r\ndescription: >\r\n  Reviews\r\n  code\r\ntools: Bash, Grep\r\nmodel: inherit\r\ncolor: red\r\nhooks: {}\r\n--- \r\nBe strict.\r\n";
        let expected = AgentType {
            name: "reviewer".into(),
            description: "Reviews code".into(),
            instructions: "Be strict.".into(),
            tools: Some(vec!["terminal".into(), "grep".into()]),
            unsupported: vec!["hooks"],
            ..AgentType::default()
        };
        assert_eq!(AgentType::parse("reviewer", text), Ok(expected));
        assert!(AgentType::parse("x", "---\ntools: Read, Grep, Glob\n---\n").unwrap().is_read_only);
        for text in ["Only instructions.", "---\n---\nOnly instructions."] {
            assert_eq!(AgentType::parse("plain", text).unwrap().instructions, "Only instructions.");
        }
        for (text, says) in [
            ("\n", "is empty"),
            ("---\nname: a", "no `---` line"),
            ("---\nname: a\ntools: [a\n---\n", "cannot be read: line 3"),
            ("---\npermission_mode: sometimes\n---\n", "always_confirm"),
        ] {
            assert!(AgentType::parse("x", text).unwrap_err().contains(says), "{text}");
        }
    }
}
