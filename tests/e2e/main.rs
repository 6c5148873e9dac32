//! The real binary against real gdb, MPI, sshd and Slurm. `scripts/test` starts the cluster for them.

mod attach;
mod bad_input;
mod control;
mod hostile;
mod launch;
mod line_mode;
mod safety;
mod screen;
mod stacks;
mod support;
mod ways;
