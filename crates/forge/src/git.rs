//! Git on the host. It works only in repositories of Ironhand's own, with no settings but those here, so nothing that a
//! repository or a model wrote is run.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use ironhand_sdk::events::BlobId;
use ironhand_sdk::{Config, Error, ErrorKind, Preview, Result};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::{failed, wrong};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// A small bundle can unpack to a diff of any size.
const LARGEST_OUTPUT: u64 = 128 << 20;
const PASSED_VARIABLES: [&str; 12] = [
    "PATH",
    "GIT_EXEC_PATH",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "https_proxy",
    "http_proxy",
    "ALL_PROXY",
    "NO_PROXY",
    "no_proxy",
];
const SETTINGS: [(&str, &str); 6] = [
    ("core.hooksPath", "/dev/null"),
    ("http.followRedirects", "false"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
    // Its objects may be on loan.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];
/// What a check leaves behind in a repository that does not ignore it.
const LITTER: &str =
    "__pycache__/\n*.py[co]\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.venv/\nnode_modules/\n";

/// A bare clone of one repository. It only ever gets what the forge has.
pub(crate) struct Mirror {
    folder: PathBuf,
    remote: String,
    environment: BTreeMap<String, String>,
}

/// Commits from a sandbox, in a repository that borrows the mirror's objects and lasts as long as this does.
pub(crate) struct Arrival<'a> {
    mirror: &'a Mirror,
    folder: TempDir,
    base: String,
    pub head: String,
}

/// Where a push expects to find its branch.
#[derive(Clone, Copy)]
pub(crate) enum Tip<'a> {
    /// Nowhere, or at any earlier commit.
    Behind,
    Absent,
    At(&'a str),
}

impl Mirror {
    pub(crate) fn new(config: &Config, remote: String) -> Self {
        let folder = Preview::of(config)
            .data_folder()
            .join("forge-clones")
            .join(&BlobId::of(remote.as_bytes()).as_str()[..32]);
        let mut environment = config.environment().clone();
        environment.retain(|name, _| PASSED_VARIABLES.contains(&name.as_str()));
        Self { folder, remote, environment }
    }

    /// Waits for the lock of this name, which lasts until it is dropped or the process ends.
    pub(crate) async fn lock(&self, name: &str) -> Result<File> {
        loop {
            match self.try_lock(name)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    pub(crate) fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let file = std::fs::create_dir_all(&self.folder)
            .and_then(|()| File::create(self.folder.join(format!("{name}.turn"))));
        Ok(Some(file.map_err(unwritable(&self.folder))?).filter(|file| file.try_lock().is_ok()))
    }

    /// Returns the branch's commit.
    pub(crate) async fn fetch(&self, branch: &str, authorisation: &str) -> Result<String> {
        let (_lock, reference) = (self.lock("fetch").await?, self.reference(branch).await?);
        self.git(&self.folder, &["init", "--quiet", "--bare", "--template="], None).await?;
        // Under a name that no other branch's can be in the way of.
        let own = format!("refs/heads/{}", BlobId::of(branch.as_bytes()));
        self.git(
            &self.folder,
            &["fetch", "--quiet", "--no-tags", &self.remote, &format!("+{reference}:{own}")],
            Some(authorisation),
        )
        .await?;
        self.line(&self.folder, &["rev-parse", "--verify", &own]).await
    }

    /// The forge's branches whose names begin so, each with its commit.
    pub(crate) async fn branches(
        &self,
        start: &str,
        authorisation: &str,
    ) -> Result<BTreeMap<String, String>> {
        let listed = self
            .git(
                Path::new("/"),
                &["ls-remote", "--heads", &self.remote, &format!("refs/heads/{start}*")],
                Some(authorisation),
            )
            .await?;
        Ok(String::from_utf8_lossy(&listed)
            .lines()
            .filter_map(|line| line.split_once("\trefs/heads/"))
            .map(|(commit, name)| (name.into(), commit.into()))
            .collect())
    }

    /// An empty folder that is out of every sandbox's reach.
    pub(crate) fn stage(&self) -> Result<TempDir> {
        tempfile::tempdir_in(&self.folder).map_err(unwritable(&self.folder))
    }

    /// Makes a working copy in an empty folder, on `branch`. It has the fetched `known` ones, and begins at the first.
    /// Returns that commit.
    pub(crate) async fn check_out(&self, folder: &Path, branch: &str, known: &[&str]) -> Result<String> {
        self.reference(branch).await?;
        self.git(folder, &["init", "--quiet", "--template="], None).await?;
        self.git(folder, &["remote", "add", "origin", &self.remote], None).await?;
        for name in known {
            let wanted = format!("refs/heads/{}:refs/remotes/origin/{name}", BlobId::of(name.as_bytes()));
            self.git(
                folder,
                &[
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    "--no-write-fetch-head",
                    &self.folder.to_string_lossy(),
                    &wanted,
                ],
                None,
            )
            .await?;
        }
        let info = folder.join(".git/info");
        std::fs::create_dir_all(&info)
            .and_then(|()| std::fs::write(info.join("exclude"), LITTER))
            .map_err(unwritable(&info))?;
        let start = format!("refs/remotes/origin/{}", known.first().unwrap_or(&branch));
        self.git(folder, &["checkout", "--quiet", "--no-track", "-b", branch, &start], None).await?;
        self.line(folder, &["rev-parse", "HEAD"]).await
    }

    /// Unpacks a bundle of commits on top of `base`, which has been fetched.
    pub(crate) async fn receive(&self, bundle: &[u8], base: String) -> Result<Arrival<'_>> {
        let folder = self.stage()?;
        let at = folder.path();
        self.git(at, &["init", "--quiet", "--bare", "--template="], None).await?;
        let lend = std::fs::write(at.join("objects/info/alternates"), "../../objects\n");
        lend.and_then(|()| std::fs::write(at.join("bundle"), bundle)).map_err(unwritable(at))?;
        // Unlike a fetch, this never takes the file for a pointer to another repository.
        let listed = self.line(at, &["bundle", "unbundle", "bundle"]).await?;
        let head = listed
            .split_whitespace()
            .next()
            .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .unwrap_or_default();
        let head = self.line(at, &["rev-parse", "--verify", &format!("{head}^{{commit}}")]).await?;
        self.git(at, &["rev-list", "--objects", "--quiet", &head, "--not", &base], None).await?;
        Ok(Arrival { mirror: self, folder, base, head })
    }

    pub(crate) async fn reference(&self, branch: &str) -> Result<String> {
        let reference = format!("refs/heads/{branch}");
        let is_legal = !branch.starts_with('-')
            && self.git(Path::new("/"), &["check-ref-format", &reference], None).await.is_ok();
        if is_legal {
            Ok(reference)
        } else {
            Err(wrong(format!("{branch:?} cannot be the name of a branch, or git is not installed")))
        }
    }

    async fn line(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.git(folder, arguments, None).await?).trim().into())
    }

    /// The header goes in the environment, which other users cannot read as they can a command line.
    async fn git(&self, folder: &Path, arguments: &[&str], authorisation: Option<&str>) -> Result<Vec<u8>> {
        let settings: Vec<_> =
            SETTINGS.into_iter().chain(authorisation.map(|header| ("http.extraHeader", header))).collect();
        let mut command = Command::new("git");
        command
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .env_clear()
            .envs(&self.environment);
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("LC_ALL", "C"),
        ]);
        command.envs(
            self.environment
                .get("SSL_CERT_FILE")
                .filter(|_| !self.environment.contains_key("GIT_SSL_CAINFO"))
                .map(|file| ("GIT_SSL_CAINFO", file)),
        );
        command.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.into_iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let verb = arguments.first().unwrap_or(&"");
        let output = tokio::time::timeout(TIMEOUT, bounded_output(command))
            .await
            .map_err(|_| failed(format!("`git {verb}` took over 30 minutes")))?;
        let output = output
            .map_err(|error| wrong(format!("git cannot be run: {error}. Install git 2.32 or later")))?;
        if output.stdout.len() as u64 >= LARGEST_OUTPUT {
            return Err(wrong(format!(
                "the changes are over {} MiB, so they are not pushed",
                LARGEST_OUTPUT >> 20
            )));
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let why: Vec<_> = said.lines().filter(|line| !line.starts_with("hint:")).take(12).collect();
        let hint = if said.contains("could not read Username") {
            "\nThe token is wrong, or may not reach the repository."
        } else {
            ""
        };
        output
            .status
            .success()
            .then_some(output.stdout)
            .ok_or_else(|| failed(format!("`git {verb}` failed: {}{hint}", why.join("\n"))))
    }
}

