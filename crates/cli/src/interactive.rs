//! Starts the front ends that a person sits at: the terminal interface, and an editor's protocol.

use ironhand_tui::Start;

use crate::args::{Choices, Common, Interactive, Run};
use crate::failure::{Exit, Failure};

pub(crate) async fn run(common: Common, args: Interactive) -> Result<Exit, Failure> {
    let Interactive { message, task, file, resume, last, worktree, headless, json, choices, .. } = args;
    let resume = match resume {
        Some(None) | None if last => Some(Some("last".into())),
        resume => resume,
    };
    let task = message.or(task).filter(|_| file.is_none());
    let run = Run { task, file, worktree, json, choices, ..Run::default() };
    if headless {
        if resume == Some(None) || resume.is_none() && run.task.is_none() && run.file.is_none() {
            return Err(Failure::usage(
                "--headless needs a task (-t or -f), or a conversation (--resume ID or --last)",
            ));
        }
        return crate::run::run(&common, Run { resume: resume.flatten(), ..run }).await;
    }

    if !ironhand_tui::has_terminal() {
        return Err(Failure::usage(
            "the interface needs a terminal. In a script or a pipe, use: ironhand run \"TASK\"",
        ));
    }
    let (task, Run { worktree, choices, .. }) = (crate::run::read_task(&run)?, run);
    let directory = common.project(resume.as_ref().and_then(Option::as_deref)).await?;
    let project = directory.clone();
    let config = Box::new(move || choices.apply(common.config_in(project.as_deref())?));
    match ironhand_tui::run(Start { config, directory, task, resume, worktree }).await {
        Ok(()) => Ok(Exit::Finished),
        Err(error) => Err(match error.downcast::<ironhand_sdk::Error>() {
            Ok(error) => (*error).into(),
            Err(other) => std::io::Error::other(other).into(),
        }),
    }
}

pub(crate) async fn serve_editor(common: Common, choices: Choices) -> Result<Exit, Failure> {
    ironhand_acp::serve(Box::new(move |directory| choices.apply(common.config_in(Some(directory))?))).await?;
    Ok(Exit::Finished)
}
