//! What a thread waits for inside MPI: from the recorder, or else from the call's arguments.

mod arguments;
mod family;
mod macros;
mod polling;
mod recorded;
mod recorder;
mod recorder_layout;
#[cfg(test)]
mod recorder_tests;
mod signatures;
mod source;
mod source_files;
mod unrecorded;
mod waits;

pub use family::Family;
pub use recorded::Recorded;
pub use recorder::{CallCounts, Recorder};
pub use source::SourceFile;
pub use source_files::SourceFiles;
pub use waits::{blocking_call, only_polls};
