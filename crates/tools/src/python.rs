//! The `python` tool.

pub struct Python;
