//! The few requests that Ironhand makes of a cluster.
//!
//! Objects stay JSON: the library's typed ones would add megabytes of code for a dozen fields.

use std::path::PathBuf;
use std::time::Duration;

use kube::api::{AttachParams, DeleteParams, ListParams, PostParams, Preconditions};
use kube::client::UpgradeConnectionError;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::{Client, Config};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::manifest::{CONTAINER, LABEL};
use crate::away::Wire;
use crate::{OpenError, Options};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const DELETION_TIMEOUT: Duration = Duration::from_secs(90);

pub(super) struct Cluster {
    pub namespace: String,
    client: Client,
    address: String,
}

type Prepared = Result<tokio_tungstenite::tungstenite::http::Request<Vec<u8>>, kube::core::request::Error>;

impl Cluster {
    pub(super) async fn connect(options: &Options) -> Result<Self, OpenError> {
        let config = configuration(options).await.map_err(OpenError::Settings)?;
        let namespace = options.kubernetes.namespace.clone().unwrap_or(config.default_namespace.clone());
        if namespace.is_empty()
            || !namespace.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        {
            return Err(OpenError::Settings(format!("`{namespace}` is not the name of a namespace")));
        }
        let address = config.cluster_url.to_string();
        let client = Client::try_from(config).map_err(|error| {
            OpenError::Settings(format!("the credentials for {address} cannot be used: {}", causes(&error)))
        })?;
        Ok(Self { namespace, client, address })
    }

    pub(super) async fn pod(&self, name: &str) -> Result<Option<Value>, OpenError> {
        self.send("look for the pod", self.core("pods").get(name, &Default::default()), &[404]).await
    }

    pub(super) async fn create_pod(&self, pod: &Value) -> Result<(), OpenError> {
        self.send(
            "create the pod",
            self.core("pods").create(&PostParams::default(), pod.to_string().into()),
            &[],
        )
        .await
        .map(drop)
    }

    pub(super) async fn create_policy(&self, policy: &Value) -> Result<(), OpenError> {
        let policies =
            Request::new(format!("/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies", self.namespace));
        let request = policies.create(&PostParams::default(), policy.to_string().into());
        self.send("create the NetworkPolicy", request, &[409]).await.map(drop)
    }

    pub(super) async fn delete_pod(&self, name: &str) -> Result<(), OpenError> {
        self.send("delete the pod", self.core("pods").delete(name, &DeleteParams::default()), &[404])
            .await
            .map(drop)
    }

    pub(super) async fn delete_pod_and_wait(&self, name: &str) -> Result<(), OpenError> {
        self.delete_pod(name).await?;
        let gone = async {
            while self.pod(name).await?.is_some() {
                sleep(Duration::from_millis(250)).await;
            }
            Ok(())
        };
        let stuck = || {
            OpenError::Unavailable(format!(
                "the old pod {name} does not go away; see what holds it with `kubectl describe`"
            ))
        };
        timeout(DELETION_TIMEOUT, gone).await.unwrap_or_else(|_| Err(stuck()))
    }

