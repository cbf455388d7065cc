//! `ironhand forge`.

use ironhand_forge::{Account, Accounts, Application, Kind, SignIn};
use ironhand_sdk::Config;

use crate::failure::{Exit, Failure};
use crate::screen::{PLAIN, Screen};
use crate::{secret, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a token. It is asked for, or read from stdin
    Add {
        #[command(flatten)]
        place: Place,
        /// The address of the Atlassian account, for an API token of Bitbucket's
        #[arg(long)]
        email: Option<String>,
    },
    /// Sign in through a browser, with an OAuth application that you have registered there
    Login {
        #[command(flatten)]
        place: Place,
        /// The application's id
        #[arg(long, value_name = "ID")]
        client_id: String,
        /// It has a secret, which is asked for or read from stdin
        #[arg(long)]
        with_secret: bool,
        /// The port of its redirect address, http://127.0.0.1:PORT/. 0 takes any
        #[arg(long, default_value_t = 8977)]
        port: u16,
    },
    /// List your accounts, without their tokens
    List,
    /// Erase an account's token from this machine
    Remove {
        /// The forge's address
        url: String,
    },
}

#[derive(clap::Args)]
struct Place {
    /// The forge's address, such as github.com
    url: String,
    /// What it runs. Forgejo is `gitea` [default: known for the public ones]
    #[arg(long, value_parser = ["github", "gitlab", "gitea", "bitbucket"])]
    kind: Option<String>,
}

pub(crate) async fn run(args: Args) -> Result<Exit, Failure> {
    let (accounts, mut screen) = (Accounts::of(&Config::load_to_repair()?), Screen::stdout());
    let account = match args.command {
        Command::Add { place, email } => {
            Account::new(place.kind()?, &place.url, &secret::read_value("Token")?, email)?
        }
        Command::Login { place, client_id: id, with_secret, port } => {
            let (kind, secret) =
                (place.kind()?, with_secret.then(|| secret::read_value("Client secret")).transpose()?);
            let show = |page: &str| {
                Screen::stderr().line(PLAIN, &format!("Open this in a browser on this machine:\n{page}"))
            };
            SignIn::new(kind, &place.url, Application { id, secret, redirect: String::new() })?
                .through_loopback(port, show)
                .await?
        }
        Command::List => return list(&accounts, screen),
        Command::Remove { url } => {
            accounts.remove(&url).await?;
            screen.line(PLAIN, "Removed. The token itself holds until you revoke it on the forge.");
            return Ok(screen.finish().map(|()| Exit::Finished)?);
        }
    };
    let user = accounts.add(account).await?;
    screen.line(PLAIN, &user.map_or("Stored.".into(), |user| format!("Signed in as {user}.")));
    Ok(screen.finish().map(|()| Exit::Finished)?)
}

fn list(accounts: &Accounts, mut screen: Screen) -> Result<Exit, Failure> {
    let all = accounts.list()?;
    if all.is_empty() {
        Screen::stderr().line(PLAIN, "There are no accounts. Add one with `ironhand forge add github.com`.");
        return Ok(Exit::Finished);
    }
    let rows = all.into_iter().map(|it| {
        [
            it.url,
            format!("{:?}", it.kind).to_lowercase(),
            it.user.unwrap_or_default(),
            it.variable.unwrap_or("stored".into()),
        ]
    });
    table::print(&mut screen, ["FORGE", "KIND", "USER", "TOKEN"], rows);
    Ok(screen.finish().map(|()| Exit::Finished)?)
}

impl Place {
    fn kind(&self) -> Result<Kind, Failure> {
        let named = self.kind.as_deref().and_then(|name| serde_json::from_value(name.into()).ok());
        named.or(Kind::at(&self.url)).ok_or_else(|| {
            Failure::usage("say what the forge runs, with --kind github, gitlab, gitea or bitbucket")
        })
    }
}
