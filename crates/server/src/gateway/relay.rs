//! Passes one request on to a server in a sandbox or to a peer, with the WebSocket that it may become.

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use ironhand_sdk::wire::Code;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, copy, split};

use crate::problem::{Problem, Result};

/// `hold` keeps the sandbox for as long as the connection lasts.
pub(crate) async fn relay(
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
                let (mut near, mut far) = (split(TokioIo::new(near)), split(TokioIo::new(far)));
                // Not every server ends its half once the other has ended.
                tokio::select! {
                    _ = copy(&mut near.0, &mut far.1) => {}
                    _ = copy(&mut far.0, &mut near.1) => {}
                }
            }
        });
    }
    Ok(response.map(Body::new))
}

/// `stream`, until `end` completes.
pub(crate) fn cut_off_by(
    end: impl Future + Send + 'static,
    mut stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> DuplexStream {
    let (near, mut far) = tokio::io::duplex(64 << 10);
    tokio::spawn(async move {
        tokio::select! {
            _ = end => {}
            _ = tokio::io::copy_bidirectional(&mut far, &mut stream) => {}
        }
    });
    near
}
