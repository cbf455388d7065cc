//! Each kind of host's URL and credentials.

use percent_encoding::utf8_percent_encode;
use reqwest::Url;

use super::choice::Choice;
use crate::auth::{Auth, aws, google};
use crate::endpoint::{self, API_VERSION};
use crate::format::{Format, RESERVED};
use crate::hosts::Address;
use crate::settings::{Env, first_variable, setting_or, variable};
use crate::{ConfigError, LlmSettings};

pub(super) struct Locator<'a> {
    pub choice: &'a Choice,
    pub format: &'static dyn Format,
    pub settings: &'a LlmSettings,
    pub env: Env<'a>,
}

impl Locator<'_> {
    pub(super) fn locate(&self) -> Result<(Url, Auth), ConfigError> {
        let base = match (&self.choice.base_url, self.choice.host.map(|host| host.address)) {
            (_, Some(Address::Azure)) => return self.azure(),
            (_, Some(Address::Bedrock)) => return self.bedrock(),
            (_, Some(Address::Vertex)) => return self.vertex(),
            (Some(url), _) => url.clone(),
            (None, Some(Address::Fixed { origin, path })) => endpoint::parse(&[origin, path].concat())?,
            (None, Some(Address::Own { variables, default })) => {
                let default = endpoint::parse(default)?;
                self.url_in(variables, default.port())?.unwrap_or(default)
            }
            (None, None) => return Err(ConfigError::NoModel),
        };
        Ok((self.below(base), self.key(|key| self.format.key_header(key))?))
    }

    fn azure(&self) -> Result<(Url, Auth), ConfigError> {
        self.require_format(&["chat", "responses"], "Azure OpenAI")?;
        let base = match &self.choice.base_url {
            Some(url) => url.clone(),
            None => self.url_in(&["AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"], None)?.ok_or_else(|| {
                let problem = "is not set: set it, or AZURE_API_BASE, to https://RESOURCE.openai.azure.com";
                ConfigError::new(ConfigError::BASE_URL, problem)
            })?,
        };
        let is_dated = base.query_pairs().any(|(name, _)| name == API_VERSION);
        let version = setting_or(&self.settings.api_version, self.env, &["AZURE_API_VERSION"])
            .filter(|version| !is_dated && !["v1", "preview", "latest"].contains(&version.as_str()));
        let mut url = self.complete(base, |base| {
            let (root, rest) = base.rsplit_once("/openai").unwrap_or((base, ""));
            let named = utf8_percent_encode(&self.choice.wire_name, RESERVED).to_string();
            let deployment = rest.strip_prefix("/deployments/").unwrap_or(&named);
            let route = match (is_dated || version.is_some(), self.format.name()) {
                (false, _) => "/v1".to_owned(),
                (true, "chat") => format!("/deployments/{deployment}"),
                (true, _) => String::new(),
            };
            format!("{root}/openai{route}{}", self.format.suffix())
        });
        if let Some(version) = version {
            url.query_pairs_mut().append_pair(API_VERSION, &version);
        }
        Ok((url, self.key(|key| ("api-key", key.to_owned()))?))
    }

    fn bedrock(&self) -> Result<(Url, Auth), ConfigError> {
        self.require_format(&["converse"], "Bedrock")?;
        let profile = aws::Profile::new(self.settings, self.env);
        let in_arn = self.choice.wire_name.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2));
        let region = in_arn
            .map(str::to_owned)
            .or_else(|| {
                setting_or(
                    &self.settings.region,
                    self.env,
                    &["AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION"],
                )
            })
            .or_else(|| profile.region())
            .ok_or_else(|| {
                ConfigError::new("llm.region", "is not set: set it, or AWS_REGION, to one such as us-east-1")
            })?;
        check_region(&region)?;
        let base = self.base_or(&format!("https://bedrock-runtime.{region}.amazonaws.com"))?;
        let auth = match self.choice.key {
            Some(_) => self.key(|key| self.format.key_header(key))?,
            None => Auth::Aws(aws::Signer::new(profile, region, self.env)?),
        };
        Ok((self.below(base), auth))
    }

    fn vertex(&self) -> Result<(Url, Auth), ConfigError> {
        self.require_format(&["gemini", "messages"], "Vertex AI")?;
        let model = &self.choice.wire_name;
        if model.contains('/') {
            let problem = format!("is `{}`: on Vertex AI, use a Gemini or a Claude model", self.choice.name);
            return Err(ConfigError::new(ConfigError::MODEL, problem));
        }
        let account =
            self.choice.key.is_none().then(|| google::Account::find(self.settings, self.env)).transpose()?;
        let project =
            setting_or(&self.settings.project, self.env, &["VERTEXAI_PROJECT", "GOOGLE_CLOUD_PROJECT"])
                .or_else(|| account.as_ref()?.project.clone())
                .ok_or_else(|| {
                    ConfigError::new(
                        "llm.project",
                        "is not set: set it, or VERTEXAI_PROJECT, to the project's id",
                    )
                })?;
        let region =
            setting_or(&self.settings.region, self.env, &["VERTEXAI_LOCATION", "GOOGLE_CLOUD_LOCATION"]);
        let region = region.as_deref().unwrap_or("global");
        check_region(region)?;
        let base = self.base_or(&match region {
            "global" => "https://aiplatform.googleapis.com".to_owned(),
            "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com"),
            _ => format!("https://{region}-aiplatform.googleapis.com"),
        })?;
        let (publisher, method) = match self.format.name() {
            "messages" => ("anthropic", ":streamRawPredict"),
            _ => ("google", self.format.suffix()),
        };
        let url = self.complete(base, |base| {
            let (base, project) =
                (if base.is_empty() { "/v1" } else { base }, utf8_percent_encode(&project, RESERVED));
            format!(
                "{base}/projects/{project}/locations/{region}/publishers/{publisher}/models/{model}{method}"
            )
        });
        let auth = match account {
            Some(account) => Auth::Google(Box::new(account)),
            None => self.key(|token| ("authorization", format!("Bearer {token}")))?,
        };
        Ok((url, auth))
    }

    /// The format's endpoint below `base`.
    fn below(&self, base: Url) -> Url {
        self.complete(base, |base| self.format.path(base, &self.choice.wire_name))
    }

    /// `path` lengthens the path of a base URL, unless that is already an endpoint's.
    fn complete(&self, mut url: Url, path: impl Fn(&str) -> String) -> Url {
        if !url.path().ends_with(self.format.suffix()) {
            url.set_path(&path(url.path().trim_end_matches('/')));
        }
        if let Some((name, value)) = self.format.query()
            && url.query_pairs().all(|(given, _)| given != name)
        {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    fn base_or(&self, default: &str) -> Result<Url, ConfigError> {
        self.choice.base_url.clone().map_or_else(|| endpoint::parse(default), Ok)
    }

    /// The address in the first of `variables` that is set. Given a usual `port`, a bare host name will do.
    fn url_in(&self, variables: &[&'static str], port: Option<u16>) -> Result<Option<Url>, ConfigError> {
        let Some(name) = variables.iter().find(|name| variable(self.env, name).is_some()) else {
            return Ok(None);
        };
        let address = first_variable(self.env, variables).unwrap_or_default();
        let (host, has_port) =
            (address.trim_end_matches('/'), address.rsplit(']').next().is_some_and(|end| end.contains(':')));
        let address = match port.filter(|_| !address.contains("://")) {
            Some(_) if has_port => format!("http://{host}"),
            Some(port) => format!("http://{host}:{port}"),
            None => address,
        };
        endpoint::parse_as(name, &address).map(Some)
    }

    fn key(&self, header: impl Fn(&str) -> (&'static str, String)) -> Result<Auth, ConfigError> {
        self.choice.key.as_ref().map_or(Ok(Auth::None), |key| Auth::key(key, header))
    }

    fn require_format(&self, names: &[&str], host: &str) -> Result<(), ConfigError> {
        if names.contains(&self.format.name()) {
            return Ok(());
        }
        let problem = format!(
            "is `{}`, which is not offered for {host}: use {}",
            self.format.name(),
            names.join(" or ")
        );
        Err(ConfigError::new("llm.api", problem))
    }
}

/// A region becomes part of the name of the server that gets the credentials.
fn check_region(region: &str) -> Result<(), ConfigError> {
    if !region.is_empty() && region.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
        return Ok(());
    }
    Err(ConfigError::new(
        "llm.region",
        format!("is `{region}`: use only lowercase letters, digits and hyphens"),
    ))
}
