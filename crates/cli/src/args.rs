//! The command line.

mod choices;
mod reading;

use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand};
use ironhand_sdk::Config;
use ironhand_sdk::hosting::MOST_ATTEMPTS;

pub(crate) use self::choices::Choices;
use self::choices::list;
use crate::screen::{FAINT, Screen};

const AFTER_HELP: &str = "\
Choose a model with ANTHROPIC_API_KEY or OPENAI_API_KEY, or with LLM_MODEL, LLM_API_KEY and LLM_BASE_URL.

Exit status: 0 finished, 1 failed, 2 wrong usage or configuration, 3 stopped short and resumable, 130 interrupted.";

/// An autonomous software engineer that works in a sandbox. With no command, it opens in the terminal.
#[derive(Parser)]
#[command(name = "ironhand", version, disable_version_flag = true, after_help = AFTER_HELP)]
#[command(mut_subcommands = reading::with_overrides)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub interactive: Interactive,
    #[command(flatten)]
    pub common: Common,
    /// Print the version
    #[arg(short = 'V', long, short_alias = 'v', action = clap::ArgAction::Version)]
    version: (),
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Carry out a task. Progress goes to stderr, and the final answer to stdout
    #[command(after_help = AFTER_HELP)]
    Run(Run),
    /// List conversations, the latest first
    List(List),
    /// Show what happened in a conversation, or one of its requests
    Show(Show),
    /// Print what a conversation changed, as a patch
    Diff(Diff),
    /// Put files and history back to just after a step. It can be undone
    Rewind(Rewind),
    /// Make an independent conversation from a step, with its own copy of the files
    Fork(Fork),
    /// Print a conversation as JSON Lines: its log, and the files of its checkpoints
    Export(Export),
    /// Read an export or a conversation folder of OpenHands', as a conversation of this directory
    Import(Import),
    /// Show an exported conversation, or run its actions again with no model
    Replay(Replay),
    /// Erase a conversation and its checkpoints. The files that it worked on stay as they are
    Delete(Target),
    /// Turn an issue into a pull request, or address a pull request's review and failing checks
    #[command(after_help = AFTER_HELP)]
    Resolve(crate::resolve::Args),
    /// Add, list and remove accounts on GitHub, GitLab, Gitea and Bitbucket
    Forge(crate::forge::Args),
    /// Add, list and remove MCP servers
    Mcp(crate::mcp::Args),
    /// Show each setting and where it came from, change one, or trust a project's file
    Config(crate::config::Args),
    /// Keep secrets, encrypted, for commands and models to use
    Secret(crate::secret::Args),
    /// Take conversations to PostgreSQL, or upgrade its tables
    Store(crate::store::Args),
    /// Host conversations for programs and other terminals, over REST and WebSockets
    Serve(crate::serve::Args),
    /// Serve an editor over the Agent Client Protocol, on stdin and stdout
    Acp(Choices),
    /// Measure the agent on a set of tasks. The same command goes on where it stopped
    Eval(Box<crate::eval::Args>),
    /// Check the store, the sandbox, Python, the browser and the model, by trying them
    Doctor,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual's pages to a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
    /// Have Docker pull or build the sandbox's image, and print its name
    Image,
    /// Run commands for an Ironhand elsewhere. Backends start this by themselves, except for `--workspace remote`
    Executor {
        /// Serve on unix:PATH, or as a WebSocket on HOST:PORT with the token in IRONHAND_EXECUTOR_TOKEN
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<String>,
    },
}

#[derive(Args)]
pub(crate) struct Common {
    /// The directory to work in [default: the current one]
    #[arg(short = 'C', long, global = true, value_name = "DIR", display_order = 100)]
    pub directory: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// Use the conversations of an `ironhand serve`. Its token comes from the link, or from SESSION_API_KEY
    #[arg(long, global = true, value_name = "LINK", display_order = 102)]
    pub server: Option<String>,
}

// Every command takes it. It is not global, since clap would then keep only those that stand after the last command.
#[derive(Args)]
struct Overrides {
    /// Override a setting of config.toml, such as sandbox.write=~/notes
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value, display_order = 101)]
    settings: Vec<(String, String)>,
}

