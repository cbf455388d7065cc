//! The agent's tools for one repository. They run on the host, and take no address, so they can reach no other.

use std::sync::Arc;

use ironhand_sdk::{Config, Context, Result, Tool, read_only, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Accounts, Project, Proposal, Subject};

#[derive(Deserialize, JsonSchema)]
struct Read {
    number: u64,
    /// True for a pull request, and false for an issue.
    #[serde(default)]
    pull_request: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Comment {
    number: u64,
    /// True for a pull request, and false for an issue.
    #[serde(default)]
    pull_request: bool,
    /// In Markdown.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Propose {
    /// Also the message for what is not committed yet.
    title: String,
    /// What changed and why, and how it was checked.
    description: String,
}

/// Gives conversations the tools for `forge.repository`, if that is set, and keeps its token from them.
pub fn equip(config: Config) -> Result<Config> {
    let settings = config.forge().clone();
    // On a server, that adds them.
    let Some(url) = settings.repository.filter(|url| !url.is_empty() && config.server().is_none()) else {
        return Ok(config.with_tools(Vec::new()));
    };
    let project = Arc::new(Project::at(&config, &url)?);
    let (name, [reader, writer]) = (project.address.repository.clone(), [project.clone(), project.clone()]);
    let subject = |number, is_pull| if is_pull { Subject::Pull(number) } else { Subject::Issue(number) };

    let about =
        format!("Read an issue or a pull request of {name}, with its comments, review threads and checks.");
    let read = tool("forge_read", &about, move |Read { number, pull_request }, _| {
        let project = reader.clone();
        async move { Ok(project.read(subject(number, pull_request)).await?.text()) }
    });
    let about = format!(
        "Comment on an issue or a pull request of {name}. People are notified, so only if you were asked to."
    );
    let comment = tool("forge_comment", &about, move |Comment { number, pull_request, text }, _| {
        let project = writer.clone();
        async move { Ok(project.comment(subject(number, pull_request), &text, &[]).await.map(|()| "Posted.")?) }
    });
    let about = format!(
        "Commit every change in the workspace, push it to a branch of your own, and open a draft pull request on {name}. \
         A later call updates the same one. `git push` has no credentials, so use this."
    );
    let propose =
        tool("forge_pull_request", &about, move |Propose { title, description }, context: Context| {
            let (project, base) = (project.clone(), settings.base.clone());
            async move {
                let proposal =
                    Proposal { title: &title, body: &description, base: base.as_deref(), is_draft: true };
                let pull = project.propose_from(&context, &proposal).await?;
                Ok(format!("Pull request {} has the branch {}: {}", pull.number, pull.branch, pull.url))
            }
        });
    let tools: [Arc<dyn Tool>; 3] = [Arc::new(read_only(read)), Arc::new(comment), Arc::new(propose)];
    Ok(Accounts::of(&config).conceal(config)?.with_tools(tools[..if settings.write { 3 } else { 1 }].into()))
}
