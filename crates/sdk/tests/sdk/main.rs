#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod examples;
mod histories;
mod repair_scraper;
