//! The one shape of every error.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ironhand_sdk::wire::{self, Code};
use ironhand_sdk::{Error, ErrorKind};

use crate::http::Json;

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub(crate) struct Problem(pub wire::Problem);

impl Problem {
    pub(crate) fn new(code: Code, message: impl ToString) -> Self {
        Self(wire::Problem { code, message: message.to_string() })
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(Code::Invalid, message)
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(Code::NotFound, message)
    }

    pub(crate) fn storage(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Storage, format!("the server cannot write a file of its own: {cause}"))
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Internal, format!("{cause}. This is a bug in Ironhand; please report it"))
    }

    pub(crate) fn shutting_down() -> Self {
        Self::new(Code::ShuttingDown, "the server is shutting down; try again once it is back")
    }

    pub(crate) fn moving() -> Self {
        Self::new(Code::ShuttingDown, "the conversation is moving to another server; try again")
    }

    pub(crate) fn is(&self, code: Code) -> bool {
        self.0.code == code
    }

    pub(crate) fn status(&self) -> StatusCode {
        match self.0.code {
            Code::Invalid => StatusCode::BAD_REQUEST,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Code::Conflict => StatusCode::CONFLICT,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            // Not 502, which would look like the failure of a proxy in front.
            Code::Model | Code::Sandbox => StatusCode::FAILED_DEPENDENCY,
            Code::TooMany => StatusCode::TOO_MANY_REQUESTS,
            Code::Storage | Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Code::ShuttingDown => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Config => Code::Invalid,
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::Unavailable => Code::Conflict,
            ErrorKind::Forbidden => Code::Forbidden,
            ErrorKind::Model => Code::Model,
            ErrorKind::Sandbox => Code::Sandbox,
            ErrorKind::Storage => Code::Storage,
            _ => Code::Internal,
        };
        Self::new(code, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(error = self.0.message, "a request failed");
        }
        let mut response = (status, Json(wire::Refusal { error: self.0 })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
