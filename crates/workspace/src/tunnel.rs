//! Carries TCP connections over the executor's own stream: into the sandbox for previews, and out of it through
//! the [proxy].

mod proxy;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ironhand_executor::protocol::sockets::{
    SocketAccept, SocketClose, SocketConnect, SocketRead, SocketWrite,
};
use ironhand_executor::protocol::{Failure, Peer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::sleep;

use self::proxy::Proxy;
use crate::settings::Port;
use crate::{Options, Progress, lock};

const BUFFER: usize = 256 << 10;
/// Each costs the host descriptors and memory, and commands decide how many they open.
const MOST_PROXIED: usize = 200;
/// To accept, such as for lack of descriptors, which passes.
const AFTER_A_FAILURE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct Tunnels {
    ports: Vec<Port>,
    progress: Option<Progress>,
    proxy: Option<Arc<Proxy>>,
    /// The present executor.
    peer: Arc<Mutex<Weak<Peer>>>,
    tasks: Mutex<JoinSet<()>>,
}

impl Tunnels {
    pub(crate) fn new(options: &Options) -> Self {
        let shares_loopback = !options.backend.is_guest() && options.sandbox.has_own_network();
        let ports = options.sandbox.ports.iter().filter(|port| !shares_loopback || port.here != port.inside);
        Self {
            ports: ports.copied().collect(),
            progress: Some(options.progress.clone()),
            proxy: options.sandbox.is_proxied().then(|| Arc::new(Proxy::new(options))),
            ..Self::default()
        }
    }

    /// Returns a warning for each that cannot be offered.
    pub(crate) async fn offer_ports(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for &Port { here, inside } in &self.ports {
            match TcpListener::bind((Ipv4Addr::LOCALHOST, here)).await {
                Ok(listener) => {
                    self.progress.iter().for_each(|say| say(&format!("The sandbox's port {inside} is at http://localhost:{here}")));
                    lock(&self.tasks).spawn(forward(listener, inside, self.peer.clone()));
                }
                Err(error) => warnings.push(format!(
                    "The sandbox's port {inside} cannot be offered as {here}: {error}. Choose another, as sandbox.ports=OTHER:{inside}."
                )),
            }
        }
        warnings
    }

    pub(crate) fn lead_to(&self, peer: &Arc<Peer>) {
        *lock(&self.peer) = Arc::downgrade(peer);
        if let Some(proxy) = &self.proxy {
            lock(&self.tasks).spawn(serve_proxy(proxy.clone(), peer.clone()));
        }
    }

    pub(crate) fn take_refusals(&self) -> Vec<String> {
        self.proxy.as_deref().map(Proxy::take_refusals).unwrap_or_default()
    }

    pub(crate) fn close(&self) {
        lock(&self.tasks).abort_all();
    }
}

pub(crate) async fn connect(peer: Arc<Peer>, port: u16) -> Result<DuplexStream, Failure> {
    let ((id, _), (near, far)) = (peer.call(&SocketConnect { port }, &[]).await?, tokio::io::duplex(BUFFER));
    tokio::spawn(async move { carry(&peer, id, far).await });
    Ok(near)
}

async fn forward(listener: TcpListener, port: u16, peer: Arc<Mutex<Weak<Peer>>>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(AFTER_A_FAILURE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let Some(peer) = lock(&peer).upgrade() else { continue };
        connections.spawn(async move {
            let _ = stream.set_nodelay(true);
            if let Ok((id, _)) = peer.call(&SocketConnect { port }, &[]).await {
                carry(&peer, id, stream).await;
            }
        });
    }
}

async fn serve_proxy(proxy: Arc<Proxy>, peer: Arc<Peer>) {
    let mut connections = JoinSet::new();
    while !peer.is_closed() {
        let Ok((id, _)) = peer.call(&SocketAccept, &[]).await else {
            sleep(AFTER_A_FAILURE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let ((near, far), peer, proxy) = (tokio::io::duplex(BUFFER), peer.clone(), proxy.clone());
        connections.spawn(async move { tokio::join!(carry(&peer, id, near), proxy.serve(far)) });
        if connections.len() >= MOST_PROXIED {
            connections.join_next().await;
        }
    }
}

/// Joins `stream` to a connection in the sandbox, until both directions have ended or one has failed.
async fn carry(peer: &Peer, id: u64, stream: impl AsyncRead + AsyncWrite) {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let inward = async {
        let mut buffer = vec![0; BUFFER];
        loop {
            let size = reader.read(&mut buffer).await.map_err(drop)?;
            peer.call(&SocketWrite(id), &buffer[..size]).await.map_err(drop)?;
            if size == 0 {
                return Ok(());
            }
        }
    };
    let outward = async {
        loop {
            match peer.call(&SocketRead(id), &[]).await.map_err(drop)? {
                ((), bytes) if bytes.is_empty() => return writer.shutdown().await.map_err(drop),
                ((), bytes) => writer.write_all(&bytes).await.map_err(drop)?,
            }
        }
    };
    let _ = tokio::try_join!(inward, outward);
    let _ = peer.call(&SocketClose(id), &[]).await;
}
