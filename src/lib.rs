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
#[doc(hidden)]
pub mod gdbmi;
mod job;
mod learn;
#[doc(hidden)]
pub mod model;
mod plain;
mod report;
mod session;
mod system;
mod transport;
#[doc(hidden)]
pub mod tui;
#[doc(hidden)]
pub mod wire;

#[doc(hidden)]
pub use cli::main;
