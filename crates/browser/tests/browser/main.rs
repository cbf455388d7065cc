//! The tools on the bench, against pages that the tests serve.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod faults;
mod fetch;
mod forms;
mod pages;
mod rig;
