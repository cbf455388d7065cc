//! `ironhand store`.

use ironhand_sdk::{Config, History};

use crate::args::Common;
use crate::failure::{Exit, Failure};
use crate::screen::{CAUTION, FAINT, PLAIN, Screen};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy every conversation from SQLite to the database in store.url. If it is cut off, run it again
    Migrate,
    /// Make the tables, or bring them up to date. Any other command does so too
    Upgrade,
}

pub(crate) async fn run(common: &Common, Args { command }: Args) -> Result<Exit, Failure> {
    if common.server.is_some() {
        return Err(Failure::usage("`store` works on this machine's files, so run it on the server's"));
    }
    let config = common.over(Config::load()?)?;
    match command {
        Command::Migrate => migrate(&config).await,
        Command::Upgrade => {
            History::open(&config).await?;
            Screen::stdout().line(PLAIN, "The store is up to date.");
            Ok(Exit::Finished)
        }
    }
}

async fn migrate(config: &Config) -> Result<Exit, Failure> {
    let (transfer, source) = config.migrate_store().await?;
    Screen::stdout().line(
        PLAIN,
        &format!("Conversations: {} copied, {} there already.", transfer.copied, transfer.there_already),
    );
    let mut screen = Screen::stderr();
    for id in &transfer.diverged {
        screen.line(CAUTION, &format!("{id} has gone on in both stores, so it is left as it is. Use `export` and `import` to keep both."));
    }
    if !transfer.diverged.is_empty() {
        return Ok(Exit::StoppedShort);
    }
    screen
        .line(FAINT, &format!("The old store is still there: `ironhand.db*` and `checkpoints` in {source}."));
    Ok(Exit::Finished)
}
