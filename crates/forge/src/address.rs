//! Reads the address of a repository, an issue or a pull request.

use ironhand_sdk::Result;
use serde::{Deserialize, Serialize};

use crate::account::{Account, parse};
use crate::{Accounts, Kind, Subject, wrong};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// That of an account.
    pub forge: String,
    /// Such as `team/app`. It has only characters that are safe in a URL and a path.
    pub repository: String,
    pub subject: Option<Subject>,
}

impl Address {
    pub fn parse(accounts: &Accounts, text: &str) -> Result<Self> {
        let given = parse(text)?;
        if given.path() == "/" {
            return Err(wrong(
                "that names no repository; write it as in https://github.com/team/app/issues/7",
            ));
        }
        let (Account { kind, url, .. }, path) = accounts.find(&given)?;
        let unknown =
            || wrong(format!("{url}/{} is no repository, issue or pull request", path.trim_end_matches('/')));
        let (repository, subject) = split(kind, &path).ok_or_else(unknown)?;
        Ok(Self { forge: url.clone(), repository, subject })
    }

    pub fn repository_url(&self) -> String {
        format!("{}/{}", self.forge, self.repository)
    }

    /// The repository's, without its owner.
    pub fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }
}

fn split(kind: Kind, path: &str) -> Option<(String, Option<Subject>)> {
    let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    // GitLab's groups nest, and a dash ends them.
    let length = if kind == Kind::Gitlab {
        parts.iter().position(|part| *part == "-").unwrap_or(parts.len())
    } else {
        2
    };
    let (names, rest) = parts.split_at_checked(length).filter(|_| length >= 2)?;
    let subject = match rest.strip_prefix(&["-"]).unwrap_or(rest) {
        [] => None,
        ["issues" | "work_items", number, ..] => Some(Subject::Issue(number.parse().ok()?)),
        ["pull" | "pulls" | "pull-requests" | "merge_requests", number, ..] => {
            Some(Subject::Pull(number.parse().ok()?))
        }
        _ => return None,
    };
    let whole = names.join("/");
    let name = whole.strip_suffix(".git").unwrap_or(&whole);
    let is_plain = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    name.split('/').all(is_plain).then(|| (name.into(), subject))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_forges_paths_are_read() {
        let of = |name: &str, subject| Some((name.to_owned(), subject));
        for (kind, path, expected) in [
            (Kind::Github, "a/b.git/", of("a/b", None)),
            (Kind::Github, "a/b/pull/7/files", of("a/b", Some(Subject::Pull(7)))),
            (Kind::Gitea, "a/issues/issues/7", of("a/issues", Some(Subject::Issue(7)))),
            (Kind::Gitlab, "a/b/c/-/merge_requests/7/diffs", of("a/b/c", Some(Subject::Pull(7)))),
            (Kind::Gitlab, "a/b/-/work_items/7", of("a/b", Some(Subject::Issue(7)))),
            (Kind::Bitbucket, "a/b/issues/7/a-title", of("a/b", Some(Subject::Issue(7)))),
            (Kind::Bitbucket, "a/b/pull-requests/7", of("a/b", Some(Subject::Pull(7)))),
            (Kind::Github, "a", None),
            (Kind::Github, "a/b/issues/new", None),
            (Kind::Github, "a/b/tree/main", None),
            (Kind::Github, "a/b%2F..", None),
            (Kind::Github, "a/...git", None),
            (Kind::Gitlab, "-/issues/7", None),
        ] {
            assert_eq!(split(kind, path), expected, "{path}");
        }
    }
}
