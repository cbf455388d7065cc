//! Searching, patching, testing and planning.
