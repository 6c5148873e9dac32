//! One rank under its own gdb.

mod breakpoints;
mod crash;
mod goal;
mod inferior;
mod inspect;
mod pilot;
mod stall;
mod threads;
mod traps;

pub use inferior::{Failure, Inferior, Stop};
pub use pilot::Pilot;
