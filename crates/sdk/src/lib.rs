//! Run Ironhand, an autonomous software engineer, from Rust.
//!
//! A [`Conversation`] carries out tasks in a sandbox, and records every step in a log that survives a crash.
//! The model comes from the same [`Config`] as for the command line.
//!
//! ```no_run
#![doc = include_str!("../examples/hello.rs")]
//! ```
//!
//! A custom [`tool`] is a typed struct plus a function:
//!
//! ```no_run
#![doc = include_str!("../examples/custom_tool.rs")]
//! ```
//!
//! [`Conversation::subscribe`] follows a run as it happens, and [`History`] reads, rewinds and forks past ones.
//! A [`Sandbox`] is the workspace alone, for an agent of your own.
#![warn(missing_docs)]

mod approvals;
mod config;
mod conversation;
mod copies;
mod doctor;
mod error;
mod history;
pub mod hooks;
mod host;
#[doc(hidden)]
pub mod hosting;
mod knowledge;
mod log;
pub mod mcp;
mod remote;
mod sandbox;
pub mod secrets;
mod source;
#[doc(hidden)]
pub mod wire;

pub use async_trait::async_trait;
#[doc(hidden)]
pub use ironhand_executor::Listener;
pub use ironhand_tools::project::TestParser;
pub use ironhand_tools::{Context, Tool, ToolError, ToolOutput, read_only, tool};
pub use ironhand_workspace::CommandOutput;

pub use self::config::{Config, Overview, Setting, SettingsFile, decode_text, read_at_most};
pub use self::conversation::glance::{Glance, ModelInfo, Preview, Survey, Todo, TodoStatus};
pub use self::conversation::{
    Attempt, Attempts, AttemptsReport, Builder, Conversation, Difference, Fork, Replay, Report, Rewind,
    RewindReport, Subscription, Update,
};
pub use self::doctor::{Finding, Health, doctor};
pub use self::error::{Error, ErrorKind, Result};
pub use self::history::{
    Created, Export, Exported, History, PastRequest, Patch, Recording, Summary, Transcript,
};
pub use self::knowledge::SlashCommand;
pub use self::sandbox::{Sandbox, init, provide_image, run_executor};

/// Deciding for yourself how the model's view is kept small: see [`Builder::condenser`].
pub mod condense {
    pub use ironhand_agent::condense::{Cause, Condenser, Outline, Plan, Step};
}

/// Bringing a model of your own: see [`Builder::provider`].
///
/// ```no_run
#[doc = include_str!("../examples/custom_provider.rs")]
/// ```
pub mod provider {
    pub use ironhand_llm::provider::{
        Deltas, ErrorKind, Failure, Message, Part, Provider, Request, ToolResult,
    };
}

/// The types that the log is made of.
pub mod events {
    pub use ironhand_events::{
        Action, ActionResult, Approval, BlobId, Block, ChangedTest, Checkpoint, Choice, Condensation,
        Content, Decision, Delta, Details, Event, EventId, EventKind, FileChange, Guards, Level, ModelSpec,
        Moment, Outcome, Reply, RewindParts, RewindTarget, Rewound, Risk, Setup, SideCall, Spending, Status,
        Stop, StopReason, Subject, TestFailure, TestReport, TestRun, ToolCall, ToolSpec, Usage, Verification,
        WorkspaceInfo, text_of,
    };
}

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
