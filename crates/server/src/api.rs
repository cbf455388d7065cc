//! `/api/v1`: the table of routes, from which its OpenAPI document is made too.

mod account;
mod attempts;
mod choices;
mod conversations;
mod forges;
mod operations;
mod organisation;
mod past;
mod runs;
mod settings;
mod sharing;
mod sockets;
mod steps;
mod table;
mod views;
mod workspace;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::Method;
use axum::routing;
use ironhand_sdk::wire::{Frame, PREFIX};

use self::table::Table;
pub(crate) use self::table::{Download, Made};
pub(crate) use self::workspace::stream_file;
use crate::chat;
use crate::http::{Guarded, Routes};
use crate::hub::Hub;

pub(crate) fn routes(hub: &Arc<Hub>) -> Routes {
    let (guarded, open, document) = table();
    guarded
        .behind_door(hub)
        .merge(open)
        .route(
            &format!("{PREFIX}/openapi.json"),
            routing::get(async move || ([("Content-Type", "application/json")], document)),
        )
        .route("/hooks/forge", routing::post(forges::take_delivery))
        .route("/hooks/jira", routing::post(chat::jira::take_delivery))
        .route("/hooks/slack", routing::post(chat::slack::take_delivery))
        .route("/health", routing::get(operations::health))
        .route("/ready", routing::get(operations::ready))
}

pub(crate) fn guarded() -> Guarded {
    table().0
}

