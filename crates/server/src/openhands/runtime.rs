//! Commands, files and git. Outside a conversation they get a sandbox around the root that they are in.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{FromRequest, FromRequestParts, Multipart, Request};
use axum::http::request::Parts;
use ironhand_sdk::Sandbox;
use ironhand_sdk::hosting::{self, Brief, Ran, Workbench};
use ironhand_sdk::wire::Code;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Layer, success, text};
use crate::api::{Download, stream_file};
use crate::http::{Found, Json, Query, Segment, spool};
use crate::hub::{Hosted, Hub, Owner};
use crate::lock;
use crate::problem::{Problem, Result};
use crate::team::ACCESS;

const MOST_COMMANDS: usize = 256;
/// Beyond this, the oldest outputs are forgotten as commands begin.
const MOST_BYTES_KEPT: usize = 64 << 20;
const USUAL_TIMEOUT: u64 = 300;
const GIT_TIMEOUT: Duration = Duration::from_secs(60);
/// The files that differ from the last commit. Outside a repository there is none, so every file is new.
const CHANGES: &str = r#"if git rev-parse --git-dir >/dev/null 2>&1; then
    base=$(git rev-parse -q --verify HEAD || git hash-object -t tree /dev/null)
    git diff -z --no-renames --name-status --relative "$base" -- . || exit
else
    export GIT_DIR=$(mktemp -d) GIT_WORK_TREE=$PWD
    trap 'rm -r "$GIT_DIR"' EXIT
    git init -q
fi
printf '\0\0'
git ls-files -z --others --exclude-standard"#;

#[derive(Default)]
pub(super) struct Runtime {
    sandboxes: Mutex<HashMap<PathBuf, Arc<Berth>>>,
    /// Each owner's, oldest first.
    commands: Mutex<HashMap<String, VecDeque<Command>>>,
}

/// One root's sandbox may be slow to start, and keeps no other waiting.
type Berth = tokio::sync::Mutex<Option<Arc<RootSandbox>>>;

struct RootSandbox {
    owner: Owner,
    sandbox: Sandbox,
    bench: Workbench,
    used: Mutex<Instant>,
}

struct Command {
    id: String,
    stop: CancellationToken,
    output: Option<Value>,
}

/// Where a request is carried out: in the conversation that its path names, if that names one.
pub(super) struct Scope {
    owner: Owner,
    layer: Arc<Layer>,
    conversation: Option<Arc<Hosted>>,
}

/// It keeps a sandbox for as long as it lives.
type Hold = Box<dyn Send + Sync>;

#[derive(Deserialize)]
pub(super) struct Place {
    path: PathBuf,
}

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(rename = "command_id__eq")]
    command: Option<String>,
    #[serde(rename = "order__gt")]
    after: Option<i64>,
    limit: Option<usize>,
    sort_order: Option<String>,
}

impl FromRequestParts<Arc<Hub>> for Scope {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self> {
        let layer =
            parts.extensions.get().cloned().ok_or_else(|| Problem::internal("a route has no layer"))?;
        let route = parts.extensions.get::<axum::extract::MatchedPath>();
        let conversation = match route.is_some_and(|route| route.as_str().contains("{id}")) {
            true => Some(Found::from_request_parts(parts, hub).await?.0),
            false => None,
        };
        let owner = Owner::from_request_parts(parts, hub).await?;
        owner.require_work().map(|()| Self { owner, layer, conversation })
    }
}

impl Scope {
    fn with_commands<T>(&self, work: impl FnOnce(&mut VecDeque<Command>) -> T) -> T {
        work(lock(&self.layer.runtime.commands).entry(self.owner.id().into()).or_default())
    }

    /// The workbench for a path, and that path as the workbench takes it.
    async fn enter(&self, path: &Path) -> Result<(Workbench, PathBuf, Hold)> {
        if let Some(hosted) = &self.conversation {
            let awake = hosted.wake().await?;
            return Ok((awake.workbench()?, path.into(), Box::new(awake)));
        }
        let roots = &self.owner.roots;
        let path = roots.resolve(path)?;
        let root = &roots.around(&path)?;
        // A person's own folder is no workspace.
        let path = if path.starts_with(root) { path } else { root.clone() };
        let berth = lock(&self.layer.runtime.sandboxes).entry(root.into()).or_default().clone();
        let mut berth = berth.lock().await;
        if self.owner.hub.stopping.is_cancelled() {
            return Err(Problem::shutting_down());
        }
        if let Some(old) = berth.take_if(|open| !open.owner.has_same_sandbox(&self.owner)) {
            hosting::close(&old.sandbox).await;
        }
        let open = match berth.clone() {
            Some(open) => open,
            None => {
                let config = self.owner.config_for(root, &Brief::default())?;
                std::fs::create_dir_all(root).map_err(Problem::storage)?;
                let sandbox = Sandbox::open(&config, root).await?;
                let (bench, used) = (hosting::workbench_of(&sandbox, &config), Instant::now().into());
                berth
                    .insert(Arc::new(RootSandbox { owner: self.owner.clone(), sandbox, bench, used }))
                    .clone()
            }
        };
        *lock(&open.used) = Instant::now();
        Ok((open.bench.clone(), path, Box::new(open)))
    }
}

