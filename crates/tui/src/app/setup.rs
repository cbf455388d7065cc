//! What comes before the first message: trusting a project's files, and choosing a model.

use std::time::Instant;

use ironhand_sdk::{Conversation, Health, Preview, secrets};

use super::session::from_home;
use super::{App, Flow, Halt};
use crate::dialog::Dialog;
use crate::menu::Item;
use crate::prompt::READING_TIME;
use crate::style::{CAUTION, FAINT, GOOD, PLAIN};
use crate::text::{Line, paragraph};
use crate::words;

/// A model as the user has described it. What is empty does not apply.
///
/// It is saved as a new profile. So no earlier key or address carries over to it, and `/model` lists it.
#[derive(Default)]
struct Candidate {
    profile: String,
    model: String,
    address: String,
    key_name: String,
    key: String,
}

impl App {
    pub(super) async fn ask_for_trust(&mut self) -> Flow {
        let files = self.config.untrusted_files();
        for (file, settings) in &files {
            let (name, width) = (words::name(&from_home(file)), self.view.transcript.width);
            let title = format!("{name} has settings that apply only if you trust it:");
            let mut lines = paragraph(&Line::default(), CAUTION.bold(), &title, width);
            lines.extend(
                settings
                    .iter()
                    .flat_map(|it| paragraph(&Line::new(CAUTION, "│ "), PLAIN, &words::name(it), width)),
            );
            self.view.transcript.block(lines);
            self.dialog_opens_at = Instant::now() + READING_TIME;
            let items = vec![
                Item::new("No", "go on without these settings"),
                Item::new("Yes", "until the file changes"),
            ];
            match self.choose("Trust it?", items).await? {
                0 => self.view.transcript.note(FAINT, "Not trusted."),
                _ => self.config.trust(file).map(|()| self.view.transcript.note(FAINT, "Trusted."))?,
            }
        }
        if !files.is_empty() {
            self.config = (self.start.config)()?;
        }
        Ok(())
    }

    pub(super) async fn ensure_model(&mut self) -> Flow {
        match Preview::of(&self.config).model() {
            Ok(Some(_)) => return Ok(()),
            _ if self.config.server().is_some() => return Ok(()),
            Ok(None) => self
                .view
                .transcript
                .note(PLAIN, "Ironhand needs a model. It is tested before anything is saved."),
            Err(error) => self.view.transcript.error(&error),
        }
        self.set_up_model().await
    }

    /// A conversation reads its keys as it opens, so it is opened again.
    pub(super) async fn change_provider(&mut self) -> Flow {
        self.require_rest()?;
        self.set_up_model().await?;
        self.keep_mode();
        if let Some(closed) = self.detach().await {
            let builder = Conversation::builder().config(self.settings()?).attended();
            match self.see_through("Opening the conversation again", builder.resume(closed.id())).await? {
                Ok(conversation) => self.attach(conversation),
                Err(error) => {
                    self.view.transcript.reset();
                    return Err(error.into());
                }
            }
        }
        Ok(())
    }

    async fn set_up_model(&mut self) -> Flow {
        let vendors = Preview::vendors();
        let mut items: Vec<_> = vendors.iter().map(|(_, model)| Item::new(provider(model), model)).collect();
        items.push(Item::new("ollama", "a model on this machine"));
        items.push(Item::new("another server", "any that speaks OpenAI's API"));
        loop {
            let chosen = self.choose("Where does your model run?", items.clone()).await?;
            let attempt = async {
                let candidate = match vendors.get(chosen) {
                    Some((key_name, model)) => self.describe_vendor(key_name, model).await?,
                    None if chosen == vendors.len() => self.describe_ollama().await?,
                    None => self.describe_server().await?,
                };
                self.try_and_save(candidate).await
            };
            match attempt.await {
                Err(Halt::Cancelled) => {}
                Err(Halt::Failed(error)) => self.view.transcript.error(&error),
                over => return over,
            }
        }
    }

