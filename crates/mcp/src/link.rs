//! One connection to a server, over any transport.

mod host;
mod http;
mod process;
mod sandbox;

use std::sync::Arc;
use std::time::Duration;

use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::ProcessEnd;
use rmcp::model::{ClientConfig, ClientRequest, Implementation, ProtocolVersion, Tool};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::Mutex;
use tokio::time::timeout;

pub use self::host::Host;
use self::process::Process;
use crate::oauth::Seen;
use crate::{Definition, Tokens};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_LAST_WORDS: usize = 8;

/// Whose server it is, and so where it runs.
#[derive(Clone)]
pub enum Place {
    /// The user's own.
    Host(Arc<Host>),
    /// A repository's.
    Sandbox(Arc<Workspace>),
}

type Service = RunningService<RoleClient, ClientConfig>;

/// Dropping it kills the server's processes.
pub(crate) struct Link {
    pub peer: Peer<RoleClient>,
    service: Mutex<Service>,
    other_end: OtherEnd,
}

enum OtherEnd {
    Host(Process),
    /// `None` once it has been ended.
    Sandbox(Mutex<Option<ironhand_workspace::Program>>),
    Remote(http::Address),
}

/// Why a handshake failed.
enum Failure {
    Initialize(Box<ClientInitializeError>),
    List(ServiceError),
}

impl Link {
    /// Starts or reaches the server, and asks for its tools.
    pub(crate) async fn open(
        name: &str,
        definition: &Definition,
        place: &Place,
        seen: &Seen,
        limit: Duration,
    ) -> Result<(Self, Vec<Tool>), String> {
        let late = || {
            format!(
                "it did not answer within {} s. If it is only slow to start, raise mcp.start_timeout",
                limit.as_secs_f64()
            )
        };
        let opening = async {
            let (greeted, other_end) = match (definition, place) {
                (Definition::Program(program), Place::Host(host)) => {
                    let (process, pipes) = Process::start(host.command(program)?)?;
                    (greet(pipes).await, OtherEnd::Host(process))
                }
                (Definition::Program(program), Place::Sandbox(workspace)) => {
                    let (program, stream) = sandbox::start(program, workspace).await?;
                    (greet(tokio::io::split(stream)).await, OtherEnd::Sandbox(Some(program).into()))
                }
                (Definition::Remote(remote), Place::Host(host)) => {
                    let manager = Tokens::of(&host.data, name).manager(remote, seen).await?;
                    let greeted = match manager {
                        Some(manager) => greet(http::authorised(remote, manager)?).await,
                        None => greet(http::plain(remote)?).await,
                    };
                    (greeted, OtherEnd::Remote(http::Address::new(name, remote)))
                }
                (Definition::Remote(_), Place::Sandbox(_)) => {
                    return Err("Ironhand contacts no address that a repository names".into());
                }
            };
            match greeted {
                Ok((service, tools)) => {
                    Ok((Self { peer: service.peer().clone(), service: service.into(), other_end }, tools))
                }
                Err(Failure::List(error)) => Err(other_end.explain(&error).await),
                Err(Failure::Initialize(error)) => Err(match (&other_end, &*error) {
                    (OtherEnd::Remote(address), ClientInitializeError::TransportError { error, .. }) => {
                        address.explain(error)
                    }
                    (_, ClientInitializeError::JsonRpcError(error)) => {
                        format!("it refused: {}", error.message)
                    }
                    _ => other_end.death().await.unwrap_or_else(|| format!("its greeting failed: {error}")),
                }),
            }
        };
        timeout(limit, opening).await.unwrap_or_else(|_| Err(late()))
    }

    /// Any reply will do, even an error.
    pub(crate) async fn answers_within(&self, limit: Duration) -> bool {
        let ping = self.peer.send_request(ClientRequest::PingRequest(Default::default()));
        matches!(timeout(limit, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_))))
    }

    pub(crate) async fn explain(&self, error: &ServiceError) -> String {
        self.other_end.explain(error).await
    }

    pub(crate) async fn close(&self) {
        let _ = self.service.lock().await.close_with_timeout(CLOSE_TIMEOUT).await;
        match &self.other_end {
            OtherEnd::Host(process) => process.stop().await,
            OtherEnd::Sandbox(program) => *program.lock().await = None,
            OtherEnd::Remote(_) => {}
        }
    }
}

async fn greet<T, E, A>(transport: T) -> Result<(Service, Vec<Tool>), Failure>
where
    T: IntoTransport<RoleClient, E, A>,
    E: std::error::Error + Send + Sync + 'static,
{
    // With no capabilities, a server cannot ask for the model, for the user or for the host's folders.
    let client =
        ClientConfig::new(Default::default(), Implementation::new("ironhand", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    let service =
        rmcp::serve_client(client, transport).await.map_err(|error| Failure::Initialize(error.into()))?;
    let has_tools = service.peer_info().is_none_or(|server| server.capabilities.tools.is_some());
    match service.list_all_tools().await {
        Ok(tools) => Ok((service, tools)),
        Err(ServiceError::McpError(_)) if !has_tools => Ok((service, Vec::new())),
        Err(error) => Err(Failure::List(error)),
    }
}

impl OtherEnd {
    async fn explain(&self, error: &ServiceError) -> String {
        match (self, error) {
            (Self::Remote(address), ServiceError::TransportSend(error)) => address.explain(error),
            (_, ServiceError::TransportSend(_) | ServiceError::TransportClosed) => {
                self.death().await.unwrap_or_else(|| "the connection was lost".into())
            }
            (_, ServiceError::ResponseTooLarge { max_line_length }) => {
                format!("its answer is larger than {} MiB", max_line_length >> 20)
            }
            (_, ServiceError::UnexpectedResponse) => "its answer is not in a form that Ironhand reads".into(),
            _ => error.to_string(),
        }
    }

    /// How the process ended, if it has.
    async fn death(&self) -> Option<String> {
        let ProcessEnd { exit_code, stderr } = match self {
            Self::Host(process) => process.end_within(CLOSE_TIMEOUT).await?,
            Self::Sandbox(program) => program.lock().await.as_ref()?.end()?,
            Self::Remote(_) => return None,
        };
        let lines: Vec<_> = stderr.lines().collect();
        Some(match lines[lines.len().saturating_sub(MAX_LAST_WORDS)..].join("\n") {
            last_words if last_words.is_empty() => format!("it ended with exit code {exit_code}"),
            last_words => format!("it ended with exit code {exit_code}, and said:\n{last_words}"),
        })
    }
}
