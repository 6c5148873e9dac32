//! What each command does, for every front end and every source alike.

mod breakpoints;
mod comparing;
mod deadlock_poller;
mod execution;
mod export;
mod frames;
mod interpreter;
mod job;
mod keeping;
mod listing;
mod motion;
mod moves;
mod pausing;
mod printed_exceptions;
mod profiling;
mod save;
mod sets;
mod stacks;
mod values;
mod why;

pub use interpreter::perform;
pub use save::check_replaceable;
