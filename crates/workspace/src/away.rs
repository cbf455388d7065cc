//! What the backends share whose executor is a daemon on another machine: Kubernetes, ssh and remote.
//!
//! Each only supplies a [`Route`]. A connection that drops is made again, and the operations under way go on.

pub(crate) mod install;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use ironhand_executor::protocol::tether::{Answer, Greeting, Tether, read_line, write_line};
use ironhand_executor::protocol::{Guest, Hello, Welcome};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::client::Services;
use crate::mirror::Mirror;
use crate::policy::{Policy, Terms};
use crate::{Backend, Connection, Description, OpenError, Options, Progress, Workspace, lock};

/// How long to try to reach a daemon again, before its command counts as lost.
const PATIENCE: Duration = Duration::from_secs(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const MAX_LAST_WORDS: usize = 4096;

/// A way to a daemon.
#[async_trait]
pub(crate) trait Route: Send + Sync + 'static {
    /// Makes sure that there is a machine to dial.
    async fn prepare(&self) -> Result<(), OpenError> {
        Ok(())
    }

    /// `None` if the machine is gone for good.
    async fn dial(&self) -> Result<Option<Wire>, OpenError>;

    fn news(&self) -> Vec<String> {
        Vec::new()
    }

    async fn release(&self) {}
}

/// One connection. Dropping it hangs up.
pub(crate) struct Wire {
    pub reader: BufReader<Box<dyn AsyncRead + Unpin + Send>>,
    pub writer: Box<dyn AsyncWrite + Unpin + Send>,
    /// The end of what the program behind it has written to its standard error.
    errors: Option<JoinHandle<String>>,
    _program: Box<dyn Send>,
}

struct Away {
    route: Arc<dyn Route>,
    hello: Hello,
    epoch: u64,
    progress: Progress,
    lost_at: Arc<Mutex<Option<Instant>>>,
    /// For a copy, since its changes come back to the user's repository.
    terms: Option<Terms>,
    expected: Description,
    settled: OnceLock<Description>,
}

