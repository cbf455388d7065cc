//! Requests to a forge's API: its token, its pages, its rate limits and its errors.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_sdk::hosting::Reach;
use ironhand_sdk::{Error, ErrorKind, Result};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Method, Response, StatusCode, Url};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{Account, Accounts, Kind, failed, forges};

const TIMEOUT: Duration = Duration::from_secs(60);
const TRIES: u32 = 4;
/// A rate limit that ends later than this many seconds from now is an error.
const LONGEST_WAIT: i64 = 120;
const MOST_REDIRECTS: usize = 3;
const MOST_PAGES: usize = 100;
const LARGEST_ANSWER: usize = 32 << 20;
const LOG_BYTES: usize = 6000;
const ERROR_BYTES: usize = 400;

pub(crate) struct Client {
    pub kind: Kind,
    pub url: String,
    api: String,
    account: Mutex<Account>,
    accounts: Accounts,
    http: reqwest::Client,
}

impl Client {
    pub(crate) fn new(account: Account, accounts: Accounts) -> Result<std::sync::Arc<Self>> {
        let (kind, url) = (account.kind, account.url.clone());
        Ok(Self {
            kind,
            api: forges::api_of(kind, &url),
            http: http(&url, &accounts.reach)?,
            url,
            account: account.into(),
            accounts,
        }
        .into())
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, Value::Null).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.send(Method::POST, path, body).await
    }

    pub(crate) async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        self.read(self.request(method, path, &body).await?).await
    }

    /// The items of every page. They are under `field`, or with an empty one they are the answer itself.
    pub(crate) async fn pages(&self, path: &str, field: &str) -> Result<Vec<Value>> {
        let (mut items, mut next) = (Vec::new(), path.to_owned());
        for page in 2..MOST_PAGES + 2 {
            let response = self.request(Method::GET, &next, &Value::Null).await?;
            let (link, total) = (next_link(response.headers()), number(response.headers(), "x-total-count"));
            let answer = self.read(response).await?;
            let own = if field.is_empty() { &answer } else { &answer[field] }
                .as_array()
                .map_or(&[][..], Vec::as_slice);
            items.extend_from_slice(own);
            // Only its query is taken, so the token cannot be led elsewhere.
            let query = link
                .or(answer["next"].as_str().map(String::from))
                .and_then(|it| Url::parse(&it).ok()?.query().map(String::from));
            next = match query {
                Some(query) => format!("{}?{query}", path.split('?').next().unwrap_or_default()),
                // Gitea gives some lists a count and no link.
                None if !own.is_empty() && total > Some(items.len() as i64) && path.contains('?') => {
                    format!("{path}&page={page}")
                }
                None => return Ok(items),
            };
        }
        Err(failed(format!("{} has more than {MOST_PAGES} pages for {path}", self.url)))
    }

    /// The end of a job's log, or nothing: it may have expired, or need a wider token.
    pub(crate) async fn log(&self, path: &str) -> String {
        let Ok(mut response) = self.request(Method::GET, path, &Value::Null).await else {
            return String::new();
        };
        let mut tail = Vec::new();
        while let Ok(Some(piece)) = response.chunk().await {
            tail.extend_from_slice(&piece);
            tail.drain(..tail.len().saturating_sub(LOG_BYTES));
        }
        String::from_utf8_lossy(&tail).into()
    }

    /// The header that git needs.
    pub(crate) async fn git_authorisation(&self) -> Result<String> {
        let account = self.account(false).await?;
        let user = match self.kind {
            Kind::Github => "x-access-token",
            Kind::Gitlab | Kind::Gitea => "oauth2",
            Kind::Bitbucket if account.email.is_some() => "x-bitbucket-api-token-auth",
            Kind::Bitbucket => "x-token-auth",
        };
        Ok(format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", account.token))))
    }

    async fn account(&self, was_refused: bool) -> Result<Account> {
        let mut account = self.account.lock().await;
        if was_refused || account.is_expiring() {
            // In a task of its own: a new refresh token that was dropped unsaved would end the sign-in.
            let (accounts, old) = (self.accounts.clone(), account.clone());
            *account = tokio::spawn(async move { accounts.renew(&old).await }).await.map_err(failed)??;
        }
        Ok(account.clone())
    }

    /// What was refused unread is tried again. What may have been carried out is only if it reads.
    async fn request(&self, method: Method, path: &str, body: &Value) -> Result<Response> {
        let (mut account, mut tries) = (self.account(false).await?, 0);
        let only_reads = method == Method::GET || path.ends_with("/graphql");
        loop {
            tries += 1;
            let mut request = self
                .http
                .request(method.clone(), format!("{}{path}", self.api))
                .header("Accept", "application/json");
            request = match &account.email {
                Some(email) => request.basic_auth(email, Some(&account.token)),
                None => request.bearer_auth(&account.token),
            };
            if !body.is_null() {
                request = request.header("Content-Type", "application/json").body(body.to_string());
            }
            let (may_retry, backoff) = (tries < TRIES, 1 << (tries - 1));
            let seconds = match request.send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response)
                    if response.status() == StatusCode::UNAUTHORIZED
                        && account.renewal.is_some()
                        && tries == 1 =>
                {
                    account = self.account(true).await?;
                    0
                }
                Ok(response) => match rate_limit(&response, backoff) {
                    Some(seconds) if seconds <= LONGEST_WAIT && may_retry => seconds,
                    Some(seconds) => {
                        return Err(failed(format!(
                            "the rate limit of {} is used up; try again in {} min",
                            self.url,
                            (seconds + 59) / 60
                        )));
                    }
                    None if response.status().is_server_error() && only_reads && may_retry => backoff,
                    None => return Err(self.refusal(response, path, &account.token).await),
                },
                Err(error) if only_reads && tries == 1 && !error.is_builder() => backoff,
                Err(error) => return Err(unreachable(&self.url, error)),
            };
            tokio::time::sleep(Duration::from_secs(seconds.unsigned_abs())).await;
        }
    }

    async fn read(&self, mut response: Response) -> Result<Value> {
        let mut bytes = Vec::new();
        while let Some(piece) = response.chunk().await.map_err(|error| unreachable(&self.url, error))? {
            bytes.extend_from_slice(&piece);
            if bytes.len() > LARGEST_ANSWER {
                return Err(failed(format!(
                    "an answer of {} is over {} MiB",
                    self.url,
                    LARGEST_ANSWER >> 20
                )));
            }
        }
        let no_api = |_| {
            failed(format!(
                "{} did not answer as the API of {:?} does; check the address and the kind",
                self.url, self.kind
            ))
        };
        if bytes.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(&bytes).map_err(no_api) }
    }

    async fn refusal(&self, response: Response, path: &str, token: &str) -> Error {
        let (status, path) = (response.status().as_u16(), path.split('?').next().unwrap_or_default());
        let answer = self.read(response).await.unwrap_or_default();
        let parts = ["message", "error", "error_description", "errors"].map(|field| words(&answer[field]));
        let mut why = parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("; ")
            .replace(token, "…");
        why.truncate(why.floor_char_boundary(ERROR_BYTES));
        let (kind, fix) = match status {
            401 => (ErrorKind::Forbidden, " The token is wrong or has expired."),
            403 => (ErrorKind::Forbidden, " The token may lack a permission."),
            404 | 405 | 410 => (ErrorKind::NotFound, " It is not there, or the token may not see it."),
            _ => (ErrorKind::Unavailable, ""),
        };
        let why = if why.is_empty() { String::new() } else { format!(": {}", why.trim_end_matches('.')) };
        Error::new(kind, format!("{} refused {path} ({status}){why}.{fix}", self.url))
    }
}

