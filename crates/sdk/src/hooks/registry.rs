//! One conversation's hooks, which its delegates share.

use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use ironhand_events::{BlobId, keep_both_ends, left_out};
use ironhand_tools::Masker;
use ironhand_workspace::Workspace;
use tokio::task::JoinSet;

use super::command::{self, Runner};
use super::file::{self, Declared};
use super::{Input, Point, Verdict};
use crate::host::HostShell;
use crate::source::{Source, require_trust, user_home};
use crate::{Config, Error, Result, decode_text, lock};

pub(crate) const HOOKS_FILE: &str = ".openhands/hooks.json";
const MOST_BYTES_SAID: usize = 10_000;

pub(crate) type Closure = Arc<dyn Fn(Input) -> Pin<Box<dyn Future<Output = Verdict> + Send>> + Send + Sync>;

pub(crate) struct Hooks {
    pub projects_digest: Option<String>,
    closures: Vec<(Point, Closure)>,
    commands: Vec<(Runner, Arc<Declared>)>,
    conversation: String,
    root: String,
    masker: Masker,
    /// The commands that nothing waits for.
    background: Mutex<JoinSet<Result<(), String>>>,
}

impl Hooks {
    /// The files are read once, so the agent cannot lift a guard during a run. One that is wrong is an error,
    /// since going on would leave its guards out.
    pub(crate) async fn load(
        config: &Config,
        conversation: &str,
        (workspace, host): (&Arc<Workspace>, &Arc<HostShell>),
        closures: Vec<(Point, Closure)>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut projects = read(Source::Project(workspace), Path::new(HOOKS_FILE)).await?;
        if let Some(Err(why)) =
            projects.as_deref().map(|bytes| require_trust(config, workspace, HOOKS_FILE, bytes))
        {
            warnings.push(why);
            projects = None;
        }
        // As in OpenHands, a project's file replaces that one. Nothing replaces the user's own.
        let mut fallback = user_home(config).map(|home| home.join(HOOKS_FILE));
        if let Some(displaced) = fallback.take_if(|_| projects.is_some()).filter(|path| path.exists()) {
            let own = config.folders.config.join("hooks.json");
            warnings.push(format!(
                "{} is not used, because the project has hooks of its own. Those in {} always are.",
                displaced.display(),
                own.display()
            ));
        }
        let projects_digest = projects.as_deref().map(|bytes| BlobId::of(bytes).to_string());
        let mut files = Vec::new();
        for path in [config.folders.config.join("hooks.json")].into_iter().chain(fallback) {
            files.push((Runner::Host(host.clone()), read(Source::User, &path).await?, path));
        }
        files.push((Runner::Sandbox(workspace.clone()), projects, HOOKS_FILE.into()));
        let brought =
            config.brief().and_then(|brief| brief.hooks.as_ref()).map(|hooks| hooks.to_string().into_bytes());
        files.push((Runner::Sandbox(workspace.clone()), brought, "`hooks`".into()));

        let mut commands = Vec::new();
        for (runner, bytes, path) in files {
            let text = decode_text(&bytes.unwrap_or_default()).map_err(|error| error.to_string());
            let declared = text.and_then(|text| file::parse(&text)).map_err(|why| wrong(&path, &why))?;
            commands.extend(declared.into_iter().map(|hook| (runner.clone(), Arc::new(hook))));
        }
        let (root, masker) = (workspace.description().root.to_string_lossy().into(), config.masker());
        Ok(Self {
            projects_digest,
            closures,
            commands,
            conversation: conversation.into(),
            root,
            masker,
            background: Mutex::default(),
        })
    }

    /// Warnings about the hooks that none of these tools would ever set off.
    pub(crate) fn idle_matchers(&self, tools: &[String]) -> impl Iterator<Item = String> {
        let is_idle = |hook: &&Arc<Declared>| !tools.iter().any(|tool| hook.matcher.matches(tool));
        let of_tools = self
            .commands
            .iter()
            .map(|(_, hook)| hook)
            .filter(|hook| matches!(hook.point, Point::PreToolUse | Point::PostToolUse));
        of_tools.filter(is_idle).map(|hook| {
            self.said(&format!("The matcher of the {:?} hook `{}` fits no tool.", hook.point, hook.command))
        })
    }

    pub(crate) fn has(&self, point: Point) -> bool {
        self.closures.iter().any(|(own, _)| *own == point)
            || self.commands.iter().any(|(_, hook)| hook.point == point)
    }

    /// Runs hooks in order until one blocks. Also returns warnings. Dropping the future ends the running command.
    pub(crate) async fn run(&self, mut input: Input) -> (Verdict, Vec<String>) {
        (input.session_id, input.working_dir) = (self.conversation.clone(), self.root.clone());
        let (point, mut all, mut warnings) = (input.event_type, Verdict::pass(), Vec::new());
        for (_, closure) in self.closures.iter().filter(|(own, _)| *own == point) {
            if all.block.is_none() {
                // In a task of its own, so that a panic in it is only a failed hook.
                let (mut task, closure, input) = (JoinSet::new(), closure.clone(), input.clone());
                task.spawn(async move { closure(input).await });
                let outcome = task.join_next().await.transpose().map(Option::unwrap_or_default);
                self.take(
                    point,
                    outcome.map_err(|panic| format!("A {point:?} hook crashed: {panic}.")),
                    &mut all,
                    &mut warnings,
                );
            }
        }
        for (runner, hook) in &self.commands {
            if all.block.is_some() || hook.point != point || !input.fits(&hook.matcher) {
                continue;
            }
            let (is_async, runner, hook, input) =
                (hook.is_async, runner.clone(), hook.clone(), input.clone());
            let run = async move {
                let outcome = command::run(&runner, &hook, input).await;
                outcome.map_err(|why| {
                    format!("The {point:?} hook `{}` {why}. It blocked nothing.", hook.command)
                })
            };
            match is_async {
                true => _ = lock(&self.background).spawn(async { run.await.map(drop) }),
                false => self.take(point, run.await, &mut all, &mut warnings),
            }
        }
        let ended = std::iter::from_fn(|| lock(&self.background).try_join_next());
        warnings.extend(ended.filter_map(|outcome| Some(self.said(&outcome.ok()?.err()?))));
        (all, warnings)
    }

    /// Waits for the commands in the background, each of which has a timeout. Returns warnings.
    pub(crate) async fn finish(&self) -> Vec<String> {
        let background = std::mem::take(&mut *lock(&self.background));
        background
            .join_all()
            .await
            .into_iter()
            .filter_map(|outcome| Some(self.said(&outcome.err()?)))
            .collect()
    }

    fn take(
        &self,
        point: Point,
        outcome: Result<Verdict, String>,
        all: &mut Verdict,
        warnings: &mut Vec<String>,
    ) {
        match outcome {
            Err(warning) => warnings.push(self.said(&warning)),
            Ok(Verdict { mut block, mut context }) => {
                context.extend(block.take_if(|_| !point.can_block()));
                all.block = block.map(|reason| self.said(&reason));
                all.context.extend(context.iter().map(|text| format!("[From a hook: {}]", self.said(text))));
            }
        }
    }

    fn said(&self, text: &str) -> String {
        keep_both_ends(&self.masker.mask(text), MOST_BYTES_SAID, left_out).into()
    }
}

async fn read(source: Source<'_>, path: &Path) -> Result<Option<Vec<u8>>> {
    source.bytes(path).await.map_err(|why| wrong(path, &why))
}

fn wrong(path: &Path, why: &str) -> Error {
    Error::config(format!("{} {why}", path.display()))
}
