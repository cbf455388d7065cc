//! Finds instructions and skills.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ironhand_agent::Passage;
use ironhand_tools::Masker;
use ironhand_workspace::Workspace;

use super::skill::Skill;
use crate::Config;
use crate::source::{Entry, Source, user_home};

/// Each with the part of a model's name that it is meant for.
const INSTRUCTIONS: [(&str, Option<&str>); 5] = [
    ("agents.md", None),
    ("agent.md", None),
    ("claude.md", Some("claude")),
    ("gemini.md", Some("gemini")),
    (".cursorrules", None),
];
const FAMILIES: [&str; 9] =
    ["claude", "gemini", "gpt", "deepseek", "qwen", "llama", "mistral", "kimi", "grok"];
const SKILL_FOLDERS: [(&str, &str); 4] =
    [(".ironhand", "skills"), (".agents", "skills"), (".openhands", "skills"), (".openhands", "microagents")];
const LONGEST_TEXT: usize = 48_000;
const MOST_SKILLS: usize = 300;
const DEEPEST: usize = 4;

pub(super) struct Finder<'a> {
    pub masker: &'a Masker,
    pub model: &'a str,
    pub warnings: &'a mut Vec<String>,
}

impl Finder<'_> {
    /// Instructions come from the widest to the most particular, and skills in the order that they win.
    pub(super) async fn all(&mut self, config: &Config, workspace: &Workspace) -> (Vec<Passage>, Vec<Skill>) {
        let (project, own) = (Source::Project(workspace), &config.folders.config);
        let (mut instructions, mut skills) =
            (self.instructions(Source::User, &Source::User.list(own).await).await, self.brought(config));
        let folders = up_to_repository(workspace).await;
        for entries in folders.iter().rev() {
            instructions.extend(self.instructions(project, entries).await);
        }
        for (height, entries) in folders.iter().enumerate() {
            for (outer, inner) in SKILL_FOLDERS {
                let Some(outer) = entries.iter().find(|entry| entry.name == outer) else { continue };
                for entry in project.list(&outer.path).await {
                    if entry.name == inner {
                        self.skills(project, entry.path, &mut skills).await;
                    } else if height > 0
                        && inner == "microagents"
                        && ["hooks.json", "setup.sh"].contains(&&*entry.name)
                    {
                        self.pass_over(
                            &project.show(&entry.path),
                            "is above the folder that Ironhand was started in",
                        );
                    }
                }
            }
        }
        self.users_skills(config, &mut skills).await;
        let last = config.brief().and_then(|brief| brief.instructions.as_deref());
        instructions.extend(
            last.map(|text| Passage { name: "the user".into(), text: self.fit("`instructions`", text) }),
        );
        (instructions, skills)
    }

    /// The skills that a server's client has sent.
    pub(super) fn brought(&mut self, config: &Config) -> Vec<Skill> {
        let mut skills = Vec::new();
        for (file, text) in config.brief().into_iter().flat_map(|brief| &brief.skills) {
            match Skill::parse(Path::new(file), text) {
                Ok(mut skill) => {
                    (skill.body, skill.file, skill.folder) =
                        (self.fit(file, &skill.body), file.clone(), None);
                    skills.push(skill);
                }
                Err(why) => self.pass_over(file, &why),
            }
        }
        skills
    }

    pub(super) async fn users_skills(&mut self, config: &Config, skills: &mut Vec<Skill>) {
        let in_home =
            user_home(config).map(|home| SKILL_FOLDERS.map(|(outer, inner)| home.join(outer).join(inner)));
        for folder in
            [config.folders.config.join("skills")].into_iter().chain(in_home.into_iter().flatten().skip(1))
        {
            self.skills(Source::User, folder, skills).await;
        }
    }

    /// Those among one folder's entries. One file is often a link to another, or a copy.
    pub(super) async fn instructions(&mut self, source: Source<'_>, entries: &[Entry]) -> Vec<Passage> {
        let model = self.model.rsplit('/').next().unwrap_or_default().to_lowercase();
        let family = FAMILIES.into_iter().find(|family| model.contains(family));
        let mut passages = Vec::<Passage>::new();
        for (name, meant_for) in INSTRUCTIONS {
            let is_for_others = family.zip(meant_for).is_some_and(|(family, meant_for)| family != meant_for);
            let Some(entry) = entries.iter().find(|entry| entry.name == name && !is_for_others) else {
                continue;
            };
            let name = source.show(&entry.path);
            match source.text(&entry.path).await.map(|text| self.fit(&name, &text)) {
                Ok(text) if text.is_empty() || passages.iter().any(|it| it.text == text) => {}
                Ok(text) => passages.push(Passage { name, text }),
                Err(why) => self.pass_over(&name, &why),
            }
        }
        passages
    }

    async fn skills(&mut self, source: Source<'_>, top: PathBuf, skills: &mut Vec<Skill>) {
        // Links may lead to one folder many times.
        let mut bodies = HashSet::new();
        let too_many =
            format!("There are over {MOST_SKILLS} skills, so not all in {} are used.", source.show(&top));
        let (mut waiting, mut folders_seen, from_elsewhere) = (vec![(top.clone(), 0)], 0, skills.len());
        while let Some((folder, depth)) = waiting.pop() {
            let mut entries = source.list(&folder).await;
            // The other files of a skill's folder are that skill's.
            if depth > 0 && entries.iter().any(|entry| entry.name == "skill.md") {
                entries.retain(|entry| entry.name == "skill.md");
            }
            for entry in entries.iter().filter(|entry| entry.is_definition()) {
                if skills.len() >= MOST_SKILLS {
                    return self.warnings.push(too_many);
                }
                let file = source.show(&entry.path);
                match source.text(&entry.path).await.and_then(|text| Skill::parse(&entry.path, &text)) {
                    Ok(skill)
                        if skills[..from_elsewhere]
                            .iter()
                            .any(|it| it.name.eq_ignore_ascii_case(&skill.name)) => {}
                    Ok(skill) if !bodies.insert((skill.name.clone(), skill.body.clone())) => {}
                    Ok(mut skill) => {
                        // Only an earlier folder replaces a skill. Namesakes in one are told apart by their paths.
                        if skills.iter().any(|it| it.name.eq_ignore_ascii_case(&skill.name)) {
                            let own = skill.folder.clone().unwrap_or(entry.path.with_extension(""));
                            skill.name = own.strip_prefix(&top).unwrap_or(&own).display().to_string();
                        }
                        self.warnings.extend(
                            skill.unsupported.iter().map(|key| format!("In {file}, `{key}` has no effect.")),
                        );
                        self.masker.mask_in_place(&mut skill.description);
                        (skill.body, skill.is_users) =
                            (self.fit(&file, &skill.body), matches!(source, Source::User));
                        skill.file = file;
                        skills.push(skill);
                    }
                    Err(why) => self.pass_over(&file, &why),
                }
            }
            let is_folder = |it: &Entry| {
                it.may_be_folder && !it.is_definition() && !it.name.starts_with('.') && depth < DEEPEST
            };
            waiting.extend(entries.into_iter().rev().filter(is_folder).map(|entry| (entry.path, depth + 1)));
            folders_seen += 1;
            if folders_seen > MOST_SKILLS + 1 {
                return self.warnings.push(too_many);
            }
        }
    }

    fn fit(&mut self, file: &str, text: &str) -> String {
        let mut text = self.masker.mask(text.trim()).into_owned();
        if text.len() > LONGEST_TEXT {
            self.warnings.push(format!(
                "{file} is over {} kB, so the model gets only its start.",
                LONGEST_TEXT / 1000
            ));
            text.truncate(text.floor_char_boundary(LONGEST_TEXT));
            text += "\n[The rest of the file is left out.]";
        }
        text
    }

    fn pass_over(&mut self, file: &str, why: &str) {
        self.warnings
            .push(self.masker.mask(&format!("{file} is not used, because it {why}.")).replace("?.", "?"));
    }
}

/// The entries of the workspace, and of each folder above it that is in the same repository.
async fn up_to_repository(workspace: &Workspace) -> Vec<Vec<Entry>> {
    let mut folders = Vec::new();
    for folder in workspace.description().root.ancestors().filter(|folder| *folder != Path::new("/")) {
        let entries = Source::Project(workspace).list(folder).await;
        let is_top = entries.iter().any(|entry| entry.name == ".git");
        folders.push(entries);
        if is_top {
            return folders;
        }
    }
    folders.truncate(1);
    folders
}
