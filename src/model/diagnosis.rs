//! The answers to `why` and `queues`.

use serde::{Deserialize, Serialize};

use super::{Evidence, Frame, Given, Rank, RankSet, TaskName, TransferKind, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Lost,
    Crash,
    Deadlock,
    Held,
    Straggler,
    Stalled,
    Progressing,
}

impl Verdict {
    pub const ALL: [Self; 7] =
        [Self::Lost, Self::Crash, Self::Deadlock, Self::Held, Self::Straggler, Self::Stalled, Self::Progressing];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Crash => "crash",
            Self::Deadlock => "deadlock",
            Self::Held => "held",
            Self::Straggler => "straggler",
            Self::Stalled => "stalled",
            Self::Progressing => "progressing",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    pub verdict: Verdict,
    pub evidence: Evidence,
    pub suspects: RankSet,
    /// A sentence or two on each line; the first begins with the verdict.
    pub explanation: String,
    /// The line to look at first.
    pub place: Option<Frame>,
    pub waits: Vec<WaitFor>,
    #[serde(default)]
    pub outside_waits: Vec<OutsideWait>,
    #[serde(default)]
    pub findings: Vec<ToldFinding>,
    /// A hint where nothing is proved: the ranks that have come least far.
    #[serde(default)]
    pub behind: RankSet,
    /// The ranks where chains of waits end, and what they do: `is asleep at halo.c:12`.
    pub ends: Vec<(String, RankSet)>,
    /// For how long the waits have all lasted, or in a job that moves, since its last step. Only the recorder knows.
    #[serde(default)]
    pub seconds: Option<u32>,
    /// Of the rank that crashed first.
    pub variables: Vec<Variable>,
}

/// A finding in words.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToldFinding {
    /// As JSON names it.
    pub kind: String,
    pub ranks: RankSet,
    pub text: String,
    pub place: Option<Frame>,
}

/// Ranks that wait in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaitFor {
    pub ranks: RankSet,
    /// The library function that has made the MPI call.
    #[serde(default)]
    pub call: Option<String>,
    /// Of any `CallKind`.
    #[serde(rename = "mpi_call")]
    pub name: String,
    pub place: Option<Frame>,
    pub kind: TransferKind,
    /// Empty if unknown, or if nobody is missing.
    pub waits_for: RankSet,
    /// One of them is enough.
    pub any: bool,
    /// Each waits for the rank that is this far on from it, round the end.
    pub offset: Option<i64>,
    pub tag: Option<i32>,
    pub comm: Option<String>,
    /// The shortest of its ranks' waits, if the recorder knows.
    #[serde(default)]
    pub seconds: Option<u32>,
}

/// Ranks of which one thread or child waits in the same way, outside MPI.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OutsideWait {
    pub ranks: RankSet,
    /// `Wait::kind`
    pub kind: String,
    pub task: TaskName,
    pub place: Option<Frame>,
    pub call: Option<String>,
    pub path: Option<String>,
    /// `thread 1`, `rank 0`
    pub holder: Option<String>,
    pub waits_for: RankSet,
}

/// A transfer that a rank has begun and that is not over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pending {
    pub rank: Rank,
    pub kind: TransferKind,
    pub mpi_call: Option<String>,
    pub site: Option<Frame>,
    pub peer: Given<Rank>,
    pub tag: Option<i32>,
    pub comm: Option<String>,
    /// Whether the other side has begun too, if that is known.
    pub matched: Option<bool>,
}

impl TransferKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Send | Self::SyncSend => "send",
            Self::Receive => "recv",
            Self::Probe => "probe",
            Self::Collective => "collective",
            Self::SharedLock | Self::ExclusiveLock => "lock",
            Self::Unknown => "unknown",
        }
    }
}
