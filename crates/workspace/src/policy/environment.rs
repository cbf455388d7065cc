//! The variables that commands get. It is an allow-list.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Options;

/// These mean the same on any machine.
const PORTABLE: &[&str] = &[
    "TZ",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "GOPROXY",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "NPM_CONFIG_REGISTRY",
    "npm_config_registry",
];

const PLAIN: &[&str] = &[
    "PATH",
    "LANG",
    "LANGUAGE",
    "USER",
    "LOGNAME",
    "CC",
    "CXX",
    "LD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "CONDA_DEFAULT_ENV",
    "GOFLAGS",
    "GOTOOLCHAIN",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];

/// Each names a toolchain or some certificates, which commands may then read.
pub(crate) const NAMING_PATHS: &[&str] = &[
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "NVM_DIR",
    "VOLTA_HOME",
    "GOROOT",
    "JAVA_HOME",
    "SDKMAN_DIR",
    "RBENV_ROOT",
    "ASDF_DIR",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "DOTNET_ROOT",
    "ANDROID_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
];

/// What a guest adds to its own.
pub(crate) fn for_guest(options: &Options) -> BTreeMap<String, String> {
    chosen(options, |name| PORTABLE.contains(&name))
}

fn chosen(options: &Options, is_usual: impl Fn(&str) -> bool) -> BTreeMap<String, String> {
    let mut variables = options.environment.clone();
    variables.retain(|name, value| {
        let is_wanted = options.sandbox.env.contains(name) || is_usual(name) && !has_url_login(value);
        is_wanted && !options.holds_secret(value)
    });
    variables.extend(options.passed.clone());
    variables
}

pub(crate) fn for_commands(options: &Options, home: &Path, temp: &Path) -> BTreeMap<String, String> {
    let mut variables = chosen(options, is_usual);
    for (name, fallback) in [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("LANG", "C.UTF-8")] {
        variables.entry(name.into()).or_insert(fallback.into());
    }
    for (name, path) in [("HOME", home), ("TMPDIR", temp)] {
        variables.insert(name.into(), path.to_string_lossy().into());
    }
    // What `pip install --user`, `cargo install` and `go install` add inside the sandbox.
    let installed =
        [".local/bin", ".cargo/bin", "go/bin"].map(|folder| format!(":{}", home.join(folder).display()));
    variables.entry("PATH".into()).or_default().extend(installed);
    variables
}

/// Warnings about variables that the user would expect commands to have.
pub(crate) fn withheld(options: &Options) -> Vec<String> {
    let warning = |(name, value): (&String, &String)| {
        if options.sandbox.env.contains(name) {
            let text = || {
                format!(
                    "sandbox.env names {name}, which holds a model key or a secret, so commands do not get it."
                )
            };
            return options.holds_secret(value).then(text);
        }
        (is_usual(name) && has_url_login(value)).then(|| {
            format!(
                "{name} holds a login, so commands do not get it. `--set sandbox.env={name}` passes it on."
            )
        })
    };
    options
        .environment
        .iter()
        .filter(|(name, _)| !options.passed.contains_key(*name))
        .filter_map(warning)
        .collect()
}

fn is_usual(name: &str) -> bool {
    [PORTABLE, PLAIN, NAMING_PATHS].iter().any(|names| names.contains(&name)) || name.starts_with("LC_")
}

/// Whether some URL in `text` carries a name or password.
pub(crate) fn has_url_login(text: &str) -> bool {
    let authority_has_login =
        |rest: &str| rest.split(['/', '\n']).next().is_some_and(|host| host.contains('@'));
    // Proxies are often given without a scheme, as `name:password@host`.
    let is_bare_login =
        !text.contains(['/', '\n']) && text.split_once('@').is_some_and(|(login, _)| login.contains(':'));
    is_bare_login || text.split("://").skip(1).any(authority_has_login)
}

#[cfg(test)]
mod tests {
    use super::has_url_login;

    #[test]
    fn logins_are_told_from_other_at_signs() {
        for login in [
            "http://me:pw@proxy:3128",
            "https://token@host/simple",
            "me:pw@proxy:3128",
            "a=1\nb=https://x@y/",
        ] {
            assert!(has_url_login(login), "{login}");
        }
        for plain in ["http://proxy:3128", "https://host/@scope/", "de_DE@euro", "/opt/node@20/bin:/usr/bin"]
        {
            assert!(!has_url_login(plain), "{plain}");
        }
    }
}
