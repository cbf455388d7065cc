//! Passes one request on to a server in a sandbox, with the WebSocket that it may become.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use ironhand_sdk::wire::Code;
use tokio::io::DuplexStream;

use crate::problem::{Problem, Result};

/// `hold` keeps the sandbox for as long as the connection lasts.
pub(super) async fn relay(
    mut request: Request,
    stream: DuplexStream,
    hold: impl Send + 'static,
) -> Result<Response> {
    let failed = |error| {
        Problem::new(Code::Sandbox, format!("the server in the sandbox gave no proper answer: {error}"))
    };
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(failed)?;
    let connection = tokio::spawn(async move {
        let _ = connection.with_upgrades().await;
        hold
    });
    let near = hyper::upgrade::on(&mut request);
    let mut response = sender.send_request(request).await.map_err(failed)?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let far = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            if let (Ok(near), Ok(far), Ok(_hold)) = tokio::join!(near, far, connection) {
                let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut TokioIo::new(far)).await;
            }
        });
    }
    Ok(response.map(Body::new))
}

/// It goes on the one line that HTTP/1.1 allows for them.
pub(super) fn add_cookie(headers: &mut HeaderMap, cookie: &str) {
    let parts = headers.get(header::COOKIE).map(HeaderValue::as_bytes).into_iter().chain([cookie.as_bytes()]);
    if let Ok(line) = HeaderValue::from_bytes(&parts.collect::<Vec<_>>().join(&b"; "[..])) {
        headers.insert(header::COOKIE, line);
    }
}
