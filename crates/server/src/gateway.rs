//! Previews and VS Code. What a sandbox serves gets a host name of its own, and so an origin that has no way to the
//! app's token. The app hands a browser a ticket, which that origin trades for a cookie that is good only there.

mod cookies;
mod pass;
mod relay;

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use ironhand_sdk::hosting::ServerSettings;
use ironhand_sdk::wire::Code;
use ironhand_sdk::{Error, ErrorKind};
use serde::Deserialize;
use uuid::Uuid;

use self::pass::Pass;
pub(crate) use self::relay::{cut_off_by, relay};
use crate::http::Query;
use crate::hub::{Access, Caller, Hub};
use crate::problem::{Problem, Result};

/// Browsers lead every name below it to their own machine.
const LOCAL: &str = "localhost";
const ENTRANCE: &str = "/.ironhand/enter";
const EDITOR: &str = "code";

/// What in a sandbox a host name leads to.
#[derive(Clone, Copy)]
pub(crate) enum Service {
    Port(u16),
    Editor,
}

#[derive(Deserialize)]
struct Entry {
    ticket: String,
    path: Option<String>,
}

/// The link that lets a browser in, which has made a request with these headers. `&path=` can be added.
pub(crate) fn link(
    hub: &Hub,
    caller: &Caller,
    headers: &HeaderMap,
    conversation: &str,
    service: Service,
) -> Result<String> {
    let prefix = match service {
        Service::Port(port) => port.to_string(),
        Service::Editor => EDITOR.into(),
    };
    let name = format!("{prefix}-{}", conversation.replace('-', ""));
    let is_local = |host: &Authority| {
        host.host() == LOCAL
            || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    };
    let origin = match (host_of(headers).filter(is_local), &hub.host.settings().previews) {
        (Some(host), _) => format!("http://{name}.{LOCAL}:{}", host.port_u16().unwrap_or(80)),
        (None, Some(pattern)) => pattern.replace('*', &name),
        (None, None) => {
            return Err(Problem::invalid(
                "from another machine this needs host names of its own. Set server.previews, as in \
                 https://*.preview.example.com, or reach the server through an SSH tunnel",
            ));
        }
    };
    Ok(format!(
        "{origin}{ENTRANCE}?ticket={}",
        Pass::new(hub.host.token(), &name).ticket(&caller.reference())
    ))
}

/// Every origin that a link can have, as a content security policy names them.
pub(crate) fn origins(settings: &ServerSettings) -> String {
    settings.previews.iter().fold(format!("http://*.{LOCAL}:*"), |all, pattern| format!("{all} {pattern}"))
}

pub(crate) fn check_settings(settings: &ServerSettings) -> Result<(), Error> {
    match &settings.previews {
        Some(pattern) if domain_of(pattern).is_none() => Err(Error::new(
            ErrorKind::Config,
            format!(
                "server.previews is `{pattern}`; write origins in lower case and with no path, as in https://*.preview.example.com"
            ),
        )),
        _ => Ok(()),
    }
}

/// What a request is for, if it has one of those host names.
pub(crate) fn named_in(hub: &Hub, headers: &HeaderMap) -> Option<(String, Uuid, Service)> {
    let (domain, host) = (hub.host.settings().previews.as_deref().and_then(domain_of), host_of(headers)?);
    let (name, rest) = host.host().split_once('.')?;
    let (prefix, conversation) =
        name.split_once('-').filter(|_| rest == LOCAL || Some(rest) == domain.as_deref())?;
    let service = if prefix == EDITOR { Service::Editor } else { Service::Port(prefix.parse().ok()?) };
    Some((name.into(), Uuid::try_parse(conversation).ok()?, service))
}

/// Answers the requests for those host names, which never reach the server's own routes.
pub(crate) async fn divert(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Response {
    let Some((name, conversation, service)) = named_in(&hub, request.headers()) else {
        return next.run(request).await;
    };
    let pass = Pass::new(hub.host.token(), &name);
    answer(&hub, request, &pass, conversation, service).await.unwrap_or_else(|problem| {
        // It is for a person, in a frame or a tab.
        let headers = [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::CACHE_CONTROL, "no-store")];
        (problem.status(), headers, format!("Ironhand: {problem}.\n")).into_response()
    })
}

async fn answer(
    hub: &Arc<Hub>,
    mut request: Request,
    pass: &Pass,
    conversation: Uuid,
    service: Service,
) -> Result<Response> {
    if request.uri().path() == ENTRANCE {
        return enter(request, pass).await;
    }
    let Some(holder) = pass.take_cookies(request.headers_mut()) else {
        return Err(Problem::new(
            Code::Forbidden,
            "open this from the app, which lets your browser in. If you did, use a new tab: this browser keeps no cookie for a frame",
        ));
    };
    let is_own = |origin: &HeaderValue| {
        let authority = origin.to_str().ok().and_then(|it| it.split_once("://")?.1.parse::<Authority>().ok());
        authority == host_of(request.headers())
    };
    if !request.headers().get(header::ORIGIN).is_none_or(is_own) {
        return Err(Problem::new(Code::Forbidden, "pages of another origin may not call this one"));
    }

    let ended = |_| Problem::new(Code::Forbidden, "your sign-in has ended; open this again from the app");
    let caller = hub.recall(&holder).await.map_err(ended)?;
    let hosted = hub.find_for(&caller, &conversation.to_string()).await?.require(Access::Work)?;
    let barred = hub.clone().until_barred(caller, hosted.id.clone(), Access::Work);
    let (awake, port) = match service {
        Service::Port(port) => {
            let asleep = || {
                Problem::new(
                    Code::Sandbox,
                    format!("the sandbox has ended, and with it what ran on port {port}"),
                )
            };
            (hosted.if_awake().ok_or_else(asleep)?, port)
        }
        Service::Editor => {
            let awake = hosted.wake().await?;
            let editor = awake.editor().await?;
            cookies::replace(request.headers_mut(), editor.cookie.0, &editor.cookie.1);
            (awake, editor.port)
        }
    };
    relay(request, cut_off_by(barred, awake.workbench()?.connect(port).await?), awake).await
}

async fn enter(request: Request, pass: &Pass) -> Result<Response> {
    let (mut parts, _) = request.into_parts();
    let Query(Entry { ticket, path }) = Query::from_request_parts(&mut parts, &()).await?;
    let Some(holder) = pass.holder_of(&ticket) else {
        return Err(Problem::new(Code::Forbidden, "this link has expired; open it again from the app"));
    };
    // A browser takes `//` and `/\` for the start of another host.
    let is_here = |path: &String| {
        path.starts_with('/')
            && !path[1..].starts_with(['/', '\\'])
            && path.bytes().all(|byte| byte.is_ascii_graphic())
    };
    let cookies = AppendHeaders(pass.cookies(holder).map(|cookie| (header::SET_COOKIE, cookie)));
    Ok((
        cookies,
        [(header::CACHE_CONTROL, "no-store")],
        Redirect::to(&path.filter(is_here).unwrap_or("/".into())),
    )
        .into_response())
}

fn host_of(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.to_str().ok()?.parse().ok()
}

fn domain_of(pattern: &str) -> Option<String> {
    let rest = pattern.strip_prefix("https://*.").or(pattern.strip_prefix("http://*."))?;
    let is_plain = rest.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b':'));
    Some(rest.parse::<Uri>().ok().filter(|_| is_plain)?.host()?.into())
}
