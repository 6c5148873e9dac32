//! What the session can ask of a node, each with its answer.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::pairing::requests;
use super::rank_requests::{RankAnswer, RankQuery};
use crate::model::{
    ByRank, Check, Names, NodeSamples, Position, PrintedException, ProcessRow, Program, RankPlace, RankSet, Remains,
    Stack,
};

requests! {
    NodeRequest, NodeQuery, NodeAnswer: #[derive()]

    /// The shims of the session's launch, or else the user's parallel programs. Stops nothing.
    Find {} => Vec<Program>;
    /// In place of `Find`: the job of these cores, dumps and folders. `programs` are binaries that have moved.
    OpenRemains { paths: Vec<PathBuf>, programs: Vec<PathBuf>, name: Option<String> } => Box<Remains>;
    /// Debug these ranks of a program that `Find` gave; with `observe`, without stopping them.
    Take { key: String, ranks: RankSet, observe: bool } => ();
    /// The processes of a program that `Find` gave.
    Processes { key: String } => Vec<ProcessRow>;
    /// Of ranks that `Find` gave, which then run on.
    ReadStacks { key: String, ranks: RankSet, all_threads: bool } => RunningStacks;
    /// Of such ranks, for this long. They must be running.
    SampleStacks { key: String, ranks: RankSet, span: Duration } => NodeSamples;
    /// Start a gdb for each of these ranks, unless that would pass a memory limit.
    StartGdbs { ranks: RankSet } => ();
    /// What `pdbg doctor` asks of a node, and of the programs of these Slurm jobs, or of all.
    Examine { jobs: Vec<u64> } => Vec<Check>;
    ProgramNames {} => Names;
    BuildTime {} => Option<SystemTime>;
    /// As the ranks of a program that `Find` gave see it.
    ReadSource { key: String, path: String } => Option<String>;
    /// Of a program that `Find` gave, and of the launchers of this Slurm job.
    ReadErrors { key: String, job: Option<String> } => Vec<ErrorOutput>;
    /// Answered once the stalled ranks, or `everyone`, have had the time and the processor to get on, if they can.
    Settle { at_least: Duration, everyone: bool } => ();
    /// Without `ranks`, for every rank of the node. Those without a position have the default one.
    AskRanks { ranks: Option<RankSet>, positions: Vec<(Position, RankSet)>, query: RankQuery } => RankAnswers;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunningStacks {
    pub places: ByRank<RankPlace>,
    pub threads: ByRank<Stack>,
    pub failures: ByRank<String>,
    pub longest_pause: Duration,
}

/// A rank that has not failed has done what was asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RankAnswers {
    pub answers: ByRank<RankAnswer>,
    pub failures: ByRank<String>,
}

/// A file that errors are written to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ErrorOutput {
    pub path: String,
    pub exceptions: Vec<PrintedException>,
}
