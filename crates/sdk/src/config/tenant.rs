//! The server's settings as one person on a team has them: narrowed by a policy, and with their own things.

use std::path::PathBuf;
use std::sync::Arc;

use ironhand_llm::{LlmSettings, Model, is_self_hosted, provider_of};
use ironhand_workspace::{BackendKind, HostPattern};
use serde_json::{Value as Json, json};

use super::{Config, Overview};
use crate::hosting::{Belongings, Brief, Meter, Policy, Reach, Tenancy};
use crate::{Error, Result};

/// They describe the server, and nothing that a person's conversation does.
const UNSHOWN: [&str; 9] =
    ["docker.", "executor", "kubernetes.", "remote.", "server.", "ssh.", "store.", "team.", "secrets"];
const SHOWN_ANYWAY: [&str; 2] = ["server.idle_time", "server.images"];

#[derive(Clone)]
pub(crate) struct Tenant {
    tenancy: Tenancy,
    pub belongings: Belongings,
    reach: Reach,
    /// Where the server's own models are. Those need no admin's leave.
    places: Vec<String>,
}

impl Config {
    /// A project's file could have chosen another backend than the server's.
    pub(crate) fn for_tenant(self, tenancy: Tenancy, backend: BackendKind) -> Result<Self> {
        let mut config = self.set("workspace", backend.name())?.under(&tenancy.policy)?;
        if backend == BackendKind::Docker {
            config = config.set("docker.files", "copy")?;
        }
        let settings = &config.settings;
        let reach = settings.team.addresses.iter().chain([&tenancy.policy.addresses]);
        let reach = reach.into_iter().try_fold(Reach::default(), |reach, hosts| reach.within(hosts))?;
        let places = settings.profiles.values().chain([&settings.llm]).filter_map(place_of).collect();
        config.tenant = Some(Arc::new(Tenant { tenancy, belongings: Belongings::default(), reach, places }));
        let belongings = Belongings::file(&config).read()?;
        Ok(config.with_belongings(belongings))
    }

    pub(crate) fn with_belongings(mut self, belongings: Belongings) -> Self {
        self.tenant = self.tenant.map(|tenant| Tenant { belongings, ..Arc::unwrap_or_clone(tenant) }.into());
        self
    }

    pub(crate) fn belongings(&self) -> Option<&Belongings> {
        self.tenant.as_ref().map(|tenant| &tenant.belongings)
    }

    pub(crate) fn meter(&self) -> Option<Arc<dyn Meter>> {
        self.tenant.as_ref().map(|tenant| tenant.tenancy.meter.clone())
    }

    /// Where the addresses that these settings' user names may lead.
    #[doc(hidden)]
    pub fn reach(&self) -> Reach {
        self.tenant.as_ref().map(|tenant| tenant.reach.clone()).unwrap_or_default()
    }

    /// Whether they are those of one person on a team's server.
    #[doc(hidden)]
    pub fn is_tenants(&self) -> bool {
        self.tenant.is_some()
    }

    /// For what holds a login of these settings' user.
    pub(crate) fn own_data(&self) -> PathBuf {
        match &self.tenant {
            Some(tenant) => self.folders.person(&tenant.tenancy.person),
            None => self.folders.data.clone(),
        }
    }

    /// Fails if a policy names what the server does not have to give.
    pub(crate) fn check_policy(&self, policy: &Policy) -> Result<()> {
        policy.check()?;
        let images = &self.settings.server.images;
        if let Some(image) = policy.images.iter().flatten().find(|image| !images.contains(image)) {
            return Err(Error::config(format!(
                "`images` has {image}, which is not among the server's (server.images)"
            )));
        }
        for host in &policy.allow_hosts {
            if !self.lets_commands_reach(&HostPattern::try_from(host.clone()).map_err(Error::config)?) {
                return Err(Error::config(format!(
                    "`allow_hosts` has {host}, which the server's own settings do not allow"
                )));
            }
        }
        self.clone().under(policy).map(drop)
    }

    /// `place` is what [`place_of`] makes of its settings.
    pub(super) fn check_model(&self, model: &Model, place: Option<String>) -> Result<()> {
        let Some(tenant) = &self.tenant else { return Ok(()) };
        tenant.tenancy.policy.check_model(&model.spec().name)?;
        match place.filter(|place| !tenant.places.contains(place)) {
            Some(_) => tenant.reach.check(&model.endpoint().parse().map_err(Error::config)?),
            None => Ok(()),
        }
    }

