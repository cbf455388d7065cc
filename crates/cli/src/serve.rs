//! `ironhand serve`, and `--server` for reaching one.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use ironhand_sdk::hosting::Signals;
use ironhand_sdk::{Config, Error, ErrorKind};
use ironhand_server::{LogFormat, Server, Start};

use crate::args::{Choices, Common};
use crate::failure::{Exit, Failure};
use crate::screen::{FAINT, Screen};

const TOKEN_MARK: &str = "#token=";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// 0 takes any that is free
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// A folder that conversations may work in. It can be repeated [default: the current one]
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<PathBuf>,
    /// How the log on stderr is written [default: text at a terminal, else json]
    #[arg(long, value_parser = ["text", "json"])]
    log: Option<String>,
    #[command(flatten, next_help_heading = "For every conversation")]
    choices: Choices,
}

pub(crate) async fn run(
    common: Common,
    Args { host, port, roots, log, choices }: Args,
) -> Result<Exit, Failure> {
    let is_text = log.map_or(io::stderr().is_terminal(), |format| format == "text");
    ironhand_server::start_logging(if is_text { LogFormat::Text } else { LogFormat::Json });
    let named = common.directory.clone().unwrap_or_else(|| ".".into());
    // The server reports what is wrong with the settings there, and can do without a project's.
    let directory = if Config::load_in(Some(&named)).is_ok() { common.directory()? } else { named };
    let (directory, mut signals) = (std::path::absolute(directory)?, Signals::listen()?);
    let roots = roots.iter().map(std::path::absolute).collect::<io::Result<Vec<_>>>()?;
    let roots = (!roots.is_empty())
        .then(|| serde_json::json!(roots.iter().map(|it| it.to_string_lossy()).collect::<Vec<_>>()));
    let configure = Box::new(move |directory: Option<&Path>| {
        let loaded = if directory.is_some() { Config::load_in(directory) } else { Config::load() };
        let config = choices.apply(common.over(loaded?)?)?;
        roots.iter().try_fold(config, |config, roots| config.set("server.roots", roots))
    });
    let server = Server::bind(Start { configure, directory, host, port }).await?;

    if is_text {
        let roots: Vec<_> = server.roots().iter().map(|root| root.to_string_lossy()).collect();
        let token = match (server.team_url(), server.generated_token()) {
            (Some(url), _) => {
                &format!("People sign in at {url}, and the server's own token is for you alone")
            }
            (None, Some(_)) => "Whoever has this link is let in",
            (None, None) => "Its token is SESSION_API_KEY",
        };
        Screen::stderr().line(FAINT, &format!("Serving conversations in {}. {token}:", roots.join(", ")));
    }
    let fragment = server.generated_token().map(|token| format!("/{TOKEN_MARK}{token}")).unwrap_or_default();
    writeln!(io::stdout(), "{}{fragment}", server.url())?;

    let (stop, stopping) = tokio::sync::oneshot::channel();
    let obey_signals = async {
        signals.next().await;
        let _ = stop.send(());
        signals.next().await;
        // The log and the sandboxes can take this, as they can a crash.
        std::process::exit(Exit::Interrupted as i32)
    };
    tokio::select! {
        served = server.run(async { drop(stopping.await) }) => Ok(served.map(|()| Exit::Finished)?),
        never = obey_signals => never,
    }
}

/// A server of this user's on this machine needs no token to be named.
pub(crate) fn reach(config: Config, link: &str) -> ironhand_sdk::Result<Config> {
    let host = link.strip_prefix("http://").and_then(|rest| rest.split('/').next());
    let is_here = host
        .and_then(|host| host.rsplit_once(':'))
        .is_some_and(|(name, _)| ["127.0.0.1", "localhost", "[::1]"].contains(&name));
    let token = (link.split_once(TOKEN_MARK).map(|(_, token)| token.to_owned()))
        .or_else(|| std::env::var("SESSION_API_KEY").ok().filter(|token| !token.trim().is_empty()))
        .or_else(|| config.server_token().filter(|_| is_here));
    let absent = || {
        Error::new(
            ErrorKind::Config,
            "--server needs a token: give the whole link that the server printed, or set SESSION_API_KEY",
        )
    };
    config.on_server(link, &token.ok_or_else(absent)?)
}
