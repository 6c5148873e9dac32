//! The real binary against real gdb, MPI, sshd and Slurm. `scripts/test` starts the cluster for them.

mod applications;
mod attach;
mod bad_input;
mod conditions;
mod containers;
mod control;
mod data;
mod gdbs;
mod hangs;
mod hostile;
mod killed;
mod launch;
mod lessons;
mod line_mode;
mod other_software;
mod safety;
mod saved;
mod screen;
mod sites;
mod slow_files;
mod stacks;
mod support;
mod unusual;
mod ways;
mod why;
mod workbench;
