//! The `mcpServers` format. No error here repeats a value, since any may be a credential.

mod secrets;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value};

use self::variables::{Variables, expand};

/// One server, as it is written.
#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub fields: Value,
}

/// How to reach a server, with its variables filled in. It has no `Debug`, because it holds credentials.
#[derive(Clone)]
pub enum Definition {
    Program(Program),
    Remote(Remote),
}

#[derive(Clone)]
pub struct Program {
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<String>,
}

#[derive(Clone)]
pub struct Remote {
    pub url: Url,
    pub(crate) headers: Vec<(HeaderName, HeaderValue)>,
    pub(crate) oauth: OAuthClient,
}

/// For an authorisation server that does not let clients register themselves.
#[derive(Clone)]
pub(crate) struct OAuthClient {
    pub id: Option<String>,
    pub secret: Option<String>,
    pub scopes: Vec<String>,
    pub port: u16,
}

/// The top of a file. An empty file has no servers.
pub fn parse_document(text: &str) -> Result<Map<String, Value>, String> {
    match serde_json::from_str(text) {
        Ok(Value::Object(document)) => Ok(document),
        Ok(_) => Err("must be an object, such as {\"mcpServers\": {}}".into()),
        Err(_) if text.trim().is_empty() => Ok(Map::new()),
        Err(error) => Err(format!(
            "is not JSON: {error}. JSON needs straight double quotes, and has no comments or trailing commas"
        )),
    }
}

/// A file's servers, in order of name.
pub fn entries(document: &Map<String, Value>) -> Result<Vec<Entry>, String> {
    let servers = match document.get("mcpServers") {
        Some(Value::Object(servers)) => servers,
        Some(_) => return Err("must have an object as `mcpServers`, from names to servers".into()),
        None if document.values().any(|value| value.is_object() || value.is_array()) => {
            return Err("has no `mcpServers`: put the servers under that key".into());
        }
        None => return Ok(Vec::new()),
    };
    let mut entries: Vec<_> =
        servers.iter().map(|(name, fields)| Entry { name: name.clone(), fields: fields.clone() }).collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

impl Entry {
    pub fn is_enabled(&self) -> bool {
        self.fields["enabled"] != false && self.fields["disabled"] != true
    }

    /// Whether it gets nothing from the host: no variables, and for a program only the sandbox.
    pub fn is_sandboxed(&self) -> bool {
        self.fields["sandbox"] == true
    }

    pub fn is_remote(&self) -> bool {
        !self.fields["url"].is_null()
    }

    pub fn description(&self) -> Option<&str> {
        self.fields["description"].as_str()
    }

    /// Checks the entry, and fills in `${NAME}` from `variables`.
    pub fn resolve(&self, variables: Variables<'_>) -> Result<Definition, String> {
        let fields = Fields { object: &self.fields, variables };
        let is_flag = |key: &&str| matches!(self.fields[key], Value::Null | Value::Bool(_));
        if let Some(key) = ["enabled", "disabled", "sandbox"].into_iter().find(|key| !is_flag(key)) {
            return Err(format!("`{key}` must be true or false, without quotes"));
        }
        let transport = fields.text("transport")?.or(fields.text("type")?);
        let transport = transport.map(|name| name.to_lowercase().replace(['-', '_'], ""));
        match (fields.text("command")?, fields.text("url")?, transport.as_deref()) {
            (_, _, Some("sse")) => {
                Err("the old `sse` transport is not supported: use `http`, whose address often ends in /mcp"
                    .into())
            }
            (Some(command), None, None | Some("stdio")) => fields.program(command).map(Definition::Program),
            (None, Some(url), None | Some("http" | "shttp" | "streamablehttp")) => {
                fields.remote(&url).map(Definition::Remote)
            }
            (Some(_), Some(_), _) => Err("it has both a `command` and a `url`: remove one".into()),
            (None, None, _) => Err("it needs a `command` or a `url`".into()),
            _ => Err("its transport must be `stdio` with a `command`, or `http` with a `url`".into()),
        }
    }
}

struct Fields<'a> {
    object: &'a Value,
    variables: Variables<'a>,
}

impl Fields<'_> {
    fn program(&self, command: String) -> Result<Program, String> {
        let env = self.map("env")?;
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        if env.keys().any(|name| name.is_empty() || !name.chars().all(is_legal)) {
            return Err("the names in `env` must be of letters, digits and _".into());
        }
        Ok(Program { command, args: self.list("args")?, env, cwd: self.text("cwd")? })
    }

    fn remote(&self, url: &str) -> Result<Remote, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("`url` must be an address that starts with https:// or http://")?;
        let bearer = self.text("auth")?.filter(|auth| !auth.eq_ignore_ascii_case("oauth"));
        let bearer = bearer.map(|token| ("Authorization".to_owned(), format!("Bearer {token}")));
        let header = |(name, value): (String, String)| {
            let name = HeaderName::try_from(name.trim())
                .map_err(|_| "the names in `headers` must be of letters, digits and -")?;
            let mut value = HeaderValue::try_from(value.trim())
                .map_err(|_| format!("the header `{name}` must be one line of plain text"))?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        let headers = self.map("headers")?.into_iter().chain(bearer).map(header);
        let oauth = Fields { object: &self.object["oauth"], variables: self.variables };
        let port = oauth.text("callbackPort")?.map_or(Ok(0), |port| port.parse());
        Ok(Remote {
            url,
            headers: headers.collect::<Result<_, String>>()?,
            oauth: OAuthClient {
                id: oauth.text("clientId")?,
                secret: oauth.text("clientSecret")?,
                scopes: oauth.list("scopes")?,
                port: port.map_err(|_| "`callbackPort` must be a number up to 65535")?,
            },
        })
    }

    fn text(&self, key: &str) -> Result<Option<String>, String> {
        let text = Some(&self.object[key]).filter(|value| !value.is_null());
        let text = text.map(|value| self.scalar(key, value, "text")).transpose()?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    fn list(&self, key: &str) -> Result<Vec<String>, String> {
        let wanted = "a list of texts, such as [\"a\", \"b\"]";
        match &self.object[key] {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => items.iter().map(|item| self.scalar(key, item, wanted)).collect(),
            _ => Err(format!("`{key}` must be {wanted}")),
        }
    }

    fn map(&self, key: &str) -> Result<BTreeMap<String, String>, String> {
        let wanted = "an object of texts, such as {\"NAME\": \"value\"}";
        let pair = |(name, value): (&String, &Value)| Ok((name.clone(), self.scalar(key, value, wanted)?));
        match &self.object[key] {
            Value::Null => Ok(BTreeMap::new()),
            Value::Object(fields) => fields.iter().map(pair).collect(),
            _ => Err(format!("`{key}` must be {wanted}")),
        }
    }

    fn scalar(&self, key: &str, value: &Value, wanted: &str) -> Result<String, String> {
        match value {
            Value::String(text) if !text.contains('\0') => expand(text, self.variables),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("`{key}` must be {wanted}")),
        }
    }
}

impl Remote {
    pub(crate) fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
    }
}
