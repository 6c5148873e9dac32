//! What cores or dumps say of how a job has ended.

use serde::{Deserialize, Serialize};

use super::{Program, RankSet};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remains {
    pub program: Program,
    /// Slurm's, with its step.
    pub job: Option<String>,
    pub hosts: Vec<(String, RankSet)>,
    pub are_dumps: bool,
    /// The ranks that have failed before any other.
    pub first_failed: RankSet,
    /// The signal from outside that has made them, if one has.
    pub signal: Option<String>,
    /// When the first was written, in seconds since 1970.
    pub time: i64,
    pub warnings: Vec<String>,
}

impl Remains {
    pub fn noun(&self) -> &'static str {
        if self.are_dumps { "dump" } else { "core" }
    }
}
