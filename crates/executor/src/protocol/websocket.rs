//! A WebSocket as a byte stream.

use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

/// Holds the token that a listening executor asks for, and that a host shows it.
pub const TOKEN_VARIABLE: &str = "IRONHAND_EXECUTOR_TOKEN";
const BUFFER: usize = 256 << 10;

/// Either one ends with the other.
pub fn as_stream<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    socket: WebSocketStream<S>,
) -> DuplexStream {
    let (near, far) = tokio::io::duplex(BUFFER);
    let ((mut from_near, mut to_near), (mut sink, mut messages)) = (tokio::io::split(far), socket.split());
    tokio::spawn(async move {
        let send = async {
            let mut buffer = vec![0; BUFFER];
            while let Ok(size @ 1..) = from_near.read(&mut buffer).await
                && sink.send(Message::binary(buffer[..size].to_vec())).await.is_ok()
            {}
            let _ = sink.close().await;
        };
        let receive = async {
            while let Some(Ok(message)) = messages.next().await
                && (!message.is_binary() || to_near.write_all(&message.into_data()).await.is_ok())
            {
            }
        };
        tokio::select! {
            () = send => {}
            () = receive => {}
        }
    });
    near
}
