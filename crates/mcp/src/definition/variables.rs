//! `${NAME}` and `${NAME:-default}`.

pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What a variable holds is not expanded again, and any other `$` is left as it is.
pub(super) fn expand(text: &str, variables: Variables<'_>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        expanded += before;
        let Some((name, default, after)) = reference(after) else {
            expanded += "${";
            rest = after;
            continue;
        };
        let value = variables(name).filter(|value| !value.is_empty() || default.is_none());
        expanded += value.as_deref().or(default).ok_or_else(|| {
            format!("the variable {name} is not set: set it, or give a default, as in ${{{name}:-value}}")
        })?;
        rest = after;
    }
    Ok(expanded + rest)
}

/// The name and default at the start of `text`, and what follows them.
fn reference(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let (inside, after) = text.split_once('}')?;
    let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, value)| (name, Some(value)));
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((name, default, after))
}
