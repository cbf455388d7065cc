//! `ironhand config`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use ironhand_sdk::{Config, Overview, Setting, SettingsFile};

use crate::args::Common;
use crate::failure::{Exit, Failure};
use crate::screen::{CAUTION, FAINT, PLAIN, STRONG, Screen};

/// Origins line up after this column, unless a value is longer.
const ORIGIN_COLUMN: usize = 40;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the settings and files as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a setting to your own file
    Set {
        /// Such as llm.model
        key: String,
        /// As for --set: a single item is added to a list, and [...] replaces it
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Take a setting out of your own file
    Unset {
        /// Such as llm.model
        key: String,
    },
    /// Let a project's file take full effect, until its content changes
    Trust {
        /// [default: those with settings that wait for it]
        file: Option<PathBuf>,
    },
    /// Withdraw that trust
    Untrust {
        /// A file, or a folder for all files below it [default: the project's]
        path: Option<PathBuf>,
    },
    /// Print the JSON Schema of the settings
    Schema,
}

pub(crate) async fn run(common: &Common, args: Args) -> Result<Exit, Failure> {
    let mut screen = Screen::stdout();
    match args.command {
        None if args.json => print_json(&common.config()?.overview())?,
        None => show(&common.config()?, &mut screen),
        Some(Command::Set { key, value }) => {
            let config = Config::load_to_repair()?;
            config.save(&key, &value)?;
            screen.line(PLAIN, &format!("Saved `{key}` in {}.", config.file().display()));
            match common.config() {
                Ok(config) => warn_if_overridden(&config, key.trim()),
                Err(mistake) => Screen::stderr().warning(&mistake.to_string()),
            }
        }
        Some(Command::Unset { key }) => {
            let config = Config::load_to_repair()?;
            config.unsave(&key)?;
            screen.line(PLAIN, &format!("Removed `{key}` from {}.", config.file().display()));
        }
        Some(Command::Trust { file }) => trust(common, file, &mut screen)?,
        Some(Command::Untrust { path }) => untrust(common, path, &mut screen)?,
        Some(Command::Schema) => print_json(&Config::schema())?,
    }
    screen.finish()?;
    Ok(Exit::Finished)
}

/// The user's own settings if the project's cannot be loaded, and why.
pub(crate) fn despite_project(common: &Common) -> Result<(Config, Option<String>), Failure> {
    match common.config() {
        Ok(config) => Ok((config, None)),
        Err(in_flags) if common.server.is_some() || Config::load_in(common.directory.as_deref()).is_ok() => {
            Err(in_flags.into())
        }
        Err(mistake) => Ok((Config::load()?, Some(mistake.to_string()))),
    }
}

/// For a command that runs no agent, and so need not stop at a mistake in the project's files.
pub(crate) fn lenient(common: &Common) -> Result<Config, Failure> {
    let (config, mistake) = despite_project(common)?;
    mistake.iter().for_each(|mistake| Screen::stderr().warning(mistake));
    Ok(config)
}

/// As `Common::directory`, for settings that are loaded already.
pub(crate) fn directory<'a>(common: &'a Common, config: &'a Config) -> &'a Path {
    common.directory.as_deref().or(config.directory()).unwrap_or(Path::new("."))
}

fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// What is set comes last, where it stays in view.
fn show(config: &Config, screen: &mut Screen) {
    let Overview { settings, files, .. } = config.overview();
    let (defaults, given): (Vec<_>, Vec<_>) = settings.iter().partition(|setting| setting.origins.is_empty());
    screen.line(STRONG, "Defaults");
    defaults.into_iter().for_each(|setting| show_setting(setting, screen));
    if !given.is_empty() {
        screen.end_paragraph();
        screen.line(STRONG, "Set");
        given.into_iter().for_each(|setting| show_setting(setting, screen));
    }
    screen.end_paragraph();
    screen.line(STRONG, "Files");
    if files.iter().all(|file| file.path != config.file()) {
        screen.line(FAINT, &format!("  {} (yours; there is none yet)", config.file().display()));
    }
    files.iter().for_each(|file| show_file(file, screen));
    if let Some(directory) = config.directory() {
        screen.end_paragraph();
        screen.line(PLAIN, &format!("The workspace is {}.", directory.display()));
    }
}