/// Where on the other machine commands work.
pub(crate) enum Root<'a> {
    /// A copy of the directory, in this folder. A relative one is in the daemon's own.
    CopyIn(&'a Path),
    /// A directory that is there already.
    Existing(&'a Path),
}

pub(crate) async fn open(
    options: &Options,
    route: impl Route,
    root: Root<'_>,
    description: Description,
) -> Result<(Workspace, Vec<String>), OpenError> {
    let (root, policy): (PathBuf, _) = match root {
        Root::CopyIn(folder) => {
            (folder.join(options.copy_name()), Some(Arc::new(Policy::for_guest(options)?)))
        }
        Root::Existing(directory) => (check_existing(options, directory)?, None),
    };
    let (mut mirror, mut warnings, mut hidden) = (None, Vec::new(), Vec::new());
    if let Some(policy) = &policy {
        (mirror, warnings, hidden) = (
            Some(Mirror::new(options, policy).await?),
            policy.warnings.clone(),
            policy.hidden_in_workspace(options),
        );
    }
    let guest = Guest { is_copy: policy.is_some(), is_contained: description.image.is_some() };
    let mut hello = options.hello_to_guest(&root, guest);
    if guest.is_contained {
        // At the pod's own limit, the kernel may end the whole pod in place of one process.
        hello.limits.memory_bytes = hello.limits.memory_bytes.map(|most| most / 10 * 9);
    }
    let away = Away {
        route: Arc::new(route),
        hello,
        epoch: options.epoch,
        progress: options.progress.clone(),
        lost_at: Arc::default(),
        terms: policy.map(|policy| Terms::new(options, policy)),
        expected: Description {
            is_lasting: true,
            is_mirrored: guest.is_copy,
            is_detached: !guest.is_copy,
            hidden,
            ..description
        },
        settled: OnceLock::new(),
    };
    let (workspace, more) = Workspace::start_with(away, Services::new(options, mirror)).await?;
    Ok((workspace, [warnings, more].concat()))
}

fn check_existing(options: &Options, directory: &Path) -> Result<PathBuf, OpenError> {
    let key = format!("{}.directory", options.backend.name());
    let problem = if !directory.is_absolute() && !directory.starts_with("~") {
        "must start with / or ~/"
    } else if options.sandbox.repository.is_some() {
        "is worked on in place, so it cannot go with sandbox.repository"
    } else {
        return Ok(directory.into());
    };
    Err(OpenError::Settings(format!("{key} {problem}")))
}

#[async_trait]
impl Backend for Away {
    fn description(&self) -> &Description {
        self.settled.get().unwrap_or(&self.expected)
    }

    async fn connect(&self) -> Result<Connection, OpenError> {
        self.route.prepare().await?;
        let greeting =
            Greeting { stream: uuid::Uuid::new_v4().to_string(), received: None, epoch: self.epoch };
        let wire = match greet(&*self.route, &greeting).await? {
            Some((wire, Answer::Carrying { .. })) => wire,
            Some(_) => {
                return Err(OpenError::Unavailable(
                    "a later run of this conversation has taken its sandbox over".into(),
                ));
            }
            None => return Err(OpenError::Unavailable("the sandbox ended as soon as it had started".into())),
        };
        let (tether, stream) = Tether::new();
        let keeper = tokio::spawn({
            let (route, progress, lost_at) =
                (self.route.clone(), self.progress.clone(), self.lost_at.clone());
            async move {
                let why = tokio::select! {
                    biased;
                    () = tether.closed() => String::new(),
                    why = keep_connected(&tether, wire, greeting, &*route, &progress, &lost_at) => why,
                };
                lock(&lost_at).take();
                why
            }
        });
        let (reader, writer) = tokio::io::split(stream);
        let ended = Box::pin(async { keeper.await.unwrap_or_default() });
        Ok(Connection {
            reader: Box::new(reader),
            writer: Box::new(writer),
            hello: self.hello.clone(),
            ended,
        })
    }

    fn welcomed(&self, welcome: &Welcome) {
        self.settled.get_or_init(|| self.expected.settled(welcome));
    }

    fn audit(&self) -> Vec<String> {
        self.terms.as_ref().map(Terms::audit).unwrap_or_default()
    }

    fn news(&self) -> Vec<String> {
        self.route.news()
    }

    fn time_out_of_reach(&self) -> Duration {
        lock(&self.lost_at).map_or(Duration::ZERO, |at| at.elapsed())
    }

    async fn release(&self) {
        self.route.release().await;
    }
}

/// Returns only once the stream is lost, with why if there is more to say than that.
async fn keep_connected(
    tether: &Tether,
    mut wire: Wire,
    mut greeting: Greeting,
    route: &dyn Route,
    progress: &Progress,
    lost_at: &Mutex<Option<Instant>>,
) -> String {
    let mut received_there = 0;
    loop {
        lock(lost_at).take();
        tether.carry(&mut wire.reader, &mut wire.writer, received_there).await;
        drop(wire);
        *lock(lost_at) = Some(Instant::now());
        greeting.received = Some(tether.received());
        let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(100));
        (wire, received_there) = loop {
            sleep(pause).await;
            match greet(route, &greeting).await {
                Ok(Some((wire, Answer::Carrying { received }))) => break (wire, received),
                Ok(Some((_, Answer::Superseded))) => return "another run has taken it over.".into(),
                Ok(Some((_, Answer::Unknown)) | None) => return String::new(),
                Err(error) if Instant::now() >= deadline => {
                    return format!("it could not be reached again: {error}");
                }
                Err(error) if pause >= Duration::from_secs(1) => {
                    progress(&format!("Reconnecting to the sandbox: {error}"))
                }
                Err(_) => {}
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        };
    }
}

async fn greet(route: &dyn Route, greeting: &Greeting) -> Result<Option<(Wire, Answer)>, OpenError> {
    let Some(mut wire) = route.dial().await? else { return Ok(None) };
    let exchange = async {
        write_line(&mut wire.writer, greeting).await?;
        read_line(&mut wire.reader).await
    };
    match exchange.await {
        Ok(answer) => Ok(Some((wire, answer))),
        Err(error) => {
            Err(OpenError::Unavailable(format!("the executor did not start: {}", wire.explain(error).await)))
        }
    }
}

impl Wire {
    pub(crate) fn new(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        Self {
            reader: BufReader::new(Box::new(reader)),
            writer: Box::new(writer),
            errors: None,
            _program: Box::new(()),
        }
    }

    /// Over the input and output of a `program`, which ends when it is dropped.
    pub(crate) fn to_program(
        program: impl Send + 'static,
        input: impl AsyncWrite + Unpin + Send + 'static,
        output: impl AsyncRead + Unpin + Send + 'static,
        mut errors: impl AsyncRead + Unpin + Send + 'static,
    ) -> Self {
        let errors = tokio::spawn(async move {
            let mut words = Vec::new();
            while let Ok(1..) = errors.read_buf(&mut words).await {
                words.drain(..words.len().saturating_sub(MAX_LAST_WORDS));
            }
            String::from_utf8_lossy(&words).trim().to_owned()
        });
        Self {
            reader: BufReader::new(Box::new(output)),
            writer: Box::new(input),
            errors: Some(errors),
            _program: Box::new(program),
        }
    }

    /// The program's own words say more than that its pipe broke.
    pub(crate) async fn explain(&mut self, error: std::io::Error) -> String {
        let words = match self.errors.take() {
            Some(errors) => timeout(Duration::from_secs(2), errors).await.ok().and_then(Result::ok),
            None => None,
        };
        words.filter(|words| !words.is_empty()).unwrap_or_else(|| error.to_string())
    }
}
