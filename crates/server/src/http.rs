//! HTTP itself: connections, who is let in, and what is common to all routes.

mod caller;
mod door;
mod extract;
mod forward;
mod guarded;
mod signed;
mod socket;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use ironhand_sdk::wire::Code;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;

pub(crate) use self::caller::{Admin, Found, Somebody};
pub(crate) use self::door::check_settings;
pub(crate) use self::extract::{Json, Query, RetryKey, Segment, check_upload, read_body, spool};
pub(crate) use self::guarded::{Guarded, filter};
pub(crate) use self::signed::{Signed, is_signature};
use self::socket::Seats;
pub(crate) use self::socket::{Closing, Echo, Input, Output, Upgrade};
use crate::hub::Hub;
use crate::problem::Problem;

/// Further connections wait in the kernel's queue.
const MOST_CONNECTIONS: usize = 2048;
/// A connection that is silent for this long between requests is closed too.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_HEADERS: usize = 64 << 10;
/// How long answers that are on their way have, once every conversation is closed.
const LAST_WORDS: Duration = Duration::from_secs(3);
/// They are asked for all the time, so they are not logged.
const PROBES: [&str; 3] = ["/health", "/ready", "/metrics"];

pub(crate) type Routes = Router<Arc<Hub>>;

pub(crate) async fn listen(host: &str, port: u16) -> io::Result<TcpListener> {
    // Each conversation has some ten files open, and the usual soft limit is 1,024.
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(65_536).max(limit.current.unwrap_or(0));
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: Some(wanted), ..limit },
    );

    let found =
        tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await?.min_by_key(|it| it.is_ipv6());
    let address = found.ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

pub(crate) fn app(hub: &Arc<Hub>, own: Routes, openhands: Routes) -> Router {
    let routes = own
        .merge(openhands)
        .fallback(async || Problem::not_found("there is no such route; /api/v1/openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Problem::new(Code::MethodNotAllowed, "the route does not take this method")
        })
        // Each route that takes a body has its own limit.
        .layer(DefaultBodyLimit::disable())
        .layer(axum::Extension(Seats::new(hub.host.settings())));
    let routes = door::guard(routes, hub)
        .layer(from_fn_with_state(hub.clone(), attend))
        .layer(from_fn_with_state(hub.clone(), crate::gateway::divert));
    let routes = if hub.has_peers() {
        routes.layer(from_fn_with_state(hub.clone(), forward::to_home))
    } else {
        routes
    };
    routes.with_state(hub.clone())
}

/// Answers until `stop` has completed.
pub(crate) async fn serve(
    listener: TcpListener,
    app: Router,
    hub: &Arc<Hub>,
    stop: impl Future<Output = ()>,
) {
    let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let accept = async {
        loop {
            let place = room.clone().acquire_owned().await;
            let Ok((stream, _)) = listener.accept().await else {
                // Out of files, most likely, which only time mends.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let mut builder = http1::Builder::new();
            builder
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .max_buf_size(LARGEST_HEADERS);
            let connection =
                builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(app.clone()));
            let stopped = hub.stopped.clone();
            hub.tasks.spawn(async move {
                let (_place, mut connection) = (place, std::pin::pin!(connection.with_upgrades()));
                if stopped.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            });
        }
    };
    tokio::select! {
        () = stop => {}
        never = accept => never,
    }
    drop(listener);
    hub.tasks.close();
    let _ = tokio::time::timeout(LAST_WORDS, hub.tasks.wait()).await;
    hub.traces.close().await;
}

/// Counts and logs a request. It has a task of its own, so that a client who hangs up leaves nothing half done.
async fn attend(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Response {
    let (started, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let mut response = match method {
        Method::GET => next.run(request).await,
        _ => hub
            .tasks
            .spawn(next.run(request))
            .await
            .unwrap_or_else(|panic| Problem::internal(panic).into_response()),
    };
    // Files and what models say must never be taken for a page of this origin.
    let headers = [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'; sandbox"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }

    let is_usual = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE].contains(&method);
    let (method, status) = (if is_usual { method.as_str() } else { "other" }, response.status().as_u16());
    hub.metrics.count_request(method, &route, status, started.elapsed());
    let ms = started.elapsed().as_millis() as u64;
    match method {
        _ if PROBES.contains(&route.as_str()) => {}
        "GET" if status < 400 => tracing::debug!(method, route, status, ms, "request"),
        _ => tracing::info!(method, route, status, ms, "request"),
    }
    response
}
