//! The fan-out manager. One task owns the session; front ends reach it through a [`Handle`].

mod allocation;
mod asking;
mod breakpoints;
mod commands;
mod events;
mod faults;
mod front_end;
mod handle;
mod job_control;
mod kept;
mod main_loop;
mod nodes;
mod options;
mod ranks;
mod saved;
#[cfg(test)]
mod scripted_agent_tests;
mod selection;
mod source;
mod source_files;
mod start;
mod state;
mod stops;
mod supervisor;
mod trace_file;
mod trace_log;

pub use commands::check_replaceable;
pub use handle::{Ending, Handle, Notice, Question, Ticket};
pub use main_loop::start;
pub use options::{JobChoice, LaunchRequest, Options, Start};
pub use start::doctor::examine;
