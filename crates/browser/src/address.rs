//! What a model wrote, as a URL.

use std::path::Path;

use url::{Host, Url};

/// Takes what an address bar takes, and paths that begin with `/` or `./`.
pub(crate) fn parse(text: &str, root: &Path) -> Result<Url, String> {
    let text = text.trim();
    let invalid = |why: &str| format!("{text:?} is not a URL: {why}. Write one like http://localhost:3000/.");
    if ["/", "./", "../"].iter().any(|start| text.starts_with(start)) {
        return Url::from_file_path(root.join(text)).map_err(|()| invalid("it names no file"));
    }
    // `localhost:3000` would parse, with `localhost` as its scheme.
    let has_port = |url: &Url| {
        url.scheme() != "javascript"
            && url.cannot_be_a_base()
            && url.path().split('/').next().is_some_and(|port| port.parse::<u16>().is_ok())
    };
    match Url::parse(text) {
        Ok(url) if !has_port(&url) => Ok(url),
        Err(error) if text.contains("://") => Err(invalid(&error.to_string())),
        _ => {
            let plain = Url::parse(&format!("http://{text}")).map_err(|error| invalid(&error.to_string()))?;
            let is_public = matches!(plain.host(), Some(Host::Domain(name))
                if name.contains('.') && !name.ends_with(".localhost"));
            let secure = Url::parse(&format!("https://{text}")).ok();
            Ok(secure.filter(|url| is_public && url.port().is_none()).unwrap_or(plain))
        }
    }
}

/// What to add when a server could not be reached.
pub(crate) fn advice(problem: &str, has_network: bool) -> &'static str {
    match (problem.to_lowercase().contains("refused"), has_network) {
        (true, true) => " Nothing listens there: check the port, and that the server has started.",
        (true, false) => {
            " Nothing listens there. The sandbox's network is off, so start the server inside it."
        }
        (false, false) => " The sandbox's network is off, which only the user can change.",
        (false, true) => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_scheme_is_supplied() {
        for (text, url) in [
            ("localhost:3000/a?b", "http://localhost:3000/a?b"),
            ("127.0.0.1:80", "http://127.0.0.1/"),
            (" docs.test/x ", "https://docs.test/x"),
            ("docs.test:8080", "http://docs.test:8080/"),
            ("./a b.html", "file:///project/a%20b.html"),
            ("about:blank", "about:blank"),
        ] {
            assert_eq!(parse(text, Path::new("/project")).unwrap().as_str(), url);
        }
        for text in ["", "two words", "http://"] {
            assert!(parse(text, Path::new("/project")).unwrap_err().contains("is not a URL"), "{text}");
        }
    }
}
