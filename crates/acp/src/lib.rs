//! The Agent Client Protocol: a front end on the SDK, for editors.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod calls;
mod diff;
mod editor;
mod ending;
mod markdown;
mod message;
mod narrator;
mod permission;
mod server;
mod session;

use std::path::Path;
use std::sync::Arc;

use agent_client_protocol::v1::schema::{CancelNotification, ClientRequest, InitializeRequest};
use agent_client_protocol::{Agent, Error, ErrorCode, Stdio, on_receive_notification, on_receive_request};
use ironhand_sdk::hosting::Signals;
use ironhand_sdk::{Config, ErrorKind};

use crate::server::Server;

/// Reads the settings for a directory, and lays the flags over them.
pub type Settings = Box<dyn Fn(&Path) -> ironhand_sdk::Result<Config> + Send + Sync>;

/// Serves one editor on standard input and output, until it leaves.
pub async fn serve(settings: Settings) -> std::io::Result<()> {
    let server = Arc::new(Server::new(settings));
    let [greeter, answerer, canceller] = [(); 3].map(|()| server.clone());
    let connection = Agent
        .v1()
        .name("ironhand")
        .on_receive_request(
            async move |request: InitializeRequest, responder, _| {
                responder.respond(greeter.initialize(&request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: ClientRequest, responder, connection| {
                answerer.receive(request, responder, connection)
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |notification: CancelNotification, _| canceller.cancel(&notification.session_id),
            on_receive_notification!(),
        )
        .connect_to(Stdio::new());

    let mut signals = Signals::listen()?;
    let outcome = tokio::select! {
        outcome = connection => match outcome {
            // The library keeps only the text of a failed write. This one means that the editor has left.
            Err(error) if error.to_string().contains("Broken pipe") => Ok(()),
            outcome => outcome.map_err(std::io::Error::other),
        },
        () = signals.next() => Ok(()),
    };
    // The log and the sandbox can take an abrupt end, should a signal insist on it.
    tokio::select! {
        () = server.close_all() => {}
        () = signals.next() => {}
    }
    outcome
}

/// Editors show an error's message, and not always its data.
fn failure(error: ironhand_sdk::Error) -> Error {
    let code = match error.kind() {
        ErrorKind::NotFound => ErrorCode::RESOURCE_NOT_FOUND,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    Error::new(code, error.to_string())
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, message)
}
