use std::sync::Arc;

use serde_json::Value;

use crate::protocol::{Failure, Hello, Response};

pub(crate) async fn answer(_: Arc<Hello>, _: Value) -> Response {
    Err(Failure::other("this executor cannot fetch"))
}
