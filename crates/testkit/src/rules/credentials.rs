//! How each host wants to be told who is calling.

use sha2::{Digest, Sha256};

use super::Verdict;
use crate::refusal::Refusal;
use crate::route::{Api, Host, Route};
use crate::{API_KEY, AWS_KEY_ID, Received};

pub(super) fn check(request: &Received, route: Route<'_>) -> Verdict {
    let authorization = request.header("authorization").unwrap_or_default();
    let bearer = authorization.strip_prefix("Bearer ");
    let key = match (route.api, route.host) {
        (Api::Converse, _) if bearer.is_none() => return check_signature(request, authorization),
        (_, Host::Vertex) => bearer,
        (_, Host::Azure) => request.header("api-key").or(bearer),
        (Api::Messages, _) => request.header("x-api-key").or(bearer),
        (Api::Gemini, _) => request.header("x-goog-api-key"),
        _ => bearer,
    };
    let (status, message) = match (key, route.api, route.host) {
        (Some(API_KEY), ..) => return Ok(()),
        (Some(_), Api::Messages, _) => (401, "invalid x-api-key".to_owned()),
        (Some(_), Api::Gemini, Host::Vendor) => {
            (400, "API key not valid. Please pass a valid API key.".to_owned())
        }
        // Repeating the key, as some servers do, shows whether clients mask it.
        (Some(key), ..) => (401, format!("Incorrect API key provided: {key}")),
        (None, ..) => (401, "No API key was provided".to_owned()),
    };
    Err(Refusal { status, message })
}

/// Signature Version 4, worked out from the request as it arrived.
fn check_signature(request: &Received, authorization: &str) -> Verdict {
    let field = |name: &str| {
        authorization.split([' ', ',']).find_map(|part| part.strip_prefix(name)).unwrap_or_default()
    };
    let (key_id, scope) = field("Credential=").split_once('/').unwrap_or_default();
    let names = field("SignedHeaders=");
    let header = |name: &str| request.header(name).unwrap_or_default();
    let headers: String = names.split(';').map(|name| format!("{name}:{}\n", header(name))).collect();
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let path = path.replace('%', "%25").replace(':', "%3A");
    let canonical =
        format!("POST\n{path}\n{query}\n{headers}\n{names}\n{}", hex(&Sha256::digest(&request.body)));
    let text =
        format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", header("x-amz-date"), hex(&Sha256::digest(&canonical)));
    let signature = scope
        .split('/')
        .chain([&*text])
        .fold(format!("AWS4{API_KEY}").into_bytes(), |key, part| hmac(&key, part));

    let is_signed = |name: &str| names.split(';').any(|signed| signed == name);
    let covers_enough = request
        .headers
        .iter()
        .all(|(name, _)| is_signed(name) || name != "host" && !name.starts_with("x-amz-"));
    let is_valid = key_id == AWS_KEY_ID
        && scope.ends_with("/bedrock/aws4_request")
        && field("Signature=") == hex(&signature);
    if is_valid && covers_enough {
        return Ok(());
    }
    // AWS repeats what was signed, the session token included.
    Err(Refusal {
        status: 403,
        message: format!("The request signature we calculated does not match: {canonical}"),
    })
}

/// For keys of at most one block.
fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let padded = |pad: u8| (0..64).map(|index| key.get(index).unwrap_or(&0) ^ pad).collect::<Vec<_>>();
    let inner = Sha256::new_with_prefix(padded(0x36)).chain_update(text).finalize();
    Sha256::new_with_prefix(padded(0x5c)).chain_update(inner).finalize().to_vec()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
