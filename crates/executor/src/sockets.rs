//! The connections that the host carries into and out of the sandbox.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};

use crate::lock;
use crate::protocol::sockets::{SocketAccept, SocketClose, SocketConnect, SocketRead, SocketWrite};
use crate::protocol::{Failure, FailureKind, Hello, Operation, Response};
use crate::serve::{output, parse, unknown, with_bytes};

const CHUNK: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Sockets {
    proxy: OnceLock<TcpListener>,
    open: Mutex<(u64, HashMap<u64, Arc<Socket>>)>,
}

struct Socket {
    reader: tokio::sync::Mutex<OwnedReadHalf>,
    writer: tokio::sync::Mutex<OwnedWriteHalf>,
}

impl Sockets {
    /// Listens for the host's proxy, and points the commands at it.
    pub(crate) fn offer_proxy(&self, hello: &mut Hello) -> io::Result<()> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = format!("http://{}", listener.local_addr()?);
        let _ = self.proxy.set(TcpListener::from_std(listener)?);
        hello.environment.retain(|name, _| !name.eq_ignore_ascii_case("ALL_PROXY"));
        for (name, value) in
            [("HTTP_PROXY", &*address), ("HTTPS_PROXY", &address), ("NO_PROXY", "localhost,127.0.0.1,::1")]
        {
            hello.environment.extend([name.into(), name.to_lowercase()].map(|name| (name, value.into())));
        }
        // Node's own `fetch` otherwise ignores those.
        hello.environment.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        Ok(())
    }

    pub(crate) async fn answer(&self, method: &str, params: Value, payload: &[u8]) -> Response {
        match method {
            SocketAccept::METHOD => {
                let listener = self.proxy.get().ok_or_else(|| Failure::other("there is no proxy"))?;
                output::<SocketAccept>(self.add(listener.accept().await?.0))
            }
            SocketConnect::METHOD => {
                let SocketConnect { port } = parse(params)?;
                // A dev server that is told `localhost` may listen on either.
                let addresses: [SocketAddr; 2] =
                    [(Ipv6Addr::LOCALHOST, port).into(), (Ipv4Addr::LOCALHOST, port).into()];
                output::<SocketConnect>(self.add(TcpStream::connect(&addresses[..]).await?))
            }
            SocketRead::METHOD => {
                let (socket, mut bytes) =
                    (self.get(parse::<SocketRead>(params)?.0)?, Vec::with_capacity(CHUNK));
                socket.reader.lock().await.read_buf(&mut bytes).await?;
                with_bytes::<SocketRead>((), bytes)
            }
            SocketWrite::METHOD => {
                let socket = self.get(parse::<SocketWrite>(params)?.0)?;
                let mut writer = socket.writer.lock().await;
                if payload.is_empty() { writer.shutdown().await } else { writer.write_all(payload).await }?;
                output::<SocketWrite>(())
            }
            SocketClose::METHOD => {
                lock(&self.open).1.remove(&parse::<SocketClose>(params)?.0);
                output::<SocketClose>(())
            }
            _ => Err(unknown(method)),
        }
    }

    fn add(&self, stream: TcpStream) -> u64 {
        let _ = stream.set_nodelay(true);
        let ((reader, writer), (last_id, open)) = (stream.into_split(), &mut *lock(&self.open));
        *last_id += 1;
        open.insert(*last_id, Arc::new(Socket { reader: reader.into(), writer: writer.into() }));
        *last_id
    }

    fn get(&self, id: u64) -> Result<Arc<Socket>, Failure> {
        let closed = || Failure::new(FailureKind::NotFound, "the connection is closed");
        lock(&self.open).1.get(&id).cloned().ok_or_else(closed)
    }
}
