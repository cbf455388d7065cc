//! The settings that make a server one for many people.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ironhand_events::TimeLimit;
use schemars::JsonSchema;
use serde::Deserialize;

/// Sign-in and organisations for `ironhand serve`. Without `issuer`, a server has one user.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TeamSettings {
    /// The OpenID provider's issuer, such as `https://accounts.google.com`.
    pub issuer: Option<String>,
    /// What the server is registered as there. Its secret is IRONHAND_OIDC_SECRET.
    pub client_id: Option<String>,
    /// Where people reach the server, such as `https://ironhand.example.org`.
    pub url: Option<String>,
    /// Where people's projects are kept, apart from the server's roots.
    pub folder: Option<PathBuf>,
    /// How long a sign-in lasts.
    #[schemars(extend("default" = "12h"))]
    pub session_time: TimeLimit,
    /// Take the provider's e-mail addresses as verified even if it does not say so.
    pub trust_emails: bool,
    /// If set, admins can let people's addresses lead only to these hosts.
    pub addresses: Option<Vec<String>>,
    /// By their names, in lower-case letters, digits and hyphens.
    pub organisations: BTreeMap<String, OrganisationSettings>,
    /// Tasks from Slack.
    pub slack: SlackSettings,
    /// Tasks from Jira Cloud.
    pub jira: JiraSettings,
}

/// People who share admins, a policy and a budget.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OrganisationSettings {
    /// The e-mail addresses of those who are always its admins.
    pub admins: Vec<String>,
    /// Whoever has an address at one of these, such as `example.org`, becomes a member by signing in.
    pub domains: Vec<String>,
}

/// IRONHAND_SLACK_SECRET and IRONHAND_SLACK_TOKEN turn it on.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SlackSettings {
    /// The address of its Web API.
    pub api: String,
}

/// It also needs IRONHAND_JIRA_SECRET and IRONHAND_JIRA_TOKEN.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JiraSettings {
    /// The site, such as `https://example.atlassian.net`.
    pub url: Option<String>,
    /// The e-mail address of the account that comments, whose API token is IRONHAND_JIRA_TOKEN.
    pub email: Option<String>,
    /// The label that starts a conversation.
    pub label: String,
    /// What a comment for the agent begins with.
    pub mention: String,
}

impl Default for TeamSettings {
    fn default() -> Self {
        let (issuer, client_id, url, folder, trust_emails, addresses, organisations, slack, jira) =
            Default::default();
        let session_time = TimeLimit::seconds(12 * 3600);
        Self {
            issuer,
            client_id,
            url,
            folder,
            session_time,
            trust_emails,
            addresses,
            organisations,
            slack,
            jira,
        }
    }
}

impl Default for SlackSettings {
    fn default() -> Self {
        Self { api: "https://slack.com/api".into() }
    }
}

impl Default for JiraSettings {
    fn default() -> Self {
        Self { url: None, email: None, label: "ironhand".into(), mention: "@ironhand".into() }
    }
}