fn table() -> (Guarded, Routes, Bytes) {
    let (mut table, c) = (Table::new(), |rest: &str| format!("/conversations/{{id}}{rest}"));
    let (get, post, put, patch, delete) =
        (&Method::GET, &Method::POST, &Method::PUT, &Method::PATCH, &Method::DELETE);
    table
        .tag("Conversations")
        .add(get, "/conversations", conversations::list_conversations, "List or search conversations")
        .add(post, "/conversations", conversations::create_conversation, "Begin a conversation")
        .add(get, &c(""), conversations::get_conversation, "See where a conversation stands")
        .add(patch, &c(""), conversations::amend_conversation, "Rename it, or change its settings")
        .add(delete, &c(""), conversations::delete_conversation, "Erase it. The files that it worked on stay")
        .add(get, &c("/attempts"), attempts::list_attempts, "Compare it with the other attempts at its task")
        .add(
            post,
            &c("/apply"),
            attempts::apply_attempt,
            "Bring an attempt's changes to the directory, all or none",
        )
        .add(
            get,
            &c("/delegates/{action}"),
            conversations::get_delegate,
            "Find the delegate that an action started",
        )
        .add(post, &c("/model"), conversations::switch_model, "Switch its model, from the next request on")
        .add(post, &c("/condense"), conversations::condense, "Make room in the model's context")
        .add(
            post,
            &c("/ask"),
            conversations::ask,
            "Ask the model about the work. The agent does not hear it",
        );
    table
        .tag("Runs")
        .add(post, &c("/messages"), runs::send_message, "Say something, also during a run")
        .add(post, &c("/run"), runs::start_run, "Run until the agent answers or is stopped")
        .add(post, &c("/step"), runs::take_step, "Take one step")
        .add(get, &c("/run"), runs::get_run, "See how the run stands, or wait for its end")
        .add(post, &c("/pause"), runs::pause, "End the run after its present step")
        .add(post, &c("/interrupt"), runs::interrupt, "End the run at once")
        .add(post, &c("/approvals/{question}"), runs::decide, "Approve or reject an action");
    table
        .tag("History")
        .add(get, &c("/events"), past::list_events, "Page through the log, forwards or backwards")
        .socket::<Frame, _, _>(&c("/socket"), sockets::follow, "Follow events and deltas from any event on")
        .add(get, &c("/blobs/{blob}"), past::get_blob, "Read an image or a request that an event refers to")
        .add(get, &c("/steps"), steps::list_steps, "List its steps, with their tokens and cost")
        .add(get, &c("/diff"), past::get_diff, "See what has changed, in all or in one step")
        .add(
            post,
            &c("/checkpoint"),
            past::record_edits,
            "Have the diff take in edits since the last step, if it is awake and resting",
        )
        .add(get, &c("/cost"), past::get_cost, "See the tokens and money that it has used")
        .add(post, &c("/rewind"), past::rewind, "Put files and history back")
        .add(post, &c("/fork"), past::fork, "Go on in a copy of the files and the history")
        .add(get, &c("/export"), past::export, "Download it as `ironhand import` takes it");
    table
        .tag("Workspace")
        .add(get, &c("/survey"), workspace::survey, "List all files that are not ignored, and the skills")
        .add(get, &c("/directory"), workspace::list_directory, "List one directory")
        .add(get, &c("/file"), workspace::read_file, "Download a file")
        .add(put, &c("/file"), workspace::write_file, "Make or replace a file")
        .add(delete, &c("/file"), workspace::delete_file, "Remove a file")
        .add(post, &c("/commands"), workspace::run_command, "Run a command, apart from the agent's shell")
        .add(get, &c("/browser"), views::see_browser, "See what the agent's browser shows")
        .add(post, &c("/previews"), views::open_preview, "Get a link to a port in the sandbox")
        .add(post, &c("/editor"), views::open_editor, "Start VS Code in the sandbox, and get a link to it")
        .socket::<sockets::TerminalMessage, _, _>(
            &c("/terminal"),
            sockets::terminal,
            "Open a shell. Binary messages are its keys and its screen",
        )
        .add(
            delete,
            &c("/sandbox"),
            workspace::release_sandbox,
            "End its sandbox now. It gets a new one when it needs one",
        );
    table
        .tag("Forges")
        .add(get, "/forges", forges::list_accounts, "List the accounts on forges")
        .add(put, "/forges", forges::add_account, "Try a token, and store it")
        .add(delete, "/forges", forges::remove_account, "Erase a stored account")
        .add(post, "/forges/sign-in", forges::begin_sign_in, "Get the page for an OAuth sign-in")
        .add(
            put,
            "/forges/sign-in",
            forges::finish_sign_in,
            "Finish it with the code that the browser brought",
        )
        .add(get, "/forges/repositories", forges::list_repositories, "List an account's repositories")
        .add(
            get,
            "/forges/branches",
            forges::list_branches,
            "List a repository's branches, the default one first",
        )
        .add(get, &c("/pull-request"), forges::draft_pull_request, "Get a suggestion for its pull request")
        .add(
            post,
            &c("/pull-request"),
            forges::open_pull_request,
            "Commit and push its files, and open or update that",
        );
    table
        .tag("Settings")
        .add(get, "/server", operations::describe_server, "See the server's version, roots and limits")
        .add(get, "/folders", choices::list_folders, "List the folders in one that is in the roots")
        .add(get, "/models", choices::describe_models, "See which model conversations get")
        .add(post, "/models/trial", choices::try_model, "Ask a model for one word, to test its settings")
        .add(get, "/settings", settings::list_settings, "See each setting, and where it came from")
        .add(put, "/settings/{key}", settings::save_setting, "Change a setting in the user's file")
        .add(delete, "/settings/{key}", settings::delete_setting, "Take a setting out of the user's file")
        .add(get, "/profiles", settings::list_profiles, "List the model profiles")
        .add(put, "/profiles/{name}", settings::save_profile, "Make or replace a profile, its key included")
        .add(delete, "/profiles/{name}", settings::delete_profile, "Remove a profile")
        .add(
            get,
            "/secrets",
            settings::list_secrets,
            "List the names of the secrets. Their values cannot be read",
        )
        .add(put, "/secrets/{name}", settings::save_secret, "Store a secret")
        .add(delete, "/secrets/{name}", settings::delete_secret, "Erase a secret")
        .add(get, "/mcp-servers", settings::list_mcp_servers, "List the MCP servers")
        .add(put, "/mcp-servers/{name}", settings::save_mcp_server, "Add or replace a sandboxed MCP server")
        .add(delete, "/mcp-servers/{name}", settings::delete_mcp_server, "Remove a sandboxed MCP server")
        .add(
            get,
            "/skills",
            settings::list_skills,
            "List the user's skills, and unless on a team a project's",
        )
        .add(get, "/skills/{name}", settings::read_skill, "Read the file of one of the user's skills")
        .add(put, "/skills/{name}", settings::save_skill, "Write one of the user's skills")
        .add(delete, "/skills/{name}", settings::delete_skill, "Remove one of the user's skills");
    table
        .tag("Team")
        .open(get, "/sign-in", account::describe_sign_in, "See whether people sign in here")
        .open(post, "/sign-in", account::begin_person_sign_in, "Get the OpenID provider's page")
        .open(
            put,
            "/sign-in",
            account::finish_person_sign_in,
            "Trade the code that the browser brought for a token",
        )
        .add(get, "/me", account::describe_caller, "See who you are")
        .add(get, "/tokens", account::list_tokens, "List your tokens, those of sign-ins included")
        .add(post, "/tokens", account::make_token, "Make a token for a program. It takes a sign-in's token")
        .add(
            delete,
            "/tokens/{token}",
            account::revoke_token,
            "Revoke a token by its id, and close its sockets",
        )
        .add(post, "/links", account::offer_link, "Get a code that links your account on Slack or Jira")
        .add(delete, "/links/{service}", account::remove_link, "Unlink that")
        .add(get, &c("/sharing"), sharing::get_sharing, "See who can read it")
        .add(put, &c("/sharing"), sharing::set_sharing, "Decide who can read it")
        .add(get, "/organisation/members", organisation::list_members, "List its people")
        .add(
            put,
            "/organisation/members/{email}",
            organisation::set_member,
            "Invite somebody, or change their role",
        )
        .add(
            delete,
            "/organisation/members/{email}",
            organisation::remove_member,
            "Remove somebody, with their tokens and secrets",
        )
        .add(get, "/organisation/policy", organisation::get_policy, "See what it allows")
        .add(put, "/organisation/policy", organisation::set_policy, "Replace that, as a whole")
        .add(
            get,
            "/organisation/usage",
            organisation::get_usage,
            "See a month's tokens and cost, by person and model",
        )
        .add(get, "/organisation/audit", organisation::list_audit, "Page through its audit log");

    let (mut guarded, open, document) = table.finish();
    guarded.add(get, "/metrics", operations::metrics);
    (guarded, open, document)
}
