//! `ironhand secret`.

use std::io::{self, IsTerminal, Read};

use ironhand_sdk::{Config, secrets};

use crate::args::Common;
use crate::failure::{Exit, Failure};
use crate::screen::{PLAIN, Screen};

/// More than any secret may have, so that an endless input ends in that error.
const MOST_READ: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a secret. Its value is asked for, or read from stdin
    Set {
        /// The variable that it stands for, such as DEPLOY_TOKEN or ANTHROPIC_API_KEY
        name: String,
        /// Taken only to be refused, since the usual error would print it.
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Vec<String>,
    },
    /// Print the names of the stored secrets
    List,
    /// Erase a secret
    Remove {
        /// Its name
        name: String,
    },
}

pub(crate) async fn run(_: &Common, args: Args) -> Result<Exit, Failure> {
    let (config, mut screen) = (Config::load_to_repair()?, Screen::stdout());
    match args.command {
        Command::Set { name, value } => {
            if !value.is_empty() {
                return Err(Failure::usage(
                    "give only the name, because other programs and your shell's history see the command line. \
                     The value is asked for, or read from stdin",
                ));
            }
            secrets::check_name(&name)?;
            secrets::set(&config, &name, &read_value(&name)?)?;
            screen.line(PLAIN, &format!("Stored {name}."));
        }
        Command::List => {
            let names = secrets::list(&config)?;
            names.iter().for_each(|name| screen.line(PLAIN, name));
            if names.is_empty() {
                Screen::stderr()
                    .line(PLAIN, "There are no secrets. Store one with `ironhand secret set NAME`.");
            }
        }
        Command::Remove { name } => {
            secrets::remove(&config, &name)?;
            screen.line(PLAIN, &format!("Removed {name}."));
        }
    }
    screen.finish()?;
    Ok(Exit::Finished)
}

pub(crate) fn read_value(name: &str) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    if io::stdin().is_terminal() {
        bytes = secrets::read_unseen(&format!("{name} (not shown): "))?.ok_or_else(Failure::interrupted)?;
    } else {
        io::stdin().take(MOST_READ).read_to_end(&mut bytes)?;
    }
    let text =
        ironhand_sdk::decode_text(&bytes).map_err(|error| Failure::usage(format!("the value {error}")))?;
    // One line's end comes from `echo`. That of the last of several is part of a file, and `ssh` needs it there.
    let line = text.trim_end_matches('\n');
    Ok(if line.contains('\n') { &text } else { line }.into())
}
