//! The user's accounts: those that they have stored, and those that the environment names.

use std::collections::BTreeMap;

use ironhand_sdk::hosting::{Reach, SealedFile};
use ironhand_sdk::{Config, Error, ErrorKind, Result};
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::client::Client;
use crate::oauth::Renewal;
use crate::{Repository, forges, wrong};

/// For each kind: its token's variable, that of the address which the token is for, and the usual address.
const VARIABLES: [(Kind, &str, &str, Option<&str>); 4] = [
    (Kind::Github, "GITHUB_TOKEN", "GITHUB_SERVER_URL", Some("https://github.com")),
    (Kind::Gitlab, "GITLAB_TOKEN", "CI_SERVER_URL", Some("https://gitlab.com")),
    (Kind::Gitea, "GITEA_TOKEN", "GITEA_URL", None),
    (Kind::Bitbucket, "BITBUCKET_TOKEN", "BITBUCKET_URL", Some("https://bitbucket.org")),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ForgeKind")]
pub enum Kind {
    Github,
    Gitlab,
    /// Forgejo too.
    Gitea,
    /// Bitbucket Cloud.
    Bitbucket,
}

/// It is stored, so it only gains fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub(crate) kind: Kind,
    /// The forge's address, with no slash at its end. The token goes nowhere else.
    pub(crate) url: String,
    pub(crate) token: String,
    /// Bitbucket's API tokens go with one.
    pub(crate) email: Option<String>,
    pub(crate) user: Option<String>,
    pub(crate) renewal: Option<Renewal>,
}

/// An account, without its token.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "ForgeAccount")]
pub struct Listed {
    pub url: String,
    pub kind: Kind,
    pub user: Option<String>,
    /// The variable that has its token, if it is not stored.
    pub variable: Option<String>,
}

#[derive(Clone)]
pub struct Accounts {
    pub(crate) file: SealedFile,
    pub(crate) reach: Reach,
    exported: Vec<(Account, &'static str)>,
    /// Whether they are one person's on a team, who has no command line there and none of the server's variables.
    is_tenants: bool,
}

pub(crate) type Stored = BTreeMap<String, Account>;

impl Kind {
    /// That of a forge which everybody knows.
    pub fn at(url: &str) -> Option<Self> {
        let url = tidy(url).ok()?;
        let known = VARIABLES.iter().find(|(.., usual)| *usual == Some(&url)).map(|(kind, ..)| *kind);
        known.or(["https://codeberg.org", "https://gitea.com"].contains(&url.as_str()).then_some(Self::Gitea))
    }
}

impl Account {
    pub fn new(kind: Kind, url: &str, token: &str, email: Option<String>) -> Result<Self> {
        let token = token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(wrong("a token is one word of ASCII characters; copy it again"));
        }
        let email = email.filter(|email| kind == Kind::Bitbucket && !email.trim().is_empty());
        Ok(Self { kind, url: tidy(url)?, token: token.into(), email, user: None, renewal: None })
    }
}

impl Accounts {
    pub fn of(config: &Config) -> Self {
        let variable =
            |name: &str| config.environment().get(name).map(|value| value.trim()).filter(|it| !it.is_empty());
        let exported = VARIABLES.into_iter().filter_map(|(kind, token, url, usual)| {
            let email = variable("BITBUCKET_EMAIL").map(String::from);
            Some((Account::new(kind, variable(url).or(usual)?, variable(token)?, email).ok()?, token))
        });
        let (file, is_tenants) = (SealedFile::new(config, "forge-accounts"), config.is_tenants());
        Self { file, reach: config.reach(), exported: exported.filter(|_| !is_tenants).collect(), is_tenants }
    }

    pub fn list(&self) -> Result<Vec<Listed>> {
        let describe = |(account, variable): (Account, Option<&str>)| Listed {
            url: account.url,
            kind: account.kind,
            user: account.user,
            variable: variable.map(String::from),
        };
        Ok(self.all()?.into_iter().map(describe).collect())
    }

    /// Tries its token, and replaces any stored account at its address. Returns the user's name.
    pub async fn add(&self, mut account: Account) -> Result<Option<String>> {
        let unrenewed = Account { renewal: None, ..account.clone() };
        account.user = match forges::of(Client::new(unrenewed, self.clone())?).user().await {
            // The tokens of an app or of one repository belong to nobody.
            Err(error) if error.kind() == ErrorKind::Forbidden && error.to_string().contains("(403)") => None,
            user => Some(user?),
        };
        let (lock, mut stored) = (self.file.lock().await?, self.file.read::<Stored>()?);
        let user = account.user.clone();
        stored.insert(account.url.clone(), account);
        self.file.write(&lock, &stored).map(|()| user)
    }

    pub async fn remove(&self, url: &str) -> Result<()> {
        let (lock, mut stored, url) = (self.file.lock().await?, self.file.read::<Stored>()?, tidy(url)?);
        stored
            .remove(&url)
            .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("no account at {url} is stored")))?;
        self.file.write(&lock, &stored)
    }

    /// The account's own and those that it has been given access to, the most recently changed first.
    pub async fn repositories(&self, url: &str) -> Result<Vec<Repository>> {
        forges::of(Client::new(self.find(&parse(url)?)?.0, self.clone())?).repositories().await
    }

    /// The account for something at this address, and the path that is left of that.
    pub(crate) fn find(&self, url: &Url) -> Result<(Account, String)> {
        let whole = format!("{}{}/", url.origin().ascii_serialization(), url.path());
        let fits = |(account, _): (Account, _)| {
            Some((whole.strip_prefix(&format!("{}/", account.url))?.to_owned(), account))
        };
        let found = self.all()?.into_iter().filter_map(fits).min_by_key(|(rest, _)| rest.len());
        found.map(|(rest, account)| (account, rest)).ok_or_else(|| {
            let origin = url.origin().ascii_serialization();
            if self.is_tenants {
                return wrong(format!("you have no account at {origin}. Add one under Settings, Forges"));
            }
            let variable = VARIABLES.iter().find(|(.., usual)| *usual == Some(&origin));
            let other_way = variable.map(|(_, name, ..)| format!(", or set {name}")).unwrap_or_default();
            wrong(format!(
                "there is no account at {origin}. Add one with `ironhand forge add {origin}`{other_way}"
            ))
        })
    }

    /// Has every token masked, and kept from commands.
    pub(crate) fn conceal(&self, config: Config) -> Result<Config> {
        Ok(self.all()?.iter().fold(config, |config, (account, _)| config.concealing(&account.token)))
    }

    /// Each with its variable. Those come first, and hide a stored one at the same address.
    fn all(&self) -> Result<Vec<(Account, Option<&'static str>)>> {
        let mut stored = self.file.read::<Stored>()?;
        stored.retain(|url, _| self.exported.iter().all(|(account, _)| account.url != *url));
        let exported = self.exported.iter().map(|(account, variable)| (account.clone(), Some(*variable)));
        Ok(exported.chain(stored.into_values().map(|account| (account, None))).collect())
    }
}

/// With no scheme it is HTTPS. The text is not repeated in an error, since it may hold a password.
pub(crate) fn parse(text: &str) -> Result<Url> {
    let text = text.trim();
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none()
    };
    url.ok().filter(is_plain).ok_or_else(|| {
        wrong("that is no web address; write it as in https://github.com/team/app, with no login in it")
    })
}

pub(crate) fn tidy(text: &str) -> Result<String> {
    let url = parse(text)?;
    Ok(format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/')))
}
