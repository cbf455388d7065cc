//! A conversation's stand-in, with a real executor in this process and a scratch workspace.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use ironhand_events::{BlobId, EventId, View};
use ironhand_workspace::protocol::{Hello, VERSION};
use ironhand_workspace::{Backend, Connection, Description, OpenError, Workspace};
#[cfg(test)]
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::{Context, Host, Masker, Tool, ToolError, ToolOutput};

pub const SECRET: &str = "dummy-secret-0123456789";

#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub struct Bench {
    pub root: PathBuf,
    pub workspace: Workspace,
    pub interrupt: CancellationToken,
    pub streamed: Mutex<String>,
    pub warnings: Mutex<Vec<String>>,
    pub state: Mutex<HashMap<String, Value>>,
    pub blobs: Mutex<HashMap<BlobId, Vec<u8>>>,
    masker: Masker,
    _scratch: TempDir,
}

impl Bench {
    pub async fn new() -> Arc<Self> {
        let scratch = tempfile::tempdir().unwrap();
        let [root, temp] = ["work", "temp"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        [&root, &temp].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        let description = Description { root: root.clone(), temp, ..Description::default() };
        let (workspace, _) = Workspace::start(InProcess(description)).await.unwrap();
        let (interrupt, streamed, warnings, state, blobs) = Default::default();
        let masker = Masker::new([("KEY".into(), SECRET.into())]);
        Arc::new(Self {
            root,
            workspace,
            interrupt,
            streamed,
            warnings,
            state,
            blobs,
            masker,
            _scratch: scratch,
        })
    }

    pub async fn call(self: &Arc<Self>, tool: &dyn Tool, arguments: Value) -> Result<ToolOutput, ToolError> {
        tool.call(arguments, Context::new(self.clone())).await
    }
}

#[async_trait]
impl Host for Bench {
    fn action(&self) -> EventId {
        1
    }

    fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    fn masker(&self) -> &Masker {
        &self.masker
    }

    fn interrupt(&self) -> &CancellationToken {
        &self.interrupt
    }

    fn stream(&self, text: &str) {
        self.streamed.lock().unwrap().push_str(text);
    }

    fn warn(&self, text: String) {
        self.warnings.lock().unwrap().push(text);
    }

    fn state(&self, key: &str) -> Option<Value> {
        self.state.lock().unwrap().get(key).filter(|value| !value.is_null()).cloned()
    }

    fn set_state(&self, key: &str, value: Value) {
        self.state.lock().unwrap().insert(key.into(), value);
    }

    fn save_blob(&self, bytes: Vec<u8>) -> BlobId {
        let id = BlobId::of(&bytes);
        self.blobs.lock().unwrap().insert(id.clone(), bytes);
        id
    }

    async fn load_blob(&self, id: &BlobId) -> Option<Vec<u8>> {
        self.blobs.lock().unwrap().get(id).cloned()
    }

    async fn whole_view(&self) -> Result<View, ToolError> {
        Ok(View::default())
    }
}

struct InProcess(Description);

#[async_trait]
impl Backend for InProcess {
    fn description(&self) -> &Description {
        &self.0
    }

    async fn connect(&self) -> Result<Connection, OpenError> {
        let (near, far) = tokio::io::duplex(1 << 16);
        let ((reader, writer), (far_reader, far_writer)) = (tokio::io::split(near), tokio::io::split(far));
        let executor = tokio::spawn(ironhand_executor::serve(far_reader, far_writer, None));
        let environment = BTreeMap::from([
            ("PATH".into(), std::env::var("PATH").unwrap()),
            ("HOME".into(), self.0.temp.display().to_string()),
            ("LANG".into(), "C.UTF-8".into()),
        ]);
        Ok(Connection {
            reader: Box::new(reader),
            writer: Box::new(writer),
            hello: Hello { version: VERSION, root: self.0.root.clone(), environment, ..Hello::default() },
            ended: Box::pin(async {
                executor.await.err().map(|panic| panic.to_string()).unwrap_or_default()
            }),
        })
    }
}
