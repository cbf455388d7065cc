//! Numbers as people read them.

pub(crate) use ironhand_tui::units::*;
