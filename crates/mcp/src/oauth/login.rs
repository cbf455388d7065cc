//! Logging in: an authorisation code with PKCE, which the browser brings to a loopback port.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use reqwest::Url;
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{Seen, Tokens, explain, new_manager};
use crate::Remote;

const PATIENCE: Duration = Duration::from_secs(10 * 60);
const MAX_REQUEST: u64 = 64 << 10;

/// Hands `show` the address for the user to visit, and saves the tokens once they have agreed.
pub async fn login(remote: &Remote, tokens: &Tokens, show: impl FnOnce(&str)) -> Result<(), String> {
    if remote.url.scheme() != "https" && !remote.is_loopback() {
        return Err("its tokens would travel unencrypted: use an https:// address".into());
    }
    let cannot_listen = |error| format!("no port could be opened for the browser's return: {error}");
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, remote.oauth.port)).await.map_err(cannot_listen)?;
    let redirect = format!("http://{}/callback", listener.local_addr().map_err(cannot_listen)?);
    let session = begin(remote, tokens, &redirect).await?;

    let address = Url::parse(session.get_authorization_url()).ok();
    let address = address
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("its login page is no web page")?;
    let state = query(&address).remove("state").unwrap_or_default();
    show(address.as_str());
    let returned = timeout(PATIENCE, await_browser(&listener, &state)).await;
    let returned =
        returned.map_err(|_| "the browser did not return within ten minutes")?.map_err(cannot_listen)?;

    let answer = query(&returned);
    if let Some(error) = answer.get("error") {
        return Err(format!("it was refused: {}", answer.get("error_description").unwrap_or(error)));
    }
    session.handle_callback_url(returned.as_str()).await.map(drop).map_err(|error| explain(&error, remote))
}

async fn begin(remote: &Remote, tokens: &Tokens, redirect: &str) -> Result<AuthorizationSession, String> {
    let (given, failed) = (&remote.oauth, |error| explain(&error, remote));
    let mut manager = new_manager(remote).await.map_err(failed)?;
    manager.set_metadata(manager.resolve_metadata().await.map_err(failed)?.metadata);
    let scopes =
        if given.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { given.scopes.clone() };

    // Registered here and not by the session, which would forget the secret that renewals need.
    let (id, secret) = match &given.id {
        Some(id) => (id.clone(), given.secret.clone()),
        None => {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("Ironhand", redirect, &scopes).await.map_err(|error| {
                format!("{}. If it does use OAuth, give a client's id as `oauth.clientId`", failed(error))
            })?;
            (client.client_id, client.client_secret)
        }
    };
    manager.set_credential_store(tokens.store(remote, secret.clone(), Seen::default()));
    let mut request = AuthorizationRequest::new(redirect).with_preregistered_client(id).with_scopes(scopes);
    request.client_secret = secret;
    AuthorizationSession::new(manager, request).await.map_err(|(_, error)| failed(error))
}

/// Browsers open spare connections and ask for icons, so all are served until one brings `state`.
pub async fn await_browser(listener: &TcpListener, state: &str) -> std::io::Result<Url> {
    let mut visits = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(visits.spawn(serve(accepted?.0, state.to_owned()))),
            Some(visit) = visits.join_next() => if let Ok(Some(url)) = visit {
                return Ok(url);
            },
        }
    }
}

async fn serve(mut stream: TcpStream, state: String) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = Url::parse("http://127.0.0.1").ok()?.join(first.split(' ').nth(1)?).ok();
    let url = url.filter(|url| query(url).get("state") == Some(&state));
    let (status, text) = match url {
        Some(_) => ("200 OK", "Ironhand has the answer. Close this tab, and go back to the terminal."),
        None => ("400 Bad Request", "This is not the answer to the login that Ironhand is waiting for."),
    };
    let head = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", text.len());
    let _ = stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{text}").as_bytes()).await;
    url
}

fn query(url: &Url) -> HashMap<String, String> {
    url.query_pairs().into_owned().collect()
}
