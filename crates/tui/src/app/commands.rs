//! Slash commands.

use ironhand_sdk::{Preview, SlashCommand};

use super::{App, Flow, Halt};
use crate::dialog::Dialog;
use crate::menu::Item;
use crate::style::{ACCENT, CAUTION, FAINT, PLAIN, STRONG};
use crate::text::{Line, paragraph};
use crate::units;

/// Each with its arguments and its purpose.
const COMMANDS: [(&str, &str, &str); 10] = [
    ("/help", "", "List the commands and keys"),
    ("/model", "[NAME]", "Switch the model, or set one up"),
    ("/plan", "[TASK]", "Enter or leave plan mode, which is read-only"),
    ("/diff", "[STEP]", "Show what has changed, in all or in one step"),
    ("/rewind", "[STEP|undo]", "Put the files and the history back"),
    ("/fork", "[STEP]", "Go on in a copy of the files and the history"),
    ("/condense", "", "Make room in the model's context"),
    ("/resume", "[ID]", "Go on with an earlier conversation"),
    ("/new", "", "Start a new conversation"),
    ("/quit", "", "Leave"),
];
const KEYS: [(&str, &str); 10] = [
    ("Enter", "Send. During a run, this steers the agent"),
    ("Alt-Enter, Ctrl-J", "Start a new line, as does \\ and Enter"),
    ("Esc", "Interrupt"),
    ("@", "Name a file; Tab completes it"),
    ("↑ ↓, Ctrl-R", "Go through, or search, what you have sent"),
    ("Shift-Tab", "Enter or leave plan mode"),
    ("Ctrl-O", "Show all of the latest shortened result"),
    ("Ctrl-L, Ctrl-Z", "Clear the screen; suspend"),
    ("Ctrl-C", "Interrupt, or clear the message; twice, leave"),
    ("Ctrl-D", "Leave"),
];

/// A skill cannot take the name of a command.
pub(super) fn completions(skills: Vec<SlashCommand>) -> Vec<Item> {
    let skills =
        skills.into_iter().map(|it| Item::new(format!("/{}", it.name), units::clipped(&it.description, 200)));
    let skills = skills.filter(|skill| COMMANDS.iter().all(|(name, ..)| *name != skill.label));
    COMMANDS.iter().map(|(name, _, purpose)| Item::new(*name, *purpose)).chain(skills).collect()
}

impl App {
    /// Carries out a command, or else sends the text to the agent.
    pub(super) async fn obey(&mut self, text: String) -> Flow {
        let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
        let (name, argument) =
            (if name == "/exit" { "/quit" } else { name }, Some(rest.trim()).filter(|it| !it.is_empty()));
        if COMMANDS.iter().all(|(known, ..)| *known != name) {
            return if self.is_slip(&text).await? { Ok(()) } else { self.send(text).await };
        }
        if name == "/quit" {
            return Err(Halt::Leave);
        }
        self.view.transcript.said(&Preview::of(&self.config).mask(&text));
        match name {
            "/help" => self.help(),
            "/model" => self.switch_model(argument).await?,
            "/diff" => self.diff(argument).await?,
            "/condense" => self.condense().await?,
            "/plan" => self.plan(argument).await?,
            "/rewind" => self.rewind(argument).await?,
            "/fork" => self.fork(argument).await?,
            "/resume" => self.resume(argument, false).await?,
            _ => {
                self.require_rest()?;
                self.end_session().await;
                self.view.transcript.note(FAINT, "Your next message starts a new conversation.");
            }
        }
        Ok(())
    }

    /// A lone `/word` that names nothing is not worth a call to the model. With more words it may be a path.
    async fn is_slip(&mut self, text: &str) -> Flow<bool> {
        if !text
            .strip_prefix('/')
            .is_some_and(|word| word.chars().all(|it| it.is_alphanumeric() || "-_".contains(it)))
        {
            return Ok(false);
        }
        self.pump_until(|app| app.survey.is_none()).await?;
        let is_slip = self.view.composer.commands().iter().all(|it| !it.label.eq_ignore_ascii_case(text));
        if is_slip {
            self.view.transcript.note(CAUTION, &format!("There is no command {text}. /help lists them."));
        }
        Ok(is_slip)
    }

