//! A server for many people: who they are, what they may do, and what they have done. It knows nothing of routes.
//!
//! All of it is notes in the store, so every server sees the same. Each person has a folder, and a conversation is
//! theirs in whose folder it works.

mod audit;
mod links;
mod members;
mod oidc;
mod sharing;
mod tokens;
mod usage;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironhand_sdk::hosting::{Host, OrganisationSettings, Policy, Reach};
use ironhand_sdk::{Error, ErrorKind};
use serde_json::Value;
use uuid::Uuid;

pub(crate) use self::audit::Entry;
pub(crate) use self::links::Service;
pub(crate) use self::members::{Member, Role, tidy_email};
use self::oidc::Provider;
pub(crate) use self::sharing::Sharing;
pub(crate) use self::tokens::{Person, Token};
use self::usage::Ledger;
pub(crate) use self::usage::{Used, this_month};
use crate::bulletin::Bulletin;
use crate::hub::Roots;
use crate::outbound::safe_url;
use crate::problem::Result;
use crate::turnstile::{Turn, Turnstile};

const POLICY: &str = "team policies";
const LONGEST_NAME: usize = 40;
/// Starts the topic of a change to an organisation's people, their tokens, or what they share.
pub(crate) const ACCESS: &str = "access ";

pub(crate) struct Team {
    /// Where people reach the server, with no slash at its end.
    pub url: String,
    pub provider: Provider,
    host: Arc<Host>,
    /// A real path.
    folder: PathBuf,
    bulletin: Bulletin,
    turnstile: Arc<Turnstile>,
    ledger: Ledger,
}

impl Team {
    /// `None` unless the settings ask for one.
    pub(crate) fn open(
        host: &Arc<Host>,
        roots: &Roots,
        bulletin: &Bulletin,
        turnstile: &Arc<Turnstile>,
    ) -> Result<Option<Arc<Self>>, Error> {
        let settings = host.team();
        let Some(issuer) = &settings.issuer else {
            return match settings.organisations.is_empty() {
                true => Ok(None),
                false => Err(wrong(
                    "team.organisations needs team.issuer, the OpenID provider that people sign in with",
                )),
            };
        };
        if !["docker", "kubernetes"].contains(&host.backend()) || host.settings().outside_sandbox {
            return Err(wrong(
                "a team's commands run only in containers. Set workspace to `docker` or `kubernetes`, and leave server.outside_sandbox off",
            ));
        }
        if host.shares_a_volume() {
            return Err(wrong(
                "kubernetes.volume_claim would give every pod everybody's files, so remove it",
            ));
        }
        if settings.organisations.is_empty() {
            return Err(wrong("a team needs an organisation: set team.organisations.NAME.admins"));
        }
        settings.organisations.iter().try_for_each(check_organisation)?;
        Reach::default()
            .within(settings.addresses.as_deref().unwrap_or_default())
            .map_err(|error| wrong(format!("team.addresses: {error}")))?;
        let url = safe_url(
            "team.url, where people reach the server,",
            settings.url.as_deref().unwrap_or_default(),
        )?;
        if url.path() != "/" {
            return Err(wrong("team.url can have no path, since the server is at the top of its host"));
        }
        let url = url.origin().ascii_serialization();
        Ok(Some(Arc::new(Self {
            provider: Provider::new(host, issuer, &url)?,
            folder: make_folder(host, roots)?,
            url,
            host: host.clone(),
            bulletin: bulletin.clone(),
            turnstile: turnstile.clone(),
            ledger: Ledger::new(),
        })))
    }

    pub(crate) fn folder_of(&self, member: &Member) -> PathBuf {
        self.folder.join(&member.id)
    }

