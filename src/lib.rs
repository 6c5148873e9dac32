//! pdbg, a terminal parallel debugger for MPI.
//!
//! The crate is a program. What it promises is its command line, its commands and its JSON; the
//! modules are public only for its own tests and benchmarks, and may change in any release.

mod agent;
mod cli;
#[doc(hidden)]
pub mod command;
#[doc(hidden)]
pub mod diagnose;
mod evaluate;
#[doc(hidden)]
pub mod fuzz;
#[doc(hidden)]
pub mod gdbmi;
mod job;
#[doc(hidden)]
pub mod model;
mod observe;
mod python;
#[doc(hidden)]
pub mod report;
mod session;
mod symbols;
mod system;
mod target;
mod transport;
#[doc(hidden)]
pub mod ui;
#[doc(hidden)]
pub mod wire;

#[doc(hidden)]
pub use cli::main;
