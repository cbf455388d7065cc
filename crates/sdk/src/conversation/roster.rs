//! The models of one conversation, and which of them is asked.

use ironhand_llm::Model;

use crate::config::Providers;
use crate::{Config, Error, Result};

/// The share of a window that a request may take. The rest is for the reply, and for error in our estimate.
const REQUEST_SHARE: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Agent,
    Summary,
    Vision,
    Judge,
}

/// A model, with what has been learnt about it.
pub(super) struct Seat {
    pub model: Model,
    /// The context window, as far as it is known. An overflow corrects the catalogue.
    pub window: Option<u64>,
}

pub(super) struct Roster {
    /// The agent's model, then its fallbacks.
    chain: Vec<Seat>,
    current: usize,
    summary: Option<Seat>,
    summary_has_failed: bool,
    vision: Option<Seat>,
    judge: Option<Seat>,
}

impl Roster {
    pub(super) fn new(config: &Config, providers: &Providers) -> Result<Self> {
        let named =
            |setting, name: &String| config.named_model(setting, name.trim(), providers).map(Seat::new);
        let role =
            |setting, name: &Option<String>| name.as_ref().map(|name| named(setting, name)).transpose();
        let (roles, mut chain) = (&config.settings.roles, vec![Seat::new(config.agent_model(providers)?)]);
        for name in &config.settings.fallback {
            chain.push(named("fallback", name)?);
        }
        role("roles.delegate", &roles.delegate)?;
        let (summary, vision) =
            (role("roles.summary", &roles.summary)?, role("roles.vision", &roles.vision)?);
        Ok(Self {
            chain,
            current: 0,
            summary,
            summary_has_failed: false,
            vision,
            judge: role("roles.judge", &roles.judge)?,
        })
    }

    /// A role without a model of its own is played by the agent's.
    pub(super) fn seat(&mut self, role: Role) -> &mut Seat {
        let own = match role {
            Role::Agent => None,
            Role::Summary => self.summary.as_mut().filter(|_| !self.summary_has_failed),
            Role::Vision => self.vision.as_mut(),
            Role::Judge => self.judge.as_mut(),
        };
        own.unwrap_or(&mut self.chain[self.current])
    }

    pub(super) fn has_vision_model(&self) -> bool {
        self.vision.is_some()
    }

    pub(super) fn can_fall_back(&self, role: Role) -> bool {
        self.has_own_summariser(role)
            || matches!(role, Role::Agent | Role::Summary) && self.current + 1 < self.chain.len()
    }

    /// Gives the role to the next model in line, until the run ends.
    pub(super) fn fall_back(&mut self, role: Role) {
        if self.has_own_summariser(role) {
            self.summary_has_failed = true;
        } else if self.can_fall_back(role) {
            self.current += 1;
        }
    }

    pub(super) fn return_to_first_choices(&mut self) {
        (self.current, self.summary_has_failed) = (0, false);
    }

    pub(super) fn replace_agent(&mut self, model: Model) {
        (self.chain[0], self.current) = (Seat::new(model), 0);
    }

    pub(super) fn models(&self) -> impl Iterator<Item = &Model> {
        self.chain.iter().chain(&self.summary).chain(&self.vision).chain(&self.judge).map(|seat| &seat.model)
    }

    fn has_own_summariser(&self, role: Role) -> bool {
        role == Role::Summary && self.summary.is_some() && !self.summary_has_failed
    }
}

impl Seat {
    fn new(model: Model) -> Self {
        Self { window: model.facts().context_window, model }
    }

    /// The most tokens that a request should have.
    pub(super) fn room(&self) -> Option<u64> {
        self.window.map(|window| (window as f64 * REQUEST_SHARE) as u64)
    }

    /// Takes note that a request of about `tokens` was too long.
    pub(super) fn overflowed(&mut self, tokens: u64, named_limit: Option<u64>) {
        self.window = Some(named_limit.map_or(tokens, |limit| limit.min(tokens)));
    }
}

/// A limit on cost means nothing for a model without prices.
pub(super) fn require_prices(model: &Model) -> Result<()> {
    model.facts().prices.map(drop).ok_or_else(|| {
        Error::config(format!(
            "max_cost cannot be kept, because the price of {} is unknown. Set llm.input_price and \
             llm.output_price (or the same keys in its profile) to US dollars for a million tokens",
            model.spec().name
        ))
    })
}
