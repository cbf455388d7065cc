//! The numbers in a provider's complaint, which is in lowercase.

/// What comes directly before the size of the window.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is ",           // OpenAI, vLLM, OpenRouter, DeepSeek
    "\"n_ctx\":",                           // llama.cpp
    "available context size (",             // llama.cpp
    "maximum number of tokens allowed (",   // Gemini
    "maximum number of tokens allowed ",    // Gemini
    "maximum prompt length is ",            // xAI
    "too large for model with ",            // Mistral
    "model's context length (",             // Together
    "`max_new_tokens` must be <= ",         // Together
    "n_ctx: ",                              // LM Studio
    "context length of only ",              // LM Studio
    "exceeds the limit of ",                // Copilot
    "exceeded model token limit: ",         // Kimi
    "range of input length should be [1, ", // DashScope
    "configured limit of ",                 // OpenAI
];

/// What comes directly before the most tokens that a reply may have.
const BEFORE_OUTPUT_LIMIT: &[&str] = &[
    "supports at most ",              // OpenAI
    "exceeds the model limit of ",    // Bedrock
    "must be less than or equal to ", // Groq
    "max_tokens is [1, ",             // DeepSeek
];

pub(crate) fn context_limit(complaint: &str) -> Option<u64> {
    // Anthropic compares: `210000 tokens > 200000 maximum`.
    let is_comparison =
        complaint.contains("prompt is too long") || complaint.contains("exceed context limit");
    after_any(complaint, BEFORE_WINDOW).or_else(|| after(complaint, " > ").filter(|_| is_comparison))
}

pub(crate) fn output_limit(complaint: &str) -> Option<u64> {
    let by_anthropic = || after(complaint, " > ").filter(|_| complaint.contains("number of output tokens"));
    let by_vertex = || after(complaint, "(inclusive) to ")?.checked_sub(1);
    after_any(complaint, BEFORE_OUTPUT_LIMIT).or_else(by_anthropic).or_else(by_vertex)
}

pub(crate) fn mentions(complaint: &str, number: u64) -> bool {
    complaint.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.parse() == Ok(number))
}

fn after_any(text: &str, leads: &[&str]) -> Option<u64> {
    leads.iter().find_map(|lead| after(text, lead))
}

/// The number that follows `lead`. It may be quoted, and have commas between its digits.
fn after(text: &str, lead: &str) -> Option<u64> {
    let rest = text.split_once(lead)?.1.trim_start_matches([' ', '`']);
    let digits = rest.chars().take_while(|c| c.is_ascii_digit() || *c == ',').filter(|c| *c != ',');
    digits.collect::<String>().parse().ok().filter(|number| *number > 0)
}