    /// Whether a client may give this key of the price of a model at its own address. What a person spends counts
    /// against their organisation too, so they can only name a listed model's.
    pub(super) fn may_price(&self, key: &str, address: &str) -> bool {
        let is_servers = |tenant: &Tenant| tenant.places.iter().any(|place| place == address);
        self.tenant.as_deref().is_none_or(|tenant| key == "base_model" && !is_servers(tenant))
    }

    /// The person's own settings, profiles, servers and skills, under what they have asked for one conversation.
    pub(super) fn with_own(&self, brief: &Brief) -> Brief {
        let (Some(own), mut whole) = (self.belongings(), brief.clone()) else { return brief.clone() };
        for (key, value) in own.settings.iter().filter(|(key, value)| self.vet(key, value).is_ok()) {
            match whole.settings.entry(key.clone()).or_insert(value.clone()) {
                Json::Array(rules) if key == "approvals.deny" => {
                    let more: Vec<_> =
                        value.as_array().into_iter().flatten().filter(|it| !rules.contains(it)).collect();
                    rules.extend(more.into_iter().cloned());
                    rules.retain(|rule| self.settings.approvals.deny.iter().all(|servers| rule != servers));
                }
                _ => {}
            }
        }
        // A stored key must not meet an address that one request names.
        for (name, fields) in &own.profiles {
            let table = format!("profiles.{name}.");
            if brief.settings.keys().all(|key| !key.starts_with(&table)) {
                whole
                    .settings
                    .extend(fields.iter().map(|(field, value)| (format!("{table}{field}"), value.clone())));
            }
        }
        for (name, fields) in &own.mcp_servers {
            whole.mcp_servers.entry(name.clone()).or_insert(fields.clone());
        }
        for (name, text) in &own.skills {
            whole.skills.entry(Belongings::skill_file(name)).or_insert(text.clone());
        }
        whole
    }

    /// Leaves out what is no business of a person's.
    pub(super) fn censor(&self, mut overview: Overview) -> Overview {
        let Some(own) = self.belongings() else { return overview };
        let is_shown =
            |key: &str| SHOWN_ANYWAY.contains(&key) || !UNSHOWN.iter().any(|start| key.starts_with(start));
        overview.settings.retain(|setting| is_shown(&setting.key));
        for setting in overview.settings.iter_mut().filter(|setting| !setting.origins.is_empty()) {
            let origin = if own.settings.contains_key(&setting.key) { "your settings" } else { "the server" };
            setting.origins = vec![origin.into()];
        }
        Overview { files: Vec::new(), ..overview }
    }

    fn under(mut self, policy: &Policy) -> Result<Self> {
        let is_open = |host: &&String| host.parse().is_ok_and(|host| self.lets_commands_reach(&host));
        let hosts: Vec<_> = policy.allow_hosts.iter().filter(is_open).collect();
        if !policy.network || hosts.is_empty() && !policy.allow_hosts.is_empty() {
            self = self.set("sandbox.allow_hosts", "[]")?.set("sandbox.network", false)?;
        } else if !hosts.is_empty() {
            self = self.set("sandbox.allow_hosts", json!(hosts))?;
        }
        for (key, most) in [
            ("sandbox.max_memory_mb", policy.max_memory_mb.map(f64::from)),
            ("sandbox.max_cpus", policy.max_cpus),
        ] {
            // The server's 0 is no limit.
            let own = self.get(key).and_then(|own| json!(own).as_f64()).filter(|own| *own > 0.0);
            if let Some(most) = most.filter(|most| own.is_none_or(|own| *most < own)) {
                self = self.set(key, most)?;
            }
        }
        let mut images = self.settings.server.images.clone();
        images.retain(|image| policy.images.as_ref().is_none_or(|allowed| allowed.contains(image)));
        self.set("server.images", json!(images))
    }

    /// A list may name `host.internal`, and so lead further than an open network does.
    fn lets_commands_reach(&self, host: &HostPattern) -> bool {
        let sandbox = &self.settings.sandbox;
        let is_for_admins = || {
            self.settings
                .team
                .addresses
                .iter()
                .all(|all| all.iter().any(|it| it.parse().as_ref() == Ok(host)))
        };
        sandbox.network
            && (sandbox.allow_hosts.contains(host) || sandbox.allow_hosts.is_empty() && is_for_admins())
    }
}

/// What decides a model's address, unless that is its vendor's.
pub(super) fn place_of(llm: &LlmSettings) -> Option<String> {
    let address = llm.base_url.as_deref().map(str::trim).filter(|url| !url.is_empty());
    let own_host = llm.model.as_deref().map(str::trim).filter(|name| is_self_hosted(name)).map(provider_of);
    address.or(own_host).map(String::from)
}
