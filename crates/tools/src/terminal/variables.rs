//! Which variables a command expects the shell to have.

use std::collections::BTreeSet;

/// Every bash has these, and those that begin with `BASH`.
const BASHS_OWN: [&str; 20] = [
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "SHELL",
    "RANDOM",
    "SECONDS",
    "LINENO",
    "UID",
    "EUID",
    "PPID",
    "HOSTNAME",
    "OSTYPE",
    "IFS",
    "REPLY",
    "PIPESTATUS",
    "EPOCHSECONDS",
    "EPOCHREALTIME",
    "OPTARG",
    "TERM",
];

/// Those that it reads with no fallback and names in no other way, as an assignment, a loop or `read` would.
pub(super) fn taken_for_granted(command: &str) -> Vec<String> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut read, mut named, mut at) = (BTreeSet::new(), BTreeSet::new(), 0);
    while let Some(start) = command[at..].find(is_in_name).map(|found| at + found) {
        at = command[start..].find(|c| !is_in_name(c)).map_or(command.len(), |length| start + length);
        let (before, name, after) = (&command[..start], &command[start..at], &command[at..]);
        let has_fallback = after.trim_start_matches(':').starts_with(['-', '=', '?', '+']);
        match before.strip_suffix('$').or(before.strip_suffix("${").filter(|_| !has_fallback)) {
            Some(rest) if !rest.ends_with('\\') => _ = read.insert(name),
            Some(_) => {}
            None if before.ends_with(['/', '.', '-']) || after.starts_with(['/', '.', '-']) => {}
            None => _ = named.insert(name),
        }
    }
    let is_variable = |name: &&&str| {
        !name.starts_with(|c: char| c.is_ascii_digit())
            && !name.starts_with("BASH")
            && !BASHS_OWN.contains(name)
    };
    read.difference(&named).filter(is_variable).map(|name| name.to_string()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_the_command_does_not_supply_counts() {
        for (command, needed) in [
            ("rm -rf ./$OUT/* \"${dir%/}\" build/dir", &["OUT", "dir"][..]),
            ("OUT=build; for f in $OUT/*; do read -r line; echo $f $line; done", &[]),
            (r"echo ${A:-x} ${B?} \$C $1 $? $$ $PWD $BASHPID $(ls) é$", &[]),
        ] {
            assert_eq!(super::taken_for_granted(command), needed, "{command}");
        }
    }
}
