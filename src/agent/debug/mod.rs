//! One rank under its own gdb.

mod arrays;
mod breakpoints;
mod crash;
mod fortran;
mod goal;
mod inferior;
mod inspect;
mod layout;
mod parts;
mod pilot;
mod questions;
mod stall;
mod threads;
mod traps;

pub use inferior::{Failure, Inferior, Stop};
pub use pilot::Pilot;
