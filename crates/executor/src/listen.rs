//! Lets hosts reach daemons on this machine, over a Unix socket or a WebSocket.
//!
//! A host first names its workspace, as a line of JSON. The answer is `null`, or why that failed.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::Mode;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::http::{StatusCode, header};

use crate::protocol::tether::{SILENCE, read_line, write_line};
use crate::protocol::websocket::{self, TOKEN_VARIABLE};
use crate::{confine, daemon};

const SHORTEST_TOKEN: usize = 16;
const BUFFER: usize = 256 << 10;

/// Whoever it admits can run commands as this user.
pub struct Listener {
    /// The address for `remote.url`.
    pub url: String,
    /// The token, if it was made up for lack of one.
    pub new_token: Option<String>,
    /// Whether other machines can connect, and see the token on its way.
    pub is_exposed: bool,
    door: Door,
}

enum Door {
    Unix(UnixListener),
    Web(TcpListener, Arc<str>),
}

impl Listener {
    /// `address` is `unix:PATH`, or `HOST:PORT` with or without `ws://`.
    pub async fn bind(address: &str) -> io::Result<Self> {
        confine::shield_from_commands();
        if let Some(path) = address.strip_prefix("unix:") {
            let path = std::path::absolute(path.strip_prefix("//").unwrap_or(path))?;
            let (url, door) = (format!("unix:{}", path.display()), Door::Unix(bind_privately(&path)?));
            return Ok(Self { url, new_token: None, is_exposed: false, door });
        }
        let given = std::env::var(TOKEN_VARIABLE)
            .ok()
            .map(|token| token.trim().to_owned())
            .filter(|it| !it.is_empty());
        if given.as_ref().is_some_and(|token| token.len() < SHORTEST_TOKEN) {
            return Err(io::Error::other(format!(
                "{TOKEN_VARIABLE} must have at least {SHORTEST_TOKEN} characters"
            )));
        }
        let listener = TcpListener::bind(address.trim_start_matches("ws://").trim_end_matches('/')).await?;
        let (bound, token) = (
            listener.local_addr()?,
            given.clone().unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string()),
        );
        Ok(Self {
            url: format!("ws://{bound}"),
            new_token: given.is_none().then(|| token.clone()),
            is_exposed: !bound.ip().is_loopback(),
            door: Door::Web(listener, token.into()),
        })
    }

    /// Daemons go on when this is dropped, so that their hosts can come back through the next listener.
    pub async fn serve(self) -> ! {
        loop {
            let accepted = match &self.door {
                Door::Unix(listener) => listener.accept().await.map(|(socket, _)| tokio::spawn(join(socket))),
                Door::Web(listener, token) => listener
                    .accept()
                    .await
                    .map(|(socket, _)| tokio::spawn(check_and_join(socket, token.clone()))),
            };
            // Such as for lack of descriptors, which passes.
            if accepted.is_err() {
                tokio::time::sleep(SILENCE / 100).await;
            }
        }
    }
}

fn bind_privately(path: &Path) -> io::Result<UnixListener> {
    let is_socket = path.symlink_metadata().is_ok_and(|entry| entry.file_type().is_socket());
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err() {
        std::fs::remove_file(path)?;
    }
    let usual = rustix::process::umask(Mode::from_raw_mode(0o177));
    let listener = UnixListener::bind(path);
    rustix::process::umask(usual);
    listener
}

async fn check_and_join(socket: TcpStream, token: Arc<str>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let check = |request: &Request, response: Response| {
        let shown = request
            .headers()
            .get(header::AUTHORIZATION)
            .and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
        // Digests are compared, so that the time taken says nothing of the token.
        if shown.map(Sha256::digest) == Some(Sha256::digest(token.as_bytes())) {
            return Ok(response);
        }
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = StatusCode::UNAUTHORIZED;
        Err(refusal)
    };
    let socket = timeout(SILENCE, tokio_tungstenite::accept_hdr_async(socket, check)).await?;
    join(websocket::as_stream(socket.map_err(io::Error::other)?)).await
}

async fn join(host: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    let mut host = BufReader::new(host);
    let name: String = read_line(&mut host).await?;
    let reached = tokio::task::spawn_blocking(move || daemon::reach(&name, None)).await?;
    write_line(&mut host, &reached.as_ref().err().map(ToString::to_string)).await?;
    let daemon = reached?;
    daemon.set_nonblocking(true)?;
    tokio::io::copy_bidirectional_with_sizes(&mut host, &mut UnixStream::from_std(daemon)?, BUFFER, BUFFER)
        .await
        .map(drop)
}
