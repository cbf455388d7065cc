//! Puts the executor on a machine that has only bash and its usual companions, and attaches to the daemon there.
//!
//! All of it happens over one connection, so that ssh asks for at most one password.

use std::io;
use std::path::Path;
use std::time::Duration;

use ironhand_executor::{LAUNCH_VARIABLE, Launch, PRELOAD_VARIABLE};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::Wire;
use crate::kit::{Kit, LIFETIME_DAYS};
use crate::{OpenError, Options};

/// What bash runs there. Every login shell passes it on unchanged between single quotes.
pub(crate) const OBEY: &str = r#"while IFS= read -r -d "" order; do eval "$order"; done"#;
/// Starts an answer. A login may print anything before it.
const MARK: &str = "ironhand-answers:";
/// Long enough to type a password.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_LINE: u64 = 64 << 10;

/// `wire` leads to [`OBEY`]. Without a `base`, the files go into the cache folder there.
pub(crate) async fn attach(
    mut wire: Wire,
    options: &Options,
    base: Option<&Path>,
    place: &str,
) -> Result<Wire, OpenError> {
    let in_cache = || r#""${XDG_CACHE_HOME:-$HOME/.cache}/ironhand-guest""#.to_owned();
    let kits = base.map_or_else(in_cache, |base| quote(&base.to_string_lossy()));
    let system = match ask(&mut wire, &format!("kits={kits}/executors"), "$OSTYPE $HOSTTYPE", None).await {
        Ok(system) => system,
        Err(error) => {
            return Err(OpenError::Unavailable(format!(
                "{place} cannot be reached: {}",
                wire.explain(error).await
            )));
        }
    };
    let (os, architecture) = system.split_once(' ').unwrap_or_default();
    let kit = Kit::for_system(options, os, architecture)?;
    let started = async {
        if ask(&mut wire, &format!(r#"kit=$kits/{}; [[ -d $kit ]] && touch "$kit""#, kit.key), "$?", None)
            .await?
            != "0"
        {
            (options.progress)(&format!("Copying the executor to {place}"));
            upload(&mut wire, &kit).await?;
        }
        let launch =
            Launch::Attach { name: options.name.clone(), base: base.map(|base| base.join("workspaces")) };
        let words: Vec<_> = kit.command_line("$kit").iter().map(|word| format!("\"{word}\"")).collect();
        let order = format!(
            "{PRELOAD_VARIABLE}=${{LD_PRELOAD-}} LD_PRELOAD= {LAUNCH_VARIABLE}={} exec {}\0",
            quote(&launch.encode()?),
            words.join(" ")
        );
        wire.writer.write_all(order.as_bytes()).await
    };
    match started.await {
        Ok(()) => Ok(wire),
        Err(error) => Err(OpenError::Unavailable(format!(
            "the executor cannot be copied to {place}: {}",
            wire.explain(error).await
        ))),
    }
}

async fn upload(wire: &mut Wire, kit: &Kit) -> io::Result<()> {
    let tidy = format!(
        r#"find "$kits" -mindepth 1 -maxdepth 1 -mtime +{LIFETIME_DAYS} -exec rm -rf {{}} + 2>/dev/null"#
    );
    ask(wire, &format!(r#"{tidy}; part=$kit.$$; (umask 77; mkdir -p "$part") || exit"#), "", None).await?;
    for (name, path) in &kit.files {
        let (file, name) = (tokio::fs::File::open(path).await?, quote(name));
        let size = file.metadata().await?.len();
        ask(
            wire,
            &format!(r#"head -c {size} >"$part"/{name} && chmod 700 "$part"/{name} || exit"#),
            "",
            Some(file.take(size)),
        )
        .await?;
    }
    // Only a whole kit gets the name. Another conversation may have been quicker.
    ask(wire, r#"if [[ -d $kit ]]; then rm -rf "$part"; else mv "$part" "$kit"; fi || exit"#, "", None)
        .await
        .map(drop)
}

/// Has bash carry out `order` with this input, and then say `answer`.
///
/// Nothing more is sent until then, because `head` may read further than it needs.
async fn ask(
    wire: &mut Wire,
    order: &str,
    answer: &str,
    input: Option<tokio::io::Take<tokio::fs::File>>,
) -> io::Result<String> {
    wire.writer.write_all(format!("{order}; echo \"{MARK}{answer}\"\0").as_bytes()).await?;
    if let Some(mut input) = input {
        let mut buffer = vec![0; 1 << 20];
        while let size @ 1.. = input.read(&mut buffer).await? {
            timeout(PATIENCE, wire.writer.write_all(&buffer[..size])).await??;
        }
    }
    loop {
        let mut line = Vec::new();
        if timeout(PATIENCE, (&mut wire.reader).take(LONGEST_LINE).read_until(b'\n', &mut line)).await?? == 0
        {
            return Err(io::Error::other("the connection was closed"));
        }
        if let Some((_, answer)) = String::from_utf8_lossy(&line).split_once(MARK) {
            return Ok(answer.trim().into());
        }
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
