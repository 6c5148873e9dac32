//! Where the ranks' time goes: what the agents sample, and what comes of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ByRank, Frame, Rank, RankPlace, RankSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TimeUse {
    Computing,
    /// Any call that waits for other ranks.
    Mpi,
    Io,
    Sleep,
}

impl TimeUse {
    pub const ALL: [Self; 4] = [Self::Computing, Self::Mpi, Self::Io, Self::Sleep];
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sample {
    pub place: RankPlace,
    pub time_use: TimeUse,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeSamples {
    /// Each distinct one, once.
    pub samples: Vec<Sample>,
    pub ranks: Vec<RankSamples>,
    pub failures: ByRank<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RankSamples {
    pub rank: Rank,
    /// How often it was seen in each of its node's samples, by their index.
    pub counts: Vec<(usize, u32)>,
    pub load: Load,
}

/// What the kernel has counted of a rank meanwhile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Load {
    /// The parts of the time in which its main thread had a core; and was ready, and had none.
    pub on_core: f64,
    pub queued: f64,
    /// Those that wanted a core for most of the time.
    pub busy_threads: u32,
    /// The cores that any of those may use, numbered as ranks are.
    pub cores: RankSet,
    /// Pages a second that came from disk, in a rank that has some in swap.
    pub swapped_in: f64,
    /// Bytes a second, if its memory has grown throughout.
    pub growth: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub span: Duration,
    pub samples: u64,
    /// Percentages, in the order of `TimeUse::ALL`.
    pub uses: [f64; 4],
    /// These two by falling share.
    pub places: Vec<Share>,
    pub functions: Vec<Share>,
    /// Each with how often it would have been seen, had every rank as many samples.
    pub stacks: Vec<(Sample, u64)>,
    /// Each rank's percentage in MPI, by rank.
    pub waiting: Vec<(Rank, f64)>,
    pub imbalance: Option<Imbalance>,
    pub hindrances: Vec<(Hindrance, RankSet)>,
    /// The ranks whose memory keeps growing, and the most bytes a second.
    pub growing: Option<(RankSet, u64)>,
}

/// The innermost frame of the user's code, and what that calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub frame: Frame,
    pub call: Option<String>,
    pub mpi_call: Option<String>,
}

/// In percent of the ranks' time.
#[derive(Clone, Debug)]
pub struct Share {
    pub spot: Spot,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    pub max_ranks: RankSet,
}

#[derive(Clone, Debug)]
pub struct Imbalance {
    pub slowest: RankSet,
    /// The others' percentage in MPI, and where most of that is.
    pub waiting: (f64, Spot),
    /// The function that the slowest spend the most extra time in, at its busiest line: their percentage, and the others'.
    pub excess: Option<(Spot, f64, f64)>,
    /// The hosts whose ranks are exactly the slowest, if each has several.
    pub hosts: Vec<String>,
}

/// What makes a rank slower than its work does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hindrance {
    Swapping,
    TooManyThreads {
        threads: u32,
        cores: u64,
    },
    SharedCores {
        ranks: u64,
        cores: u64,
    },
    /// Something else than the job takes its core.
    OtherProcesses,
}

impl Profile {
    pub const DEFAULT_SPAN: Duration = Duration::from_secs(5);
    pub const LONGEST_SPAN: Duration = Duration::from_secs(3600);

    pub fn parse_span(text: &str) -> Result<Duration, String> {
        let span = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        span.filter(|span| (Duration::from_millis(100)..=Self::LONGEST_SPAN).contains(span))
            .ok_or_else(|| format!("give from 0.1 to {} seconds", Self::LONGEST_SPAN.as_secs()))
    }

    /// Of all `stacks`.
    pub fn weight(&self) -> f64 {
        self.stacks.iter().map(|(_, count)| *count as f64).sum()
    }

    pub fn waiting_of(&self, rank: Rank) -> Option<f64> {
        Some(self.waiting[self.waiting.binary_search_by_key(&rank, |&(own, _)| own).ok()?].1)
    }

    /// The percentage of the samples that have this line anywhere in their stacks.
    pub fn share_of_line(&self, path: &str, line: u32) -> f64 {
        let has_line =
            |(sample, _): &&(Sample, u64)| sample.place.stack.frames.iter().any(|frame| frame.is_at(path, line));
        100.0 * self.stacks.iter().filter(has_line).map(|(_, count)| count).sum::<u64>() as f64 / self.weight()
    }
}
