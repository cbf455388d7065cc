//! Where a URL leads.

use url::{Host, Url};

#[derive(PartialEq)]
pub(crate) enum Reach {
    ThisMachine,
    /// A cloud's metadata service, which hands out credentials.
    Metadata,
    Elsewhere,
}

/// The scheme may be left out.
pub(crate) fn parse(text: &str) -> Option<Url> {
    let has_scheme =
        text.contains("://") || ["file:", "about:", "data:"].iter().any(|name| text.starts_with(name));
    let mut url = if has_scheme { Url::parse(text) } else { Url::parse(&format!("http://{text}")) }.ok()?;
    // A login before the host could make one site read like another. URLs that cannot have one refuse.
    let _ = url.set_username("").and_then(|()| url.set_password(None));
    Some(url)
}

pub(crate) fn reach(url: &Url) -> Reach {
    match url.host() {
        Some(Host::Domain("localhost")) => Reach::ThisMachine,
        Some(Host::Ipv4(address)) if address.is_loopback() || address.is_unspecified() => Reach::ThisMachine,
        Some(Host::Ipv6(address)) if address.is_loopback() => Reach::ThisMachine,
        Some(Host::Ipv4(address)) if address.is_link_local() => Reach::Metadata,
        Some(Host::Domain(name)) if name.starts_with("metadata.") && name.ends_with(".internal") => {
            Reach::Metadata
        }
        _ => Reach::Elsewhere,
    }
}
