//! The ways in which hosts and models depart from their wire format.

use ironhand_events::ModelSpec;

/// One departure. A [`ModelSpec`] holds each by name, since it shapes the bytes of requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// It passes requests on to other vendors: ids must suit them all, and cache markers reach Claude.
    Gateway,
    /// A call's id must be nine letters and digits.
    NineCharacterIds,
    /// Only the model may speak after a tool's result.
    NoUserAfterResults,
    /// Chat: every reply in the history must have `reasoning_content`, if only an empty one.
    AlwaysReasoningContent,
    /// Chat: reasoning goes back among the parts of the content, and nowhere else.
    ReasoningInContent,
    /// Chat: it refuses the reasoning that it wrote.
    NoReasoningReplay,
    /// Chat: `thinking` turns reasoning off, and the effort `none` is unknown.
    ThinkingSwitch,
    /// The effort goes in `reasoning.effort`.
    NestedEffort,
    /// Messages: the body has a version in place of the model.
    VertexBody,
    /// Gemini before version 3: calls have no ids, and need no signatures.
    UncheckedCalls,
    /// Converse: the model is Claude, whose results have images and a status, and whose thinking has options.
    Claude,
    /// Converse: the effort goes in `reasoningConfig`.
    ReasoningConfig,
    /// Ollama: `think` takes a level, and not only `true`.
    ThinkingLevels,
}

impl Quirk {
    pub(crate) fn is_in(self, spec: &ModelSpec) -> bool {
        spec.quirks.iter().any(|name| name == self.name())
    }

    /// Says whether it is new to `spec`.
    pub(crate) fn add_to(self, spec: &mut ModelSpec) -> bool {
        let is_new = !self.is_in(spec);
        spec.quirks.extend(is_new.then(|| self.name().to_owned()));
        is_new
    }

    /// Logs hold these names, so they cannot change.
    fn name(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::NineCharacterIds => "nine_character_ids",
            Self::NoUserAfterResults => "no_user_after_results",
            Self::AlwaysReasoningContent => "always_reasoning_content",
            Self::ReasoningInContent => "reasoning_in_content",
            Self::NoReasoningReplay => "no_reasoning_replay",
            Self::ThinkingSwitch => "thinking_switch",
            Self::NestedEffort => "nested_effort",
            Self::VertexBody => "vertex_body",
            Self::UncheckedCalls => "unchecked_calls",
            Self::Claude => "claude",
            Self::ReasoningConfig => "reasoning_config",
            Self::ThinkingLevels => "thinking_levels",
        }
    }
}
