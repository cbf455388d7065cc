//! Passes a request on to the server that is its conversation's home. That one checks the token.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{FromRequestParts, Request, State};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ironhand_sdk::wire::Code;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::caller::token_in;
use super::{RetryKey, read_body};
use crate::gateway;
use crate::hub::{Hub, Peer, Subject};
use crate::problem::{Problem, Result};

/// One for each time that a request has been passed on. A home can change on the way, but not for ever.
const MARK: &str = "ironhand-forwarded";
const MOST_HOPS: usize = 2;
/// Each is followed by a conversation's id.
const PREFIXES: [&str; 3] = ["/api/v1/conversations/", "/api/conversations/", "/sockets/events/"];
/// One request here depends on what an earlier one has left in memory.
const COMMON_PREFIXES: [&str; 5] =
    ["/api/bash/", "/api/v1/forges/sign-in", "/api/v1/settings", "/api/v1/profiles", "/api/v1/mcp-servers"];
/// Long enough for a server that has died to be seen as such.
const PATIENCE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(200);

#[derive(serde::Deserialize)]
struct Named {
    conversation_id: String,
}

pub(super) async fn to_home(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Result<Response> {
    let (mut request, wanted) = id_to_be_made(&hub, request).await?;
    let subject = wanted.map(|id| Subject::Wanted(id.to_string())).or_else(|| subject_of(&hub, &request));
    let Some(subject) = subject else { return Ok(next.run(request).await) };
    let began = Instant::now();
    loop {
        let peer = match hub.locate(&subject).await {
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
                return Ok(relay(request, stream, peer).await);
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
async fn relay(request: Request, stream: TcpStream, peer: Peer) -> Response {
    let _ = stream.set_nodelay(true);
    let near = gateway::cut_off_by(peer.gone.cancelled_owned(), stream);
    // Not 503, which tells a client that nothing was done.
    let broken = Problem::new(
        Code::ShuttingDown,
        "the conversation's server went away, so this may or may not have been done",
    );
    gateway::relay(request, near, ())
        .await
        .unwrap_or_else(|_| (StatusCode::BAD_GATEWAY, broken).into_response())
}

/// A second try at making a conversation has to go where the first did.
async fn id_to_be_made(hub: &Arc<Hub>, request: Request) -> Result<(Request, Option<Uuid>)> {
    if request.method() != Method::POST || !request.uri().path().ends_with("/conversations") {
        return Ok((request, None));
    }
    let (mut parts, mut body) = request.into_parts();
    let caller = hub.identify(token_in(&parts.headers)).await?;
    parts.extensions.insert(caller);
    let id = match parts.uri.path() {
        "/api/v1/conversations" => Some(RetryKey::from_request_parts(&mut parts, hub).await?)
            .filter(|key| key.0.is_some())
            .map(|key| key.id("create")),
        "/api/conversations" => {
            let (whole, limit) = (Request::from_parts(parts.clone(), body), hub.host.settings().max_body_mb);
            let bytes = read_body(whole, limit.get().into(), Some("max_body_mb")).await?;
            let named =
                serde_json::from_slice::<Named>(&bytes).ok().and_then(|it| it.conversation_id.parse().ok());
            body = bytes.into();
            named
        }
        _ => None,
    };
    Ok((Request::from_parts(parts, body), id))
}

fn subject_of(hub: &Hub, request: &Request) -> Option<Subject> {
    let path = request.uri().path();
    match gateway::named_in(hub, request.headers()) {
        Some((_, conversation, _)) => Some(Subject::Stored(conversation.to_string())),
        None if COMMON_PREFIXES.iter().any(|prefix| path.starts_with(prefix)) => Some(Subject::Common),
        None => {
            let name = PREFIXES.iter().find_map(|prefix| path.strip_prefix(prefix))?.split('/').next()?;
            let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
            // OpenHands' clients may leave the hyphens out.
            Some(Subject::Stored(Uuid::try_parse(&name).map_or(name.into(), |id| id.to_string())))
        }
    }
}