#[derive(Args, Default)]
pub(crate) struct Run {
    /// What to do. `-` reads it from stdin
    #[arg(required_unless_present_any = ["file", "resume"])]
    pub task: Option<String>,
    /// Read the task from a file
    #[arg(short, long, conflicts_with = "task")]
    pub file: Option<PathBuf>,
    /// Go on with a conversation: an id, a unique prefix, or `last`. A task becomes its next message
    #[arg(long, value_name = "ID")]
    pub resume: Option<String>,
    #[command(flatten)]
    pub choices: Choices,
    /// Try the task N times at once, each on a copy, and apply the best
    #[arg(long, value_name = "N", conflicts_with_all = ["resume", "worktree"], value_parser = attempt_count)]
    pub attempts: Option<usize>,
    /// The models that the attempts take in turn
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "attempts")]
    pub attempt_models: Option<Vec<String>>,
    /// Work in a new git worktree and branch [default: beside the repository]
    #[arg(long, value_name = "DIR", require_equals = true, conflicts_with = "resume")]
    pub worktree: Option<Option<PathBuf>>,
    /// Approve what the conversation is waiting for
    #[arg(long, requires = "resume")]
    pub approve: bool,
    /// Reject what the conversation is waiting for. The model is told the reason
    #[arg(long, value_name = "REASON", requires = "resume", conflicts_with = "approve")]
    pub reject: Option<Option<String>>,
    /// Summarise the older steps before going on
    #[arg(long, requires = "resume")]
    pub condense: bool,
    /// Print events to stdout as JSON Lines, in place of the progress and the answer
    #[arg(long)]
    pub json: bool,
}

/// `ironhand` without a command. The flags include those of OpenHands.
#[derive(Args)]
pub(crate) struct Interactive {
    /// The first message
    #[arg(value_name = "TASK")]
    pub message: Option<String>,
    /// The same as TASK
    #[arg(short, long, conflicts_with = "message")]
    pub task: Option<String>,
    /// Read the first message from a file
    #[arg(short, long)]
    pub file: Option<PathBuf>,
    /// Go on with a conversation. Without an id, pick one from a list
    #[arg(long, value_name = "ID")]
    pub resume: Option<Option<String>>,
    /// Go on with the latest conversation in this directory
    #[arg(long)]
    pub last: bool,
    /// Work in a new git worktree and branch [default: beside the repository]
    #[arg(long, value_name = "DIR", require_equals = true, conflicts_with_all = ["resume", "last"])]
    pub worktree: Option<Option<PathBuf>>,
    /// The same as `ironhand run`
    #[arg(long)]
    pub headless: bool,
    /// With --headless, print events as JSON Lines
    #[arg(long, requires = "headless")]
    pub json: bool,
    /// OpenHands needs these two for what Ironhand does anyway.
    #[arg(long, hide = true)]
    override_with_envs: bool,
    #[arg(long, hide = true)]
    exit_without_confirmation: bool,
    #[command(flatten)]
    pub choices: Choices,
}

