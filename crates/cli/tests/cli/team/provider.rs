//! An OpenID provider that signs whatever a test asks for. A code is the claims themselves.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as URL_SAFE};
use ironhand_testkit::stand_in;
use reqwest::Url;
use serde_json::{Value, json};

pub(crate) const CLIENT: &str = "the-server";
pub(crate) const SECRET: &str = "a secret: with+signs";

/// Returns its issuer. The claim `signed` has it sign with `none`, or with a key that it does not publish.
pub(crate) fn start() -> String {
    let [own, foreign] = [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap());
    stand_in(move |request| {
        let issuer = format!("http://{}", request.header("host").unwrap());
        let at = |path: &str| format!("{issuer}/{path}");
        match &*request.path {
            "/.well-known/openid-configuration" => (
                200,
                json!({"issuer": issuer, "authorization_endpoint": at("authorize"), "token_endpoint": at("token"), "jwks_uri": at("keys")}),
            ),
            "/keys" => {
                let key = json!({"kty": "OKP", "crv": "Ed25519", "kid": "one", "x": URL_SAFE.encode(own.public_key())});
                (200, json!({"keys": [{"kty": "unheard-of"}, key]}))
            }
            _ => {
                let form = fields(&format!("x:?{}", String::from_utf8_lossy(&request.body)));
                let login = BASE64_STANDARD.encode(format!("{CLIENT}:a%20secret%3A%20with%2Bsigns"));
                let mut claims: Value = serde_json::from_str(&form["code"]).unwrap();
                if request.header("authorization") != Some(&format!("Basic {login}")) {
                    return (401, json!({"error": "invalid_client"}));
                }
                if claims["challenge"] != URL_SAFE.encode(digest(&SHA256, form["code_verifier"].as_bytes())) {
                    return (400, json!({"error": "invalid_grant"}));
                }
                claims.as_object_mut().unwrap().entry("iss").or_insert(issuer.into());
                let header =
                    json!({"alg": if claims["signed"] == "none" { "none" } else { "EdDSA" }, "kid": "one"});
                let message =
                    [header, claims.clone()].map(|part| URL_SAFE.encode(part.to_string())).join(".");
                let signature =
                    if claims["signed"] == "foreign" { &foreign } else { &own }.sign(message.as_bytes());
                (200, json!({"id_token": format!("{message}.{}", URL_SAFE.encode(signature))}))
            }
        }
    })
}

/// The `code` and `state` that a browser would bring back from this page.
pub(crate) fn authorise(page: &str, more: Value) -> Value {
    let query = fields(page);
    assert_eq!(query["redirect_uri"], format!("{}/signed-in", super::URL));
    let mut claims = json!({
        "aud": query["client_id"],
        "exp": 4_000_000_000_u64,
        "nonce": query["nonce"],
        "challenge": query["code_challenge"],
        "email_verified": true,
    });
    claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"code": claims.to_string(), "state": query["state"]})
}

fn fields(url: &str) -> HashMap<String, String> {
    Url::parse(url).unwrap().query_pairs().into_owned().collect()
}
