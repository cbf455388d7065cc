//! A shop has changed its markup, and a scraper now finds nothing. The agent looks at the page in its browser and
//! edits the scraper, and has finished only when a check passes. It needs Chromium and python3.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use ironhand_sdk::{Config, Conversation};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    ironhand_sdk::init();
    let url = open_shop()?;
    let project = tempfile::tempdir()?;
    let scraper = project.path().join("scraper.py");
    fs::write(&scraper, include_str!("repair_scraper/scraper.py"))?;

    // The check and the page are outside the workspace, so the agent can change neither.
    let check = format!(r"diff <(python3 scraper.py {url}) <(printf 'Kettle,24.00\nTeapot,18.50\n')");
    let config = Config::load()?.set("verify.command", check)?;
    let conversation = Conversation::builder().config(config).directory(project.path()).start().await?;
    let task =
        format!("`python3 scraper.py {url}` finds no products any more. See why in the browser, and fix it.");
    conversation.send(task).await?;
    let report = conversation.run().await?;

    println!("{report}\n\n{}", fs::read_to_string(scraper)?);
    match report.verification {
        Some(check) if check.exit_code == 0 => Ok(()),
        _ => Err("the scraper still fails its check".into()),
    }
}

/// Serves the page on loopback, and returns its URL.
fn open_shop() -> io::Result<String> {
    let server = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/", server.local_addr()?);
    thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            // A browser opens spare connections, which must not hold up the others.
            thread::spawn(move || {
                BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
                let page = include_str!("repair_scraper/shop.html");
                write!(client, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}")
            });
        }
    });
    Ok(url)
}
