//! `pdbg dap`: the Debug Adapter Protocol. The whole job is one session, and each group a thread.

mod adapter;
mod breakpoints;
mod framing;
mod job;
mod starting;
mod threads;
mod variables;

pub use adapter::run;
pub use framing::read as read_request;
