//! One rank inside the agent: observed as it runs, held or run by ptrace, or handed to a gdb.

mod exit_monitor;
mod observed;
mod other_processes;
mod plain_crash;
mod ptrace;
mod running_stacks;
mod sampled_look;
mod sampling;
mod sampling_pace;
mod task;
mod trap_instructions;
mod unattended;
mod unwinding;

pub use running_stacks::read_stacks;
pub use sampling::sample;
pub use task::{Arrival, RankHandle};
pub use unwinding::with_registers;
