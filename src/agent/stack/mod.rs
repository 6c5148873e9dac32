//! Stacks: unwinding them, naming their frames, and telling which frames are the user's.

mod address_space;
mod backtrace;
mod binary;
mod debug_info;
mod memory;
mod names;
mod symbolise;
mod unwind;

pub use address_space::AddressSpace;
pub use backtrace::{Backtrace, LOOK_DEPTH, RawFrame, UserCode};
pub use binary::Binaries;
pub use memory::Memory;
pub use names::{POLLING_CALLS, is_fortran, is_mpi_library};
pub use symbolise::Symboliser;
pub use unwind::{End, Unwound, unwind};
