//! Telling a host who is calling.
//!
//! Credentials come from settings, variables and files. No metadata service is asked, and no program is run.

pub(crate) mod aws;
pub(crate) mod google;
mod sigv4;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use crate::error::Fault;
use crate::network::Network;
use crate::{ConfigError, ErrorKind};

pub(crate) enum Auth {
    None,
    Key { key: SecretString, header: &'static str, value: HeaderValue },
    Aws(aws::Signer),
    Google(Box<google::Account>),
}

impl Auth {
    /// `header` gives the name and value of the header that carries a key.
    pub(crate) fn key(
        key: &SecretString,
        header: impl Fn(&str) -> (&'static str, String),
    ) -> Result<Self, ConfigError> {
        let (header, value) = header(key.expose_secret());
        let value = sensitive(&value).ok_or_else(|| {
            let problem =
                "or the vendor's key has a line break or a character outside ASCII: copy the key again";
            ConfigError::new(ConfigError::API_KEY, problem)
        })?;
        Ok(Self::Key { key: key.clone(), header, value })
    }

    /// The headers that vouch for one request.
    pub(crate) async fn headers(
        &self,
        url: &Url,
        body: &[u8],
        network: &Network,
    ) -> Result<HeaderMap, Fault> {
        let mut headers = HeaderMap::new();
        let made = match self {
            Self::None => Vec::new(),
            Self::Key { header, value, .. } => {
                headers.insert(*header, value.clone());
                Vec::new()
            }
            Self::Aws(signer) => signer.headers(url, body),
            Self::Google(account) => account.headers(network).await?,
        };
        for (name, value) in made {
            let unfit = || {
                Fault::new(ErrorKind::BadKey, "a credential has a line break or a character outside ASCII")
            };
            headers.insert(name, sensitive(&value).ok_or_else(unfit)?);
        }
        Ok(headers)
    }

    /// Forgets a token that the host no longer takes, and says whether a new one can be had.
    pub(crate) fn expire(&self) -> bool {
        matches!(self, Self::Google(account) if account.forget_token())
    }

    /// Every secret that it holds now.
    pub(crate) fn secrets(&self) -> Vec<SecretString> {
        match self {
            Self::None => Vec::new(),
            Self::Key { key, .. } => vec![key.clone()],
            Self::Aws(signer) => signer.secrets(),
            Self::Google(account) => account.secrets(),
        }
    }

    /// What happened and what to do, when the host refuses it.
    pub(crate) fn refusal(&self) -> (&'static str, &'static str) {
        match self {
            Self::None => ("wants an API key", "Set LLM_API_KEY"),
            Self::Key { .. } => {
                ("refused the API key", "Set LLM_API_KEY to a valid key that may use this model")
            }
            Self::Aws(_) => (
                "refused the AWS credentials",
                "Renew them, and check that they allow bedrock:InvokeModelWithResponseStream for this model",
            ),
            Self::Google(_) => (
                "cannot be used with these Google credentials",
                "Run `gcloud auth application-default login` or renew the file, and check that the account may use Vertex AI",
            ),
        }
    }
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii())?;
    value.set_sensitive(true);
    Some(value)
}
