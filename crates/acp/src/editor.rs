//! The editor's end of one session.

use agent_client_protocol::v1::schema::{SessionId, SessionNotification, SessionUpdate};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, Error};
use serde::Serialize;

#[derive(Clone)]
pub(crate) struct Editor {
    pub connection: ConnectionTo<Client>,
    pub session: SessionId,
}

// Sending fails only once the editor has left, which ends every session anyway.
impl Editor {
    pub(crate) fn tell(&self, updates: impl IntoIterator<Item = SessionUpdate>) {
        for update in updates {
            let _ = self.connection.send_notification(SessionNotification::new(self.session.clone(), update));
        }
    }
}

pub(crate) fn answer(responder: Responder, outcome: Result<impl Serialize, Error>) {
    let value =
        outcome.and_then(|response| serde_json::to_value(response).map_err(Error::into_internal_error));
    let _ = responder.respond_with_result(value);
}
