//! The vocabulary of a conversation: its events, and the [`State`] that they fold into.
//!
//! These types are the storage format. A change to how one is serialised must keep old logs readable:
//! add optional fields or new kinds, or raise [`FORMAT_VERSION`] and upgrade in [`Event::decode`].
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. No I/O happens here.

mod action;
mod approval;
mod content;
mod event;
mod limits;
mod model;
mod reply;
mod request;
mod spending;
mod state;
mod test_run;
pub mod timeline;
mod totals;
mod verdict;
mod view;

pub use action::{Action, ActionResult, Details, FileChange, Outcome};
pub use approval::{Approval, Decision, Guards, Risk, Subject};
pub use content::{BlobId, Content, keep_both_ends, left_out, text_of};
pub use event::{
    Delta, Event, EventId, EventKind, FORMAT_VERSION, Level, Setup, Status, StopReason, UnreadableEvent,
    WorkspaceInfo,
};
pub use limits::{Dollars, TimeLimit};
pub use model::ModelSpec;
pub use reply::{Block, Reply, Stop, ToolCall, Usage};
pub use request::{Exchange, Request, ToolResult, ToolSpec, Turn};
pub use spending::{SideCall, Spending};
pub use state::{Attempt, Measure, OpenAction, State, active_branch};
pub use test_run::{TestFailure, TestReport, TestRun};
pub use timeline::{Checkpoint, Moment, RewindParts, RewindTarget, Rewound};
pub use totals::Totals;
pub use verdict::{ChangedTest, Choice, Verification};
pub use view::{Condensation, Entry, Origin, View};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
