//! From a sandbox's files to a pull request. Git in the sandbox commits and packs them, and the host takes that as data.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_sdk::hosting::{self, Workbench};
use ironhand_sdk::{Context, Conversation, Error, ErrorKind, Result};

use crate::git::{Arrival, Tip};
use crate::model::NewPull;
use crate::project::OWN_BRANCHES;
use crate::{Project, Pull, wrong};

const STAGE: &str = include_str!("publish/stage.sh");
const PACK: &str = include_str!("publish/pack.sh");
const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const LARGEST_BUNDLE: usize = 64 << 20;
const LONGEST_TITLE: usize = 200;

/// What a person or an agent wants a pull request to say.
pub struct Proposal<'a> {
    pub title: &'a str,
    pub body: &'a str,
    /// The default is the repository's own.
    pub base: Option<&'a str>,
    pub is_draft: bool,
}

/// A conversation's sandbox, as a tool or its host reaches it.
#[async_trait]
pub(crate) trait Shell: Sync {
    /// The exit code, and the two outputs.
    async fn run(&self, command: &str) -> Result<(i32, String, String)>;
    async fn read(&self, path: &str) -> Result<Vec<u8>>;
    fn files_of_keys(&self) -> &[PathBuf];
}

impl Project {
    /// Commits all of a conversation's files, and opens or updates the pull request of its branch.
    pub async fn propose(&self, conversation: &Conversation, proposal: &Proposal<'_>) -> Result<Pull> {
        self.propose_from(&hosting::workbench(conversation)?, proposal).await
    }

    pub(crate) async fn propose_from(&self, shell: &dyn Shell, proposal: &Proposal<'_>) -> Result<Pull> {
        let title = proposal.title.trim();
        if title.is_empty() || title.contains('\n') || title.chars().count() > LONGEST_TITLE {
            return Err(wrong(format!("a title is one line of 1 to {LONGEST_TITLE} characters")));
        }
        stage(shell).await?.map_err(wrong)?;
        let branch = own_branch(shell, title).await?;
        let existing = self.pull_from(&branch).await?;
        let base = self.base(existing.as_ref().map(|pull| &*pull.base).or(proposal.base)).await?;
        let arrival = self
            .collect(shell, &base, self.fetch(&base).await?, title)
            .await?
            .ok_or_else(|| wrong(format!("nothing differs from {base}")))?;
        arrival.push(&branch, Tip::Behind, &self.client.git_authorisation().await?).await?;
        self.open_or_update(&NewPull {
            title,
            body: proposal.body,
            branch: &branch,
            base: &base,
            is_draft: proposal.is_draft,
        })
        .await
    }

    /// Commits what is staged. `None` if the sandbox has nothing that `commit`, of the branch `base`, lacks.
    pub(crate) async fn collect(
        &self,
        shell: &dyn Shell,
        base: &str,
        commit: String,
        message: &str,
    ) -> Result<Option<Arrival<'_>>> {
        let variables = [("message", &*self.masked(message)), ("base", base), ("known", &commit)]
            .map(|(name, value)| assigned(name, value))
            .concat();
        let path = output_of(shell, &(variables + PACK)).await?;
        if path.is_empty() {
            return Ok(None);
        }
        let bundle = shell.read(&path).await;
        let _ = shell.run(&format!("{}rm -f -- \"$file\"", assigned("file", &path))).await;
        let arrival = self.mirror.receive(&bundle?, commit).await?;
        let added = arrival.added_text().await?;
        if self.masked(&added) != added {
            return Err(Error::new(
                ErrorKind::Forbidden,
                "a commit holds a key or a secret, so nothing is pushed. Take it out of the history",
            ));
        }
        Ok(arrival.changes_a_file().await?.then_some(arrival))
    }

    pub(crate) async fn open_or_update(&self, new: &NewPull<'_>) -> Result<Pull> {
        let (name, title, body) =
            (&self.address.repository, self.masked(new.title), self.signed(new.body, &[]));
        match self.pull_from(new.branch).await? {
            Some(pull) => {
                self.forge.update_pull(name, &pull, &title, &body).await.map(|()| Pull { title, ..pull })
            }
            None => self
                .forge
                .open_pull(name, &NewPull { title: &title, body: &body, ..*new })
                .await
                .map_err(|error| {
                    Error::new(error.kind(), format!("{error} The commits are on the branch {}.", new.branch))
                }),
        }
    }
}

