//! Proxies and private authorities. The test's own proxy answers for `model.test`, which is never looked up.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use ironhand_llm::{ErrorKind, Model};
use ironhand_testkit::{API_KEY, Provider};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;

use crate::{greet, resolve};

pub(crate) async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub(crate) async fn read_head(stream: &mut TcpStream) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head
}

pub(crate) fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = match (content.len() as u16).to_be_bytes() {
        [0, short @ ..128] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [vec![tag], length, content].concat()
}

/// An X.509 certificate for `model.test` and 127.0.0.1, in the name of `authority`.
fn certificate(subject: &str, key: &Ed25519KeyPair, signer: &Ed25519KeyPair) -> Vec<u8> {
    let sequence = |parts: &[&[u8]]| der(0x30, parts);
    let id = |id: &[u8]| der(0x06, &[id]);
    let bits = |bytes: &[u8]| der(0x03, &[&[0], bytes]);
    let ed25519 = sequence(&[&id(&[0x2b, 0x65, 0x70])]);
    let name = |name: &str| {
        sequence(&[&der(0x31, &[&sequence(&[&id(&[0x55, 4, 3]), &der(0x0c, &[name.as_bytes()])])])])
    };
    let hosts = sequence(&[&der(0x82, &[b"model.test"]), &der(0x87, &[&[127, 0, 0, 1]])]);
    let body = sequence(&[
        &der(0xa0, &[&der(0x02, &[&[2]])]),
        &der(0x02, &[&[1]]),
        &ed25519,
        &name("authority"),
        &sequence(&[&der(0x17, &[b"200101000000Z"]), &der(0x18, &[b"29990101000000Z"])]),
        &name(subject),
        &sequence(&[&ed25519, &bits(key.public_key().as_ref())]),
        &der(0xa3, &[&sequence(&[&sequence(&[&id(&[0x55, 0x1d, 0x11]), &der(0x04, &[&hosts])])])]),
    ]);
    sequence(&[&body, &ed25519, &bits(signer.sign(&body).as_ref())])
}

/// Puts TLS in front of `target`, and gives the file of the new authority that vouches for it.
async fn tls_front(target: SocketAddr) -> (SocketAddr, NamedTempFile) {
    let [authority, key] = [(); 2].map(|()| Ed25519KeyPair::generate().unwrap());
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, pem("CERTIFICATE", &certificate("authority", &authority, &authority))).unwrap();
    let chain = vec![certificate("server", &key, &authority).into()];
    let secret = key.to_pkcs8v1().unwrap().as_ref().to_vec().try_into().unwrap();
    let config =
        ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_single_cert(chain, secret).unwrap();
    let (acceptor, (listener, address)) = (TlsAcceptor::from(Arc::new(config)), listen().await);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(mut client) = acceptor.accept(stream).await {
                let mut server = TcpStream::connect(target).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        }
    });
    (address, file)
}

/// A proxy that leads to `target` whatever it is asked for, and keeps the head of its one request.
async fn proxy_to(target: SocketAddr) -> (SocketAddr, Arc<Mutex<String>>) {
    let ((listener, address), kept) = (listen().await, Arc::<Mutex<String>>::default());
    let seen = Arc::clone(&kept);
    tokio::spawn(async move {
        let mut client = listener.accept().await.unwrap().0;
        let (head, mut server) = (read_head(&mut client).await, TcpStream::connect(target).await.unwrap());
        seen.lock().unwrap().clone_from(&head);
        if head.starts_with("CONNECT") {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        } else {
            server.write_all(head.replacen("http://model.test", "", 1).as_bytes()).await.unwrap();
        }
        copy_bidirectional(&mut client, &mut server).await
    });
    (address, kept)
}

fn address(provider: &Provider) -> SocketAddr {
    provider.origin().trim_start_matches("http://").parse().unwrap()
}

fn model(base_url: &str, ca_file: Option<&NamedTempFile>, env: &[(&str, &str)]) -> Model {
    let ca_file = ca_file.map(NamedTempFile::path);
    resolve(json!({ "model": "m", "base_url": base_url, "api_key": API_KEY, "ca_file": ca_file }), env)
        .unwrap()
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_when_named() {
    let provider = Provider::start([]);
    let ((front, authority), (_, stranger)) =
        (tls_front(address(&provider)).await, tls_front(address(&provider)).await);
    let url = format!("https://{front}");

    let wary = model(&url, Some(&stranger), &[]);
    let error = greet(&wary).await.unwrap_err();
    assert!(error.to_string().contains("llm.ca_file") && wary.retry_after(&error, 1).is_none(), "{error}");
    assert!(provider.requests().is_empty());

    greet(&model(&url, Some(&authority), &[])).await.unwrap();
    greet(&model(&url, None, &[("SSL_CERT_FILE", authority.path().to_str().unwrap())])).await.unwrap();
}

#[tokio::test]
async fn https_is_tunnelled_through_a_proxy_that_never_sees_the_key() {
    let provider = Provider::start([]);
    let (front, authority) = tls_front(address(&provider)).await;
    let (proxy, head) = proxy_to(front).await;
    let env = [("HTTPS_PROXY", &*format!("http://me:pass@{proxy}"))];
    greet(&model("https://model.test", Some(&authority), &env)).await.unwrap();
    let head = head.lock().unwrap();
    assert!(head.starts_with("CONNECT model.test:443 ") && head.contains("Basic bWU6cGFzcw=="), "{head}");
    assert!(!head.contains(API_KEY));
}

#[tokio::test]
async fn http_goes_through_a_proxy_that_may_itself_use_tls() {
    let provider = Provider::start([]);
    let (proxy, head) = proxy_to(address(&provider)).await;
    let (front, authority) = tls_front(proxy).await;
    greet(&model("http://model.test", Some(&authority), &[("http_proxy", &format!("https://{front}"))]))
        .await
        .unwrap();
    assert!(head.lock().unwrap().starts_with("POST http://model.test/v1/chat/completions "));
}

#[tokio::test]
async fn a_bad_proxy_is_named_without_its_password_and_spares_loopback() {
    // A bound socket that does not listen refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let dead = socket.local_addr().unwrap();
    let env = [("ALL_PROXY", &*format!("http://me:SECRET@{dead}"))];
    let error = greet(&model("http://model.test", None, &env)).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unreachable
            && error.to_string().contains(&format!("the proxy http://{dead}")),
        "{error}"
    );
    let provider = Provider::start([]);
    greet(&model(&provider.url(), None, &env)).await.unwrap();

    let settings = json!({ "model": "m", "base_url": "http://model.test" });
    let message =
        resolve(settings, &[("ALL_PROXY", &format!("socks5://me:SECRET@{dead}"))]).unwrap_err().to_string();
    assert!(message.starts_with("ALL_PROXY is not") && !message.contains("SECRET"), "{message}");
}
