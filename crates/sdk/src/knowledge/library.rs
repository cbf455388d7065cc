//! What is known, and when each part of it reaches the model.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use ironhand_agent::Passage;
use ironhand_events::{EventKind, State};
use ironhand_tools::Masker;
use ironhand_workspace::Workspace;
use tokio::sync::Mutex;

use super::SlashCommand;
use super::find::Finder;
use super::skill::Skill;
use super::tool::{COMMAND_MARK, with_files};
use crate::Config;
use crate::hosting::SkillInfo;
use crate::source::{Source, tidy};

/// Instructions in these are somebody else's.
const FOREIGN_FOLDERS: [&str; 6] =
    ["node_modules", "vendor", "site-packages", "third_party", "target", ".git"];

pub(crate) struct Knowledge {
    /// What is in every request.
    pub instructions: Vec<Passage>,
    pub(super) skills: Vec<Skill>,
    model: String,
    /// The instructions of the folders that have been looked into.
    nested: Mutex<BTreeMap<PathBuf, Vec<Passage>>>,
}

/// Something for the model to hear with a message or a result.
pub(crate) struct Remark {
    pub text: String,
    /// Set for what it should hear only once.
    key: Option<String>,
}

impl Knowledge {
    pub(crate) async fn load(
        config: &Config,
        workspace: &Workspace,
        model: &str,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut finder = Finder { masker: &config.masker(), model, warnings };
        let (mut instructions, mut skills) = finder.all(config, workspace).await;
        let disabled = &config.settings.knowledge.disabled;
        skills.retain(|skill| !disabled.iter().any(|name| name.eq_ignore_ascii_case(&skill.name)));
        instructions.extend(skills.iter().filter(|skill| skill.is_always_on).map(Skill::passage));
        Self { instructions, skills, model: model.into(), nested: Mutex::default() }
    }

    /// Only the skills, and none of a project's.
    pub(crate) async fn of_user(config: &Config) -> Self {
        let mut finder = Finder { masker: &config.masker(), model: "", warnings: &mut Vec::new() };
        let mut skills = finder.brought(config);
        finder.users_skills(config, &mut skills).await;
        Self { instructions: Vec::new(), skills, model: String::new(), nested: Mutex::default() }
    }

    pub(crate) fn listed(&self) -> Vec<Passage> {
        let listed = self.skills.iter().filter(|skill| skill.is_listed);
        listed.map(|skill| Passage { name: skill.name.clone(), text: skill.description.clone() }).collect()
    }

    /// Whether loading some skill runs a command.
    pub(crate) fn has_commands(&self) -> bool {
        self.skills.iter().any(|skill| skill.is_listed && skill.body.contains(COMMAND_MARK))
    }

    pub(crate) fn commands(&self) -> Vec<SlashCommand> {
        let called = self.skills.iter().filter(|skill| !skill.is_always_on);
        called
            .map(|skill| SlashCommand { name: skill.name.clone(), description: skill.description.clone() })
            .collect()
    }

    pub(crate) fn describe(&self) -> Vec<SkillInfo> {
        let describe =
            |Skill { name, description, file, body, triggers, is_always_on, is_listed, is_users, .. }| {
                SkillInfo {
                    name,
                    description,
                    file,
                    content: body,
                    triggers,
                    is_always_on,
                    is_listed,
                    is_users,
                    stored_as: None,
                }
            };
        self.skills.iter().cloned().map(describe).collect()
    }

    /// A skill's whole text.
    pub(crate) fn passage(&self, name: &str) -> Option<Passage> {
        self.named(name).map(Skill::passage)
    }

