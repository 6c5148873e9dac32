//! A process as its core file shows it. A core is untrusted input.

mod contents;
mod files;
mod rank;
mod writing;

pub use contents::{CoreContents, FilePart, ProcessIds, SignalInfo};
pub use files::{FileFinder, build_id};
pub use rank::CoreTarget;
pub use writing::{CoreThread, write_core};
