//! A delivery from another service, whose signature stands in for the token.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use axum::extract::Request;
use axum::http::HeaderMap;
use ironhand_sdk::wire::Code;
use serde_json::Value;

use super::read_body;
use crate::hub::Hub;
use crate::problem::{Problem, Result};

const SHORTEST_SECRET: usize = 16;
/// Anybody can send one, and those that matter are small.
const LARGEST_MB: u64 = 2;

pub(crate) struct Signed<T> {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub event: Value,
    pub verdict: T,
}

impl<T> Signed<T> {
    /// `verify` gets the headers, the body and the secret in `variable`.
    pub(crate) async fn read(
        hub: &Hub,
        request: Request,
        variable: &str,
        verify: impl FnOnce(&HeaderMap, &[u8], &str) -> Option<T>,
    ) -> Result<Self> {
        let off = || {
            let fix = format!("set {variable} to {SHORTEST_SECRET} or more characters");
            Problem::new(Code::Forbidden, format!("the server takes no deliveries; {fix}"))
        };
        let secret =
            hub.host.variable(variable).filter(|secret| secret.len() >= SHORTEST_SECRET).ok_or_else(off)?;
        let (headers, body) = (request.headers().clone(), read_body(request, LARGEST_MB, None).await?);
        let unsigned =
            || Problem::new(Code::Unauthorized, format!("the delivery is not signed with {variable}"));
        let verdict = verify(&headers, &body, &secret).ok_or_else(unsigned)?;
        let event = serde_json::from_slice(&body)
            .map_err(|_| Problem::invalid("set the webhook's content type to application/json"))?;
        Ok(Self { headers, body, event, verdict })
    }
}

/// Whether `given` is `prefix`, and then the message's HMAC-SHA256 in hexadecimal.
pub(crate) fn is_signature(given: &[u8], prefix: &str, secret: &str, message: &[u8]) -> bool {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), message);
    let digits: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    verify_slices_are_equal(given, format!("{prefix}{digits}").as_bytes()).is_ok()
}
