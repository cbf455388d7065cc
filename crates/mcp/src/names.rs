//! Names that every provider and Python accept: `server__tool`.
//!
//! A server's part is unique and holds no `__`, so a tool's name does not depend on which other servers are up.

use crate::digest;

const MAX_NAME: usize = 64;
const MAX_PREFIX: usize = 24;
const DIGEST: usize = 8;

/// One prefix for each server. Where two would be alike, the earlier keeps the plain one.
pub(crate) fn prefixes<'a>(servers: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut prefixes = Vec::new();
    for server in servers {
        let mut prefix =
            legal(server).split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        if !prefix.starts_with(|c: char| c.is_ascii_alphabetic()) {
            prefix = format!("mcp{prefix}");
        }
        while prefix.len() > MAX_PREFIX || prefixes.contains(&prefix) {
            let mark = digest(&format!("{server}\0{prefix}"), DIGEST);
            prefix.truncate(MAX_PREFIX - DIGEST - 1);
            prefix = format!("{}_{mark}", prefix.trim_end_matches('_'));
        }
        prefixes.push(prefix);
    }
    prefixes
}

/// One name for each of a server's distinct `tools`, whatever their order.
pub(crate) fn tool_names(prefix: &str, tools: &[&str], taken: &[String]) -> Vec<String> {
    let plain: Vec<_> = tools.iter().map(|tool| format!("{prefix}__{}", legal(tool))).collect();
    let name = |(tool, name): (&&str, &String)| {
        let yields = legal(tool) != *tool && plain.iter().filter(|other| *other == name).count() > 1;
        if name.len() <= MAX_NAME && !yields && !taken.contains(name) {
            return name.clone();
        }
        let (mut name, stem) = (name.clone(), &name[..name.len().min(MAX_NAME - DIGEST - 1)]);
        while plain.contains(&name) || taken.contains(&name) {
            name = format!("{stem}_{}", digest(&format!("{tool}\0{name}"), DIGEST));
        }
        name
    };
    tools.iter().zip(&plain).map(name).collect()
}

fn legal(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn awkward_names_become_unique_identifiers_in_any_order() {
        let long = "x".repeat(80);
        let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
        let mut tools = vec!["get_it", "get-it", "get it", "", "_", "搜索", "查找", "mine", &long_a, &long_b];
        let (taken, mut all) = (["a__mine".to_owned()], HashSet::new());
        for prefix in prefixes(["a", "a_", "a-", "a__get", "1", "", "服务", &long_a, &long_b]) {
            let names = tool_names(&prefix, &tools, &taken);
            tools.reverse();
            assert!(tool_names(&prefix, &tools, &taken).iter().rev().eq(&names));
            for name in names {
                assert!(name.len() <= 64 && legal(&name) == name && !taken.contains(&name), "{name}");
                assert!(name.starts_with(|c: char| c.is_ascii_alphabetic()), "{name}");
                assert!(all.insert(name));
            }
        }
    }

    #[test]
    fn ordinary_names_stay_readable() {
        assert_eq!(prefixes(["my-notes", "2fa"]), ["my_notes", "mcp2fa"]);
        let names = tool_names("a", &["get-sum", "get it", "get_it"], &[]);
        assert_eq!([&names[0], &names[2]], ["a__get_sum", "a__get_it"]);
    }
}
