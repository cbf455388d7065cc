//! The `kubernetes` backend: one pod for each conversation, with a copy of the workspace and a daemon in it.

mod channels;
mod cluster;
mod manifest;
mod status;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use self::cluster::Cluster;
use self::manifest::{EXECUTOR_FOLDER, FINGERPRINT, WORK_FOLDER};
use self::status::Stage;
use crate::away::{self, Root, Route, Wire, install};
use crate::{Description, OpenError, Options, Workspace, lock};

const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A pod that starts sooner needs no explaining.
const QUIET: Duration = Duration::from_secs(3);

struct Kubernetes {
    cluster: Cluster,
    name: String,
    manifest: Value,
    options: Options,
    /// The pod that the present executor is in.
    uid: Mutex<Option<Value>>,
    news: Mutex<Vec<String>>,
}

pub(crate) async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    if let Some(key) = options.image.asks_for_build() {
        return Err(OpenError::Settings(format!(
            "the `kubernetes` workspace cannot honour `{key}`, since a cluster builds nothing. \
             Build it with `ironhand image`, push it, and pass --image"
        )));
    }
    let no_image = || {
        OpenError::Settings(
            "the `kubernetes` workspace needs an image that the cluster can pull: pass --image".into(),
        )
    };
    let image = options.image.name.clone().or(options.earlier_image.clone()).ok_or_else(no_image)?;
    // The pod's first process starts in the image's WORKDIR, which the cluster does not tell.
    let in_place = options.image.directory.as_ref().map(|directory| Path::new("/proc/1/cwd").join(directory));
    if in_place.is_some()
        && (options.kubernetes.volume_claim.is_some() || options.sandbox.repository.is_some())
    {
        return Err(OpenError::Settings(
            "image.directory is worked on in place, so it cannot go with kubernetes.volume_claim or sandbox.repository".into(),
        ));
    }
    let name = format!("ironhand-{}", options.name);
    let (manifest, cluster) = (manifest::pod(&name, &image, options)?, Cluster::connect(options).await?);
    let description = Description {
        confinement: Some("kubernetes".into()),
        image: Some(image),
        location: Some(format!("pod {}/{name}", cluster.namespace)),
        keeps_copy: options.kubernetes.volume_claim.is_some(),
        can_install: options.kubernetes.user.is_none_or(|user| user == 0),
        ..options.description()
    };
    // A claim may serve many conversations.
    let folder = Path::new(WORK_FOLDER).join(if description.keeps_copy {
        PathBuf::from(&options.name)
    } else {
        PathBuf::new()
    });
    let route = Kubernetes {
        cluster,
        name,
        manifest,
        options: options.clone(),
        uid: Mutex::default(),
        news: Mutex::default(),
    };
    let root = in_place.as_deref().map_or(Root::CopyIn(&folder), Root::Existing);
    let (workspace, mut warnings) = away::open(options, route, root, description).await?;
    warnings.extend((!options.sandbox.has_own_network()).then(|| {
        "The pod is kept off the network by a NetworkPolicy, which holds only if the cluster's network plugin enforces those.".into()
    }));
    Ok((workspace, warnings))
}

#[async_trait]
impl Route for Kubernetes {
    async fn prepare(&self) -> Result<(), OpenError> {
        let found = self.cluster.pod(&self.name).await?;
        let had_one = lock(&self.uid).is_some() || self.options.epoch > 0;
        let is_alike = |pod: &Value| {
            pod["metadata"]["annotations"][FINGERPRINT]
                == self.manifest["metadata"]["annotations"][FINGERPRINT]
        };
        let flaw = match found.as_ref().map(|pod| (status::stage(pod), is_alike(pod))) {
            None => Some("is gone".into()),
            Some((Stage::Over(why), _)) => Some(format!("has ended ({why})")),
            Some((_, false)) => Some("had other settings".into()),
            Some(_) => None,
        };
        if let Some(flaw) = flaw {
            if found.is_some() {
                self.cluster.delete_pod_and_wait(&self.name).await?;
            }
            self.cluster.create_pod(&self.manifest).await?;
            let lost = match self.options.kubernetes.volume_claim {
                Some(_) => "The workspace's files are intact; running processes and all other files are gone",
                None if self.options.image.directory.is_some() => "Everything is as the image has it",
                None => {
                    "The workspace is as after the last step; ignored files, running processes and installed packages are gone"
                }
            };
            lock(&self.news).extend(
                (had_one || found.is_some())
                    .then(|| format!("The pod {flaw}, and has been replaced. {lost}.")),
            );
        }
        let (started, _) = tokio::join!(self.wait_for_start(), self.cluster.delete_ended_pods());
        let pod = match started {
            Ok(pod) => pod,
            Err(why) => {
                let _ = self.cluster.delete_pod(&self.name).await;
                return Err(OpenError::Unavailable(format!("the pod {} cannot start: {why}", self.name)));
            }
        };
        // Nothing runs in the pod until it is dialled.
        if !self.options.sandbox.has_own_network() {
            self.cluster.create_policy(&manifest::isolation(&pod)).await?;
        }
        *lock(&self.uid) = Some(pod["metadata"]["uid"].clone());
        Ok(())
    }

    async fn dial(&self) -> Result<Option<Wire>, OpenError> {
        let is_ours = |pod: &Value| {
            status::stage(pod) == Stage::Running && Some(&pod["metadata"]["uid"]) == lock(&self.uid).as_ref()
        };
        if !self.cluster.pod(&self.name).await?.is_some_and(|pod| is_ours(&pod)) {
            return Ok(None);
        }
        let wire = self.cluster.exec(&self.name, ["bash", "-c", install::OBEY]).await?;
        install::attach(wire, &self.options, Some(Path::new(EXECUTOR_FOLDER)), "the pod").await.map(Some)
    }

    fn news(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.news))
    }

    async fn release(&self) {
        let _ = self.cluster.delete_pod(&self.name).await;
    }
}

impl Kubernetes {
    async fn wait_for_start(&self) -> Result<Value, String> {
        let seconds = self.options.kubernetes.start_timeout.0.as_secs_f64();
        let (began, mut pause, mut said) = (Instant::now(), Duration::from_millis(100), String::new());
        loop {
            let pod = self
                .cluster
                .pod(&self.name)
                .await
                .map_err(|error| error.to_string())?
                .ok_or("it was deleted")?;
            let waits_for = match status::stage(&pod) {
                Stage::Running => return Ok(pod),
                Stage::Over(why) => return Err(why),
                Stage::Starting(what) => what,
            };
            if began.elapsed().as_secs_f64() >= seconds {
                let warning =
                    self.cluster.last_warning(&pod).await.filter(|warning| !waits_for.contains(warning));
                let why = warning.map_or(waits_for.clone(), |warning| format!("{waits_for}: {warning}"));
                return Err(format!(
                    "it is still waiting after {seconds} s (kubernetes.start_timeout): {why}"
                ));
            }
            if began.elapsed() >= QUIET && said != waits_for {
                (self.options.progress)(&format!("Waiting for the pod: {waits_for}"));
                said = waits_for;
            }
            sleep(pause).await;
            pause = pause.mul_f32(1.2).min(LONGEST_PAUSE);
        }
    }
}