    /// The id of the member in whose folder a real path is.
    pub(crate) fn keeper_of<'a>(&self, path: &'a Path) -> Option<&'a str> {
        path.strip_prefix(&self.folder).ok()?.iter().next()?.to_str()
    }

    /// One that cannot be read is an error, since the default may allow more.
    pub(crate) async fn policy(&self, organisation: &str) -> Result<Policy> {
        let stored = self.host.note::<Value>(POLICY, organisation).await?;
        let unknown =
            |error| Error::new(ErrorKind::Storage, format!("the policy is from a newer server: {error}"));
        Ok(stored.map_or(Ok(Policy::default()), serde_json::from_value).map_err(unknown)?)
    }

    pub(crate) async fn set_policy(&self, organisation: &str, policy: &Policy) -> Result<()> {
        self.host.check_policy(policy)?;
        self.host.set_note(POLICY, organisation, policy).await?;
        self.bulletin.post(&format!("policy {organisation}")).await;
        Ok(())
    }

    /// Waits until the policy lets one more of this member's runs begin.
    pub(crate) async fn turns_to_run(&self, member: &Member) -> Result<Vec<Turn>> {
        let mut changes = self.bulletin.watch(format!("policy {}", member.organisation));
        loop {
            let policy = self.policy(&member.organisation).await?;
            let pass = async {
                let mut turns = Vec::new();
                // Whoever waits for a turn of their own keeps none from others.
                for (name, most) in [
                    (format!("person {}", member.id), policy.max_runs_per_person),
                    (format!("organisation {}", member.organisation), policy.max_runs),
                ] {
                    if let Some(most) = most {
                        turns.push(self.turnstile.pass(&name, most).await?);
                    }
                }
                Ok(turns)
            };
            let changed = async {
                while self.policy(&member.organisation).await.is_ok_and(|present| present == policy) {
                    changes.next(std::time::Duration::from_secs(60)).await;
                }
            };
            tokio::select! {
                biased;
                turns = pass => return turns,
                () = changed => {}
            }
        }
    }

    async fn announce(&self, organisation: &str) {
        self.bulletin.post(&format!("{ACCESS}{organisation}")).await;
    }
}

fn check_organisation((name, settings): (&String, &OrganisationSettings)) -> Result<(), Error> {
    let is_legal = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let problem = if !(1..=LONGEST_NAME).contains(&name.len()) || !name.bytes().all(is_legal) {
        format!("its name must be 1 to {LONGEST_NAME} lower-case letters, digits or hyphens")
    } else if settings.admins.is_empty() || settings.admins.iter().any(|email| tidy_email(email).is_err()) {
        "`admins` must list one or more e-mail addresses".into()
    } else if settings
        .domains
        .iter()
        .any(|domain| domain.contains('*') || tidy_email(&format!("a@{domain}")).is_err())
    {
        "write each of its `domains` as in example.org".into()
    } else {
        return Ok(());
    };
    Err(wrong(format!("team.organisations.{name}: {problem}")))
}

/// The server's own conversations must not see into it.
fn make_folder(host: &Host, roots: &Roots) -> Result<PathBuf, Error> {
    let named = host.team().folder.as_ref().filter(|folder| folder.is_absolute());
    let named =
        named.ok_or_else(|| wrong("set team.folder to the full path of a folder for people's projects"))?;
    let real = std::fs::create_dir_all(named).and_then(|()| named.canonicalize());
    let real =
        real.map_err(|error| wrong(format!("team.folder, {}, cannot be made: {error}", named.display())))?;
    host.check_root(&real)
        .map_err(|_| wrong("team.folder must be apart from your home folder and Ironhand's own files"))?;
    match roots.all().iter().find(|root| root.starts_with(&real) || real.starts_with(root)) {
        Some(root) => {
            Err(wrong(format!("team.folder overlaps the root {}; move one of them", root.display())))
        }
        None => Ok(real),
    }
}

/// So many hexadecimal digits, up to 64, that nobody can guess.
fn random(digits: usize) -> String {
    digest(&format!("{}{}{}", Uuid::new_v4(), Uuid::new_v4(), Uuid::new_v4()), digits)
}

fn digest(text: &str, digits: usize) -> String {
    ironhand_sdk::events::BlobId::of(text.as_bytes()).as_str()[..digits].into()
}

fn wrong(message: impl ToString) -> Error {
    Error::new(ErrorKind::Config, message)
}
