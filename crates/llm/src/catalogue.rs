//! What is known about models: context size, prices and abilities.
//!
//! The table is plain text inside the binary, and only the row that is asked for is ever parsed.

mod known;

use ironhand_events::Usage;

pub(crate) use self::known::Known;
use crate::{ConfigError, LlmSettings};

const TABLE: &str = include_str!("../data/catalogue.tsv");

/// What is known about one model. `None` is unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Facts {
    /// The most tokens in a request.
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u32>,
    pub tools: Option<bool>,
    pub vision: Option<bool>,
    pub reasoning: Option<bool>,
    /// Whether OpenAI serves it through Responses alone.
    pub responses_only: bool,
    pub prices: Option<Prices>,
    /// What a request costs instead, all of it, when its input has more than this many tokens.
    pub long_prices: Option<(u64, Prices)>,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// Finds a model by its full name, such as `openai/gpt-4o`.
fn lookup(name: &str) -> Option<Facts> {
    let start = memchr::memmem::find(TABLE.as_bytes(), format!("\n{name}\t").as_bytes())? + 1;
    TABLE[start..].lines().next().map(parse_row)
}

fn parse_row(row: &str) -> Facts {
    fn cell<T: std::str::FromStr>(row: &str, column: usize) -> Option<T> {
        row.split('\t').nth(column)?.parse().ok()
    }
    let flag = |column| cell::<u8>(row, column).map(|flag| flag == 1);
    let prices = |first| {
        let input = cell(row, first)?;
        let [cache_read, cache_write] = [2, 3].map(|offset| cell(row, first + offset).unwrap_or(input));
        Some(Prices { input, output: cell(row, first + 1)?, cache_read, cache_write })
    };
    Facts {
        context_window: cell(row, 1).filter(|&tokens| tokens > 0),
        max_output_tokens: cell(row, 2).filter(|&tokens| tokens > 0),
        tools: flag(3),
        vision: flag(4),
        reasoning: flag(5),
        responses_only: flag(6) == Some(true),
        prices: prices(7),
        long_prices: cell(row, 11).zip(prices(12)),
    }
}

impl Facts {
    /// These facts, with whatever the settings say in their place.
    fn overlaid(mut self, settings: &LlmSettings) -> Result<Self, ConfigError> {
        if settings.context_window == Some(0) {
            return Err(ConfigError::new("llm.context_window", "is 0: raise it, or remove it"));
        }
        self.context_window = settings.context_window.or(self.context_window);
        self.vision = settings.vision.or(self.vision);

        let given = [
            ("llm.input_price", settings.input_price),
            ("llm.output_price", settings.output_price),
            ("llm.cache_read_price", settings.cache_read_price),
            ("llm.cache_write_price", settings.cache_write_price),
        ];
        if given.iter().all(|(_, price)| price.is_none()) {
            return Ok(self);
        }
        for (name, price) in given {
            if let Some(price) = price.filter(|price| !(0.0..f64::INFINITY).contains(price)) {
                let problem = format!("is {price}: give US dollars for a million tokens, from 0 up");
                return Err(ConfigError::new(name, problem));
            }
        }
        let required = |(name, price): (_, Option<f64>), listed: fn(Prices) -> f64| {
            let problem = "is not set, and the model's prices are not known: set it beside the others";
            price.or(self.prices.map(listed)).ok_or_else(|| ConfigError::new(name, problem))
        };
        let input = required(given[0], |prices| prices.input)?;
        let output = required(given[1], |prices| prices.output)?;
        // Vendors price the cache as a share of the input, so a negotiated input price moves it too.
        let in_proportion = |listed: fn(Prices) -> f64| {
            let priced = self.prices.filter(|prices| prices.input > 0.0);
            priced.map_or(input, |prices| listed(prices) * (input / prices.input))
        };
        let cache_read = settings.cache_read_price.unwrap_or(in_proportion(|prices| prices.cache_read));
        let cache_write = settings.cache_write_price.unwrap_or(in_proportion(|prices| prices.cache_write));
        Ok(Self {
            prices: Some(Prices { input, output, cache_read, cache_write }),
            long_prices: None,
            ..self
        })
    }

    /// What one call cost in US dollars, if the prices are known.
    pub fn cost(&self, usage: Usage) -> Option<f64> {
        let long = self.long_prices.filter(|(above, _)| usage.input > *above).map(|(_, prices)| prices);
        let prices = long.or(self.prices)?;
        let uncached = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let parts = [
            (uncached, prices.input),
            (usage.cache_read, prices.cache_read),
            (usage.cache_write, prices.cache_write),
            (usage.output, prices.output),
        ];
        Some(parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_token_has_its_price_and_long_requests_their_tier() {
        let facts = parse_row("x/y\t1000\t\t1\t0\t\t0\t3\t15\t0.3\t3.75\t200000\t6\t20");
        assert_eq!((facts.context_window, facts.max_output_tokens), (Some(1000), None));
        assert_eq!([facts.tools, facts.vision, facts.reasoning], [Some(true), Some(false), None]);
        let mut usage = Usage::new(200_000, 10_000);
        (usage.cache_read, usage.cache_write) = (100_000, 80_000);
        assert_eq!(facts.cost(usage), Some((60_000.0 + 30_000.0 + 300_000.0 + 150_000.0) / 1e6));
        assert_eq!(facts.cost(Usage::new(1_000_000, 1_000_000)), Some(26.0));
        assert_eq!(parse_row("x/y\t1000").cost(usage), None);
    }

    #[test]
    fn only_a_whole_name_matches() {
        assert_eq!(lookup("openai/gpt-4o").unwrap().context_window, Some(128_000));
        assert_eq!([lookup("gpt-4o"), lookup("openai/gpt-4o-"), lookup("")], [None; 3]);
    }
}
