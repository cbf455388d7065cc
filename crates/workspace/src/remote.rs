//! The `remote` backend: wherever `ironhand executor --listen` runs.

use std::io;
use std::path::Path;

use async_trait::async_trait;
use ironhand_executor::protocol::tether::{SILENCE, read_line, write_line};
use ironhand_executor::protocol::websocket::{self, TOKEN_VARIABLE};
use tokio::net::UnixStream;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::{StatusCode, header};
use url::{Host, Url};

use crate::away::{self, Root, Route, Wire};
use crate::{Description, OpenError, Options, Workspace};

struct Remote {
    url: String,
    token: String,
    name: String,
}

pub(crate) async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    let wrong = |what: &str| Err(OpenError::Settings(what.into()));
    let Some(url) = options.remote.url.as_deref().map(str::trim) else {
        return wrong(
            "the `remote` workspace needs an address: --set remote.url=URL, as `ironhand executor --listen` prints it",
        );
    };
    let mut notes =
        vec![format!("Ironhand adds no sandbox: commands have all the rights of the executor at {url}.")];
    match Url::parse(url) {
        _ if url.starts_with("unix:") => {}
        Ok(parsed) if ["ws", "wss"].contains(&parsed.scheme()) => {
            if !parsed.username().is_empty() || parsed.password().is_some() {
                return wrong(&format!("remote.url cannot have a login; put the token in {TOKEN_VARIABLE}"));
            }
            if options.token.is_none() {
                return wrong(&format!(
                    "{url} needs its token: export {TOKEN_VARIABLE}, or store it with `ironhand secret set`"
                ));
            }
            let is_here = match parsed.host() {
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                other => other == Some(Host::Domain("localhost")),
            };
            let exposed = "ws:// is not encrypted, so anyone on the way can read the token and your files. Use wss:// or ssh.";
            notes.extend((parsed.scheme() == "ws" && !is_here).then(|| exposed.into()));
        }
        _ => return wrong("remote.url must start with unix:, ws:// or wss://"),
    }
    let root = options.remote.directory.as_deref().map_or(Root::CopyIn(Path::new("copy")), Root::Existing);
    let route = Remote {
        url: url.into(),
        token: options.token.clone().unwrap_or_default(),
        name: options.name.clone(),
    };
    let description = Description { location: Some(url.into()), ..options.description() };
    let (workspace, warnings) = away::open(options, route, root, description).await?;
    Ok((workspace, [warnings, notes].concat()))
}

#[async_trait]
impl Route for Remote {
    async fn dial(&self) -> Result<Option<Wire>, OpenError> {
        let dialled = async {
            let mut wire = tokio::time::timeout(SILENCE, self.connect()).await??;
            write_line(&mut wire.writer, &self.name).await?;
            read_line::<Option<String>>(&mut wire.reader)
                .await?
                .map_or(Ok(Some(wire)), |why| Err(io::Error::other(why)))
        };
        dialled.await.map_err(|error| {
            OpenError::Unavailable(format!("the executor at {} cannot be reached: {error}", self.url))
        })
    }
}

impl Remote {
    async fn connect(&self) -> io::Result<Wire> {
        if let Some(path) = self.url.strip_prefix("unix:") {
            return Ok(Wire::new(UnixStream::connect(path.strip_prefix("//").unwrap_or(path)).await?));
        }
        let mut request = self.url.as_str().into_client_request().map_err(io::Error::other)?;
        let token = format!("Bearer {}", self.token.trim())
            .parse()
            .map_err(|_| io::Error::other("the token is not plain text"))?;
        request.headers_mut().insert(header::AUTHORIZATION, token);
        match tokio_tungstenite::connect_async_with_config(request, None, true).await {
            Ok((socket, _)) => Ok(Wire::new(websocket::as_stream(socket))),
            Err(Error::Http(response)) if response.status() == StatusCode::UNAUTHORIZED => {
                Err(io::Error::other(format!("it does not accept the token in {TOKEN_VARIABLE}")))
            }
            Err(Error::Io(error)) => Err(error),
            Err(error) => Err(io::Error::other(error)),
        }
    }
}