    /// Ends a command that cannot be carried out, and says why.
    pub(super) fn refuse<T>(&mut self, why: &str) -> Flow<T> {
        self.view.transcript.note(CAUTION, why);
        Err(Halt::Cancelled)
    }

    pub(super) fn require_rest(&mut self) -> Flow {
        if self.is_running() {
            self.refuse("The agent is at work. Wait for it, or press Esc first.")
        } else {
            Ok(())
        }
    }

    fn help(&mut self) {
        let width = self.view.transcript.width;
        let row = |name: &str, purpose: &str| {
            paragraph(&Line::new(ACCENT, &format!("  {name:20} ")), PLAIN, purpose, width)
        };
        let commands = COMMANDS
            .iter()
            .flat_map(|(name, arguments, purpose)| row(&format!("{name} {arguments}"), purpose));
        let skills = self
            .view
            .composer
            .commands()
            .iter()
            .skip(COMMANDS.len())
            .flat_map(|it| row(&it.label, &it.detail));
        let keys = KEYS.iter().flat_map(|(key, purpose)| row(key, purpose));
        for (title, rows) in [
            ("Commands", commands.collect::<Vec<_>>()),
            ("Skills", skills.collect()),
            ("Keys", keys.collect()),
        ] {
            if !rows.is_empty() {
                self.view.transcript.block([vec![Line::new(STRONG, title)], rows].concat());
            }
        }
    }

    async fn switch_model(&mut self, name: Option<&str>) -> Flow {
        let name = match name {
            Some(name) => name.to_owned(),
            None if self.config.server().is_some() => {
                self.read(Dialog::text("Which model?", "provider/name, or a profile of the server's")).await?
            }
            None => {
                let profiles = Preview::of(&self.config).profiles();
                let mut items: Vec<_> = profiles.iter().map(|(name, model)| Item::new(name, model)).collect();
                items.push(Item::new("Another model", "by its name, until you leave"));
                items.push(Item::new("Set up a provider", "with its key, as the default"));
                let title = format!("The model is {}. Switch to:", self.view.figures.model.name);
                match self.choose(&title, items).await? {
                    index if index < profiles.len() => profiles[index].0.clone(),
                    index if index > profiles.len() => return self.change_provider().await,
                    _ => self.read(Dialog::text("Which model?", "provider/name")).await?,
                }
            }
        };
        if name.is_empty() {
            return Ok(());
        }
        self.view.figures.model = match self.conversation() {
            Some(conversation) => {
                self.see_through("Switching", conversation.switch_model(&name)).await??;
                conversation.model()
            }
            None => Preview::of(&self.config.clone().set("llm.model", &name)?).model()?.unwrap_or_default(),
        };
        if self.view.figures.model.name.is_empty() {
            self.view.figures.model.name.clone_from(&name);
        }
        self.chosen_model = Some(name);
        let text = format!("The next request goes to {}.", self.view.figures.model.name);
        self.view.transcript.note(FAINT, &text);
        Ok(())
    }

    async fn plan(&mut self, task: Option<&str>) -> Flow {
        if task.is_none() || !self.view.figures.is_planning {
            self.toggle_planning().await?;
        }
        match task {
            Some(task) => self.send(task.into()).await,
            None => Ok(()),
        }
    }

    pub(super) async fn toggle_planning(&mut self) -> Flow {
        self.require_rest()?;
        let is_on = !self.view.figures.is_planning;
        if let Some(conversation) = self.conversation() {
            self.see_through("Starting the sandbox again", conversation.set_planning(is_on)).await??;
        } else {
            self.chosen_planning = Some(is_on);
        }
        Ok(())
    }

    async fn condense(&mut self) -> Flow {
        let conversation = self.require_conversation()?;
        if self.is_running() {
            self.view.transcript.note(FAINT, "The context will be condensed before the next step.");
        }
        Ok(self.wait("Condensing", conversation.condense()).await??)
    }

    pub(super) async fn search_history(&mut self) -> Flow {
        let mut seen = std::collections::HashSet::new();
        let entries: Vec<_> =
            self.view.composer.history.iter().rev().filter(|it| seen.insert(*it)).cloned().collect();
        let items = entries.iter().map(|entry| Item::new(units::clipped(&entry.replace('\n', " "), 400), ""));
        let chosen = self.choose("What you have sent before", items.collect()).await?;
        self.view.composer.clear();
        self.view.composer.editor.set(&entries[chosen]);
        Ok(())
    }
}
