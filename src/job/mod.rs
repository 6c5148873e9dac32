//! Jobs as the outside world has them: Slurm, launch lines, and the launcher's process.

mod launch_line;
mod launcher;
mod mpi;
pub mod slurm;

pub use launch_line::{LaunchLine, require_program};
pub use launcher::{Launcher, LauncherOutput, Spoken};

/// A node, under the names by which it can be known.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// Slurm's NodeName, or the name that the user gave.
    pub name: String,
    /// Slurm's NodeHostname and NodeAddr, where they differ from the name.
    pub aliases: Vec<String>,
    /// The Slurm job through which `srun` reaches it.
    pub job: Option<slurm::Component>,
}

impl Host {
    pub fn named(name: String) -> Self {
        Self { name, aliases: Vec::new(), job: None }
    }

    /// A host may know itself with or without its domain.
    pub fn is_called(&self, other: &str) -> bool {
        let short_for = |short: &str, long: &str| long.strip_prefix(short).is_some_and(|rest| rest.starts_with('.'));
        let same = |name: &String| name == other || short_for(name, other) || short_for(other, name);
        same(&self.name) || self.aliases.iter().any(same)
    }
}
