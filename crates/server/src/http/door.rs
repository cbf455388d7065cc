//! Which pages may call the server, and by which names.

use std::net::IpAddr;
use std::sync::Arc;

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

async fn check_source(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Result<Response> {
    let (settings, headers) = (hub.host.settings(), request.headers());
    let authority = text(headers, header::HOST.as_str()).and_then(|text| text.parse::<Authority>().ok());
    let teams = hub.team.as_ref().and_then(|team| team.url.parse::<Uri>().ok());
    // Another site can point a name of its own at this machine, but not an address.
    let is_known = |name: &str| {
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || settings
                .hosts
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .chain(teams.as_ref().and_then(Uri::host))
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
