//! OpenID Connect's code flow, with PKCE.
//!
//! The browser keeps a random proof, from which `state`, `nonce` and the verifier all follow. So no server remembers a
//! sign-in, any can finish one, and a code is worth nothing in another browser.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{self, SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ironhand_sdk::Error;
use ironhand_sdk::hosting::Host;
use ironhand_sdk::wire::Code;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use reqwest::{Client, RequestBuilder, Url};
use serde_json::Value;

use super::{random, tidy_email, wrong};
use crate::problem::{Problem, Result};
use crate::{lock, outbound};

const SECRET_VARIABLE: &str = "IRONHAND_OIDC_SECRET";
/// The web app's page that a browser comes back to.
const RETURN: &str = "/signed-in";
const MEMORY: Duration = Duration::from_secs(300);
const LONGEST_NAME: usize = 100;

pub(crate) struct Provider {
    pub(super) issuer: String,
    client_id: String,
    secret: Option<String>,
    redirect: String,
    trusts_emails: bool,
    http: Client,
    metadata: Mutex<Option<(Instant, Arc<Value>)>>,
}

/// Who the provider says that somebody is.
#[derive(Clone)]
pub(crate) struct Identity {
    pub subject: String,
    pub email: String,
    pub name: String,
}

impl Provider {
    pub(super) fn new(host: &Host, issuer: &str, url: &str) -> Result<Self, Error> {
        let unregistered = || {
            wrong(format!(
                "set team.client_id. Register the server with the provider, returning to {url}{RETURN}"
            ))
        };
        Ok(Self {
            http: outbound::client(&outbound::safe_url("team.issuer", issuer)?)?,
            issuer: issuer.trim_end_matches('/').into(),
            client_id: host.team().client_id.clone().filter(|id| !id.is_empty()).ok_or_else(unregistered)?,
            secret: host.variable(SECRET_VARIABLE),
            redirect: format!("{url}{RETURN}"),
            trusts_emails: host.team().trust_emails,
            metadata: Mutex::default(),
        })
    }

    /// Its host, as people may know it.
    pub(crate) fn name(&self) -> &str {
        self.issuer.split('/').nth(2).unwrap_or_default()
    }

