//! The front ends. Each gives the session the same commands, and shows the same replies.

pub(crate) mod dap;
pub(crate) mod learn;
pub(crate) mod plain;
pub mod tui;