/// Ends the roots' sandboxes when they are idle, when their owners may no longer work, and when the server stops.
pub(super) async fn tidy(hub: Arc<Hub>, layer: Arc<Layer>) {
    let (idle_time, mut changes) = (hub.host.settings().idle_time.0, hub.bulletin.watch(ACCESS));
    loop {
        let is_last = hub.stopping.run_until_cancelled(changes.next(idle_time / 4)).await.is_none();
        let berths: Vec<_> = lock(&layer.runtime.sandboxes).values().cloned().collect();
        for berth in berths {
            let mut berth = berth.lock().await;
            let Some(open) = berth.as_ref() else { continue };
            let is_idle = Arc::strong_count(open) == 1 && lock(&open.used).elapsed() > idle_time;
            if is_last || is_idle || open.owner.is_out().await {
                hosting::close(&open.sandbox).await;
                *berth = None;
            }
        }
        lock(&layer.runtime.sandboxes)
            .retain(|_, berth| Arc::get_mut(berth).is_none_or(|berth| berth.get_mut().is_some()));
        if is_last {
            return;
        }
    }
}

pub(super) async fn start_command(scope: Scope, Json(request): Json<Value>) -> Result<Json<Value>> {
    let line =
        request["command"].as_str().ok_or_else(|| Problem::invalid("`command` must be text"))?.to_owned();
    let timeout = Duration::from_secs(request["timeout"].as_u64().unwrap_or(USUAL_TIMEOUT).max(1));
    let (bench, directory, hold) = scope.enter(Path::new(text(&request["cwd"]))).await?;
    let (id, stop) = (Uuid::new_v4().to_string(), CancellationToken::new());
    let command = Command { id: id.clone(), stop: stop.clone(), output: None };
    scope.with_commands(|commands| admit(commands, command))?;

    let answer = json!({"kind": "BashCommand", "id": id, "command": line});
    tokio::spawn(async move {
        let (exit_code, stdout, stderr) =
            match stop.run_until_cancelled(bench.exec(&line, &directory, &[], timeout)).await {
                Some(Ok(Ran { timed_out: true, stdout, stderr, .. })) => {
                    (-1, stdout, stderr + "\nThe command timed out.")
                }
                Some(Ok(Ran { truncated: true, exit_code, stdout, stderr, .. })) => {
                    (exit_code, stdout, stderr + "\n[The output was cut at 16 MiB.]")
                }
                Some(Ok(ran)) => (ran.exit_code, ran.stdout, ran.stderr),
                Some(Err(error)) => (-1, String::new(), error.to_string()),
                None => (-1, String::new(), "The command was stopped.".into()),
            };
        drop(hold);
        let output = json!({
            "kind": "BashOutput", "id": Uuid::new_v4().to_string(), "command_id": id, "order": 0,
            "exit_code": exit_code, "stdout": stdout, "stderr": stderr,
        });
        scope.with_commands(|commands| commands.iter_mut().find(|it| it.id == id)?.output.replace(output));
    });
    Ok(Json(answer))
}

/// A command has one output, at its end.
pub(super) async fn search_output(scope: Scope, Query(search): Query<Search>) -> Json<Value> {
    let is_wanted =
        |it: &&Command| search.command.as_ref().is_none_or(|id| *id == it.id) && search.after < Some(0);
    scope.with_commands(|commands| {
        let mut outputs: Vec<_> =
            commands.iter().filter(is_wanted).filter_map(|it| it.output.as_ref()).collect();
        if search.sort_order.as_deref() == Some("TIMESTAMP_DESC") {
            outputs.reverse();
        }
        outputs.truncate(search.limit.unwrap_or(100));
        Json(json!({"items": outputs, "next_page_id": null}))
    })
}

