//! The server: a front end on the SDK that hosts many conversations, over REST and WebSockets.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod api;
mod app;
mod bulletin;
mod chat;
mod gateway;
mod http;
mod hub;
mod openhands;
mod outbound;
mod problem;
mod team;
mod telemetry;
mod turnstile;
mod webhooks;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::uri::Authority;
use ironhand_sdk::{Config, Error, ErrorKind, Result, hosting};
use tokio::net::TcpListener;

use self::hub::Hub;
pub use self::telemetry::{LogFormat, start_logging};

/// Reads the settings for a directory, or for no project, and lays the flags over them.
pub type Configure = Box<dyn Fn(Option<&Path>) -> Result<Config> + Send + Sync>;

/// What the command line asks of the server.
pub struct Start {
    pub configure: Configure,
    /// Whose settings count for the server itself. It is the root, unless they name others.
    pub directory: PathBuf,
    pub host: String,
    pub port: u16,
}

/// A server that has its port, and does not answer yet.
pub struct Server {
    hub: Arc<Hub>,
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    pub async fn bind(Start { configure, directory, host, port }: Start) -> Result<Self> {
        let hub = Hub::open(configure, &directory).await?;
        http::check_settings(hub.host.settings())?;
        gateway::check_settings(hub.host.settings())?;
        let cannot = |error| {
            let message = format!(
                "port {port} of {host} cannot be used: {error}. Choose another with --port or --host"
            );
            Error::new(ErrorKind::Unavailable, message)
        };
        let listener = http::listen(&host, port).await.map_err(cannot)?;
        let address = listener.local_addr().map_err(cannot)?;
        hub.announce(match hub.host.settings().peer_address.clone() {
            Some(named) if named.parse::<Authority>().is_ok_and(|it| it.port().is_some()) => named,
            Some(_) => return Err(Error::new(ErrorKind::Config, "server.peer_address must be HOST:PORT")),
            None if address.ip().is_unspecified() => {
                format!("{}:{}", hosting::machine_name(), address.port())
            }
            None => address.to_string(),
        });
        Ok(Self { hub, listener, address })
    }

    /// Where it is reached from this machine.
    pub fn url(&self) -> String {
        match self.address.ip().is_unspecified() {
            true => format!("http://localhost:{}", self.address.port()),
            false => format!("http://{}", self.address),
        }
    }

    /// Where people sign in, if it has a team.
    pub fn team_url(&self) -> Option<&str> {
        self.hub.team.as_ref().map(|team| &*team.url)
    }

    /// Its token, unless that is the user's own.
    pub fn generated_token(&self) -> Option<&str> {
        self.hub.host.is_token_generated().then(|| self.hub.host.token())
    }

    pub fn roots(&self) -> &[PathBuf] {
        self.hub.roots.all()
    }

    /// Answers until `stop` completes, and then lets the steps that are under way end.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { hub, listener, address } = self;
        if !address.ip().is_loopback() {
            tracing::warn!(
                "other machines can reach the server, and it speaks plain HTTP; put a proxy with TLS in front"
            );
        }
        if !hub.host.is_sandboxed() {
            tracing::warn!("there is no sandbox, so whoever has the token can do all that this user can");
        }
        hub.begin().await?;
        let app = http::app(&hub, api::routes(&hub).merge(app::routes()), openhands::routes(&hub));
        let wind_down = async {
            stop.await;
            tracing::info!("shutting down");
            hub.shut_down().await;
        };
        http::serve(listener, app, &hub, wind_down).await;
        Ok(())
    }
}

/// The method and path of every route that needs a token, the sockets and OpenHands' routes included.
pub fn route_table() -> Vec<(String, String)> {
    [api::guarded().listed, openhands::guarded().listed].concat()
}

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