impl Arrival<'_> {
    /// All that it changes, as `git apply` takes it.
    pub(crate) async fn patch(&self) -> Result<Vec<u8>> {
        self.git(&["diff", "--binary", &format!("{}...{}", self.base, self.head)]).await
    }

    /// Every message and every line that any of its commits adds, even if a later one takes it out again.
    pub(crate) async fn added_text(&self) -> Result<String> {
        let log = self
            .git(&[
                "log",
                "--patch",
                "--text",
                "--unified=0",
                "--cc",
                "--format=fuller",
                &format!("{}..{}", self.base, self.head),
            ])
            .await?;
        let log = String::from_utf8_lossy(&log);
        let kept = log
            .lines()
            .filter(|line| !line.starts_with(['-', '@']))
            .map(|line| line.strip_prefix('+').unwrap_or(line));
        Ok(kept.collect::<Vec<_>>().join("\n"))
    }

    pub(crate) async fn changes_a_file(&self) -> Result<bool> {
        Ok(!self.git(&["diff", "--name-only", &format!("{}...{}", self.base, self.head)]).await?.is_empty())
    }

    pub(crate) async fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(self.git(&["rev-list", "-1", earlier, "--not", later]).await?.is_empty())
    }

    /// It never overwrites a commit.
    pub(crate) async fn push(&self, branch: &str, tip: Tip<'_>, authorisation: &str) -> Result<()> {
        let reference = self.mirror.reference(branch).await?;
        let lease = match tip {
            Tip::At(commit) if self.is_ancestor(commit, &self.head).await? => Some(commit),
            Tip::Absent => Some(""),
            Tip::At(_) | Tip::Behind => None,
        };
        let lease =
            lease.map_or("--no-force".into(), |commit| format!("--force-with-lease={reference}:{commit}"));
        let arguments =
            ["push", "--quiet", &lease, &self.mirror.remote, &format!("{}:{reference}", self.head)];
        self.mirror.git(self.folder.path(), &arguments, Some(authorisation)).await.map(drop)
    }

    async fn git(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.mirror.git(self.folder.path(), arguments, None).await
    }
}

