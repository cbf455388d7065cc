//! AWS Signature Version 4, for a POST to Bedrock.

use aws_lc_rs::{digest, hmac};
use percent_encoding::utf8_percent_encode;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::format::RESERVED;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

pub(super) struct Keys {
    pub id: SecretString,
    pub secret: SecretString,
    /// Temporary keys have one.
    pub token: Option<SecretString>,
}

/// The headers that sign a request. `time` is like `20260102T030405Z`.
pub(super) fn headers(
    keys: &Keys,
    region: &str,
    time: &str,
    url: &Url,
    body: &[u8],
) -> Vec<(&'static str, String)> {
    let mut headers = vec![("x-amz-date", time.to_owned())];
    headers.extend(keys.token.iter().map(|token| ("x-amz-security-token", token.expose_secret().to_owned())));

    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let host = ("host", format!("{}{port}", url.host_str().unwrap_or_default()));
    let signed = || [&host].into_iter().chain(&headers);
    let names = signed().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let lines: String = signed().map(|(name, value)| format!("{name}:{value}\n")).collect();
    // The path is encoded a second time, and the query only once.
    let path = url.path().split('/').map(encode).collect::<Vec<_>>().join("/");
    let mut query: Vec<_> = url.query_pairs().map(|(name, value)| [encode(&name), encode(&value)]).collect();
    query.sort();
    let query = query.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&");
    let request = format!("POST\n{path}\n{query}\n{lines}\n{names}\n{}", sha256(body));

    let scope = [time.split('T').next().unwrap_or_default(), region, "bedrock", "aws4_request"];
    let key = scope
        .iter()
        .fold(format!("AWS4{}", keys.secret.expose_secret()).into_bytes(), |key, part| sign(&key, part));
    let (id, scope) = (keys.id.expose_secret(), scope.join("/"));
    let signature =
        hex(&sign(&key, &format!("{ALGORITHM}\n{time}\n{scope}\n{}", sha256(request.as_bytes()))));
    headers.push((
        "authorization",
        format!("{ALGORITHM} Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"),
    ));
    headers
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn sign(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
}

fn sha256(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are what `SigV4Auth` of botocore 1.45.8 gives.
    #[test]
    fn signatures_match_those_of_the_aws_sdk() {
        for (url, token, names, signature) in [
            (
                "https://bedrock-runtime.eu-west-1.amazonaws.com/model/us.anthropic.claude-v1%3A0/converse-stream",
                None,
                "host;x-amz-date",
                "f97e5223ada5b355f4fb19fe0eb03588539a3e9b99a8f88990f2d348462a210b",
            ),
            (
                "http://gateway.test:8080/model/arn%3Aaws%3Abedrock%2Fx/converse-stream?b=2&a=x%20y",
                Some("session/token=".into()),
                "host;x-amz-date;x-amz-security-token",
                "9a48d518a2be2f7189f76b2edc5f2a148bcb6a918a03904f106d2006b3541ccb",
            ),
        ] {
            let keys = Keys { id: "AKIDEXAMPLE".into(), secret: "dummy/secret+key".into(), token };
            let made =
                headers(&keys, "eu-west-1", "20260102T030405Z", &url.parse().unwrap(), br#"{"messages":[]}"#);
            let expected = format!(
                "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20260102/eu-west-1/bedrock/aws4_request, \
                 SignedHeaders={names}, Signature={signature}"
            );
            assert_eq!(made.last(), Some(&("authorization", expected)));
        }
    }
}
