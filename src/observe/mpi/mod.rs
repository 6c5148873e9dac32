//! What a thread waits for inside MPI: from the recorder, or else from the call's arguments and the library's memory.

mod arguments;
mod family;
mod library;
mod mpi4py;
mod polling;
mod recorded;
mod recorder;
mod recorder_layout;
#[cfg(test)]
mod recorder_tests;
mod signatures;
mod unrecorded;
mod waits;

pub use family::{Abi, Family};
pub use library::LibraryState;
pub use recorded::Recorded;
pub use recorder::{CallCounts, Recorder};
pub use waits::{blocking_call, only_polls};
