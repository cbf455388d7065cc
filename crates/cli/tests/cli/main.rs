//! Drives the real binary, and the SDK with that binary as its executor, against a scripted provider.
//!
//! Tests that need more than git, bash and python3 are ignored here, and run by `scripts/test-rigs`.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test's helper fails")]

mod acp;
mod approvals;
mod attempts;
mod browser;
mod compatibility;
mod condensing;
mod config;
mod crash;
mod delegation;
mod docs;
mod eval;
mod forge;
mod fork;
mod hooks;
mod imports;
mod inspect;
mod knowledge;
mod mcp;
mod models;
mod money;
mod postgres;
mod project;
mod python;
mod real_model;
mod replay;
mod rewind;
mod routing;
mod run;
mod sandbox;
mod sdk;
mod secrets;
mod server;
mod soak;
mod team;
mod trial;
mod tui;
mod verify;
mod workspaces;