/// Git ends when its output is closed.
async fn bounded_output(mut command: Command) -> std::io::Result<Output> {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (pipe, mut stdout) = (child.stdout.take(), Vec::new());
    let read = async {
        match pipe {
            Some(pipe) => pipe.take(LARGEST_OUTPUT).read_to_end(&mut stdout).await,
            None => Ok(0),
        }
    };
    let (_, output) = tokio::try_join!(read, child.wait_with_output())?;
    Ok(Output { stdout, ..output })
}

/// `folder` is empty. On another file system the files are copied.
pub(crate) async fn move_into(staged: TempDir, folder: &Path) -> Result<()> {
    let mode = folder.metadata().map_err(unwritable(folder))?.permissions();
    if std::fs::set_permissions(staged.path(), mode)
        .and_then(|()| std::fs::rename(staged.path(), folder))
        .is_ok()
    {
        return Ok(());
    }
    let copied = Command::new("cp")
        .arg("-RPp")
        .arg(staged.path().join("."))
        .arg(folder)
        .output()
        .await
        .map_err(unwritable(folder))?;
    let refused = || {
        unwritable(folder)(std::io::Error::other(String::from_utf8_lossy(&copied.stderr).trim().to_owned()))
    };
    copied.status.success().then_some(()).ok_or_else(refused)
}

pub(crate) fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", path.display()))
}