    pub(super) fn named(&self, name: &str) -> Option<&Skill> {
        self.skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(name.trim()))
    }

    /// The skill that a message calls by name, and those that it triggers.
    pub(crate) async fn for_message(&self, message: &str, workspace: &Workspace) -> Vec<Remark> {
        let command = message
            .trim()
            .strip_prefix('/')
            .map(|rest| rest.split_once(char::is_whitespace).unwrap_or((rest, "")));
        let called = command.and_then(|(name, words)| Some((self.named(name)?, words.trim())));
        let (lower, mut remarks) = (message.to_lowercase(), Vec::new());
        for skill in &self.skills {
            let words = called.filter(|(it, _)| it.name == skill.name).map(|(_, words)| words);
            if words.is_none() && !skill.is_triggered_by(&lower) {
                continue;
            }
            let mut text =
                with_files(skill, skill.body.replace("$ARGUMENTS", words.unwrap_or(message)), workspace)
                    .await;
            if text.contains(COMMAND_MARK) {
                text += "\n\nEach !`command` above stands for its output, so run those first.";
            }
            let why = if words.is_some() {
                "the user called this skill, so follow it now"
            } else {
                "this bears on the message"
            };
            let remark = Remark::once(why, &Passage { name: skill.file.clone(), text });
            remarks.push(Remark { key: remark.key.filter(|_| words.is_none()), ..remark });
        }
        remarks
    }

    /// The rules for the paths that an action touched.
    pub(crate) async fn for_paths(
        &self,
        paths: &[PathBuf],
        workspace: &Workspace,
        masker: &Masker,
        warnings: &mut Vec<String>,
    ) -> Vec<Remark> {
        let (root, source, mut remarks) =
            (&workspace.description().root, Source::Project(workspace), Vec::new());
        let (mut nested, mut finder) =
            (self.nested.lock().await, Finder { masker, model: &self.model, warnings });
        for path in paths.iter().filter_map(|path| inside(root, path)).collect::<Vec<_>>() {
            let mut folder = PathBuf::new();
            for name in path
                .iter()
                .take_while(|name| !FOREIGN_FOLDERS.iter().any(|foreign| name == foreign))
                .collect::<Vec<_>>()
            {
                folder.push(name);
                if !nested.contains_key(&folder) {
                    let entries = source.list(&root.join(&folder)).await;
                    if entries.is_empty() {
                        break;
                    }
                    nested.insert(folder.clone(), finder.instructions(source, &entries).await);
                }
                let why = format!("these hold for everything in {}", folder.display());
                remarks.extend(nested[&folder].iter().map(|passage| Remark::once(&why, passage)));
            }
            let why = format!("these hold for files such as {}", path.display());
            remarks.extend(
                self.skills
                    .iter()
                    .filter(|it| it.applies_to(&path))
                    .map(|it| Remark::once(&why, &it.passage())),
            );
        }
        remarks
    }
}

impl Remark {
    pub(crate) fn plain(text: String) -> Self {
        Self { text, key: None }
    }

    fn once(why: &str, Passage { name, text }: &Passage) -> Self {
        let text = format!("[Ironhand: {why}.]\n<instructions from=\"{name}\">\n{text}\n</instructions>");
        Self { text, key: Some(format!("told:{name}")) }
    }

    /// Leaves out what the model has heard, unless that may have been condensed away since. Also returns the events
    /// that remember the rest.
    pub(crate) fn unheard(remarks: Vec<Self>, state: &State, step: u64) -> (Vec<String>, Vec<EventKind>) {
        let (mut texts, mut events, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for Self { text, key } in remarks {
            if let Some(key) = key {
                let told_at = state.tool_state.get(&key).and_then(|step| step.as_u64());
                if told_at.is_some_and(|step| step > state.condensed_through) || !seen.insert(key.clone()) {
                    continue;
                }
                events.push(EventKind::ToolState { key, value: step.into() });
            }
            texts.push(text);
        }
        (texts, events)
    }
}

impl Skill {
    fn passage(&self) -> Passage {
        Passage { name: self.file.clone(), text: self.body.clone() }
    }
}

/// `path` from the root, if it is spelled as lying inside.
fn inside(root: &Path, path: &Path) -> Option<PathBuf> {
    tidy(&root.join(path)).strip_prefix(root).ok().map(PathBuf::from)
}
