//! Who is let in. A token is always needed, because sandboxes may share the server's loopback.

use std::net::IpAddr;
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use ironhand_sdk::hosting::ServerSettings;
use ironhand_sdk::wire::Code;
use ironhand_sdk::{Error, ErrorKind};
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};

use super::Routes;
use crate::hub::Hub;
use crate::problem::{Problem, Result};

pub(crate) fn check_settings(settings: &ServerSettings) -> Result<(), Error> {
    let is_origin = |text: &&String| {
        let uri = text.parse::<Uri>().ok();
        let whole = uri.as_ref().and_then(|uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?)));
        whole.is_some_and(|whole| whole == text.to_lowercase() && whole == **text)
    };
    let is_name =
        |text: &&String| text.parse::<Authority>().is_ok_and(|it| it.host() == *text && !text.contains('*'));
    let problem = match (
        settings.origins.iter().find(|it| !is_origin(it)),
        settings.hosts.iter().find(|it| !is_name(it)),
    ) {
        (Some(origin), _) => format!(
            "server.origins has `{origin}`; write an origin in lower case and with no path, as in https://app.example.com"
        ),
        (_, Some(host)) => {
            format!("server.hosts has `{host}`; write only the name, as in agents.example.com")
        }
        (None, None) => return Ok(()),
    };
    Err(Error::new(ErrorKind::Config, problem))
}

/// Keeps other sites' pages out of every route, unless they are configured.
pub(super) fn guard(routes: Routes, hub: &Arc<Hub>) -> Routes {
    let origins: Vec<HeaderValue> =
        hub.host.settings().origins.iter().filter_map(|it| it.parse().ok()).collect();
    let routes = match origins.is_empty() {
        true => routes,
        false => routes.layer(
            CorsLayer::new()
                .allow_origin(origins)
                .allow_methods(AllowMethods::mirror_request())
                .allow_headers(AllowHeaders::mirror_request()),
        ),
    };
    routes.layer(from_fn_with_state(hub.clone(), check_source))
}

pub(crate) async fn require_token(
    State(hub): State<Arc<Hub>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    match token_in(request.headers()) {
        Some(token) if is_token(&hub, token) => Ok(next.run(request).await),
        given => Err(unauthorized(given.is_some())),
    }
}

pub(super) fn token_in(headers: &HeaderMap) -> Option<&str> {
    let bearer = text(headers, header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
    text(headers, "X-Session-API-Key").or(bearer)
}

pub(super) fn is_token(hub: &Hub, given: &str) -> bool {
    verify_slices_are_equal(given.trim().as_bytes(), hub.host.token().as_bytes()).is_ok()
}

pub(super) fn unauthorized(was_given: bool) -> Problem {
    let cause = if was_given { "that is not the server's token" } else { "the request has no token" };
    let fix = "Send `Authorization: Bearer TOKEN`, with SESSION_API_KEY or the token that the server printed";
    Problem::new(Code::Unauthorized, format!("{cause}. {fix}"))
}

async fn check_source(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Result<Response> {
    let (settings, headers) = (hub.host.settings(), request.headers());
    let authority = text(headers, header::HOST.as_str()).and_then(|text| text.parse::<Authority>().ok());
    // Another site can point a name of its own at this machine, but not an address.
    let is_known = |name: &str| {
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || settings
                .hosts
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .any(|own| own.eq_ignore_ascii_case(name))
    };
    let Some(authority) = authority.filter(|authority| is_known(authority.host())) else {
        return Err(Problem::new(
            Code::Forbidden,
            "the server does not go by the name in `Host`; add that to server.hosts",
        ));
    };
    let is_allowed = |origin: &str| {
        settings.origins.iter().any(|allowed| allowed == origin)
            || origin.split_once("://").is_some_and(|(_, own)| authority == own)
    };
    if headers.get(header::ORIGIN).is_some_and(|origin| !origin.to_str().is_ok_and(is_allowed)) {
        return Err(Problem::new(
            Code::Forbidden,
            "pages of that origin may not call the server; add it to server.origins",
        ));
    }
    Ok(next.run(request).await)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
