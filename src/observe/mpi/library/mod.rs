//! Without the recorder: requests and communicators from the MPI library's own memory.
//!
//! The libraries are stripped and their layouts differ from build to build. So offsets are found, not assumed, and
//! each is checked against something known. Whatever fails its check is unknown.

mod awaited;
mod mpich;
mod mpich_comms;
mod mpich_pools;
mod objects;
mod open_mpi;
mod open_mpi_objects;
mod ucx;

pub use awaited::LibraryState;
pub use objects::Comm;
