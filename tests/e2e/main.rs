//! The real binary against real gdb, MPI, sshd and Slurm. `scripts/test` starts the cluster for them.

mod attach;
mod bad_input;
mod control;
mod data;
mod hangs;
mod hostile;
mod launch;
mod lessons;
mod line_mode;
mod safety;
mod saved;
mod screen;
mod stacks;
mod support;
mod ways;
mod why;
mod workbench;
