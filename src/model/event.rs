//! What a session says without being asked.

use serde::{Deserialize, Serialize};

use super::{Diagnosis, Rank, RankSet, ToldFinding};

#[derive(Clone, Debug)]
pub enum Event {
    /// What is being waited for. Each replaces the one before.
    Progress(String),
    Ready(JobSummary),
    Output(Output),
    Stopped {
        ranks: RankSet,
        breakpoint: Option<u32>,
        detail: Option<HitDetail>,
    },
    Finding(Box<ToldFinding>),
    Trace {
        breakpoint: u32,
        ranks: RankSet,
        values: Vec<(String, String)>,
    },
    Warning {
        ranks: RankSet,
        text: String,
    },
    /// Of an unattended job that is left running.
    Diagnosis(Box<Diagnosis>),
    Exit {
        launcher_status: i32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HitDetail {
    /// A watched value, before and after.
    Change(String, String),
    /// What `catch fpe` has caught, in words.
    Operation(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobSummary {
    pub slurm_id: Option<String>,
    pub program: String,
    pub size: u32,
    pub hosts: String,
    pub via: String,
    pub launched: bool,
    /// What it was opened from, if it has no live ranks.
    #[serde(skip)]
    pub saved_as: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// `None` for the launcher's own words.
    pub rank: Option<Rank>,
    pub stream: Stream,
    /// At most one line, with its newline if the program has written it.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}
