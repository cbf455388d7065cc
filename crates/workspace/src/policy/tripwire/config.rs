//! Tells git settings that could run a program from those that everyday commands write.

/// By section. `git init`, `clone`, `remote add`, `branch` and the like write these.
const HARMLESS: [(&str, &[&str]); 8] = [
    ("branch", &["remote", "pushremote", "merge", "rebase", "description"]),
    (
        "core",
        &[
            "repositoryformatversion",
            "filemode",
            "bare",
            "logallrefupdates",
            "ignorecase",
            "symlinks",
            "autocrlf",
            "eol",
            "sparsecheckout",
            "sparsecheckoutcone",
        ],
    ),
    ("extensions", &["objectformat", "refstorage", "worktreeconfig"]),
    ("index", &["sparse"]),
    ("pull", &["rebase", "ff"]),
    ("remote", &["url", "fetch", "tagopt"]),
    ("submodule", &["url", "active"]),
    ("user", &["name", "email"]),
];

/// Every line that is not plainly harmless, with its section's header. Unusual syntax is never harmless.
pub(super) fn risky_lines(config: &str) -> Vec<String> {
    let (mut risky, mut header) = (Vec::new(), "");
    for line in config.lines().map(str::trim_ascii).filter(|line| !line.is_empty()) {
        if line.starts_with('[') {
            header = line;
            if section_name(header).is_some() {
                continue;
            }
        }
        if !section_name(header).is_some_and(|section| is_harmless(section, line)) {
            risky.push(format!("{header} {line}"));
        }
        // The next line is part of this one, whatever it looks like.
        if line.ends_with('\\') {
            return vec![config.into()];
        }
    }
    risky
}

/// The name in `[name]` or `[name "subsection"]`, if that is the whole line.
fn section_name(header: &str) -> Option<&str> {
    let inside = header.strip_prefix('[')?.strip_suffix(']').filter(|inside| !inside.contains(']'))?;
    inside.split(' ').next()
}

fn is_harmless(section: &str, line: &str) -> bool {
    let Some((key, value)) = line.split_once('=') else { return false };
    let is_listed = HARMLESS.iter().any(|(name, keys)| {
        name.eq_ignore_ascii_case(section) && keys.iter().any(|k| k.eq_ignore_ascii_case(key.trim_ascii()))
    });
    // `helper::address` names a program. Git drops quotes, so they could split the colons.
    is_listed && !value.replace('"', "").contains("::")
}

#[cfg(test)]
mod tests {
    use super::risky_lines;

    #[test]
    fn only_plain_and_known_settings_are_harmless() {
        let everyday = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = git@host:a/b.git\n\n[alias]\n";
        assert_eq!(risky_lines(everyday), [""; 0]);
        for risky in [
            "[core]\nfsmonitor = run",
            "[core] fsmonitor = run",
            "[core] fsmonitor = run #]",
            "[alias]\nname = !run",
            "[include]\npath = more",
            "[remote \"a\"]\nurl = ext:\":\"run",
            "[alias]\n[user]\nname = a\\\n[user]\nemail = b",
        ] {
            assert_ne!(risky_lines(risky), [""; 0], "{risky}");
        }
    }
}
