//! Stacks: which file an address belongs to, and which frames are the user's.

mod address_space;
mod backtrace;
mod binary;
mod names;

pub use address_space::AddressSpace;
pub use backtrace::{Backtrace, RawFrame, UserCode};
pub use binary::Binaries;
pub use names::{POLLING_CALLS, is_fortran, is_mpi_library};
