//! `ironhand image` and `ironhand executor --listen`, which prepare a place for later runs.

use std::io::{self, Write};

use ironhand_sdk::Listener;

use crate::args::Common;
use crate::failure::{Exit, Failure};
use crate::inspect::finish_with;
use crate::screen::{FAINT, PLAIN, Screen};

pub(crate) async fn image(common: &Common) -> Result<Exit, Failure> {
    let (name, warnings) = ironhand_sdk::provide_image(&common.config()?, &common.directory()?).await?;
    writeln!(io::stdout(), "{name}")?;
    Ok(finish_with(warnings))
}

pub(crate) async fn listen(address: &str) -> Result<Exit, Failure> {
    let listener = Listener::bind(address).await.map_err(|error| {
        Failure::usage(format!("cannot listen on {address}: {error}. An address is unix:PATH or HOST:PORT"))
    })?;
    {
        let mut screen = Screen::stderr();
        if listener.is_exposed {
            screen.warning("Other machines can connect, and nothing is encrypted. Put a TLS proxy in front, or use a private network.");
        }
        screen.line(PLAIN, "Whoever connects can run any command as this user. Use it with:");
        screen.line(FAINT, &format!("  ironhand --workspace remote --set remote.url={}", listener.url));
        if let Some(token) = &listener.new_token {
            screen.line(FAINT, &format!("  and IRONHAND_EXECUTOR_TOKEN={token}"));
        }
    }
    writeln!(io::stdout(), "{}", listener.url)?;
    listener.serve().await
}
