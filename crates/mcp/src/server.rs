//! One server, connected when it is first needed and again after it is lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ironhand_tools::Masker;
use rmcp::ServiceError;
use rmcp::model::CallToolRequestParams;
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::link::Link;
use crate::listing::{self, Memory};
use crate::oauth::Seen;
use crate::{Definition, Entry, ListedTool, Place, shorten};

/// How long a server has to show that it still listens, after a call was given up.
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const LAST_PING_TIMEOUT: Duration = Duration::from_millis(300);
const MAX_PROBLEM: usize = 1500;

#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    pub start: Duration,
    pub call: Duration,
}

/// Nothing that it returns holds a secret.
pub struct Server {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    definition: Definition,
    place: Place,
    timeouts: Timeouts,
    masker: Arc<Masker>,
    /// Tokens are renewed during a run, so `masker` does not know them all.
    tokens: Seen,
    session: Mutex<Option<Arc<Session>>>,
    closed: CancellationToken,
}

struct Session {
    link: Link,
    tools: Vec<ListedTool>,
    /// A call was given up, and the server may still be stuck in it.
    is_in_doubt: AtomicBool,
    is_lost: AtomicBool,
}

pub(crate) struct Answer {
    pub result: Value,
    pub is_after_restart: bool,
}

pub(crate) enum Trouble {
    /// The call was not sent.
    Unavailable(String),
    Refused(String),
    Unanswered(String),
}

impl Server {
    pub fn new(
        entry: &Entry,
        definition: Definition,
        place: Place,
        timeouts: Timeouts,
        masker: Arc<Masker>,
    ) -> Self {
        let (name, description) =
            (entry.name.clone(), entry.description().map(|text| masker.mask(text).into()));
        let (tokens, session, closed) = Default::default();
        Self { name, description, definition, place, timeouts, masker, tokens, session, closed }
    }

    /// From memory if that is fresh, and else from the server, which then stays connected.
    pub async fn tools(&self) -> Result<Vec<ListedTool>, String> {
        if let (Place::Host(host), Definition::Program(program)) = (&self.place, &self.definition) {
            host.command(program).map_err(|problem| self.tidy(&problem))?;
        }
        match self.memory().and_then(|memory| memory.recall()) {
            Some(tools) => Ok(tools),
            None => Ok(self.session().await?.0.tools.clone()),
        }
    }

    /// Ends the connection and any process, for good.
    pub async fn close(&self) {
        self.closed.cancel();
        let Some(session) = self.session.lock().await.take() else { return };
        if session.is_in_doubt.load(Ordering::Relaxed) {
            // The notice of cancellation goes out first.
            session.link.answers_within(LAST_PING_TIMEOUT).await;
        }
        session.link.close().await;
    }

    pub(crate) fn is_users_own(&self) -> bool {
        matches!(self.place, Place::Host(_))
    }

    pub(crate) async fn call(
        &self,
        tool: &ListedTool,
        arguments: Map<String, Value>,
    ) -> Result<Answer, Trouble> {
        let (session, is_after_restart) = self.session().await.map_err(Trouble::Unavailable)?;
        // The call was let through on the strength of a list that may be out of date.
        if !session.tools.iter().any(|now| now.name == tool.name && (now.is_read_only || !tool.is_read_only))
        {
            let problem = "it has dropped or changed this tool. A new conversation gets its present tools.";
            return Err(Trouble::Refused(problem.into()));
        }
        let mut request = CallToolRequestParams::new(tool.name.clone());
        request.arguments = Some(arguments);

        let mut doubt = Doubt(Some(&session.is_in_doubt));
        let Ok(reply) = timeout(self.timeouts.call, session.link.peer.call_tool(request)).await else {
            let seconds = self.timeouts.call.as_secs_f64();
            return Err(Trouble::Unanswered(format!(
                "no answer came within {seconds} s (mcp.call_timeout)."
            )));
        };
        doubt.0 = None;
        match reply {
            Ok(result) => {
                let mut result = serde_json::to_value(result).unwrap_or_default();
                self.masker.mask_json(&mut result);
                self.tokens.masker(&self.name).mask_json(&mut result);
                Ok(Answer { result, is_after_restart })
            }
            Err(ServiceError::McpError(error)) => Err(Trouble::Refused(self.tidy(&error.message))),
            Err(error) => {
                if matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_)) {
                    session.is_lost.store(true, Ordering::Relaxed);
                }
                Err(Trouble::Unanswered(self.tidy(&session.link.explain(&error).await)))
            }
        }
    }

    /// Also says whether it replaces an earlier one.
    async fn session(&self) -> Result<(Arc<Session>, bool), String> {
        let work = async {
            let mut current = self.session.lock().await;
            if let Some(session) = &*current {
                if session.is_usable().await {
                    return Ok((session.clone(), false));
                }
                session.link.close().await;
            }
            let session = Arc::new(self.connect().await.map_err(|problem| self.tidy(&problem))?);
            Ok((session.clone(), current.replace(session).is_some()))
        };
        self.closed
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err("the conversation has ended".into()))
    }

    async fn connect(&self) -> Result<Session, String> {
        let (link, tools) =
            Link::open(&self.name, &self.definition, &self.place, &self.tokens, self.timeouts.start).await?;
        let tools = listing::listed(tools, &self.masker);
        self.memory().inspect(|memory| memory.keep(&tools));
        Ok(Session { link, tools, is_in_doubt: false.into(), is_lost: false.into() })
    }

    /// A repository's server has none, because its code changes with any edit or checkout.
    fn memory(&self) -> Option<Memory> {
        match &self.place {
            Place::Host(host) => Some(Memory::new(&host.cache, &self.name, &self.definition)),
            Place::Sandbox(_) => None,
        }
    }

    fn tidy(&self, problem: &str) -> String {
        shorten(&self.tokens.masker(&self.name).mask(&self.masker.mask(problem)), MAX_PROBLEM)
    }
}

impl Session {
    async fn is_usable(&self) -> bool {
        if self.is_lost.load(Ordering::Relaxed) || self.link.peer.is_transport_closed() {
            return false;
        }
        if self.is_in_doubt.load(Ordering::Relaxed) && !self.link.answers_within(PING_TIMEOUT).await {
            return false;
        }
        self.is_in_doubt.store(false, Ordering::Relaxed);
        true
    }
}

/// Raises its flag when a call is dropped before its answer.
struct Doubt<'a>(Option<&'a AtomicBool>);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        self.0.inspect(|flag| flag.store(true, Ordering::Relaxed));
    }
}