pub(super) async fn stop_command(scope: Scope, Segment(id): Segment) -> Result<Json<Value>> {
    let stopped =
        scope.with_commands(|commands| commands.iter().find(|it| it.id == id).map(|it| it.stop.cancel()));
    stopped.map(|()| success()).ok_or_else(|| Problem::not_found("there is no such command"))
}

pub(super) async fn upload(
    scope: Scope,
    Query(Place { path }): Query<Place>,
    request: Request,
) -> Result<Json<Value>> {
    let (headers, no_file) =
        (request.headers().clone(), || Problem::invalid("the body must be a form with a `file`"));
    if !headers.contains_key(axum::http::header::CONTENT_LENGTH) {
        return Err(Problem::invalid("an upload must say how long it is"));
    }
    // Nothing of the form is read unless the whole is within the limit.
    crate::http::check_upload(&scope.owner.hub, &headers)?;
    let mut form = Multipart::from_request(request, &()).await.map_err(|_| no_file())?;
    let field = form
        .next_field()
        .await
        .ok()
        .flatten()
        .filter(|field| field.name() == Some("file"))
        .ok_or_else(no_file)?;
    let (file, size) = spool(&scope.owner.hub, &headers, field).await?;
    let (bench, path, _hold) = scope.enter(&path).await?;
    bench.write(&path, &file).await?;
    Ok(Json(json!({"success": true, "file_size": size})))
}

pub(super) async fn download(scope: Scope, Query(Place { path }): Query<Place>) -> Result<Download> {
    let (bench, path, hold) = scope.enter(&path).await?;
    stream_file(bench, &path, hold).await
}

pub(super) async fn git_changes(scope: Scope, Query(Place { path }): Query<Place>) -> Result<Json<Value>> {
    let (bench, directory, _hold) = scope.enter(&path).await?;
    let ran = bench.exec(CHANGES, &directory, &[], GIT_TIMEOUT).await?;
    check_whole(&ran)?;
    if ran.exit_code != 0 {
        return Err(Problem::invalid(format!("git failed: {}", ran.stderr.trim())));
    }
    let (tracked, new) = ran.stdout.split_once("\0\0").unwrap_or_default();
    let tracked: Vec<_> = tracked.split('\0').collect();
    let changed = tracked.chunks_exact(2).map(|pair| match pair[0] {
        "A" => ("ADDED", pair[1]),
        "D" => ("DELETED", pair[1]),
        _ => ("UPDATED", pair[1]),
    });
    let all = changed.chain(new.split('\0').filter(|path| !path.is_empty()).map(|path| ("ADDED", path)));
    Ok(Json(all.map(|(status, path)| json!({"status": status, "path": path})).collect()))
}

pub(super) async fn git_diff(scope: Scope, Query(Place { path }): Query<Place>) -> Result<Json<Value>> {
    let (bench, path, _hold) = scope.enter(&path).await?;
    let file = bench.locate(&path).await?;
    let (folder, name) =
        file.parent().zip(file.file_name()).ok_or_else(|| Problem::invalid("name a file"))?;
    // The name goes in as input, so that it is never part of a command.
    let read = async |command: &str| {
        let ran = bench.exec(command, folder, name.as_encoded_bytes(), GIT_TIMEOUT).await?;
        check_whole(&ran).map(|()| (ran.exit_code == 0).then_some(ran.stdout))
    };
    match (read(r#"git show "HEAD:./$(cat)""#).await?, read(r#"cat "./$(cat)""#).await?) {
        (None, None) => Err(Problem::not_found(format!("there is no file {}", path.display()))),
        (original, modified) => Ok(Json(json!({"original": original, "modified": modified}))),
    }
}

fn check_whole(ran: &Ran) -> Result<()> {
    match ran.truncated {
        true => Err(Problem::invalid("that is over 16 MiB; ask for a smaller file or folder")),
        false => Ok(()),
    }
}

fn admit(commands: &mut VecDeque<Command>, new: Command) -> Result<()> {
    let size = |it: &Command| {
        it.output.as_ref().map_or(0, |output| text(&output["stdout"]).len() + text(&output["stderr"]).len())
    };
    while commands.len() >= MOST_COMMANDS || commands.iter().map(size).sum::<usize>() > MOST_BYTES_KEPT {
        let full =
            || Problem::new(Code::TooMany, format!("{MOST_COMMANDS} commands are running already; stop one"));
        let oldest = commands.iter().position(|it| it.output.is_some()).ok_or_else(full)?;
        commands.remove(oldest);
    }
    commands.push_back(new);
    Ok(())
}
