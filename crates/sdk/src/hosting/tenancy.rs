//! What holds for one person on a team's server.

use std::sync::Arc;

use async_trait::async_trait;
use ironhand_events::Usage;
use ironhand_workspace::HostPattern;
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

const MOST_ITEMS: usize = 200;
const MOST_RUNS: u16 = 1000;

#[derive(Clone)]
pub struct Tenancy {
    /// It names a folder.
    pub person: String,
    pub policy: Policy,
    pub meter: Arc<dyn Meter>,
}

/// What an organisation's admins have decided. It can narrow the server's own settings, and never widens them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The models that may be used, such as `openai/gpt-5` or `anthropic/*`. Null is any.
    pub models: Option<Vec<String>>,
    /// The hosts that people may name for a model, an MCP server or a forge, such as `*.example.org` or `llm:8080`.
    pub addresses: Vec<String>,
    /// Those of the server's images that may be chosen. Null is all.
    pub images: Option<Vec<String>>,
    /// Whether commands can reach the network.
    pub network: bool,
    /// If there are any, commands can reach only these hosts.
    pub allow_hosts: Vec<String>,
    /// For each sandbox.
    pub max_memory_mb: Option<u32>,
    /// For each sandbox.
    pub max_cpus: Option<f64>,
    /// Runs at once, on all servers together. More wait.
    pub max_runs: Option<u16>,
    pub max_runs_per_person: Option<u16>,
    /// US dollars for each calendar month, in UTC.
    pub budget: Option<f64>,
    pub budget_per_person: Option<f64>,
}

/// Is asked before each call to a model, and told after it. Those of delegates, summaries and judges count too.
#[async_trait]
pub trait Meter: Send + Sync {
    /// `expected` is in US dollars, if the model's price is known.
    async fn permit(&self, model: &str, expected: Option<f64>) -> Result<Permit>;
    async fn count(&self, model: &str, usage: Usage, cost: Option<f64>);
}

pub enum Permit {
    Granted,
    /// With a sentence that says whose.
    OverBudget(String),
}

/// Where the addresses that somebody names may lead. Each of its lists has to allow one, and by default it has none.
#[derive(Clone, Default)]
pub struct Reach(Vec<Vec<HostPattern>>);

impl Default for Policy {
    fn default() -> Self {
        Self {
            models: None,
            addresses: ["bitbucket.org", "github.com", "gitlab.com"].map(String::from).into(),
            images: None,
            network: true,
            allow_hosts: Vec::new(),
            max_memory_mb: None,
            max_cpus: None,
            max_runs: None,
            max_runs_per_person: None,
            budget: None,
            budget_per_person: None,
        }
    }
}

impl Policy {
    pub fn check_model(&self, name: &str) -> Result<()> {
        let fits = |pattern: &String| {
            pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
        };
        match &self.models {
            Some(allowed) if !allowed.iter().any(fits) => {
                let choice = if allowed.is_empty() { "none".into() } else { allowed.join(", ") };
                let message =
                    format!("your organisation does not allow the model {name}; it allows {choice}");
                Err(Error::new(ErrorKind::Forbidden, message))
            }
            _ => Ok(()),
        }
    }

    /// Whether a conversation that is open can stay so. The rest is looked at for each run, or each call to a model.
    pub fn gives_same_sandbox(&self, other: &Self) -> bool {
        let Self { max_runs, max_runs_per_person, budget, budget_per_person, .. } = *other;
        Self { max_runs, max_runs_per_person, budget, budget_per_person, ..self.clone() } == *other
    }

    /// What can be told without the server's settings.
    pub(crate) fn check(&self) -> Result<()> {
        let [models, images] = [&self.models, &self.images].map(|list| list.as_deref().unwrap_or_default());
        let is_odd = |name: &String| name.trim_end_matches('*').contains(['*', ' ']) || name.is_empty();
        let problem =
            if [models, images, &self.addresses, &self.allow_hosts].iter().any(|it| it.len() > MOST_ITEMS) {
                format!("a list can have at most {MOST_ITEMS} items")
            } else if let Some(name) = models.iter().find(|name| is_odd(name)) {
                format!("`models` has `{name}`; write a model's name, or its start and then *")
            } else if [self.max_runs, self.max_runs_per_person]
                .iter()
                .flatten()
                .any(|it| !(1..=MOST_RUNS).contains(it))
            {
                format!("a number of runs must be 1 to {MOST_RUNS}, or null for no limit")
            } else if [self.budget, self.budget_per_person].iter().flatten().any(|dollars| *dollars < 0.0) {
                "a budget cannot be below 0".into()
            } else if self.max_memory_mb == Some(0) || self.max_cpus.is_some_and(|cpus| cpus <= 0.0) {
                "memory and processors must be above 0, or null for the server's limit".into()
            } else {
                return Reach::default().within(&self.addresses).map(drop);
            };
        Err(Error::config(problem))
    }
}

impl Reach {
    pub fn within(mut self, hosts: &[String]) -> Result<Self> {
        self.0.push(hosts.iter().map(|host| host.parse().map_err(Error::config)).collect::<Result<_>>()?);
        Ok(self)
    }

    pub fn check(&self, url: &Url) -> Result<()> {
        if self.0.iter().all(|list| list.iter().any(|pattern| pattern.allows_url(url))) {
            return Ok(());
        }
        let (host, port) = (url.host_str().unwrap_or_default(), url.port().map(|port| format!(":{port}")));
        let message = format!(
            "{host}{} is not among the addresses that your organisation allows; ask an admin to add it",
            port.unwrap_or_default()
        );
        Err(Error::new(ErrorKind::Forbidden, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_must_be_on_every_list_with_its_port() {
        let list = |hosts: &[&str]| hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>();
        let reach = Reach::default().within(&list(&["*.example.org", "llm:8080", "other.test"])).unwrap();
        let reach = reach.within(&list(&["*.example.org", "llm:8080"])).unwrap();
        for (url, is_allowed) in [
            ("https://a.example.org/v1", true),
            ("http://A.Example.org", true),
            ("http://llm:8080/v1", true),
            ("http://llm/v1", false),
            ("https://a.example.org:8443", false),
            ("https://example.org", false),
            ("https://anexample.org", false),
            ("https://a.example.org@inner.test/", false),
            ("https://inner.test\\@a.example.org/", false),
            ("https://other.test", false),
        ] {
            assert_eq!(reach.check(&url.parse().unwrap()).is_ok(), is_allowed, "{url}");
        }
    }
}
