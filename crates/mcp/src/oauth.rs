//! OAuth tokens: kept in a private file for each server, and renewed as they expire.

mod login;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use ironhand_tools::Masker;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};

pub use self::login::{await_browser, login};
use crate::{Remote, digest, lock, lock_beside, write_private};

/// One server's file.
#[derive(Clone)]
pub struct Tokens(PathBuf);

#[derive(Serialize, Deserialize)]
struct Saved {
    /// Of the address, so that tokens never go to another server that takes the name.
    audience: String,
    client_secret: Option<String>,
    credentials: StoredCredentials,
}

/// Every token that a connection has used.
#[derive(Clone, Default)]
pub(crate) struct Seen(Arc<Mutex<Vec<String>>>);

impl Tokens {
    pub fn of(data: &Path, server: &str) -> Self {
        Self(data.join("tokens").join(format!("{}.json", digest(server, 16))))
    }

    pub fn exist(&self) -> bool {
        self.0.exists()
    }

    pub fn secrets(&self) -> Vec<String> {
        self.read().map(|saved| saved.secrets()).unwrap_or_default()
    }

    /// Says whether there were any.
    pub fn erase(&self) -> io::Result<bool> {
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// What adds tokens to requests, if the user has logged in to this address.
    pub(crate) async fn manager(
        &self,
        remote: &Remote,
        seen: &Seen,
    ) -> Result<Option<AuthorizationManager>, String> {
        let Some(saved) = self.read().filter(|saved| saved.audience == audience(remote)) else {
            return Ok(None);
        };
        let restored = async {
            let mut manager = new_manager(remote).await?;
            manager.set_credential_store(self.store(remote, saved.client_secret.clone(), seen.clone()));
            if !manager.initialize_from_store().await? {
                return Ok(None);
            }
            if let Some(secret) = saved.client_secret {
                let client = OAuthClientConfig::new(saved.credentials.client_id, remote.url.as_str());
                manager.configure_client(client.with_client_secret(secret))?;
            }
            Ok(Some(manager))
        };
        restored.await.map_err(|error| explain(&error, remote))
    }

    fn store(&self, remote: &Remote, client_secret: Option<String>, seen: Seen) -> Store {
        Store { tokens: self.clone(), audience: audience(remote), client_secret, seen }
    }

    /// A damaged file counts as none, which a new login mends.
    fn read(&self) -> Option<Saved> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }
}

impl Saved {
    fn secrets(&self) -> Vec<String> {
        let response = serde_json::to_value(&self.credentials.token_response).unwrap_or_default();
        let tokens =
            ["access_token", "refresh_token", "id_token"].map(|key| response[key].as_str().map(String::from));
        tokens.into_iter().flatten().chain(self.client_secret.clone()).collect()
    }
}

impl Seen {
    pub(crate) fn masker(&self, server: &str) -> Masker {
        Masker::new(lock(&self.0).iter().map(|token| (format!("mcp.{server}"), token.clone())))
    }

    fn note(&self, saved: &Saved) {
        let mut seen = lock(&self.0);
        seen.extend(saved.secrets());
        seen.sort();
        seen.dedup();
    }
}

/// Reads the file each time, because another process may have renewed the tokens.
struct Store {
    tokens: Tokens,
    audience: String,
    client_secret: Option<String>,
    seen: Seen,
}

#[async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let saved = self.tokens.read().filter(|saved| saved.audience == self.audience);
        Ok(saved.inspect(|saved| self.seen.note(saved)).map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let saved =
            Saved { audience: self.audience.clone(), client_secret: self.client_secret.clone(), credentials };
        self.seen.note(&saved);
        let bytes = serde_json::to_vec(&saved).map_err(store_error)?;
        write_private(&self.tokens.0, &bytes).map_err(store_error)
    }

    /// Asked for when discovery finds another issuer, as it may during an outage. That must not log the user out.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token often works only once.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.tokens.0.clone();
        let held = tokio::task::spawn_blocking(move || lock_beside(&path)).await.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(held.map_err(store_error)?)))
    }
}

/// The user chose this server, and a company's authorisation server often has a private address.
async fn new_manager(remote: &Remote) -> Result<AuthorizationManager, AuthError> {
    AuthorizationManager::new_allowing_private_addresses(remote.url.clone()).await
}

fn audience(remote: &Remote) -> String {
    digest(remote.url.as_str(), 32)
}

fn store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

fn explain(error: &AuthError, remote: &Remote) -> String {
    error.to_string().replace(remote.url.as_str(), &remote.url.origin().ascii_serialization())
}
