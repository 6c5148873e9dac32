//! Jobs as the outside world has them: Slurm, launch lines, and the launcher's process.

mod host;
mod launch_line;
mod launcher;
mod mpi;
mod python;
pub mod slurm;

pub use host::{Component, Host};
pub use launch_line::{LaunchLine, require_program};
pub use launcher::{Launcher, LauncherOutput, Spoken};
