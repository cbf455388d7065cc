//! A command's streams in a pod. They share a WebSocket, and each message's first byte says whose it is.
//!
//! The client library's own reader sends 4 kB at a time, and reads nothing while it waits to send.

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::away::Wire;

const INPUT: u8 = 0;
const OUTPUT: u8 = 1;
const ERRORS: u8 = 2;
/// How the command ended, as JSON.
const STATUS: u8 = 3;
const BUFFER: usize = 256 << 10;

pub(super) fn wire(socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin + Send + 'static>) -> Wire {
    let [(input, mut from_host), (output, mut to_host), (errors, mut errors_to_host)] =
        [BUFFER; 3].map(tokio::io::duplex);
    let ((mut sink, mut messages), mut pumps) = (socket.split(), JoinSet::new());
    pumps.spawn(async move {
        let mut buffer = vec![INPUT; BUFFER];
        while let Ok(size @ 1..) = from_host.read(&mut buffer[1..]).await
            && sink.send(Message::binary(buffer[..=size].to_vec())).await.is_ok()
        {}
    });
    pumps.spawn(async move {
        while let Some(Ok(message)) = messages.next().await {
            let Message::Binary(bytes) = message else { continue };
            let _ = match bytes.split_first() {
                Some((&OUTPUT, bytes)) => to_host.write_all(bytes).await,
                Some((&ERRORS, bytes)) => errors_to_host.write_all(bytes).await,
                Some((&STATUS, bytes)) => {
                    let status: Value = serde_json::from_slice(bytes).unwrap_or_default();
                    let why = status["message"].as_str().filter(|_| status["reason"] != "NonZeroExitCode");
                    return drop(errors_to_host.write_all(why.unwrap_or_default().as_bytes()).await);
                }
                _ => Ok(()),
            };
        }
    });
    Wire::to_program(pumps, input, output, errors)
}
