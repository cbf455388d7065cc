//! The `ironhand` command.

mod approval;
mod archive;
mod args;
mod attempts;
mod bill;
mod config;
mod eval;
mod failure;
mod forge;
mod inspect;
mod interactive;
mod live;
mod mcp;
mod places;
mod progress;
mod reference;
mod resolve;
mod run;
mod screen;
mod secret;
mod serve;
mod store;
mod table;
mod timeline;
mod units;

use std::process::ExitCode;

use self::args::{Cli, Command};
use self::failure::{Exit, Failure};

fn main() -> ExitCode {
    ironhand_sdk::init();
    let cli = Cli::read();
    // One worker runs the conversation while this thread prints, so a slow terminal never holds it up.
    let runs_many = matches!(cli.command, Some(Command::Serve(_) | Command::Eval(_)));
    let workers = if runs_many { std::thread::available_parallelism().map_or(1, usize::from) } else { 1 };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build();
    let outcome = runtime.map_err(Failure::from).and_then(|runtime| runtime.block_on(dispatch(cli)));
    ExitCode::from(outcome.unwrap_or_else(Failure::report) as u8)
}

async fn dispatch(Cli { command, common, interactive, .. }: Cli) -> Result<Exit, Failure> {
    let Some(command) = command else { return interactive::run(common, interactive).await };
    match command {
        Command::Run(args) => run::run(&common, args).await,
        Command::List(args) => inspect::list(&common, &args).await,
        Command::Show(args) => inspect::show(&common, &args).await,
        Command::Diff(args) => timeline::diff(&common, &args).await,
        Command::Rewind(args) => timeline::rewind(&common, &args).await,
        Command::Fork(args) => timeline::fork(&common, &args).await,
        Command::Export(args) => archive::export(&common, &args).await,
        Command::Import(args) => archive::import(&common, &args).await,
        Command::Replay(args) => archive::replay(&common, &args).await,
        Command::Delete(target) => inspect::delete(&common, &target).await,
        Command::Resolve(args) => resolve::run(&common, args).await,
        Command::Forge(args) => forge::run(args).await,
        Command::Mcp(args) => mcp::run(&common, args).await,
        Command::Config(args) => config::run(&common, args).await,
        Command::Secret(args) => secret::run(&common, args).await,
        Command::Store(args) => store::run(&common, args).await,
        Command::Serve(args) => serve::run(common, args).await,
        Command::Acp(choices) => interactive::serve_editor(common, choices).await,
        Command::Eval(args) => eval::run(&common, *args).await,
        Command::Doctor => inspect::doctor(&common).await,
        Command::Completions { shell } => reference::completions(shell),
        Command::Manual { folder } => reference::manual(&folder),
        Command::Image => places::image(&common).await,
        Command::Executor { listen: Some(address) } => places::listen(&address).await,
        Command::Executor { listen: None } => ironhand_sdk::run_executor(),
    }
}
