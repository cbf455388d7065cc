//! Spots errors in a command's output that the sandbox may have caused.

use std::path::Path;

use ironhand_workspace::Description;

const NOT_FOUND: &str = "No such file or directory";
/// Where people keep their own files.
const PERSONAL_FOLDERS: [&str; 7] = ["/home", "/root", "/mnt", "/media", "/srv", "/data", "/var/tmp"];

pub(super) fn is_reported(output: &str, sandbox: &Description) -> bool {
    output.lines().any(|line| {
        sandbox.denial_signs.iter().any(|sign| is_error(line, sign))
            || sandbox.hides_folders && is_error(line, NOT_FOUND) && names_hidden_path(line, sandbox)
    })
}

/// Tells an error message from source code that quotes one.
fn is_error(line: &str, sign: &str) -> bool {
    line.split_once(sign).is_some_and(|(before, after)| {
        let is_cause_on_its_own = before.trim().is_empty() && after.starts_with(" (os error");
        (is_cause_on_its_own || [": ", "] "].iter().any(|lead| before.ends_with(lead)))
            && !after.starts_with(['"', '\''])
            && !after.contains("publickey")
    })
}

fn names_hidden_path(line: &str, sandbox: &Description) -> bool {
    let mut words = line.split([' ', ':', '\'', '"', '`', '‘', '’']).map(Path::new);
    words.any(|path| {
        PERSONAL_FOLDERS.iter().any(|folder| path.starts_with(folder))
            // The workspace's own path may hold a space, and so be only the start of a word here.
            && !sandbox.root.as_os_str().as_encoded_bytes().starts_with(path.as_os_str().as_encoded_bytes())
            && ![&sandbox.root, &sandbox.home].iter().any(|own| path.starts_with(own))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_errors_about_forbidden_places_count() {
        let sandbox = Description {
            root: "/home/u/my work".into(),
            home: "/home/u/.cache/home".into(),
            denial_signs: &["Permission denied"],
            hides_folders: true,
            ..Description::default()
        };
        for (line, is_denial) in [
            ("touch: cannot touch '/x': Permission denied", true),
            ("PermissionError: [Errno 13] Permission denied: '/x'", true),
            ("  Permission denied (os error 13)", true),
            ("bash: /home/u/notes/a: No such file or directory", true),
            ("    raise OSError(\"Permission denied\")", false),
            ("git@host: Permission denied (publickey).", false),
            ("cat: '/home/u/my work/a': No such file or directory", false),
            ("cat: /home/u/.cache/home/a: No such file or directory", false),
            ("bash: /usr/bin/nothing: No such file or directory", false),
        ] {
            assert_eq!(is_reported(line, &sandbox), is_denial, "{line}");
        }
    }
}
