//! The requests that begin, find and end sessions. Those within one go to its own task.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, ClientRequest, Implementation, InitializeRequest, InitializeResponse,
    ListSessionsResponse, McpCapabilities, McpServer, PromptCapabilities, SessionCapabilities,
    SessionCloseCapabilities, SessionDeleteCapabilities, SessionId, SessionInfo, SessionListCapabilities,
    SessionResumeCapabilities,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, Error, ErrorCode, Result};
use ironhand_sdk::{Config, Conversation, History, Summary, mcp};
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;

use crate::editor::{Editor, answer};
use crate::markdown::inline;
use crate::narrator::Narrator;
use crate::session::{Command, Session, modes};
use crate::{Settings, failure, invalid};

pub(crate) struct Server {
    settings: Settings,
    sessions: Mutex<HashMap<SessionId, UnboundedSender<Command>>>,
    shows_notices: AtomicBool,
}

/// What the requests that open a session have in common.
struct Opening {
    directory: PathBuf,
    more_directories: Vec<PathBuf>,
    servers: Vec<McpServer>,
    past: Option<SessionId>,
    replays: bool,
}

impl Server {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, sessions: Mutex::default(), shows_notices: false.into() }
    }

    pub(crate) fn initialize(&self, request: &InitializeRequest) -> InitializeResponse {
        let shows_notices =
            request.client_capabilities.session.as_ref().is_some_and(|it| it.notices.is_some());
        self.shows_notices.store(shows_notices, Ordering::Relaxed);
        let sessions = SessionCapabilities::new()
            .list(SessionListCapabilities::new())
            .resume(SessionResumeCapabilities::new())
            .close(SessionCloseCapabilities::new())
            .delete(SessionDeleteCapabilities::new());
        let capabilities = AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(McpCapabilities::new().http(true))
            .session_capabilities(sessions);
        InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(Implementation::new("ironhand", env!("CARGO_PKG_VERSION")).title("Ironhand"))
    }

    /// No other message is read until this returns, so a session gets its commands in the order that they came.
    pub(crate) fn receive(
        self: &Arc<Self>,
        request: ClientRequest,
        responder: Responder,
        connection: ConnectionTo<Client>,
    ) -> Result<()> {
        match request {
            ClientRequest::PromptRequest(request) => self
                .session(&request.session_id)?
                .send(Command::Prompt(request.prompt, responder))
                .map_err(Error::into_internal_error),
            ClientRequest::SetSessionModeRequest(request) => self
                .session(&request.session_id)?
                .send(Command::SetMode(request.mode_id, responder))
                .map_err(Error::into_internal_error),
            request => {
                let server = self.clone();
                connection.clone().spawn(async move {
                    server.manage(request, responder, connection).await;
                    Ok(())
                })
            }
        }
    }

    pub(crate) fn cancel(&self, id: &SessionId) -> Result<()> {
        self.session(id)?.send(Command::Cancel).map_err(Error::into_internal_error)
    }

    async fn manage(&self, request: ClientRequest, responder: Responder, connection: ConnectionTo<Client>) {
        let opening = |directory, more_directories, servers, past, replays| Opening {
            directory,
            more_directories,
            servers,
            past,
            replays,
        };
        let opening = match request {
            ClientRequest::NewSessionRequest(it) => {
                opening(it.cwd, it.additional_directories, it.mcp_servers, None, false)
            }
            ClientRequest::LoadSessionRequest(it) => {
                opening(it.cwd, it.additional_directories, it.mcp_servers, Some(it.session_id), true)
            }
            ClientRequest::ResumeSessionRequest(it) => {
                opening(it.cwd, it.additional_directories, it.mcp_servers, Some(it.session_id), false)
            }
            ClientRequest::ListSessionsRequest(it) => {
                return answer(responder, self.list(it.cwd.as_deref()).await);
            }
            ClientRequest::DeleteSessionRequest(it) => {
                return answer(responder, self.delete(&it.session_id).await.map(|()| json!({})));
            }
            ClientRequest::CloseSessionRequest(it) => {
                self.close(&it.session_id).await;
                return answer(responder, Ok(json!({})));
            }
            _ => return answer(responder, Err::<(), _>(Error::method_not_found())),
        };
        let is_new = opening.past.is_none();
        match self.open(opening, connection).await {
            Err(error) => answer(responder, Err::<(), _>(error)),
            Ok((session, commands)) => {
                let id = SessionId::new(session.conversation().id());
                let mut response = json!({ "modes": modes(session.conversation()) });
                if is_new {
                    response["sessionId"] = json!(id);
                }
                self.sessions().insert(id, commands);
                // An editor cannot place updates until it has the id.
                answer(responder, Ok(response));
                tokio::spawn(session.serve());
            }
        }
    }

    async fn open(
        &self,
        opening: Opening,
        connection: ConnectionTo<Client>,
    ) -> Result<(Session, UnboundedSender<Command>)> {
        let Opening { directory, more_directories, servers, past, replays } = opening;
        if !directory.is_absolute() {
            return Err(invalid(format!(
                "`cwd` must be an absolute path, and `{}` is not",
                directory.display()
            )));
        }
        if !more_directories.is_empty() {
            return Err(invalid(
                "`additionalDirectories` is not supported; grant them with sandbox.read or sandbox.write",
            ));
        }
        let config = (self.settings)(&directory).map_err(failure)?;
        let mut builder = Conversation::builder().config(config.clone()).directory(&directory).attended();
        let mut warnings = Vec::new();
        for server in servers {
            let name = json!(server)["name"].as_str().map(inline).unwrap_or_default();
            match mcp_server(server) {
                Some((name, server)) => builder = builder.mcp_server(name, server),
                None => {
                    warnings.push(format!("Going on without the MCP server {name}: SSE is not supported."))
                }
            }
        }
        let (conversation, transcript) = match &past {
            None => (builder.start().await, None),
            Some(id) => {
                self.close(id).await;
                let (history, summary) = find(&config, id).await?;
                let transcript = history.transcript(&summary).await.map_err(failure)?;
                (builder.resume(&summary.id).await, Some(transcript))
            }
        };
        let conversation = conversation.map_err(failure)?;
        let editor = Editor { connection, session: SessionId::new(conversation.id()) };
        let mut narrator = Narrator::new(directory, self.shows_notices.load(Ordering::Relaxed));
        if let Some(transcript) = transcript {
            editor.tell(narrator.replay(&transcript.events).into_iter().filter(|_| replays));
        }
        let (mut session, commands) = Session::new(conversation, editor, narrator, warnings);
        // Opening may have closed what a crash left, which belongs to the history.
        if replays {
            session.catch_up().await?;
        }
        Ok((session, commands))
    }

    async fn list(&self, directory: Option<&Path>) -> Result<ListSessionsResponse> {
        let real = directory.map(|path| path.canonicalize().unwrap_or_else(|_| path.into()));
        let config = (self.settings)(directory.filter(|path| path.is_dir()).unwrap_or(Path::new(".")))
            .map_err(failure)?;
        let all = History::open(&config).await.map_err(failure)?.list().await.map_err(failure)?;
        // Editors open sessions that nobody then writes in.
        let is_wanted = |it: &Summary| {
            (it.steps > 0 || !it.title.is_empty()) && real.as_ref().is_none_or(|real| *real == it.directory)
        };
        let sessions = all.into_iter().filter(is_wanted).map(|it| {
            SessionInfo::new(it.id, directory.unwrap_or(&it.directory))
                .title(it.title)
                .updated_at(it.updated.to_string())
        });
        Ok(ListSessionsResponse::new(sessions.collect()))
    }

    async fn delete(&self, id: &SessionId) -> Result<()> {
        self.close(id).await;
        match find(&(self.settings)(Path::new(".")).map_err(failure)?, id).await {
            Ok((history, summary)) => history.delete(&summary).await.map_err(failure),
            Err(error) if error.code == ErrorCode::RESOURCE_NOT_FOUND => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// It stays listed until its sandbox has ended, so that whoever else closes it waits as well.
    async fn close(&self, id: &SessionId) {
        if let Ok(session) = self.session(id) {
            let _ = session.send(Command::Close);
            session.closed().await;
            self.sessions().retain(|_, session| !session.is_closed());
        }
    }

    pub(crate) async fn close_all(&self) {
        let sessions = std::mem::take(&mut *self.sessions());
        sessions.values().for_each(|session| _ = session.send(Command::Close));
        for session in sessions.values() {
            session.closed().await;
        }
    }

    fn session(&self, id: &SessionId) -> Result<UnboundedSender<Command>> {
        let missing = || {
            Error::new(
                ErrorCode::RESOURCE_NOT_FOUND,
                format!("no session {id} is open; load it, or start a new one"),
            )
        };
        self.sessions().get(id).filter(|session| !session.is_closed()).cloned().ok_or_else(missing)
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<SessionId, UnboundedSender<Command>>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// By its whole id. A prefix or `last` could mean another conversation tomorrow.
async fn find(config: &Config, id: &SessionId) -> Result<(History, Summary)> {
    let history = History::open(config).await.map_err(failure)?;
    let summary = history.find(&id.0, ".").await.map_err(failure)?;
    if summary.id != *id.0 {
        return Err(Error::new(ErrorCode::RESOURCE_NOT_FOUND, format!("no conversation has the id {id}")));
    }
    Ok((history, summary))
}

fn mcp_server(server: McpServer) -> Option<(String, mcp::Server)> {
    match server {
        McpServer::Stdio(it) => {
            let server = mcp::Server::command(&it.command.to_string_lossy(), it.args);
            Some((
                it.name,
                it.env.iter().fold(server, |server, variable| server.env(&variable.name, &variable.value)),
            ))
        }
        McpServer::Http(it) => {
            let server = mcp::Server::url(&it.url);
            Some((
                it.name,
                it.headers.iter().fold(server, |server, header| server.header(&header.name, &header.value)),
            ))
        }
        _ => None,
    }
}