/// It drops the token if it is redirected to another host, as for a job's log.
pub(crate) fn http(url: &str, reach: &Reach) -> Result<reqwest::Client> {
    reach.check(&crate::account::parse(url)?)?;
    let reach = reach.clone();
    let redirects = Policy::custom(move |attempt| {
        let is_near =
            attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
        match reach.check(attempt.url()) {
            _ if attempt.previous().len() > MOST_REDIRECTS => attempt.error("it redirects too often"),
            Err(refusal) if !is_near => attempt.error(refusal),
            _ => attempt.follow(),
        }
    });
    let builder = reqwest::Client::builder()
        .user_agent(concat!("ironhand/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .timeout(TIMEOUT);
    let builder =
        if url.starts_with("http:") { builder.tls_certs_only([]) } else { builder.https_only(true) };
    builder.build().map_err(|error| unreachable(url, error))
}

pub(crate) fn unreachable(url: &str, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    failed(format!("{url} cannot be reached: {}", cause.map(ToString::to_string).unwrap_or_default()))
}

/// The seconds to wait, if it is that kind of refusal. GitHub's can be a 403.
fn rate_limit(response: &Response, backoff: i64) -> Option<i64> {
    let either =
        |name: &str| number(response.headers(), &format!("x-{name}")).or(number(response.headers(), name));
    let until_reset = either("ratelimit-reset")
        .filter(|_| either("ratelimit-remaining") == Some(0))
        .map(|end| end.saturating_sub(Timestamp::now().as_second()));
    let told = number(response.headers(), "retry-after")
        .or(until_reset)
        .map(|seconds| seconds.clamp(1, i32::MAX.into()));
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => told.or(Some(backoff * 5)),
        StatusCode::FORBIDDEN => told,
        _ => None,
    }
}

fn number(headers: &HeaderMap, name: &str) -> Option<i64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

fn next_link(headers: &HeaderMap) -> Option<String> {
    let mut links = headers.get("link")?.to_str().ok()?.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, about)| about.contains("rel=\"next\"")).map(|(url, _)| url.into())
}

/// Errors come as text, as lists of it, and as objects with a `message`.
pub(crate) fn words(error: &Value) -> String {
    match error {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(all) => all.iter().map(words).collect::<Vec<_>>().join("; "),
        other => other.get("message").map_or_else(|| other.to_string(), words),
    }
}
