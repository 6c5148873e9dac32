//! A job at one moment, as `save` keeps it.
//!
//! These types, and all that they hold, are the file format. A field may be added with a default;
//! any other change needs a new version in `report/snapshot.rs`, and a migration.

use serde::{Deserialize, Serialize};

use super::{Diagnosis, JobSummary, Output, Pending, RankPlace, RankSet, Stack, Variable};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub job: JobSummary,
    pub hosts: Vec<(String, RankSet)>,
    #[serde(rename = "situations")]
    pub places: Vec<(RankPlace, RankSet)>,
    /// Every thread's whole stack.
    pub threads: Vec<(Stack, RankSet)>,
    pub diagnosis: Option<Diagnosis>,
    pub queues: Result<Vec<Pending>, String>,
    /// Of the innermost frame of the user's code.
    pub variables: Vec<Variable>,
    /// Of each further frame, outwards.
    #[serde(default)]
    pub outer_variables: Vec<Vec<Variable>>,
    pub excerpts: Vec<Excerpt>,
    /// The last lines of a launched job.
    #[serde(default)]
    pub output: Vec<Output>,
}

/// Some lines of a source file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Excerpt {
    pub path: String,
    pub first_line: u32,
    pub lines: Vec<String>,
}
