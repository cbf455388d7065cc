//! `ironhand mcp`.

use std::path::Path;

use ironhand_sdk::Config;
use ironhand_sdk::mcp::{self, Listed, Server};

use crate::args::Common;
use crate::failure::{Exit, Failure};
use crate::screen::{PLAIN, Screen};
use crate::table;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a server, for every conversation
    Add(Add),
    /// List your servers, without their credentials
    #[command(alias = "get")]
    List {
        /// Only this one
        name: Option<String>,
    },
    /// Remove a server, with its tokens
    Remove(Name),
    /// Use a server again
    Enable(Name),
    /// Keep a server out of conversations
    Disable(Name),
    /// Start or reach a server, and print its tools
    Check(Name),
    /// Log in to an HTTP server with OAuth
    Login(Name),
    /// Erase a server's OAuth tokens
    Logout(Name),
}

#[derive(clap::Args)]
struct Name {
    /// The server's name
    name: String,
}

#[derive(clap::Args)]
struct Add {
    /// What to call it. Its tools' names begin with this
    name: String,
    /// Its address, or its command. Put `--` before arguments that begin with a dash
    #[arg(required = true)]
    target: Vec<String>,
    /// [default: http for an address, and else stdio]
    #[arg(long, value_parser = ["http", "stdio", "sse"], hide_possible_values = true, value_name = "http|stdio")]
    transport: Option<String>,
    /// A header for an HTTP server. Write '${NAME}' to keep a key out of the file
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// A variable for a program
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// The server needs a login
    #[arg(long, value_parser = ["oauth"])]
    auth: Option<String>,
    /// Add it without using it yet
    #[arg(long)]
    disabled: bool,
    #[arg(long, hide = true, conflicts_with = "disabled")]
    enabled: bool,
}

pub(crate) async fn run(common: &Common, args: Args) -> Result<Exit, Failure> {
    let (config, mut screen) = (crate::config::lenient(common)?, Screen::stdout());
    match args.command {
        Command::Add(args) => add(&config, &args, &mut screen)?,
        Command::List { name } => list(&config, name.as_deref(), &mut screen)?,
        Command::Remove(Name { name }) => {
            mcp::remove(&config, &name)?;
            screen.line(PLAIN, &format!("Removed `{name}`."));
        }
        Command::Enable(Name { name }) => {
            mcp::set_enabled(&config, &name, true)?;
            screen.line(PLAIN, &format!("Enabled `{name}`."));
        }
        Command::Disable(Name { name }) => {
            mcp::set_enabled(&config, &name, false)?;
            screen.line(PLAIN, &format!("Disabled `{name}`."));
        }
        Command::Check(Name { name }) => {
            let tools = mcp::check(&config, &name).await?;
            screen.line(PLAIN, &format!("`{name}` works. Tools: {}", tools.len()));
            tools.iter().for_each(|tool| screen.line(PLAIN, &format!("  {}", one_line(tool))));
        }
        Command::Login(Name { name }) => {
            let show =
                |url: &str| screen.line(PLAIN, &format!("To log in, open this address in a browser:\n{url}"));
            mcp::login(&config, &name, show).await?;
            screen.line(PLAIN, &format!("Logged in to `{name}`."));
        }
        Command::Logout(Name { name }) => {
            let done = if mcp::logout(&config, &name)? { "Logged out of" } else { "There was no login to" };
            screen.line(PLAIN, &format!("{done} `{name}`."));
        }
    }
    screen.finish()?;
    Ok(Exit::Finished)
}

fn add(config: &Config, args: &Add, screen: &mut Screen) -> Result<(), Failure> {
    mcp::add(config, &args.name, server(args)?)?;
    screen.line(PLAIN, &format!("Added `{}` to {}.", args.name, mcp::file(config).display()));
    let next = if args.auth.is_some() {
        "Log in with `ironhand mcp login"
    } else {
        "Try it with `ironhand mcp check"
    };
    let is_word = args.name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    screen.line(PLAIN, &format!("{next} {}`.", if is_word { &args.name } else { "NAME" }));
    let mut paths = args.target.iter().map(Path::new);
    if let Some(path) = paths.find(|path| path.is_relative() && path.is_file()) {
        Screen::stderr().warning(&format!(
            "the server will not start in this directory, so it needs the full path of {}",
            path.display()
        ));
    }
    Ok(())
}

/// No error repeats a value, since that may be a key.
fn server(args: &Add) -> Result<Server, Failure> {
    let (target, rest) =
        args.target.split_first().ok_or_else(|| Failure::usage("give an address or a command"))?;
    let usual = if target.contains("://") { "http" } else { "stdio" };
    let mut server = match args.transport.as_deref().unwrap_or(usual) {
        "stdio" => Server::command(target, rest),
        "http" if rest.is_empty() => Server::url(target),
        "http" => return Err(Failure::usage("an HTTP server has one address, and no arguments")),
        _ => {
            let problem =
                "the old `sse` transport is not supported: use `http`, whose address often ends in /mcp";
            return Err(Failure::usage(problem));
        }
    };
    for header in &args.header {
        let (name, value) =
            header.split_once(':').ok_or_else(|| Failure::usage("write --header 'NAME: VALUE'"))?;
        server = server.header(name.trim(), value.trim());
    }
    for variable in &args.env {
        let (name, value) =
            variable.split_once('=').ok_or_else(|| Failure::usage("write --env NAME=VALUE"))?;
        server = server.env(name.trim(), value);
    }
    if args.auth.is_some() {
        server = server.oauth();
    }
    Ok(if args.disabled { server.disabled() } else { server })
}

fn list(config: &Config, only: Option<&str>, screen: &mut Screen) -> Result<(), Failure> {
    let mut servers = mcp::list(config)?;
    servers.retain(|server| only.is_none_or(|name| name == server.name));
    match (only, servers.is_empty()) {
        (Some(name), true) => return Err(Failure::usage(format!("there is no MCP server `{name}`"))),
        (None, true) => screen.line(PLAIN, "There are no MCP servers. Add one with `ironhand mcp add`."),
        (_, false) => table::print(screen, ["NAME", "TRANSPORT", "STATE", "TARGET"], servers.iter().map(row)),
    }
    for server in servers.iter().filter(|server| server.file != mcp::file(config)) {
        screen.line(PLAIN, &format!("`{}` is from {}.", one_line(&server.name), server.file.display()));
    }
    for server in servers.iter().filter(|server| server.is_enabled) {
        if let Some(problem) = &server.problem {
            Screen::stderr().warning(&format!("`{}`: {problem}", server.name));
        }
    }
    Ok(())
}

fn row(server: &Listed) -> [String; 4] {
    let state = match server {
        Listed { is_enabled: false, .. } => "disabled",
        Listed { problem: Some(_), .. } => "invalid",
        Listed { is_logged_in: true, .. } => "logged in",
        _ => "enabled",
    };
    [&*server.name, if server.is_remote { "http" } else { "stdio" }, state, &server.target].map(one_line)
}

fn one_line(text: &str) -> String {
    text.replace(['\n', '\t'], " ")
}
