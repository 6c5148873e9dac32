//! One rank under its own gdb.

mod arrays;
mod breakpoints;
mod calls;
mod core_unwind;
mod crash;
mod file_search;
mod fortran;
mod gdb_choice;
mod goal;
mod inferior;
mod inspect;
mod layout;
mod liveness;
mod parts;
mod pilot;
mod questions;
mod sections;
mod stall;
mod threads;
mod traps;
mod trial;

pub use core_unwind::unwind_core;
pub use gdb_choice::{GDB_REMEDY, GdbChoice};
pub use inferior::{Failure, Inferior, Stop};
pub use pilot::Pilot;
pub use trial::try_out;
