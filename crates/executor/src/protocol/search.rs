//! Searching the workspace.
