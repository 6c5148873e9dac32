//! A frame as an unwinder gives it.

use crate::model::Frame;

/// Inlined frames share their caller's address, and Python's that of the interpreter's frame that runs them.
#[derive(Clone, Debug, Default)]
pub struct RawFrame {
    pub address: u64,
    pub frame: Frame,
    pub kind: FrameKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FrameKind {
    #[default]
    Machine,
    /// A machine frame of a Python that pdbg can read. It is never shown.
    Interpreter,
    /// With the address of its variables, or 0 before the script starts.
    Python(u64),
}
