//! Keeps large blobs and objects in S3-compatible storage, if there is any.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::{Client, Method, StatusCode, Url, redirect};
use rusty_s3::{Credentials, S3Action, UrlStyle};

use super::link::innermost;
use crate::{Lease, StoreError};

/// Below this, a request costs more than the row does.
const SMALLEST: usize = 32 << 10;
const MOST_AT_ONCE: usize = 8;
const SIGNATURE_LIFE: Duration = Duration::from_secs(15 * 60);
const TIMEOUT: Duration = Duration::from_secs(120);
const PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(4)];

/// It has no `Debug`, because it holds a secret.
#[derive(Clone)]
pub struct BucketAccess {
    /// The service's address, and the bucket's name as its last part.
    pub url: String,
    pub region: String,
    pub key_id: String,
    pub secret: String,
}

pub(super) struct Bucket(Option<Service>);

struct Service {
    bucket: rusty_s3::Bucket,
    credentials: Credentials,
    /// Starts every key, so that several stores can share a bucket.
    store_id: String,
    client: Client,
}

impl Bucket {
    pub(super) fn new(access: Option<BucketAccess>, store_id: String) -> Result<Self, StoreError> {
        let Some(BucketAccess { url, region, key_id, secret }) = access else { return Ok(Self(None)) };
        let parse = || {
            let (endpoint, name) = url.trim_end_matches('/').rsplit_once('/')?;
            let endpoint = Url::parse(&format!("{endpoint}/")).ok().filter(|it| it.username().is_empty())?;
            rusty_s3::Bucket::new(endpoint, UrlStyle::Path, name.to_owned(), region).ok()
        };
        let bucket = parse().ok_or_else(|| {
            StoreError::Settings("store.bucket must be like https://s3.eu-west-1.amazonaws.com/NAME".into())
        })?;
        let client = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT);
        let client = if url.starts_with("http:") { client.tls_certs_only([]).no_proxy() } else { client };
        let client =
            client.build().map_err(|error| StoreError::Remote { place: url, cause: innermost(&error) })?;
        Ok(Self(Some(Service { bucket, credentials: Credentials::new(key_id, secret), store_id, client })))
    }

    /// Takes bytes by their keys, and gives back in order those that stay in the database.
    pub(super) async fn stow(&self, all: Vec<(String, Vec<u8>)>) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let stow = |(key, bytes): (String, Vec<u8>)| async move {
            match &self.0 {
                Some(service) if bytes.len() >= SMALLEST => {
                    service.call(Method::PUT, &key, bytes).await.map(|_| None)
                }
                _ => Ok(Some(bytes)),
            }
        };
        stream::iter(all.into_iter().map(stow).collect::<Vec<_>>()).buffered(MOST_AT_ONCE).try_collect().await
    }

    /// `stored` is what the database holds.
    pub(super) async fn fetch(
        &self,
        key: &str,
        stored: Option<Vec<u8>>,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        match stored {
            Some(bytes) => Ok(Some(bytes)),
            None => self.service()?.call(Method::GET, key, Vec::new()).await,
        }
    }

    pub(super) async fn erase(&self, key: &str, right: &Lease) -> Result<(), StoreError> {
        if !right.fence().holds().await {
            return Err(StoreError::Lost);
        }
        self.service()?.call(Method::DELETE, key, Vec::new()).await.map(drop)
    }

    fn service(&self) -> Result<&Service, StoreError> {
        let unset =
            || StoreError::Settings("this store keeps large files in a bucket, so set store.bucket".into());
        self.0.as_ref().ok_or_else(unset)
    }
}

impl Service {
    /// `None` if there is no such key.
    async fn call(&self, method: Method, key: &str, body: Vec<u8>) -> Result<Option<Vec<u8>>, StoreError> {
        let (key, credentials, mut pauses) =
            (format!("{}/{key}", self.store_id), Some(&self.credentials), PAUSES.iter());
        let url = match method {
            Method::GET => self.bucket.get_object(credentials, &key).sign(SIGNATURE_LIFE),
            Method::PUT => self.bucket.put_object(credentials, &key).sign(SIGNATURE_LIFE),
            _ => self.bucket.delete_object(credentials, &key).sign(SIGNATURE_LIFE),
        };
        loop {
            let exchange = async {
                let response =
                    self.client.request(method.clone(), url.clone()).body(body.clone()).send().await?;
                Ok((response.status(), response.bytes().await?))
            };
            let (cause, may_pass) = match exchange.await.map_err(reqwest::Error::without_url) {
                Ok((status, bytes)) if status.is_success() => return Ok(Some(bytes.into())),
                Ok((status, bytes)) => match code_in(&String::from_utf8_lossy(&bytes)) {
                    "NoSuchKey" => return Ok(None),
                    code => (
                        format!("it answered {status} {code}"),
                        status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
                    ),
                },
                Err(error) => (innermost(&error), true),
            };
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => tokio::time::sleep(*pause).await,
                None => return Err(StoreError::Remote { place: self.bucket.base_url().to_string(), cause }),
            }
        }
    }
}

/// The word by which an answer names its error. The rest may repeat the signed address.
fn code_in(xml: &str) -> &str {
    let rest = xml.split_once("<Code>").map_or("", |(_, rest)| rest);
    rest.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default()
}
