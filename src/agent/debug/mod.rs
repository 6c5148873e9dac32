//! One rank under its own gdb.

mod arrays;
mod breakpoints;
mod crash;
mod goal;
mod inferior;
mod inspect;
mod keywords;
mod layout;
mod parts;
mod pilot;
mod stall;
mod threads;
mod traps;

pub use inferior::{Failure, Inferior, Stop};
pub use pilot::Pilot;
