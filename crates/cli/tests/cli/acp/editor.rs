//! An editor, as far as the protocol can tell.

use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, InitializeRequest, InitializeResponse, LoadSessionRequest,
    NewSessionRequest, PermissionOptionKind, PromptRequest, PromptResponse, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome, SessionId,
    SessionNotification, StopReason,
};
use agent_client_protocol::v1::{ConnectionTo, Responder, SentRequest};
use agent_client_protocol::{Agent, ByteStreams, Client, JsonRpcRequest, JsonRpcResponse, Result};
use agent_client_protocol::{on_receive_notification, on_receive_request};
use serde_json::{Value, json};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::runtime::Runtime;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use crate::trial::{BINARY, Ended, Trial, wait};

/// It only turns a hang into a failure.
const DEADLINE: Duration = Duration::from_secs(60);

pub(super) struct Editor {
    pub agent: Child,
    pub greeting: InitializeResponse,
    pub connection: ConnectionTo<Agent>,
    workspace: PathBuf,
    notifications: Receiver<SessionNotification>,
    heard: Vec<SessionNotification>,
    questions: Receiver<Question>,
    runtime: Runtime,
}

pub(super) struct Question {
    pub request: RequestPermissionRequest,
    pub responder: Responder<RequestPermissionResponse>,
}

/// Updates as they are on the wire.
#[derive(Debug)]
pub(super) struct Updates(pub Vec<Value>);

impl Editor {
    pub(super) fn start(trial: &Trial, flags: &[&str]) -> Self {
        Self::greet(trial, flags, InitializeRequest::new(ProtocolVersion::V1))
    }

    pub(super) fn greet(trial: &Trial, flags: &[&str], hello: InitializeRequest) -> Self {
        let mut command = trial.program(BINARY);
        // An editor may start its agent anywhere.
        let mut agent =
            command.arg("acp").args(flags).current_dir("/").stdin(Stdio::piped()).spawn().unwrap();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let ((notify, notifications), (ask, questions), (connect, connected)) =
            (channel(), channel(), channel());
        let (input, output) = (agent.stdin.take().unwrap(), agent.stdout.take().unwrap());
        runtime.spawn(async move {
            let (input, output) =
                (ChildStdin::from_std(input).unwrap(), ChildStdout::from_std(output).unwrap());
            Client
                .v1()
                .on_receive_notification(
                    async move |notification: SessionNotification, _| {
                        let _ = notify.send(notification);
                        Ok(())
                    },
                    on_receive_notification!(),
                )
                .on_receive_request(
                    async move |request: RequestPermissionRequest, responder, _| {
                        let _ = ask.send(Question { request, responder });
                        Ok(())
                    },
                    on_receive_request!(),
                )
                .connect_with(
                    ByteStreams::new(input.compat_write(), output.compat()),
                    async move |connection: ConnectionTo<Agent>| {
                        connect.send(connection).unwrap();
                        std::future::pending::<Result<()>>().await
                    },
                )
                .await
        });
        let connection = connected.recv().unwrap();
        let greeting = runtime.block_on(connection.send_request(hello).block_task()).unwrap();
        let workspace = trial.workspace.clone();
        Self { agent, greeting, connection, workspace, notifications, heard: Vec::new(), questions, runtime }
    }

    pub(super) fn wait<T: JsonRpcResponse>(&self, sent: SentRequest<T>) -> Result<T> {
        self.runtime.block_on(async { tokio::time::timeout(DEADLINE, sent.block_task()).await }).unwrap()
    }

    pub(super) fn call<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response> {
        self.wait(self.connection.send_request(request))
    }

    pub(super) fn open(&self) -> SessionId {
        self.call(NewSessionRequest::new(&self.workspace)).unwrap().session_id
    }

    /// Returns what was replayed.
    pub(super) fn load(&mut self, session: &SessionId) -> Updates {
        self.call(LoadSessionRequest::new(session.clone(), &self.workspace)).unwrap();
        self.updates(session)
    }

    pub(super) fn begin(&self, session: &SessionId, text: &str) -> SentRequest<PromptResponse> {
        self.connection.send_request(PromptRequest::new(session.clone(), vec![ContentBlock::from(text)]))
    }

    #[track_caller]
    pub(super) fn end(&self, turn: SentRequest<PromptResponse>) -> StopReason {
        self.wait(turn).unwrap().stop_reason
    }

    /// A whole turn, which must end well.
    #[track_caller]
    pub(super) fn prompt(&mut self, session: &SessionId, text: &str) -> Updates {
        assert_eq!(self.end(self.begin(session, text)), StopReason::EndTurn);
        self.updates(session)
    }

    pub(super) fn cancel(&self, session: &SessionId) {
        self.connection.send_notification(CancelNotification::new(session.clone())).unwrap();
    }

    pub(super) fn question(&self) -> Question {
        self.questions.recv_timeout(DEADLINE).unwrap()
    }

    /// Waits for an update that has `text` in it.
    pub(super) fn hear(&mut self, text: &str) -> Value {
        loop {
            let mut updates = self.heard.iter().map(|heard| json!(heard.update));
            if let Some(update) = updates.find(|update| update.to_string().contains(text)) {
                return update;
            }
            self.heard.push(self.notifications.recv_timeout(DEADLINE).unwrap());
        }
    }

    /// Takes a session's updates so far.
    pub(super) fn updates(&mut self, session: &SessionId) -> Updates {
        self.heard.extend(self.notifications.try_iter());
        Updates(
            self.heard
                .extract_if(.., |heard| heard.session_id == *session)
                .map(|heard| json!(heard.update))
                .collect(),
        )
    }

    /// Closes the pipes, and waits for the agent to end.
    pub(super) fn leave(self) -> Ended {
        drop(self.runtime);
        wait(self.agent)
    }
}

impl Question {
    pub(super) fn shown(&self) -> Value {
        json!(self.request.tool_call)
    }

    pub(super) fn choose(self, kind: PermissionOptionKind) {
        let option = self.request.options.iter().find(|option| option.kind == kind).unwrap();
        let outcome =
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()));
        self.responder.respond(RequestPermissionResponse::new(outcome)).unwrap();
    }
}

impl Updates {
    pub(super) fn of(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    pub(super) fn text(&self, kind: &str) -> String {
        self.of(kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }

    /// The agent's words, less the warnings about a weaker sandbox with which a session may begin.
    pub(super) fn words(&self) -> String {
        let chunks = self.of("agent_message_chunk");
        let texts: Vec<_> = chunks.iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect();
        let is_sandboxes = |text: &&&str| text.contains("**Warning:**") && text.contains("Landlock");
        match texts.iter().take_while(is_sandboxes).count() {
            0 => texts.concat(),
            warnings => texts[warnings..].concat().trim_start().into(),
        }
    }

    /// Each call, with its updates laid over it. An update of a call that was never announced fails the test.
    pub(super) fn calls(&self) -> Vec<Value> {
        let mut calls: Vec<Value> = Vec::new();
        for update in &self.0 {
            if update["sessionUpdate"] == "tool_call" {
                calls.push(update.clone());
            } else if update["sessionUpdate"] == "tool_call_update" {
                let call = calls.iter_mut().find(|call| call["toolCallId"] == update["toolCallId"]).unwrap();
                call.as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
            }
        }
        calls
    }

    pub(super) fn statuses(&self) -> Vec<Value> {
        self.calls().iter().map(|call| call["status"].clone()).collect()
    }
}