fn show_setting(Setting { key, value, origins, .. }: &Setting, screen: &mut Screen) {
    let text = if value.is_null() { format!("{key} is not set") } else { format!("{key} = {value}") };
    if origins.is_empty() {
        return screen.line(if value.is_null() { FAINT } else { PLAIN }, &format!("  {text}"));
    }
    screen.write(PLAIN, &format!("  {text:ORIGIN_COLUMN$}"));
    screen.write(FAINT, &format!("  from {}\n", origins.join("; ")));
}

fn show_file(file: &SettingsFile, screen: &mut Screen) {
    let state = match file.is_trusted {
        Some(true) => "the project's, trusted",
        Some(false) => "the project's, not trusted",
        None => "yours",
    };
    screen.line(PLAIN, &format!("  {} ({state})", file.path.display()));
    file.problem.iter().for_each(|problem| screen.line(CAUTION, &format!("    not used: {problem}")));
    for setting in &file.waiting {
        screen.line(CAUTION, &format!("    waits for `ironhand config trust`: {setting}"));
    }
    if !file.unsupported.is_empty() {
        screen.line(FAINT, &format!("    not supported: {}", file.unsupported.join(", ")));
    }
}

fn warn_if_overridden(config: &Config, key: &str) {
    let (settings, own) = (config.overview().settings, config.file().display().to_string());
    let origins = settings.iter().filter(|setting| setting.key == key).flat_map(|setting| &setting.origins);
    if let (false, Some(winner)) = (origins.clone().any(|origin| origin.starts_with(&own)), origins.last()) {
        Screen::stderr().warning(&format!("here it is overridden by {winner}"));
    }
}

fn trust(common: &Common, named: Option<PathBuf>, screen: &mut Screen) -> Result<(), Failure> {
    let config = common.config()?;
    let mut waiting = config.overview().files;
    waiting.retain(|file| !file.waiting.is_empty());
    let named = named.map(|file| in_directory(common, &file));
    if let Some(named) = &named {
        waiting.retain(|file| {
            named.canonicalize().is_ok_and(|real| file.path.canonicalize().is_ok_and(|it| it == real))
        });
    }
    match &named {
        Some(file) if waiting.is_empty() => {
            config.trust(file)?;
            screen.line(PLAIN, &format!("Trusted {}, until it changes.", file.display()));
        }
        None if waiting.is_empty() => screen.line(PLAIN, "No setting here is waiting for trust."),
        _ => {}
    }
    for file in waiting {
        screen.line(STRONG, &format!("{} sets:", file.path.display()));
        file.waiting.iter().for_each(|setting| screen.line(PLAIN, &format!("  {setting}")));
        if named.is_none() && io::stdin().is_terminal() && !agrees("Trust it? [y/N] ")? {
            continue;
        }
        config.trust(&file.path)?;
        screen.line(PLAIN, "Trusted, until it changes.");
    }
    Ok(())
}

fn untrust(common: &Common, named: Option<PathBuf>, screen: &mut Screen) -> Result<(), Failure> {
    let (config, here) = (Config::load_to_repair()?, in_directory(common, Path::new(".")));
    let paths: Vec<_> = match (named, common.config()) {
        (Some(path), _) => vec![in_directory(common, &path)],
        (None, Ok(loaded)) => {
            loaded.overview().files.into_iter().map(|file| file.path).chain([here]).collect()
        }
        (None, Err(_)) => {
            let here = here.canonicalize()?;
            let nearest = here.ancestors().map(|folder| folder.join(".ironhand")).find(|it| it.is_dir());
            nearest.into_iter().chain([here]).collect()
        }
    };
    let withdrawn = paths.iter().map(|path| config.untrust(path)).collect::<Result<Vec<_>, _>>()?.concat();
    withdrawn
        .iter()
        .for_each(|file| screen.line(PLAIN, &format!("{} is no longer trusted.", file.display())));
    if withdrawn.is_empty() {
        screen.line(PLAIN, "No file there was trusted.");
    }
    Ok(())
}

fn in_directory(common: &Common, path: &Path) -> PathBuf {
    common.directory.as_ref().map_or_else(|| path.into(), |directory| directory.join(path))
}

fn agrees(question: &str) -> io::Result<bool> {
    Screen::stderr().write(PLAIN, question);
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
