//! The real binary against real gdb, MPI, sshd and Slurm. `scripts/test` starts the cluster for them.

mod attach;
mod bad_input;
mod control;
mod launch;
mod line_mode;
mod screen;
mod support;
mod ways;
