//! A process beside a rank that runs with `--check`. It tells the checks what only the debug information knows,
//! and gives their findings a place, so they need neither an agent nor a gdb.

mod buffers;
mod leaks;
mod process;
mod question;
mod service;

pub use process::start;
