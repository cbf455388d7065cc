//! Passes a request on to the server that is its conversation's home. That one checks the token.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::middleware::Next;
use axum::response::Response;
use ironhand_sdk::wire::Code;
use tokio::io::{copy_bidirectional, duplex};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::gateway;
use crate::hub::{COMMON, Hub, Peer};
use crate::problem::{Problem, Result};

/// One for each time that a request has been passed on. A home can change on the way, but not for ever.
const MARK: &str = "ironhand-forwarded";
const MOST_HOPS: usize = 2;
/// Each is followed by a conversation's id.
const PREFIXES: [&str; 3] = ["/api/v1/conversations/", "/api/conversations/", "/sockets/events/"];
/// One request here depends on what an earlier one has left in memory.
const COMMON_PREFIXES: [&str; 2] = ["/api/bash/", "/api/v1/forges/sign-in"];
/// Long enough for a server that has died to be seen as such.
const PATIENCE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(200);
const BUFFER: usize = 64 << 10;

pub(super) async fn to_home(
    State(hub): State<Arc<Hub>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let Some(name) = subject_of(&hub, &request) else { return Ok(next.run(request).await) };
    let began = Instant::now();
    loop {
        let peer = match hub.locate(&name).await {
            Ok(Err(peer)) => peer,
            Err(problem) if !problem.is(Code::NotFound) => {
                // The client may have no token, so the cause stays here.
                tracing::error!(error = %problem, "a conversation's home cannot be found");
                return Err(Problem::moving());
            }
            _here => return Ok(next.run(request).await),
        };
        if request.headers().get_all(MARK).iter().count() >= MOST_HOPS {
            tracing::warn!(peer = peer.address, "a request goes in circles; check each server.peer_address");
            return Err(Problem::moving());
        }
        match timeout(CONNECT_TIMEOUT, TcpStream::connect(&peer.address))
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok(stream) => {
                request.headers_mut().append(MARK, HeaderValue::from_static("1"));
                return relay(request, stream, peer).await;
            }
            Err(error) if began.elapsed() > PATIENCE => {
                tracing::error!(peer = peer.address, %error, "a server cannot be reached; check its server.peer_address");
                return Err(Problem::moving());
            }
            Err(_) => sleep(PAUSE).await,
        }
    }
}

/// A server that has stalled keeps its connections open, so they are ended once it counts as gone.
async fn relay(request: Request, mut stream: TcpStream, peer: Peer) -> Result<Response> {
    let _ = stream.set_nodelay(true);
    let (near, mut far) = duplex(BUFFER);
    tokio::spawn(
        async move { peer.gone.run_until_cancelled(copy_bidirectional(&mut far, &mut stream)).await },
    );
    gateway::relay(request, near, ()).await.map_err(|_| Problem::moving())
}

fn subject_of(hub: &Hub, request: &Request) -> Option<String> {
    let path = request.uri().path();
    match gateway::named_in(hub, request.headers()) {
        Some((_, conversation, _)) => Some(conversation.to_string()),
        None if COMMON_PREFIXES.iter().any(|prefix| path.starts_with(prefix)) => Some(COMMON.into()),
        None => {
            let name = PREFIXES.iter().find_map(|prefix| path.strip_prefix(prefix))?.split('/').next()?;
            let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
            // OpenHands' clients may leave the hyphens out.
            Some(uuid::Uuid::try_parse(&name).map_or(name.into(), |id| id.to_string()))
        }
    }
}