#[derive(Args)]
pub(crate) struct List {
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct Show {
    #[command(flatten)]
    pub target: Target,
    /// Print the exact body of the request that step N answered
    #[arg(long, value_name = "N", conflicts_with = "full")]
    pub request: Option<u64>,
    /// Print the exact body of the Nth request that was not a step, such as for a summary
    #[arg(long, value_name = "N", conflicts_with_all = ["full", "request"])]
    pub side_request: Option<usize>,
    /// List the tokens and cost of every call
    #[arg(long, conflicts_with_all = ["full", "request", "side_request"])]
    pub cost: bool,
    /// Show every result whole, as the model saw it
    #[arg(long)]
    pub full: bool,
}

#[derive(Args)]
pub(crate) struct Diff {
    #[command(flatten)]
    pub target: Target,
    /// Only what this step changed
    #[arg(long, value_name = "N")]
    pub step: Option<u64>,
}

#[derive(Args)]
pub(crate) struct Rewind {
    #[command(flatten)]
    pub target: Target,
    /// Go back to just after this step. 0 is the start
    #[arg(long, value_name = "N", required_unless_present = "undo")]
    pub step: Option<u64>,
    /// Go back to just before the latest rewind, or the one with this number
    #[arg(long, value_name = "NUMBER", require_equals = true, conflicts_with = "step")]
    pub undo: Option<Option<u32>>,
    /// Put back only one of the two
    #[arg(long, value_parser = ["files", "history"])]
    pub only: Option<String>,
}

#[derive(Args)]
pub(crate) struct Fork {
    #[command(flatten)]
    pub target: Target,
    /// Start from just after this step. 0 is the start [default: the latest]
    #[arg(long, value_name = "N")]
    pub step: Option<u64>,
    /// A new or empty folder for the files [default: beside the original]
    #[arg(long, value_name = "DIR")]
    pub into: Option<PathBuf>,
    /// Make the folder a git worktree on a new branch, in place of a repository of its own
    #[arg(long)]
    pub worktree: bool,
}

#[derive(Args)]
pub(crate) struct Export {
    #[command(flatten)]
    pub target: Target,
    /// Leave out the checkpoints' files, which are a copy of the project
    #[arg(long)]
    pub no_files: bool,
}

#[derive(Args)]
pub(crate) struct Import {
    /// What `export` printed, or a conversation folder of OpenHands'. `-` reads an export from stdin
    #[arg(value_name = "PATH")]
    pub file: PathBuf,
}

#[derive(Args)]
pub(crate) struct Replay {
    /// What `export` or `run --json` printed. `-` reads it from stdin
    pub file: PathBuf,
    /// Run the actions again, in a sandbox on this directory, and report where results differ
    #[arg(long)]
    pub execute: bool,
}

#[derive(Args)]
pub(crate) struct Target {
    /// An id, a unique prefix, or `last`: the latest in this directory
    pub id: String,
}

impl Command {
    /// Whether it can work on a server's conversations.
    pub(crate) fn takes_server(&self) -> bool {
        use Command::{Delete, Diff, Export, Fork, List, Rewind, Run, Show};
        matches!(self, Run(_) | List(_) | Show(_) | Diff(_) | Rewind(_) | Fork(_) | Export(_) | Delete(_))
    }
}

impl Common {
    pub(crate) fn directory(&self) -> ironhand_sdk::Result<PathBuf> {
        Ok(self.directory.as_deref().or(self.config()?.directory()).unwrap_or(Path::new(".")).into())
    }

    pub(crate) fn config(&self) -> ironhand_sdk::Result<Config> {
        self.config_in(self.directory.as_deref())
    }

    /// The directory whose settings count: that of `-C`, or else where a resumed conversation works.
    pub(crate) async fn project(&self, resumed: Option<&str>) -> ironhand_sdk::Result<Option<PathBuf>> {
        let Some(id) =
            resumed.filter(|&id| id != "last" && self.directory.is_none() && self.server.is_none())
        else {
            return Ok(self.directory.clone());
        };
        let found = ironhand_sdk::History::open(&Config::load()?).await?.find(id, ".").await?;
        Ok(Some(found.directory).filter(|directory| directory.is_dir()))
    }

    pub(crate) fn config_in(&self, directory: Option<&Path>) -> ironhand_sdk::Result<Config> {
        self.over(match &self.server {
            Some(link) => crate::serve::reach(Config::load()?, link)?,
            None => Config::load_in(directory)?,
        })
    }

    pub(crate) fn over(&self, config: Config) -> ironhand_sdk::Result<Config> {
        let config = config.on_progress(|line| Screen::stderr().line(FAINT, line));
        self.overrides.settings.iter().try_fold(config, |config, (key, value)| config.set(key, value))
    }
}

impl Run {
    /// Lays the flags that stand for settings over `config`.
    pub(crate) fn apply(&self, config: Config) -> ironhand_sdk::Result<Config> {
        let models = self.attempt_models.as_deref().map(list);
        models
            .iter()
            .try_fold(self.choices.apply(config)?, |config, models| config.set("attempts.models", models))
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

fn attempt_count(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=MOST_ATTEMPTS).contains(count));
    count.map(usize::from).ok_or_else(|| format!("there can be 1 to {MOST_ATTEMPTS} attempts"))
}
