//! Stacks: unwinding them, naming their frames, and telling which frames are the user's.

mod address_space;
mod backtrace;
mod binary;
mod core_file;
mod debug_info;
mod memory;
mod names;
mod symbolise;
mod unwind;

pub use address_space::{AddressSpace, FileId, Module};
pub use backtrace::{Backtrace, LOOK_DEPTH, RawFrame, UserCode};
pub use binary::{Binaries, Binary, Slice};
pub use core_file::CoreFile;
pub use debug_info::DebugInfo;
pub use memory::Memory;
pub use names::{
    FORTRAN_MAINS, MPI_STARTS, POLLING_CALLS, demangle, is_fortran, is_mpi_library, is_runtime_library, mpi_call,
};
pub use symbolise::Symboliser;
pub use unwind::{CallerRegisters, End, RETURN_ADDRESS, Registers, STACK_POINTER, Unwound, registers, unwind};