    /// Returns the page to go to, and the proof.
    pub(crate) async fn begin(&self) -> Result<(String, String)> {
        let (mut page, proof) = (endpoint(&*self.metadata().await?, "authorization_endpoint")?, random(64));
        let challenge =
            BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&SHA256, derived("verifier", &proof).as_bytes()));
        page.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("scope", "openid email profile"),
            ("client_id", &self.client_id),
            ("redirect_uri", &self.redirect),
            ("state", &derived("state", &proof)),
            ("nonce", &derived("nonce", &proof)),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        Ok((page.into(), proof))
    }

    pub(crate) async fn finish(&self, code: &str, state: &str, proof: &str) -> Result<Identity> {
        if state != derived("state", proof) {
            return Err(refused("it was begun in another tab or browser; begin it again"));
        }
        let metadata = self.metadata().await?;
        let tokens = self.redeem(&metadata, code, proof).await?;
        let mut claims = self.verify(&metadata, tokens["id_token"].as_str().unwrap_or_default()).await?;
        let subject = claims["sub"]
            .as_str()
            .filter(|it| !it.is_empty())
            .ok_or_else(|| refused("it names nobody"))?
            .to_owned();
        if claims["nonce"] != derived("nonce", proof)
            || claims.get("azp").is_some_and(|party| *party != self.client_id)
        {
            return Err(refused("the ID token was made for another"));
        }
        // A provider may keep all else out of the ID token.
        if !claims["email"].is_string() {
            let request = self.http.get(endpoint(&metadata, "userinfo_endpoint")?);
            claims = ask(request.bearer_auth(tokens["access_token"].as_str().unwrap_or_default())).await?;
            if claims["sub"] != subject {
                return Err(refused("the provider describes somebody else"));
            }
        }
        let email = tidy_email(claims["email"].as_str().unwrap_or_default());
        let email = email
            .map_err(|_| refused("the provider gives no e-mail address; allow the scope `email` there"))?;
        let verified = &claims["email_verified"];
        if !(*verified == true || verified == "true" || verified.is_null() && self.trusts_emails) {
            return Err(refused(format!(
                "the provider does not say that {email} is verified. Verify it there; for one that never says, see team.trust_emails"
            )));
        }
        let name = claims["name"].as_str().unwrap_or_default().chars().filter(|c| !c.is_control());
        Ok(Identity { subject, email, name: name.take(LONGEST_NAME).collect() })
    }

    async fn redeem(&self, metadata: &Value, code: &str, proof: &str) -> Result<Value> {
        let (mut request, verifier) =
            (self.http.post(endpoint(metadata, "token_endpoint")?), derived("verifier", proof));
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect),
            ("code_verifier", &verifier),
        ];
        let methods = metadata["token_endpoint_auth_methods_supported"].as_array();
        match &self.secret {
            Some(secret) if methods.is_none_or(|all| all.contains(&"client_secret_basic".into())) => {
                request = request.basic_auth(escaped(&self.client_id), Some(escaped(secret)));
            }
            secret => {
                fields.push(("client_id", &self.client_id));
                fields.extend(secret.as_deref().map(|secret| ("client_secret", secret)));
            }
        }
        let form: Vec<_> =
            fields.into_iter().map(|(name, value)| format!("{name}={}", escaped(value))).collect();
        ask(request.header("Content-Type", "application/x-www-form-urlencoded").body(form.join("&"))).await
    }

    /// Returns its claims. The keys are fetched each time, since providers replace them.
    async fn verify(&self, metadata: &Value, token: &str) -> Result<Value> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| refused("the provider gave no ID token that is signed"))?;
        let mut rules = Validation::new(header.alg);
        rules.set_audience(&[&self.client_id]);
        rules.set_issuer(&[metadata["issuer"].as_str().unwrap_or_default()]);
        rules.set_required_spec_claims(&["aud", "exp", "iss", "sub"]);
        let published = ask(self.http.get(endpoint(metadata, "jwks_uri")?)).await?;
        let named = published["keys"].as_array().into_iter().flatten();
        let named = named.filter(|key| header.kid.as_ref().is_none_or(|id| key["kid"] == *id));
        let keys = named
            .filter_map(|key| DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key.clone()).ok()?).ok());
        let mut why = "it has none of the provider's keys".to_owned();
        // Whoever can read a shared key could sign with it.
        for key in keys.filter(|key| key.family() != AlgorithmFamily::Hmac) {
            match jsonwebtoken::decode(token, &key, &rules) {
                Ok(decoded) => return Ok(decoded.claims),
                Err(error) => why = error.to_string(),
            }
        }
        Err(refused(format!("the ID token does not hold: {why}")))
    }

    async fn metadata(&self) -> Result<Arc<Value>> {
        if let Some((_, known)) = lock(&self.metadata).clone().filter(|(read, _)| read.elapsed() < MEMORY) {
            return Ok(known);
        }
        let metadata =
            Arc::new(ask(self.http.get(format!("{}/.well-known/openid-configuration", self.issuer))).await?);
        if metadata["issuer"].as_str().map(|it| it.trim_end_matches('/')) != Some(&self.issuer) {
            return Err(unusable(format!("calls itself {}; set team.issuer to that", metadata["issuer"])));
        }
        *lock(&self.metadata) = Some((Instant::now(), metadata.clone()));
        Ok(metadata)
    }
}

async fn ask(request: RequestBuilder) -> Result<Value> {
    let silent = |error| unusable(format!("cannot be reached: {}", outbound::cause(error)));
    let response = request.header("Accept", "application/json").send().await.map_err(silent)?;
    let status = response.status();
    let answer: Value = serde_json::from_slice(&response.bytes().await.map_err(silent)?).unwrap_or_default();
    match answer["error"].as_str() {
        Some("invalid_client") => {
            Err(unusable(format!("does not know the server; check team.client_id and {SECRET_VARIABLE}")))
        }
        Some(error) => Err(refused(format!("the provider says {error}; begin it again"))),
        None if status.is_success() && answer.is_object() => Ok(answer),
        None => Err(unusable(format!("answered {status} and not as such a one does; check team.issuer"))),
    }
}

fn endpoint(metadata: &Value, name: &str) -> Result<Url> {
    outbound::safe_url(name, metadata[name].as_str().unwrap_or_default())
        .map_err(|error| unusable(format!("cannot be used: its {error}")))
}

fn derived(purpose: &str, proof: &str) -> String {
    super::digest(&format!("{purpose} {proof}"), 64)
}

fn escaped(text: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, KEPT).to_string()
}

fn refused(why: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Unauthorized, format!("the sign-in failed: {why}"))
}

fn unusable(why: String) -> Problem {
    tracing::error!("the OpenID provider {why}");
    Problem::new(Code::Conflict, format!("the OpenID provider {why}"))
}
