//! Call ids that are unique and legal. One changes only if it must, and always in the same way.

use std::borrow::Cow;
use std::collections::HashSet;

use ironhand_events::ModelSpec;

use super::is_identifier;
use crate::quirk::Quirk;

pub(super) struct Ids<'a> {
    taken: HashSet<Cow<'a, str>>,
    style: Style,
}

/// What the host demands beyond the rules of its format.
#[derive(Clone, Copy)]
enum Style {
    Any,
    Identifier,
    NineCharacters,
}

impl<'a> Ids<'a> {
    pub(super) fn new(spec: &ModelSpec, capacity: usize) -> Self {
        let style = match (Quirk::NineCharacterIds.is_in(spec), Quirk::Gateway.is_in(spec)) {
            (true, _) => Style::NineCharacters,
            (false, true) => Style::Identifier,
            (false, false) => Style::Any,
        };
        Self { taken: HashSet::with_capacity(capacity), style }
    }

    /// The id of a step's call number `index`: `wanted` if it can be.
    pub(super) fn claim(
        &mut self,
        wanted: Option<&'a str>,
        is_own: bool,
        step: u64,
        index: usize,
    ) -> Cow<'a, str> {
        if let Some(id) = wanted.filter(|id| self.style.allows(id, is_own) && self.taken.insert((*id).into()))
        {
            return id.into();
        }
        let mut clashes = 0;
        loop {
            let id = self.style.invent(step, index, clashes);
            if self.taken.insert(id.clone().into()) {
                return id.into();
            }
            clashes += 1;
        }
    }
}

impl Style {
    fn allows(self, id: &str, is_own: bool) -> bool {
        match self {
            Self::Any => !id.is_empty(),
            // Kimi, for one, needs its own `functions.name:0` back.
            Self::Identifier => is_identifier(id) || is_own && !id.is_empty(),
            Self::NineCharacters => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        }
    }

    fn invent(self, step: u64, index: usize, clashes: u64) -> String {
        match self {
            Self::NineCharacters => {
                format!("c{:08x}", (step << 8).wrapping_add(index as u64 + clashes) & 0xffff_ffff)
            }
            Self::Any | Self::Identifier if clashes == 0 => format!("call_{step}_{index}"),
            Self::Any | Self::Identifier => format!("call_{step}_{index}_{clashes}"),
        }
    }
}
