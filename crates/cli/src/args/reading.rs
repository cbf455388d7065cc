//! Reads the command line, and refuses what clap would take in another sense than it was meant.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, CommandFactory, FromArgMatches};

use super::{Choices, Cli, Command, Overrides};

const OVERRIDES: &str = "settings";

impl Cli {
    pub(crate) fn read() -> Self {
        let mut command = Self::command();
        let matches = command.get_matches_mut();
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let levels = std::iter::successors(Some(&matches), |level| Some(level.subcommand()?.1));
        cli.common.overrides.settings =
            levels.flat_map(|level| level.get_many(OVERRIDES).unwrap_or_default()).cloned().collect();
        let mistake = cli.idle_flag(&command, &matches).or_else(|| cli.unmeant_task(&command));
        if let Some(mistake) = mistake {
            command.error(ErrorKind::ArgumentConflict, mistake).exit();
        }
        cli
    }

    fn idle_flag(&self, command: &clap::Command, matches: &ArgMatches) -> Option<String> {
        let name = matches.subcommand_name()?;
        let is_given =
            |arg: &&Arg| matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
        let mut of_interface =
            command.get_arguments().filter(|arg| !arg.is_global_set() && arg.get_id() != OVERRIDES);
        if let Some(stray) = of_interface.find(is_given) {
            return Some(format!("`{stray}` cannot stand before the command `{name}`"));
        }
        (self.common.server.is_some() && !self.command.as_ref().is_some_and(Command::takes_server))
            .then(|| format!("`{name}` works only on this machine, so it takes no --server"))
    }

    /// A run costs money and changes files, so a word that was meant as something else must not start one.
    fn unmeant_task(&self, command: &clap::Command) -> Option<String> {
        match &self.command {
            Some(Command::Run(run)) => flags_value(run.task.as_ref()?, &run.choices, &run.worktree),
            Some(_) => None,
            None => {
                let (args, task) = (&self.interactive, self.interactive.message.as_ref()?);
                flags_value(task, &args.choices, &args.worktree).or_else(|| mistyped_command(task, command))
            }
        }
    }
}

pub(super) fn with_overrides(command: clap::Command) -> clap::Command {
    Overrides::augment_args(command.next_help_heading(None)).mut_subcommands(with_overrides)
}

/// These flags take a value only after `=`.
fn flags_value(task: &str, choices: &Choices, worktree: &Option<Option<PathBuf>>) -> Option<String> {
    // A skill's command begins with a slash too.
    let is_path = !task.contains(char::is_whitespace) && task.trim_start_matches('/').contains('/');
    let flag = match task {
        "on" | "off" if choices.plan.is_some() => "plan",
        _ if is_path && *worktree == Some(None) => "worktree",
        _ => return None,
    };
    Some(format!("`{task}` would be the task. To give it to the flag, write --{flag}={task}"))
}

fn mistyped_command(task: &str, command: &clap::Command) -> Option<String> {
    let mut names = command.get_subcommands().map(clap::Command::get_name);
    // A task can be long, and the distance takes time in proportion.
    let name =
        names.find(|name| task.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(task, name) == 1)?;
    Some(format!("there is no command `{task}`. Did you mean `{name}`? If it is the task, write -t {task}"))
}