/// The web address of the remote `origin`, as the sandbox tells it. That is for a person to confirm.
pub async fn origin_of(conversation: &Conversation) -> Option<String> {
    let remote =
        output_of(&hosting::workbench(conversation).ok()?, "git remote get-url origin").await.ok()?;
    let (scheme, rest) = remote.split_once("://").unwrap_or(("", &remote));
    let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
    let url = match scheme {
        "http" | "https" => format!("{scheme}://{rest}"),
        "" => rest.split_once(':').map(|(host, path)| format!("https://{host}/{path}"))?,
        _ => rest
            .split_once('/')
            .map(|(host, path)| format!("https://{}/{path}", host.split(':').next().unwrap_or(host)))?,
    };
    Some(url.trim_end_matches(".git").into())
}

/// The inner error says why the files are not fit to be committed.
pub(crate) async fn stage(shell: &dyn Shell) -> Result<Result<(), String>> {
    let paths: Vec<_> = shell.files_of_keys().iter().map(|path| path.to_string_lossy()).collect();
    let script = assigned("files_of_keys", &paths.join("\n")) + STAGE;
    output_of(shell, &script).await.map(|why| if why.is_empty() { Ok(()) } else { Err(why) })
}

/// Fails unless commits can be made there, which is best known before any money is spent.
pub(crate) async fn require_git(conversation: &Conversation) -> Result<()> {
    output_of(&hosting::workbench(conversation)?, "git rev-parse HEAD").await.map(drop)
}

/// The branch that the sandbox is on, if an agent may push to that, or else a new one.
async fn own_branch(shell: &dyn Shell, title: &str) -> Result<String> {
    let present = output_of(shell, "git branch --show-current").await?;
    if present.starts_with(OWN_BRANCHES) {
        return Ok(present);
    }
    let title = title.to_lowercase();
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(5);
    let unique = uuid::Uuid::new_v4().simple().to_string();
    let branch = format!("{OWN_BRANCHES}{}", words.chain([&unique[..6]]).collect::<Vec<_>>().join("-"));
    output_of(shell, &format!("git checkout --quiet -b {branch}")).await.map(|_| branch)
}

async fn output_of(shell: &dyn Shell, command: &str) -> Result<String> {
    match shell.run(command).await? {
        (0, output, _) => Ok(output.trim().into()),
        (127, ..) => Err(wrong("the sandbox has no git, which commits need. Use an image that has it")),
        (.., errors) => {
            Err(Error::new(ErrorKind::Sandbox, format!("git failed in the sandbox: {}", errors.trim())))
        }
    }
}

/// A line of bash that sets a variable, whatever the value holds.
fn assigned(name: &str, value: &str) -> String {
    format!("{name}=$(base64 -d <<<{:?})\n", BASE64_STANDARD.encode(value))
}

#[async_trait]
impl Shell for Workbench {
    async fn run(&self, command: &str) -> Result<(i32, String, String)> {
        let ran = self.exec(command, Path::new(""), &[], TIMEOUT).await?;
        Ok((ran.exit_code, ran.stdout, ran.stderr))
    }

    async fn read(&self, path: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() <= LARGEST_BUNDLE {
            match Workbench::read(self, Path::new(path), bytes.len() as u64).await? {
                piece if piece.is_empty() => return Ok(bytes),
                piece => bytes.extend(piece),
            }
        }
        Err(wrong(format!("the commits are over {} MiB, so they are not pushed", LARGEST_BUNDLE >> 20)))
    }

    fn files_of_keys(&self) -> &[PathBuf] {
        self.hidden()
    }
}

#[async_trait]
impl Shell for Context {
    async fn run(&self, command: &str) -> Result<(i32, String, String)> {
        let ran = self.exec(command).await.map_err(|error| Error::new(ErrorKind::Sandbox, error))?;
        Ok((
            ran.exit_code,
            String::from_utf8_lossy(&ran.stdout).into(),
            String::from_utf8_lossy(&ran.stderr).into(),
        ))
    }

    async fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.read_file(path).await.map_err(|error| Error::new(ErrorKind::Sandbox, error))
    }

    fn files_of_keys(&self) -> &[PathBuf] {
        &self.host().workspace().description().hidden
    }
}
