//! The user's rules: their syntax, and which parts of an action they meet.

mod command;

use std::fmt;
use std::str::FromStr;

use ironhand_events::Risk;
use url::{Position, Url};

use self::command::CommandPattern;
use crate::glob::Glob;
use crate::part::{Part, Subject};

const COMMAND_TOOLS: [&str; 3] = ["terminal", "run_tests", "outside_sandbox"];
const OTHER_PATTERN_TOOLS: [&str; 6] =
    ["file_editor", "apply_patch", "grep", "glob", "fetch", "browser_navigate"];

/// `tool`, `tool*` or `tool(pattern)`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    tool: String,
    pattern: Option<String>,
    command: Option<CommandPattern>,
    /// What it denies besides: the same with more words. Other agents write that as `git push:*`.
    longer_command: Option<CommandPattern>,
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let wrong = |why: &str| format!("`{text}` is not a rule: {why}");
        let (tool, pattern) = match text.split_once('(') {
            Some((tool, rest)) => {
                let pattern = rest.strip_suffix(')').ok_or_else(|| wrong("it must end with `)`"))?;
                (tool.trim_end(), Some(pattern.trim()))
            }
            None => (text, None),
        };
        if tool.is_empty() || !tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c)) {
            return Err(wrong("write `tool`, `tool*` or `tool(pattern)`, such as `terminal(git push *)`"));
        }
        let command = match pattern {
            Some("") => return Err(wrong(&format!("the pattern is empty; `{tool}` alone means every call"))),
            Some(pattern) if COMMAND_TOOLS.contains(&tool) => {
                Some(CommandPattern::new(pattern).map_err(wrong)?)
            }
            Some(_) if !OTHER_PATTERN_TOOLS.contains(&tool) => {
                let tools = [&COMMAND_TOOLS[..], &OTHER_PATTERN_TOOLS[..]].concat().join(", ");
                return Err(wrong(&format!("only these tools take a pattern: {tools}")));
            }
            _ => None,
        };
        let longer =
            pattern.filter(|_| command.is_some()).map(|it| format!("{} *", it.trim_end_matches(":*")));
        let longer_command = longer.and_then(|pattern| CommandPattern::new(&pattern).ok());
        Ok(Self { tool: tool.into(), pattern: pattern.map(Into::into), command, longer_command })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(f, "{}({pattern})", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}

impl Rule {
    /// The narrowest useful rule that allows `part`.
    pub(crate) fn covering(tool: &str, part: &Part) -> Option<Self> {
        let is_moderate = part.risk <= Risk::Medium;
        let literal = |text: &str| text.replace('\\', "\\\\").replace('*', "\\*");
        let text = match &part.subject {
            Subject::Command(command) => format!("terminal({})", command::covering(command, is_moderate)?),
            Subject::Path { short, .. } => format!("{tool}({})", literal(short)),
            Subject::Url(url) if is_moderate => format!("{tool}({}/*)", literal(origin(url))),
            Subject::Url(url) => format!("{tool}({})", literal(url.as_str())),
            Subject::Tool if !tool.contains('*') => tool.into(),
            Subject::Tool | Subject::Occasion | Subject::Unread(_) => return None,
        };
        let is_legible = text.len() <= 400 && !text.contains(char::is_control);
        text.parse().ok().filter(|rule: &Self| is_legible && rule.allows(tool, part))
    }

    fn narrowing(&self) -> Option<&str> {
        self.pattern.as_deref().filter(|pattern| *pattern != "*")
    }

    /// Whether it is a rule for this tool.
    pub fn names(&self, tool: &str) -> bool {
        Glob::new(&self.tool).matches(tool)
    }

    pub(crate) fn is_all_of(&self, tool: &str) -> bool {
        self.narrowing().is_none() && self.names(tool)
    }

    pub(crate) fn is_about_commands_of(&self, tool: &str) -> bool {
        self.command.is_some() && (self.names(tool) || self.names("terminal"))
    }

    /// A rule for the terminal holds for every tool that runs commands, and one for the editor for patches.
    fn applies(&self, tool: &str, part: &Part) -> bool {
        self.names(tool)
            || match part.subject {
                Subject::Command(_) | Subject::Unread(_) => {
                    COMMAND_TOOLS.contains(&tool) && self.names("terminal")
                }
                Subject::Path { .. } => {
                    ["apply_patch", "outside_sandbox"].contains(&tool) && self.names("file_editor")
                }
                Subject::Url(_) | Subject::Tool | Subject::Occasion => false,
            }
    }

    pub(crate) fn allows(&self, tool: &str, part: &Part) -> bool {
        if tool == "outside_sandbox" || !self.applies(tool, part) {
            return false;
        }
        let Some(pattern) = self.narrowing() else { return true };
        match &part.subject {
            Subject::Command(command) => self.command.as_ref().is_some_and(|words| words.allows(command)),
            // `*.md` is about the workspace, and not about every such file on the machine.
            Subject::Path { .. } if part.risk > Risk::Medium && pattern.starts_with('*') => false,
            Subject::Path { short, full } => matches_path(pattern, short, full),
            // A star in the host must not reach into the path.
            Subject::Url(url) => {
                let host_at = pattern.find("://").map_or(0, |at| at + 3);
                let end = pattern[host_at..].find('/').map_or(pattern.len(), |at| host_at + at);
                Glob::new(&pattern[..end]).matches(origin(url)) && matches_url(pattern, url)
            }
            Subject::Unread(_) | Subject::Tool | Subject::Occasion => false,
        }
    }

    pub(crate) fn denies(&self, tool: &str, part: &Part) -> bool {
        if let (Subject::Unread(text), Some(words)) = (&part.subject, &self.command) {
            return self.is_about_commands_of(tool) && words.occurs_in(text);
        }
        if !self.applies(tool, part) {
            return false;
        }
        let Some(pattern) = self.narrowing() else { return true };
        match &part.subject {
            Subject::Command(command) => {
                self.command.iter().chain(&self.longer_command).any(|words| words.denies(&command.words))
            }
            // As in `.gitignore`: a folder takes in all that it holds, and a bare name is found at any depth.
            // `secrets/*` also keeps the folder itself from being listed or searched.
            Subject::Path { short, full } => {
                let pattern = pattern.trim_end_matches('/');
                let depths = if pattern.contains('/') { &[""][..] } else { &["", "*/"] };
                let mut patterns = depths
                    .iter()
                    .flat_map(|above| ["", "/*"].map(|below| format!("{above}{pattern}{below}")));
                patterns.any(|it| {
                    matches_path(&it, short, full)
                        || matches_path(&it, &format!("{short}/"), &format!("{full}/"))
                })
            }
            Subject::Url(url) => matches_url(pattern, url),
            Subject::Unread(_) | Subject::Tool | Subject::Occasion => false,
        }
    }
}

fn matches_path(pattern: &str, short: &str, full: &str) -> bool {
    let glob = Glob::new(pattern.strip_prefix("./").unwrap_or(pattern));
    glob.matches(short) || pattern.starts_with('/') && glob.matches(full)
}

fn matches_url(pattern: &str, url: &Url) -> bool {
    let glob = Glob::new(pattern);
    glob.matches(url.as_str()) || url.path() == "/" && url.query().is_none() && glob.matches(origin(url))
}

fn origin(url: &Url) -> &str {
    &url[..Position::BeforePath]
}
