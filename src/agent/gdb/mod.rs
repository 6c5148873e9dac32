//! One rank under its own gdb.

mod arrays;
mod breakpoints;
mod calls;
mod choice;
mod condition_code;
mod conditions;
mod core_file;
mod core_unwind;
mod crash;
mod deep_stack;
mod evaluation;
mod failure;
mod file_search;
mod frames;
mod goal;
mod inferior;
mod inspect;
mod layout;
mod liveness;
mod locations;
mod parts;
mod patches;
mod rank;
mod reading;
mod requests;
mod respelling;
mod scope;
mod watchpoints;

mod skipping;
mod stall;
mod stepping;
mod threads;
mod traps;
mod trial;
mod variables;

pub use choice::{GDB_REMEDY, GdbChoice};
pub use core_file::CoreFile;
pub use core_unwind::unwind_core;
pub use failure::Failure;
pub use inferior::{Inferior, Stop};
pub use rank::GdbRank;
pub use requests::perform;
pub use trial::try_out;
