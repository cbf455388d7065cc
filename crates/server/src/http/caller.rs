//! Who has sent a request, and what of theirs it is about. A token is always needed, because sandboxes may share the
//! server's loopback.

use std::sync::Arc;

use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ironhand_sdk::wire::Code;
use uuid::Uuid;

use super::extract::parameters;
use crate::hub::{Access, Caller, Hosted, Hub, Owner, Seen};
use crate::problem::{Problem, Result};
use crate::team::{Person, Role};

/// The web app sends it by itself.
const UNAUDITED: &str = "/checkpoint";
/// The one read that takes everything away.
const AUDITED: &str = "/export";

/// The conversation that `{id}` names, which the caller may work in.
pub(crate) struct Found(pub Arc<Hosted>);

/// One of a team's people.
pub(crate) struct Somebody(pub Arc<Person>);

pub(crate) struct Admin(pub Arc<Person>);

/// Every route behind it that names a conversation is checked here, whatever its handler does.
pub(crate) async fn admit(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let caller = hub.identify(token_in(&parts.headers)).await?;
    let route = parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str).to_owned();
    let (action, is_read) = (action_of(&parts), [Method::GET, Method::HEAD].contains(&parts.method));
    let answer = async {
        if route.contains("{id}") {
            let seen = hub.find_for(&caller, &conversation_in(&mut parts).await?).await?;
            seen.clone().require(if is_read { Access::Read } else { Access::Work })?;
            parts.extensions.insert(seen);
        }
        parts.extensions.insert(caller.clone());
        Ok::<_, Problem>(next.run(Request::from_parts(parts, body)).await)
    };
    let response = answer.await.into_response();
    let is_refused = response.status() == StatusCode::FORBIDDEN;
    if let Caller::Person(person) = caller
        && if is_read { route.ends_with(AUDITED) } else { !route.ends_with(UNAUDITED) }
        && (is_refused || response.status().is_success())
    {
        person.record(&action, is_refused).await;
    }
    Ok(response)
}

pub(super) fn token_in(headers: &HeaderMap) -> Option<&str> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let bearer = text(header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
    text("X-Session-API-Key").or(bearer)
}

/// An id can come with or without its dashes.
pub(super) async fn conversation_in(parts: &mut Parts) -> Result<String> {
    let name = parameters(parts).await?.into_iter().next().unwrap_or_default();
    Ok(Uuid::try_parse(&name).map_or(name, |id| id.to_string()))
}

/// As the audit log has it. A query may hold a token.
pub(super) fn action_of(parts: &Parts) -> String {
    format!("{} {}", parts.method, percent_encoding::percent_decode_str(parts.uri.path()).decode_utf8_lossy())
}

fn admitted<T: Clone + Send + Sync + 'static>(parts: &Parts) -> Result<T> {
    parts.extensions.get().cloned().ok_or_else(|| Problem::internal("a route is not behind the door"))
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        admitted(parts)
    }
}

impl<S: Sync> FromRequestParts<S> for Seen {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        admitted(parts)
    }
}

impl<S: Sync> FromRequestParts<S> for Found {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        admitted::<Seen>(parts)?.require(Access::Work).map(Self)
    }
}

/// A viewer is one only for reading.
impl FromRequestParts<Arc<Hub>> for Owner {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self> {
        let owner = hub.owner_for(&admitted(parts)?).await?;
        if parts.method == Method::GET { Ok(owner) } else { owner.require_work().map(|()| owner) }
    }
}

impl<S: Sync> FromRequestParts<S> for Somebody {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match admitted(parts)? {
            Caller::Person(person) => Ok(Self(person)),
            Caller::Operator => {
                Err(Problem::new(Code::Forbidden, "this is for people who have signed in to a team's server"))
            }
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match Somebody::from_request_parts(parts, state).await? {
            Somebody(person) if person.member.role == Some(Role::Admin) => Ok(Self(person)),
            _ => Err(Problem::new(Code::Forbidden, "only an admin of the organisation can do that")),
        }
    }
}