    async fn describe_vendor(&mut self, key_name: &str, usual: &str) -> Flow<Candidate> {
        let model = self.read_or("Which model?", usual).await?;
        let title =
            format!("Your key ({key_name}). It is stored encrypted. If it is set already, press Enter.");
        let key = self.read(Dialog::secret(&title)).await?;
        let (profile, model) = (self.unused_profile(provider(usual)), qualified(provider(usual), model));
        Ok(Candidate { profile, model, key_name: key_name.into(), key, ..Candidate::default() })
    }

    async fn describe_ollama(&mut self) -> Flow<Candidate> {
        let model =
            self.read_or("Which model? `ollama list` shows those that you have.", "qwen3-coder").await?;
        Ok(Candidate {
            profile: self.unused_profile("ollama"),
            model: qualified("ollama", model),
            ..Candidate::default()
        })
    }

    async fn describe_server(&mut self) -> Flow<Candidate> {
        let address = self.read_or("What is the server's address?", "http://localhost:8080/v1").await?;
        let model = self.read(Dialog::text("What does it call the model?", "")).await?;
        let key = self
            .read(Dialog::secret("Its key, which is stored encrypted. If it needs none, press Enter."))
            .await?;
        let profile = self.unused_profile("server");
        let key_name = format!("LLM_{}_API_KEY", profile.to_uppercase());
        Ok(Candidate { profile, model: format!("openai/{model}"), address, key_name, key })
    }

    fn unused_profile(&self, stem: &str) -> String {
        let taken = Preview::of(&self.config).profiles();
        let mut names = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}{number}")));
        names.find(|name| taken.iter().all(|(taken, _)| taken != name)).unwrap_or_default()
    }

    async fn read_or(&mut self, title: &str, usual: &str) -> Flow<String> {
        let typed = self.read(Dialog::text(title, usual)).await?;
        Ok(if typed.is_empty() { usual.into() } else { typed })
    }

    async fn try_and_save(&mut self, candidate: Candidate) -> Flow {
        let settings = candidate.settings(("api_key", &candidate.key));
        let tried =
            settings.iter().try_fold(self.config.clone(), |config, (key, value)| config.set(key, value))?;
        let directory = self.directory.clone();
        let checks = self.wait("Testing the model", ironhand_sdk::doctor(&tried, directory)).await?;
        for check in checks.iter().filter(|check| check.subject == "model") {
            if check.health == Health::Bad {
                self.view.transcript.error(&check.detail);
                return self.refuse("Nothing was saved.");
            }
            self.view.transcript.note(GOOD, &format!("{}.", check.detail));
        }

        let has_key = !candidate.key.is_empty();
        if has_key {
            secrets::set(&self.config, &candidate.key_name, &candidate.key)?;
        }
        for (key, value) in
            candidate.settings(("api_key_env", if has_key { &candidate.key_name } else { "" }))
        {
            self.config.save(&key, &value)?;
        }
        let text =
            format!("Saved in {}, as the profile `{}`.", from_home(&self.config.file()), candidate.profile);
        self.view.transcript.note(FAINT, &text);
        self.config = (self.start.config)()?;
        if Preview::of(&self.config).model().ok() != Preview::of(&tried).model().ok() {
            self.view.transcript.warning(
                "A flag, a variable or the project will override it next time; see `ironhand config`.",
            );
        }
        self.chosen_model = Some(candidate.profile);
        Ok(())
    }
}

impl Candidate {
    /// `key` is the setting that gives the key, and its value.
    fn settings(&self, key: (&str, &str)) -> Vec<(String, String)> {
        let own = [("model", &*self.model), ("base_url", &self.address), key]
            .into_iter()
            .filter(|(_, value)| !value.is_empty());
        let own = own.map(|(name, value)| (format!("profiles.{}.{name}", self.profile), quoted(value)));
        own.chain([("llm.model".into(), quoted(&self.profile))]).collect()
    }
}

/// JSON's strings are TOML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn provider(model: &str) -> &str {
    model.split('/').next().unwrap_or(model)
}

fn qualified(provider: &str, model: String) -> String {
    if model.starts_with(&format!("{provider}/")) { model } else { format!("{provider}/{model}") }
}
