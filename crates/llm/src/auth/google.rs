//! Google's credential files, and the access tokens that they are exchanged for.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::utf8_percent_encode;
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::error::Fault;
use crate::format::RESERVED;
use crate::network::{Network, cause};
use crate::settings::{Env, in_home, variable};
use crate::{ConfigError, ErrorKind, LlmSettings, endpoint};

const SETTING: &str = "llm.credentials_file (GOOGLE_APPLICATION_CREDENTIALS)";
const DEFAULT_FILE: &str = "application_default_credentials.json";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const LIFETIME_SECS: u64 = 3600;
/// A token is replaced this long before it ends, so that it outlasts the sending of a request.
const MARGIN_SECS: u64 = 300;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Account {
    /// The project that the file names.
    pub project: Option<String>,
    quota_project: Option<String>,
    grant: Grant,
    token_url: Url,
    /// With the time to replace it. That goes by the wall clock, which runs on while a laptop sleeps.
    token: Mutex<Option<(SecretString, SystemTime)>>,
}

enum Grant {
    Service { email: String, key_id: Option<String>, key: RsaKeyPair, pem: SecretString },
    User { client_id: String, client_secret: SecretString, refresh_token: SecretString },
}

impl Account {
    pub(crate) fn find(settings: &LlmSettings, env: Env<'_>) -> Result<Self, ConfigError> {
        let named = settings
            .credentials_file
            .clone()
            .or_else(|| variable(env, "GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from));
        let gcloud =
            || variable(env, "CLOUDSDK_CONFIG").map(PathBuf::from).or_else(|| in_home(env, ".config/gcloud"));
        let Some(path) = named.or_else(|| Some(gcloud()?.join(DEFAULT_FILE)).filter(|path| path.exists()))
        else {
            let problem = "is not set: name a service account's key file, or run `gcloud auth application-default login`";
            return Err(ConfigError::new(SETTING, problem));
        };
        if path.to_string_lossy().contains('{') {
            return Err(ConfigError::new(
                SETTING,
                "holds JSON: save that in a file, and give the file's path",
            ));
        }
        let text = fs::read(&path).map_err(|error| format!("cannot be read ({error})"));
        text.and_then(|text| Self::parse(&text)).map_err(|problem| {
            let fix =
                "use a service account's key file, or the file from `gcloud auth application-default login`";
            ConfigError::new(SETTING, format!("is {}, which {problem}: {fix}", path.display()))
        })
    }

    fn parse(text: &[u8]) -> Result<Self, String> {
        let file: Value = serde_json::from_slice(text).map_err(|error| format!("is not JSON ({error})"))?;
        let optional = |name: &str| file[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let required = |name: &str| optional(name).ok_or_else(|| format!("has no `{name}`"));
        let grant = match required("type")?.as_str() {
            "service_account" => {
                let pem = required("private_key")?;
                let der = BASE64_STANDARD.decode(pem_lines(&pem).collect::<String>()).unwrap_or_default();
                let key = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der));
                let key = key.map_err(|_| "has a `private_key` that is not an RSA key")?;
                Grant::Service {
                    email: required("client_email")?,
                    key_id: optional("private_key_id"),
                    key,
                    pem: pem.into(),
                }
            }
            "authorized_user" => Grant::User {
                client_id: required("client_id")?,
                client_secret: required("client_secret")?.into(),
                refresh_token: required("refresh_token")?.into(),
            },
            other => return Err(format!("is of the unsupported type `{other}`")),
        };
        let token_url = endpoint::parse(optional("token_uri").as_deref().unwrap_or(TOKEN_URL));
        Ok(Self {
            project: optional("project_id").or(optional("quota_project_id")),
            quota_project: optional("quota_project_id"),
            grant,
            token_url: token_url.map_err(|_| "has a `token_uri` that is not a URL")?,
            token: Mutex::default(),
        })
    }

    pub(crate) fn token_url(&self) -> &Url {
        &self.token_url
    }

    pub(super) async fn headers(&self, network: &Network) -> Result<Vec<(&'static str, String)>, Fault> {
        let kept = self.token().clone().filter(|(_, until)| SystemTime::now() < *until);
        let (token, until) = match kept {
            Some(kept) => kept,
            None => self.fetch_token(network).await?,
        };
        let mut headers = vec![("authorization", format!("Bearer {}", token.expose_secret()))];
        headers.extend(self.quota_project.clone().map(|project| ("x-goog-user-project", project)));
        *self.token() = Some((token, until));
        Ok(headers)
    }

    pub(super) fn forget_token(&self) -> bool {
        self.token().take().is_some()
    }

    pub(super) fn secrets(&self) -> Vec<SecretString> {
        let mut secrets = match &self.grant {
            // Line by line, since a file spells the breaks between them differently.
            Grant::Service { pem, .. } => pem_lines(pem.expose_secret()).map(SecretString::from).collect(),
            Grant::User { client_secret, refresh_token, .. } => {
                vec![client_secret.clone(), refresh_token.clone()]
            }
        };
        secrets.extend(self.token().iter().map(|(token, _)| token.clone()));
        secrets
    }

    async fn fetch_token(&self, network: &Network) -> Result<(SecretString, SystemTime), Fault> {
        let (now, origin) = (SystemTime::now(), self.token_url.origin().ascii_serialization());
        let failed =
            |kind, problem: &str| Fault::new(kind, format!("{origin} gave no access token: {problem}"));
        let post = network.client(&self.token_url)?.post(self.token_url.clone()).timeout(TIMEOUT);
        let post = post.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(self.form(now)?);
        let exchange = async {
            let response = post.send().await?;
            Ok((response.status(), response.bytes().await?))
        };
        let (status, body) = exchange.await.map_err(|error| failed(ErrorKind::Unreachable, &cause(error)))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(token) = answer["access_token"].as_str().filter(|_| status.is_success()) else {
            let is_passing = status.is_server_error() || status == 429;
            let problem =
                answer["error_description"].as_str().or(answer["error"].as_str()).unwrap_or(status.as_str());
            return Err(failed(if is_passing { ErrorKind::Server } else { ErrorKind::BadKey }, problem));
        };
        let lifetime =
            answer["expires_in"].as_u64().map_or(LIFETIME_SECS, |seconds| seconds.min(LIFETIME_SECS));
        Ok((token.into(), now + Duration::from_secs(lifetime.saturating_sub(MARGIN_SECS))))
    }

    fn form(&self, now: SystemTime) -> Result<String, Fault> {
        let form = |fields: &[(&str, &str)]| {
            let pairs =
                fields.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED)));
            pairs.collect::<Vec<_>>().join("&")
        };
        Ok(match &self.grant {
            Grant::Service { email, key_id, key, .. } => {
                let assertion = assertion(email, key_id.as_deref(), key, now)?;
                form(&[
                    ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                    ("assertion", &assertion),
                ])
            }
            Grant::User { client_id, client_secret, refresh_token } => form(&[
                ("grant_type", "refresh_token"),
                ("client_id", client_id),
                ("client_secret", client_secret.expose_secret()),
                ("refresh_token", refresh_token.expose_secret()),
            ]),
        })
    }

    fn token(&self) -> MutexGuard<'_, Option<(SecretString, SystemTime)>> {
        self.token.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The signed JWT in which a service account asks for a token.
fn assertion(email: &str, key_id: Option<&str>, key: &RsaKeyPair, now: SystemTime) -> Result<String, Fault> {
    let issued = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut header = json!({ "alg": "RS256", "typ": "JWT" });
    if let Some(id) = key_id {
        header["kid"] = id.into();
    }
    let claims = json!({ "iss": email, "scope": SCOPE, "aud": TOKEN_URL, "iat": issued, "exp": issued + LIFETIME_SECS });
    let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .map_err(|_| Fault::new(ErrorKind::BadKey, "the private key cannot sign"))?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

fn pem_lines(pem: &str) -> impl Iterator<Item = &str> {
    pem.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("-----"))
}