    /// A pod that a crash has left stops at its deadline, but stays on the books until somebody deletes it.
    pub(super) async fn delete_ended_pods(&self) -> Result<(), OpenError> {
        let ended = ListParams::default().labels(LABEL).fields("status.phase=Failed");
        let list = self.send("list the pods", self.core("pods").list(&ended), &[]).await?.unwrap_or_default();
        for pod in list["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|pod| pod["status"]["reason"] == "DeadlineExceeded")
        {
            let [name, uid] = ["name", "uid"].map(|key| pod["metadata"][key].as_str().map(String::from));
            let just_that = DeleteParams {
                preconditions: Some(Preconditions { uid, resource_version: None }),
                ..DeleteParams::default()
            };
            self.send(
                "delete a pod",
                self.core("pods").delete(&name.unwrap_or_default(), &just_that),
                &[404, 409],
            )
            .await?;
        }
        Ok(())
    }

    pub(super) async fn last_warning(&self, pod: &Value) -> Option<String> {
        let warnings = ListParams::default()
            .fields(&format!("type=Warning,involvedObject.uid={}", pod["metadata"]["uid"].as_str()?));
        let list = self.send("list the events", self.core("events").list(&warnings), &[]).await.ok()??;
        Some(list["items"].as_array()?.last()?["message"].as_str()?.trim().into())
    }

    pub(super) async fn exec(&self, name: &str, command: [&str; 3]) -> Result<Wire, OpenError> {
        let request =
            self.core("pods").exec(name, command, &AttachParams::default().container(CONTAINER).stdin(true));
        let opened = async { self.client.connect(request.map_err(kube::Error::BuildRequest)?).await };
        Ok(super::channels::wire(self.answer("run a command in the pod", opened).await?.into_stream()))
    }

    fn core(&self, kind: &str) -> Request {
        Request::new(format!("/api/v1/namespaces/{}/{kind}", self.namespace))
    }

    /// `None` if the answer has one of the `harmless` status codes.
    async fn send(
        &self,
        deed: &str,
        request: Prepared,
        harmless: &[u16],
    ) -> Result<Option<Value>, OpenError> {
        let sent = async {
            match self.client.request::<Value>(request.map_err(kube::Error::BuildRequest)?).await {
                Err(kube::Error::Api(status)) if harmless.contains(&status.code) => Ok(None),
                other => other.map(Some),
            }
        };
        self.answer(deed, sent).await
    }

    async fn answer<T>(
        &self,
        deed: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, OpenError> {
        let why = match timeout(REQUEST_TIMEOUT, request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) => status.message,
            Ok(Err(kube::Error::UpgradeConnection(UpgradeConnectionError::ProtocolSwitch(status))))
                if status == 403 =>
            {
                "that needs the rights to `get` and `create` pods/exec".into()
            }
            Ok(Err(error)) => causes(&error),
            Err(_) => format!("there was no answer within {} s", REQUEST_TIMEOUT.as_secs()),
        };
        Err(OpenError::Unavailable(format!("the cluster at {} could not {deed}: {why}", self.address)))
    }
}

/// Looks where `kubectl` does, in the host's environment as Ironhand was given it.
async fn configuration(options: &Options) -> Result<Config, String> {
    let settings = &options.kubernetes;
    let listed = options.environment.get("KUBECONFIG").filter(|paths| !paths.is_empty());
    let mut files: Vec<PathBuf> = listed.map_or(vec![options.expand_home("~/.kube/config".as_ref())], |it| {
        std::env::split_paths(it).collect()
    });
    files.retain(|file| file.is_file());
    let files = settings.kubeconfig.as_ref().map_or(files, |file| vec![options.expand_home(file)]);
    if files.is_empty() {
        return Config::incluster().map_err(|_| {
            "there is no cluster to use: set KUBECONFIG or kubernetes.kubeconfig, or run in a pod that has a service account".into()
        });
    }
    let mut merged = Kubeconfig::default();
    for file in &files {
        // The parser's own message quotes the lines around the mistake, which may hold a token.
        let next = Kubeconfig::read_from(file).and_then(|next| merged.merge(next));
        merged = next.map_err(|error| {
            format!(
                "{} cannot be used: {}",
                file.display(),
                error.to_string().lines().next().unwrap_or_default()
            )
        })?;
    }
    let chosen = KubeConfigOptions { context: settings.context.clone(), ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(merged, &chosen)
        .await
        .map_err(|error| format!("{} cannot be used: {}", files[0].display(), causes(&error)))
}

/// An error with its innermost cause, such as "Connection refused".
fn causes(error: &dyn std::error::Error) -> String {
    let innermost =
        std::iter::successors(error.source(), |error| error.source()).last().map(ToString::to_string);
    let text = error.to_string();
    innermost.filter(|cause| !text.contains(cause)).map_or(text.clone(), |cause| format!("{text}: {cause}"))
}
