//! The web app's page and files, which are part of the binary. They hold nothing private, so they need no token.

use std::io::Read;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::gateway;
use crate::http::{Routes, Segment};
use crate::hub::Hub;
use crate::problem::{Problem, Result};

// `PAGE`, and `ASSETS` by name. Each of those is compressed with gzip.
include!(concat!(env!("OUT_DIR"), "/app.rs"));

/// It stands in the page for what lets the editor and the terminal add their styles.
const NONCE: &str = "__NONCE__";
const OTHER_WAYS: &str = "From a terminal:  ironhand --server LINK\n\
    From a program:   /api/v1/openapi.json describes the API. Send the link's token as `Authorization: Bearer TOKEN`.\n";

pub(crate) fn routes() -> Routes {
    let pages = [
        "/",
        "/c/{*rest}",
        "/settings",
        "/settings/{*rest}",
        "/organisation",
        "/organisation/{*rest}",
        "/signed-in",
    ];
    pages
        .into_iter()
        .fold(Routes::new(), |routes, path| routes.route(path, get(page)))
        .route("/assets/{name}", get(asset))
}

async fn page(State(hub): State<Arc<Hub>>, headers: HeaderMap) -> Response {
    let Some(page) = PAGE else {
        let fix = env!("IRONHAND_WEB_FIX");
        return format!("Ironhand is running, and was built without its web app.\n{fix}\n\n{OTHER_WAYS}")
            .into_response();
    };
    if !accepts(&headers, header::ACCEPT, "text/html") {
        return format!("Ironhand is running. Open its link in a browser.\n\n{OTHER_WAYS}").into_response();
    }
    let nonce = uuid::Uuid::new_v4().simple().to_string();
    // The terminal colours its cells through `style` attributes. With no other origin allowed, those can load nothing.
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; style-src-attr 'unsafe-inline'; \
         img-src 'self' data:; connect-src 'self'; frame-src {}; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'",
        gateway::origins(hub.host.settings())
    );
    let headers = [
        ("content-type", "text/html; charset=utf-8"),
        ("content-security-policy", &policy),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-opener-policy", "same-origin"),
    ];
    (headers, page.replace(NONCE, &nonce)).into_response()
}

async fn asset(Segment(name): Segment, headers: HeaderMap) -> Result<Response> {
    let found = ASSETS.iter().find(|(own, _)| own.strip_suffix(".gz") == Some(&name));
    let (_, packed) = found.ok_or_else(|| Problem::not_found("the app has no such file; reload its page"))?;
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    // All names but that of the licences hold a hash of the content.
    let lifetime = if name.ends_with(".txt") { "no-cache" } else { "max-age=31536000, immutable" };
    let common = [("content-type", media_type), ("cache-control", lifetime), ("vary", "accept-encoding")];
    if accepts(&headers, header::ACCEPT_ENCODING, "gzip") {
        return Ok((common, [("content-encoding", "gzip")], *packed).into_response());
    }
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(*packed).read_to_end(&mut bytes).map_err(Problem::internal)?;
    Ok((common, bytes).into_response())
}

fn accepts(headers: &HeaderMap, name: HeaderName, wanted: &str) -> bool {
    headers.get(name).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains(wanted))
}
