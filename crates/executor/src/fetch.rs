//! An HTTP request from inside the sandbox, which reaches whatever a command could, and no more.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE};
use reqwest::{Certificate, Client, NoProxy, Proxy};
use serde_json::Value;

use crate::protocol::fetch::{Fetch, Fetched};
use crate::protocol::{Failure, Hello, MAX_PAYLOAD, Response};
use crate::serve::{blocking, parse, with_bytes};

const LOOPBACK: &str = "localhost,127.0.0.0/8,0.0.0.0,::1";
const BUNDLE_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

type Environment = BTreeMap<String, String>;

pub(crate) async fn answer(setup: Arc<Hello>, params: Value) -> Response {
    let Fetch { url, max_bytes, timeout_ms } = parse(params)?;
    let (max_bytes, timeout) = (max_bytes.min(MAX_PAYLOAD), Duration::from_millis(timeout_ms));
    let client = blocking(move || client(&setup.environment)).await?;
    let request = client
        .get(url)
        .header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8")
        .header(ACCEPT_ENCODING, "identity")
        .timeout(timeout);
    let explain = |error: reqwest::Error| {
        if error.is_timeout() { format!("it took more than {} s", timeout.as_secs()) } else { cause(&error) }
    };
    let mut response = request.send().await.map_err(|error| Failure::other(explain(error)))?;

    let mut body = Vec::new();
    let cut = loop {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break None,
            Err(error) => break Some(explain(error)),
        }
        if body.len() > max_bytes {
            body.truncate(max_bytes);
            break Some(format!("it is longer than {max_bytes} bytes"));
        }
    };
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    let fetched = Fetched {
        url: response.url().to_string(),
        status: response.status().as_u16(),
        content_type: header(CONTENT_TYPE),
        content_encoding: header(CONTENT_ENCODING),
        cut,
    };
    with_bytes::<Fetch>(fetched, body)
}

fn client(environment: &Environment) -> Result<Client, Failure> {
    let (proxies, authorities) = (proxies(environment)?, authorities(environment));
    let builder = || {
        let plain = Client::builder().user_agent(concat!("ironhand/", env!("CARGO_PKG_VERSION"))).no_proxy();
        proxies.iter().cloned().fold(plain, |builder, proxy| builder.proxy(proxy))
    };
    let with_the_systems = builder().tls_certs_merge(authorities.clone()).build();
    // An image with no certificates of its own can still reach a dev server.
    with_the_systems
        .or_else(|_| builder().tls_certs_only(authorities).build())
        .map_err(|error| Failure::other(cause(&error)))
}

/// The executor's own variables are not the commands', so reqwest cannot be left to read them.
fn proxies(environment: &Environment) -> Result<Vec<Proxy>, Failure> {
    let variable = |name: &str| {
        let spellings = [name.to_lowercase(), name.to_owned()];
        spellings.iter().find_map(|name| environment.get(name).filter(|value| !value.is_empty()))
    };
    let exempt = variable("NO_PROXY").map_or("", |hosts| hosts.trim());
    let mut proxies = Vec::new();
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
        let Some(address) = variable(name).filter(|_| exempt != "*") else { continue };
        let proxy = match name {
            "HTTP_PROXY" => Proxy::http(address),
            "HTTPS_PROXY" => Proxy::https(address),
            _ => Proxy::all(address),
        };
        // The address is not repeated, since it may hold a password.
        let proxy = proxy.map_err(|_| Failure::other(format!("{name} is not a proxy's URL; correct it")))?;
        proxies.push(proxy.no_proxy(NoProxy::from_string(&format!("{LOOPBACK},{exempt}"))));
    }
    Ok(proxies)
}

/// A file that cannot be used vouches for nobody, and a server that needed it is refused by name.
fn authorities(environment: &Environment) -> Vec<Certificate> {
    let bundles = BUNDLE_VARIABLES.iter().filter_map(|name| environment.get(*name)).map(Into::into);
    let folders = environment.get("SSL_CERT_DIR").into_iter().flat_map(std::env::split_paths);
    let in_folders = folders.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let files = in_folders.chain(bundles).filter(|path| path.is_file()).flat_map(fs::read);
    files.flat_map(|pem| Certificate::from_pem_bundle(&pem)).flatten().collect()
}

/// The innermost cause, such as "Connection refused". The layers around it say little.
fn cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}
