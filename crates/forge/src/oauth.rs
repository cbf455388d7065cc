//! Signing in through a browser, with an authorisation code and PKCE, and renewing the token that comes of it.

use std::net::Ipv4Addr;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ironhand_sdk::hosting::{Reach, await_browser};
use ironhand_sdk::{Error, ErrorKind, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::account::{Stored, tidy};
use crate::client::{http, unreachable};
use crate::{Account, Accounts, Kind, escaped, failed};

const PATIENCE: Duration = Duration::from_secs(10 * 60);
/// A token is renewed this many seconds early, so that it outlasts the request or the push that it is for.
const MARGIN: i64 = 120;

/// One that the user has registered with the forge.
#[derive(Clone, Serialize, Deserialize)]
pub struct Application {
    pub id: String,
    pub secret: Option<String>,
    /// Where the browser is sent back to.
    pub redirect: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Renewal {
    application: Application,
    token: String,
    /// In Unix time.
    expires: Option<i64>,
}

/// One that waits for the browser to come back with a code.
pub struct SignIn {
    kind: Kind,
    url: String,
    application: Application,
    verifier: String,
    reach: Reach,
    pub state: String,
}

impl SignIn {
    pub fn new(kind: Kind, url: &str, application: Application) -> Result<Self> {
        let random = || uuid::Uuid::new_v4().simple().to_string();
        Ok(Self {
            kind,
            url: tidy(url)?,
            application,
            verifier: random() + &random(),
            reach: Reach::default(),
            state: random(),
        })
    }

    /// Fails if the forge is beyond `reach`.
    pub fn within(self, reach: Reach) -> Result<Self> {
        reach.check(&crate::account::parse(&self.url)?).map(|()| Self { reach, ..self })
    }

    /// All of it, for a browser on this machine. `show` gets the page to visit. Port 0 takes any.
    pub async fn through_loopback(mut self, port: u16, show: impl FnOnce(&str)) -> Result<Account> {
        let cannot = |error| failed(format!("no port could be opened for the browser's return: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot)?;
        self.application.redirect = format!("http://{}/", listener.local_addr().map_err(cannot)?);
        show(&self.page());
        let returned = tokio::time::timeout(PATIENCE, await_browser(&listener, &self.state)).await;
        let returned =
            returned.map_err(|_| failed("the browser did not return within ten minutes"))?.map_err(cannot)?;
        let field = |name| returned.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value);
        let why = field("error_description").or(field("error")).unwrap_or_default();
        self.finish(&field("code").ok_or_else(|| failed(format!("the sign-in was refused: {why}")))?).await
    }

    pub fn page(&self) -> String {
        let (path, scope) = match self.kind {
            Kind::Github => ("login/oauth/authorize", "repo"),
            Kind::Gitlab => ("oauth/authorize", "api"),
            Kind::Gitea => ("login/oauth/authorize", "read:user write:issue write:repository"),
            // Its applications are registered with their scopes.
            Kind::Bitbucket => ("site/oauth2/authorize", ""),
        };
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, self.verifier.as_bytes()));
        let query = form(&[
            ("response_type", "code"),
            ("client_id", &self.application.id),
            ("redirect_uri", &self.application.redirect),
            ("scope", scope),
            ("state", &self.state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        format!("{}/{path}?{query}", self.url)
    }

    pub async fn finish(self, code: &str) -> Result<Account> {
        let grant = [("grant_type", "authorization_code"), ("code", code), ("code_verifier", &self.verifier)];
        exchange(self.kind, &self.url, &self.application, &grant, &self.reach).await
    }
}

impl Account {
    pub(crate) fn is_expiring(&self) -> bool {
        self.renewal
            .as_ref()
            .and_then(|it| it.expires)
            .is_some_and(|end| end - MARGIN < Timestamp::now().as_second())
    }
}

impl Accounts {
    /// A refresh token may hold only once, so this is done under the lock, unless another has just done it.
    pub(crate) async fn renew(&self, old: &Account) -> Result<Account> {
        let (lock, mut stored) = (self.file.lock().await?, self.file.read::<Stored>()?);
        let gone =
            || Error::new(ErrorKind::Forbidden, format!("the account at {} has been removed", old.url));
        let present = stored.get(&old.url).ok_or_else(gone)?.clone();
        let is_due = present.token == old.token || present.is_expiring();
        let Some(renewal) = present.renewal.as_ref().filter(|_| is_due) else { return Ok(present) };
        let grant = [("grant_type", "refresh_token"), ("refresh_token", &renewal.token)];
        let mut new = exchange(present.kind, &present.url, &renewal.application, &grant, &self.reach).await?;
        new.renewal.get_or_insert(Renewal { expires: None, ..renewal.clone() });
        new.user = present.user;
        stored.insert(new.url.clone(), new.clone());
        self.file.write(&lock, &stored).map(|()| new)
    }
}

async fn exchange(
    kind: Kind,
    url: &str,
    application: &Application,
    grant: &[(&str, &str)],
    reach: &Reach,
) -> Result<Account> {
    let path = match kind {
        Kind::Github | Kind::Gitea => "login/oauth/access_token",
        Kind::Gitlab => "oauth/token",
        Kind::Bitbucket => "site/oauth2/access_token",
    };
    let (mut request, mut fields) = (http(url, reach)?.post(format!("{url}/{path}")), grant.to_vec());
    fields.push(("redirect_uri", &application.redirect));
    match kind {
        Kind::Bitbucket => request = request.basic_auth(&application.id, application.secret.as_ref()),
        _ => fields.extend([
            ("client_id", &*application.id),
            ("client_secret", application.secret.as_deref().unwrap_or_default()),
        ]),
    }
    let request = request
        .header("Accept", "application/json")
        .header("Content-Type", "application/x-www-form-urlencoded");
    let response = request.body(form(&fields)).send().await.map_err(|error| unreachable(url, error))?;
    let status = response.status();
    let answer: Value =
        serde_json::from_slice(&response.bytes().await.unwrap_or_default()).unwrap_or_default();
    // GitHub refuses with status 200.
    let token = answer["access_token"].as_str().ok_or_else(|| {
        let why =
            answer["error_description"].as_str().or(answer["error"].as_str()).unwrap_or(status.as_str());
        Error::new(ErrorKind::Forbidden, format!("{url} gave no token: {why}. Sign in again"))
    })?;
    let expires =
        answer["expires_in"].as_i64().map(|seconds| Timestamp::now().as_second().saturating_add(seconds));
    let renewal = answer["refresh_token"].as_str().map(|token| Renewal {
        application: application.clone(),
        token: token.into(),
        expires,
    });
    Ok(Account { renewal, ..Account::new(kind, url, token, None)? })
}

/// Without the empty ones.
fn form(fields: &[(&str, &str)]) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| format!("{name}={}", escaped(value))).collect::<Vec<_>>().join("&")
}
