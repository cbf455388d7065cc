//! `ironhand acp`, driven by the protocol's own client library.

mod editor;
mod permissions;
mod sessions;
mod turns;
