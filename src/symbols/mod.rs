//! From a target's ELF files and DWARF: stacks, names, lines, and the variables of a frame.

mod backtrace;
mod binaries;
mod binary;
mod debug_info;
mod entry;
pub mod expression;
mod location;
mod lookup;
mod names;
mod naming;
mod site;
pub mod tokens;
mod unwind;
mod unwind_tables;
mod user_code;
mod variables;

pub use backtrace::{Backtrace, LOOK_DEPTH};
pub use binaries::Binaries;
pub use binary::Binary;
pub use expression::evaluate;
pub use location::{Home, Locator};
pub use lookup::Symbols;
pub use names::{FORTRAN_MAINS, MPI_STARTS, POLLING_CALLS, demangle, is_fortran, mpi_call};
pub use naming::{RawFrame, caller_at, frames, rename};
pub use site::Site;
pub use unwind::{CallerRegisters, End, Unwinder, Unwound};
pub use user_code::UserCode;
pub use variables::Variables;
