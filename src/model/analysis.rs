//! A diagnosis before it is put into words.

use std::sync::Arc;

use super::{Evidence, Frame, MpiCall, Observation, PastCollective, Rank, RankSet, Verdict, WaitFor};

pub struct Analysis<'a> {
    pub verdict: Verdict,
    pub evidence: Evidence,
    pub suspects: RankSet,
    /// The lowest suspect's.
    pub place: Option<&'a Frame>,
    /// The first few that differ.
    pub suspect_places: Vec<&'a Frame>,
    pub waits: Vec<WaitFor>,
    pub deadlocked: RankSet,
    /// The ranks where chains of waits end, or go on outside MPI.
    pub ends: Vec<End<'a>>,
    /// Of a job that has crashed or is lost: the ranks that are no suspects.
    pub bystanders: Vec<End<'a>>,
    pub findings: Vec<Finding>,
    /// The calls that the verdict rests on, and about which something is unknown.
    pub doubtful_calls: Vec<&'a MpiCall>,
    /// Ranks that matter to the verdict poll, and nothing tells for what.
    pub has_unrecorded_polls: bool,
    pub next_step: Option<NextStep>,
}

/// Ranks that do the same, and that no row of MPI's waits describes.
pub struct End<'a> {
    pub observation: &'a Observation,
    pub ranks: RankSet,
    /// Of the locks that they wait for.
    pub holders: RankSet,
}

/// One fault that pdbg can show.
#[derive(Debug)]
pub enum Finding {
    /// A message that was likely meant for a receive that waits, and does not fit it.
    StrayMessage {
        sender: Rank,
        receiver: Rank,
        site: Option<Arc<Frame>>,
        /// The one that was sent and the one that was asked for. `None` if the communicators differ.
        tags: Option<(i32, i32)>,
    },
    /// Ranks have made different calls as the collective of this number.
    CollectiveOrder {
        number: u64,
        comm: String,
        rank: Rank,
        ours: PastCollective,
        others: RankSet,
        theirs: PastCollective,
    },
}

/// What would tell more about a job that is stalled.
#[derive(Debug, PartialEq)]
pub enum NextStep {
    /// So many ranks are out of sight.
    SeeWholeJob(u64),
    CheckLauncher,
    /// No rank is inside MPI, and none moves.
    CheckOutside,
    /// Every rank has exited.
    Nothing,
    Record,
    CompareArguments,
    WaitLonger,
    PrintWildcardSource(RankSet),
    /// The calls match, as far as is known.
    CheckNetwork {
        is_recorded: bool,
    },
}
