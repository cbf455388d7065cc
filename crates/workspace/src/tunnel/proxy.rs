//! An HTTP proxy that leads only to the allowed hosts. It runs on the host, and the sandbox has no other way out.
//!
//! A name is looked up only once it is allowed, so not even a DNS query can carry anything away.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;
use std::time::Duration;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use url::{Host, Position, Url};

use crate::settings::{HostPattern, THIS_MACHINE};
use crate::{Options, lock};

const LONGEST_HEAD: usize = 64 << 10;
const MOST_HEADERS: usize = 200;
const PATIENCE: Duration = Duration::from_secs(30);
const MOST_REFUSALS_NAMED: usize = 5;
/// They concern the way here, or could make an allowed server answer for another name.
const DROPPED_HEADERS: [&str; 5] =
    ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

pub(super) struct Proxy {
    allowed: Vec<HostPattern>,
    /// The user's own proxy, which this machine may need to reach anything.
    onward: Matcher,
    refused: Mutex<BTreeSet<String>>,
}

struct Request {
    /// For CONNECT, only its host and port count.
    url: Url,
    is_tunnel: bool,
    method: String,
    headers: Vec<u8>,
    /// What came after the head.
    rest: Vec<u8>,
}

/// A status line, and the reason in words.
type Refusal = (&'static str, String);

impl Proxy {
    pub(super) fn new(options: &Options) -> Self {
        let variable = |name: &str| {
            let spellings = [name.to_lowercase(), name.into()];
            spellings.iter().find_map(|name| options.environment.get(name)).cloned().unwrap_or_default()
        };
        let onward = Matcher::builder()
            .all(variable("ALL_PROXY"))
            .http(variable("HTTP_PROXY"))
            .https(variable("HTTPS_PROXY"));
        let (allowed, onward) =
            (options.sandbox.allow_hosts.clone(), onward.no(variable("NO_PROXY")).build());
        Self { allowed, onward, refused: Mutex::default() }
    }

    pub(super) fn take_refusals(&self) -> Vec<String> {
        let refused: Vec<_> = std::mem::take(&mut *lock(&self.refused)).into_iter().collect();
        let advice = "The user can allow a host with `--set sandbox.allow_hosts=HOST`, or in config.toml.";
        Vec::from_iter(
            (!refused.is_empty())
                .then(|| format!("The sandbox refused to connect to {}. {advice}", refused.join(", "))),
        )
    }

    pub(super) async fn serve(&self, mut client: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let opened = timeout(PATIENCE, self.open(&mut client)).await;
        match opened.unwrap_or_else(|_| Err(("504 Gateway Timeout", "It took too long to connect.".into()))) {
            Ok(mut server) => tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop),
            Err((status, why)) => {
                let head = format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n");
                client
                    .write_all(format!("{head}Content-Length: {}\r\n\r\n{why}\n", why.len() + 1).as_bytes())
                    .await
            }
        }
    }

    async fn open(&self, client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> Result<TcpStream, Refusal> {
        let not_http =
            || ("400 Bad Request", "This proxy takes CONNECT, and requests for http:// URLs.".to_owned());
        let request = Request::read(client).await.ok_or_else(not_http)?;
        let (host, port) =
            request.url.host().zip(request.url.port_or_known_default()).ok_or_else(not_http)?;
        let (host, target) = (host.to_owned(), format!("{host}:{port}"));
        let patterns: Vec<_> = self.allowed.iter().filter(|pattern| pattern.allows(&host, port)).collect();
        if patterns.is_empty() {
            let mut refused = lock(&self.refused);
            if refused.len() < MOST_REFUSALS_NAMED {
                refused.insert(target.chars().take(100).collect());
            }
            return Err((
                "403 Forbidden",
                format!("Ironhand's sandbox may not reach {target} (sandbox.allow_hosts)."),
            ));
        }

        let failed = |error: io::Error| ("502 Bad Gateway", format!("{target} cannot be reached: {error}"));
        let onward =
            request.url[..Position::BeforePath].parse().ok().and_then(|uri| self.onward.intercept(&uri));
        let mut server = match &onward {
            _ if host == Host::Domain(THIS_MACHINE) => {
                TcpStream::connect(("localhost", port)).await.map_err(failed)?
            }
            Some(onward) => tunnel_through(onward, &target).await.map_err(failed)?,
            None => {
                let mut addresses: Vec<SocketAddr> =
                    tokio::net::lookup_host(&target).await.map_err(failed)?.collect();
                addresses.retain(|address| patterns.iter().any(|pattern| may_lead_to(pattern, address.ip())));
                if addresses.is_empty() {
                    return Err((
                        "403 Forbidden",
                        format!("{target} leads to a local address, which must be allowed as such."),
                    ));
                }
                TcpStream::connect(&addresses[..]).await.map_err(failed)?
            }
        };
        let _ = server.set_nodelay(true);
        let opening = match request.is_tunnel {
            true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await,
            false => server.write_all(&request.head()).await,
        };
        opening.and(server.write_all(&request.rest).await).map_err(failed)?;
        Ok(server)
    }
}

impl Request {
    async fn read(client: &mut (impl AsyncRead + Unpin)) -> Option<Self> {
        let mut bytes = Vec::with_capacity(4096);
        while bytes.len() < LONGEST_HEAD && client.read_buf(&mut bytes).await.ok()? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
            let mut head = httparse::Request::new(&mut headers);
            let httparse::Status::Complete(length) = head.parse(&bytes).ok()? else { continue };
            let (method, target) = head.method.zip(head.path)?;
            let is_tunnel = method == "CONNECT";
            let url = if is_tunnel { Url::parse(&format!("https://{target}")) } else { Url::parse(target) };
            let url = url.ok().filter(|url| is_tunnel || url.scheme() == "http")?;
            let kept = head.headers.iter().filter(|it| !DROPPED_HEADERS.contains(&&*it.name.to_lowercase()));
            let headers =
                kept.flat_map(|it| [it.name.as_bytes(), b": ", it.value, b"\r\n"].concat()).collect();
            return Some(Self {
                url,
                is_tunnel,
                method: method.into(),
                headers,
                rest: bytes[length..].into(),
            });
        }
        None
    }

    /// The connection is closed after it, since the client's next request may be for another host.
    fn head(&self) -> Vec<u8> {
        let (path, host) = (
            &self.url[Position::BeforePath..Position::AfterQuery],
            &self.url[Position::BeforeHost..Position::AfterPort],
        );
        let start = format!("{} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n", self.method);
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

/// Only ever a tunnel, so that nothing which a command sends can be a request to the user's proxy.
async fn tunnel_through(onward: &Intercept, target: &str) -> io::Result<TcpStream> {
    let host = onward.uri().host().filter(|_| onward.uri().scheme_str() == Some("http"));
    let host = host.ok_or_else(|| io::Error::other("this machine's proxy is not an http:// one"))?;
    let mut stream = TcpStream::connect(format!("{host}:{}", onward.uri().port_u16().unwrap_or(80))).await?;
    let login = onward
        .basic_auth()
        .and_then(|login| Some(format!("Proxy-Authorization: {}\r\n", login.to_str().ok()?)));
    let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", login.unwrap_or_default());
    stream.write_all(request.as_bytes()).await?;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_HEAD {
        head.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&head).split(' ').nth(1) {
        Some("200") => Ok(stream),
        status => {
            Err(io::Error::other(format!("this machine's proxy answered {}", status.unwrap_or("nothing"))))
        }
    }
}

/// Whoever owns a name decides where it leads. Only a name that the user has spelled out may lead into their
/// network, and only an address to this machine or to a cloud's metadata service.
fn may_lead_to(pattern: &HostPattern, address: IpAddr) -> bool {
    let (is_this_machine, is_private) = match address.to_canonical() {
        IpAddr::V4(it) => {
            let [first, second, ..] = it.octets();
            (
                it.is_loopback() || it.is_link_local() || first == 0,
                it.is_private() || first == 100 && second >> 6 == 1,
            )
        }
        IpAddr::V6(it) => {
            (it.is_loopback() || it.is_unspecified() || it.is_unicast_link_local(), it.is_unique_local())
        }
    };
    match &pattern.host {
        Host::Domain(_) => !(is_this_machine || is_private && pattern.is_wildcard),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_be_pointed_at_this_machine() {
        for (pattern, address, expected) in [
            ("*.example.org", "203.0.113.9", true),
            ("*.example.org", "10.1.2.3", false),
            ("*.example.org", "fd00::1", false),
            ("mirror.example.org", "10.1.2.3", true),
            ("mirror.example.org", "127.0.0.2", false),
            ("mirror.example.org", "::ffff:169.254.1.1", false),
            ("127.0.0.2:8080", "127.0.0.2", true),
        ] {
            let parsed = HostPattern::try_from(pattern.to_owned()).unwrap();
            assert_eq!(may_lead_to(&parsed, address.parse().unwrap()), expected, "{pattern} {address}");
        }
    }
}
