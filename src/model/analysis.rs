//! A diagnosis before it is put into words.

use std::sync::Arc;

use super::{
    BlockingCall, Disagreement, Evidence, Fault, Frame, LoopPass, Observation, OutOfMemory, PastCollective, Payload,
    Rank, RankSet, Verdict, WaitFor,
};

pub struct Analysis<'a> {
    pub verdict: Verdict,
    pub evidence: Evidence,
    pub suspects: RankSet,
    /// The lowest suspect's.
    pub place: Option<Frame>,
    /// The first few that differ.
    pub suspect_places: Vec<Frame>,
    pub waits: Vec<WaitFor>,
    pub deadlocked: RankSet,
    /// The ranks where chains of waits end, or go on outside MPI.
    pub ends: Vec<End<'a>>,
    /// Of a job that has crashed or is lost: the ranks that are no suspects.
    pub bystanders: Vec<End<'a>>,
    pub findings: Vec<Finding>,
    /// The calls that the verdict rests on, and about which something is unknown.
    pub doubtful_calls: Vec<&'a BlockingCall>,
    /// Ranks that matter to the verdict poll, and nothing tells for what.
    pub has_unrecorded_polls: bool,
    pub next_step: Option<NextStep>,
    pub behind: Option<Behind<'a>>,
    /// It would be a deadlock, if the calls were known to have stayed.
    pub is_unproved: bool,
    /// As in `Diagnosis`.
    pub seconds: Option<u32>,
}

/// Ranks that do the same, and that no row of MPI's waits describes.
pub struct End<'a> {
    pub observation: &'a Observation,
    pub ranks: RankSet,
    /// Of the locks that they wait for.
    pub holders: RankSet,
}

/// The ranks that have come least far.
pub struct Behind<'a> {
    pub ranks: RankSet,
    pub place: Option<&'a Frame>,
    /// Their own and the furthest rank's, of the outermost loop in which they differ.
    pub passes: Option<(&'a LoopPass, &'a LoopPass)>,
}

/// One fault that pdbg can show.
#[derive(Debug)]
pub enum Finding {
    /// A checker has found it as the ranks ran. Its text holds for `equal`; the others' differs in its numbers.
    Checked {
        fault: Fault,
        ranks: RankSet,
        equal: RankSet,
    },
    /// These ranks have left a collective with an error, and others wait in it.
    FailedCollective {
        ranks: RankSet,
        call: PastCollective,
    },
    Exception {
        ranks: RankSet,
        text: String,
        site: Option<Arc<Frame>>,
    },
    OutOfMemory {
        ranks: RankSet,
        sizes: OutOfMemory,
        site: Option<Arc<Frame>>,
    },
    /// A message that was likely meant for a receive that waits, and does not fit it.
    StrayMessage {
        sender: Rank,
        receiver: Rank,
        send_site: Option<Arc<Frame>>,
        receive_site: Option<Arc<Frame>>,
        /// The one that was sent and the one that was asked for. `None` if the communicators differ.
        tags: Option<(i32, i32)>,
        /// The one whose tag no other rank uses, while some use the other's.
        odd_end: Option<Rank>,
    },
    /// In one turn of one collective, `ranks` have given something else than the largest group of `others`.
    CollectiveArguments {
        what: Disagreement,
        call: Arc<str>,
        ranks: RankSet,
        site: Option<Arc<Frame>>,
        odd: Payload,
        others: RankSet,
        usual: Payload,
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

impl Finding {
    /// The ranks that it shows to be at fault, with their line. `None` if it does not take sides.
    pub fn culprits(&self) -> Option<(RankSet, Option<&Frame>)> {
        match self {
            Self::StrayMessage { sender, send_site, receive_site, odd_end, .. } => {
                odd_end.map(|odd| (RankSet::one(odd), if odd == *sender { send_site } else { receive_site }.as_deref()))
            }
            Self::CollectiveArguments { what, ranks, site, others, .. } => (*what != Disagreement::Operation
                && ranks.len() < others.len())
            .then(|| (ranks.clone(), site.as_deref())),
            Self::Checked { .. }
            | Self::CollectiveOrder { .. }
            | Self::FailedCollective { .. }
            | Self::OutOfMemory { .. }
            | Self::Exception { .. } => None,
        }
    }
}

/// What would tell more about a job that is stalled.
#[derive(Debug, PartialEq)]
pub enum NextStep {
    /// So many ranks are out of sight.
    SeeWholeJob(u64),
    CheckLauncher,
    CheckGpu,
    /// Every rank is in the same call of torch.distributed.
    CheckCollective,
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
