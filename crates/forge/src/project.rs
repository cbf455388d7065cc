//! One repository on a forge, with the means to reach it.

use std::path::Path;
use std::sync::Arc;

use ironhand_sdk::{Config, Preview, Result};

use crate::client::Client;
use crate::git::{Mirror, unwritable};
use crate::model::Forge;
use crate::{Accounts, Address, Person, Pull, Subject, account, forges, marker, wrong};

/// Starts the name of every branch that an agent can have pushed.
pub(crate) const OWN_BRANCHES: &str = "ironhand/";

pub struct Project {
    pub address: Address,
    pub(crate) forge: Box<dyn Forge>,
    pub(crate) client: Arc<Client>,
    pub(crate) mirror: Mirror,
    /// It knows what has to be masked.
    config: Config,
}

impl Project {
    /// From the address of the repository, or of one of its issues or pull requests. Nothing is asked of the forge yet.
    pub fn at(config: &Config, url: &str) -> Result<Self> {
        let accounts = Accounts::of(config);
        let (address, config) =
            (Address::parse(&accounts, url)?, accounts.conceal(config.clone().with_tools(Vec::new()))?);
        let client = Client::new(accounts.find(&account::parse(url)?)?.0, accounts)?;
        let mirror = Mirror::new(&config, format!("{}.git", address.repository_url()));
        Ok(Self { address, forge: forges::of(client.clone()), client, mirror, config })
    }

    /// The default one first.
    pub async fn branches(&self) -> Result<Vec<String>> {
        let (usual, mut all) =
            tokio::try_join!(self.base(None), self.forge.branches(&self.address.repository))?;
        all.sort_by_key(|name| *name != usual);
        Ok(all)
    }

    pub async fn can_write(&self, person: &Person) -> Result<bool> {
        self.forge.can_write(&self.address.repository, person).await
    }

    /// The branch that was chosen, or else the default one.
    pub async fn base(&self, chosen: Option<&str>) -> Result<String> {
        let base = match chosen.filter(|name| !name.is_empty()) {
            Some(name) => name.into(),
            None => self.forge.repository(&self.address.repository).await?.default_branch,
        };
        if base.is_empty() {
            Err(wrong(format!("{} has no commit to begin from", self.address.repository)))
        } else {
            Ok(base)
        }
    }

    /// Makes a working copy in a new folder, on a branch of its own.
    pub async fn clone_to(&self, folder: &Path, base: Option<&str>, name: &str) -> Result<()> {
        self.check_out(folder, &format!("{OWN_BRANCHES}{name}"), &[&self.base(base).await?]).await.map(drop)
    }

    /// It begins at the first of the `known` branches, whose commit is returned. A folder that is there already is refused,
    /// as it may be anybody's.
    pub(crate) async fn check_out(&self, folder: &Path, branch: &str, known: &[&str]) -> Result<String> {
        for name in known {
            self.fetch(name).await?;
        }
        // Git runs on it only here, where no sandbox reaches.
        let staged = self.mirror.stage()?;
        let commit = self.mirror.check_out(staged.path(), branch, known).await?;
        folder
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::create_dir(folder))
            .map_err(unwritable(folder))?;
        crate::git::move_into(staged, folder).await.map(|()| commit)
    }

    /// Returns the branch's commit.
    pub(crate) async fn fetch(&self, branch: &str) -> Result<String> {
        self.mirror.fetch(branch, &self.client.git_authorisation().await?).await
    }

    pub(crate) async fn pull_from(&self, branch: &str) -> Result<Option<Pull>> {
        let pulls = self.forge.pulls_from(&self.address.repository, branch).await?;
        Ok(pulls.into_iter().find(|pull| pull.is_open && pull.branch == branch && !pull.is_from_fork))
    }

    pub(crate) async fn comment(&self, subject: Subject, text: &str, answered: &[String]) -> Result<()> {
        self.forge.comment(&self.address.repository, subject, &self.signed(text, answered)).await
    }

    /// Text that is fit to be posted.
    pub(crate) fn signed(&self, text: &str, answered: &[String]) -> String {
        marker::sign(&self.masked(text), answered)
    }

    pub(crate) fn masked(&self, text: &str) -> String {
        Preview::of(&self.config).mask(text)
    }
}
